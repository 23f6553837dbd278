use super::{comment, told, world};
use crate::support::{assert_has, text};

fn measured(error: &str, limit: &str, passes: bool) -> String {
    let properties =
        format!(r#"<property name="error" value="{error}"/><property name="error.limit" value="{limit}"/>"#);
    let result = if passes { "" } else { "<failure message=\"over the limit\"/>" };
    format!(r#"<testsuite><testcase name="fft"><properties>{properties}</properties>{result}</testcase></testsuite>"#)
}

#[test]
fn a_limit_raised_for_one_platform_is_loosened() {
    let world = world();
    world.upload("mi300 main@a", measured("3.1e-11", "2e-14", false));
    world.upload("h100 main@a", measured("4e-15", "2e-14", true));
    let amd = world.upload("mi300 pr7@b^a", measured("3.1e-11", "5e-11", true));
    let nvidia = world.upload("h100 pr7@b^a", measured("4e-15", "5e-11", true));
    assert_eq!(
        [amd, nvidia].map(|run| told(&world, run)),
        ["success: loosened fft, fixed fft", "success: loosened fft"]
    );
    assert_has(&comment(&world, 7), &["It loosens 1 limit", "raised from 2e-14 to 5e-11, which lets 3.1e-11 pass"]);
}

#[test]
fn an_error_that_doubles_past_half_its_limit_is_drift() {
    let world = world();
    world.upload("h100 main@a", measured("0.9", "4", true));
    let after = |pr: &str, error: &str| told(&world, world.upload(&format!("h100 {pr}^a"), measured(error, "4", true)));
    assert_eq!([after("pr7@b", "1.9"), after("pr8@c", "2.1")], ["success", "success: drift fft"]);
}

#[test]
fn a_pr_that_was_never_red_gets_only_the_check() {
    let world = world();
    world.ran("h100 main@a", "add; mul fail; div fail");
    world.ran("h100 pr7@b^a", "add; mul fail; div; new");
    assert_eq!((world.posts("comment").len(), text(&world.posts("check")[0]["conclusion"])), (0, "success"));
}

#[test]
fn an_advisory_lane_is_shown_and_does_not_block() {
    let world = world();
    world.settings("advisory_lanes = ['*/arc']");
    for (device, cases) in [("h100", "add"), ("arc", "add fail")] {
        world.ran(&format!("{device} main@a"), "add");
        world.ran(&format!("{device} pr7@b^a"), cases);
    }
    assert_has(&comment(&world, 7), &["breaks nothing on the lanes that block", "(advisory)"]);
}

#[test]
fn a_comment_on_100000_failures_fits_and_starts_with_the_answer() {
    let world = world();
    let name = |n: usize| format!("dEQP-VK.{}.group{}.case{n}", "long_name_".repeat(8), n % 5000);
    let letters = |n: usize| n.to_string().bytes().map(|digit| char::from(digit + 49)).collect::<String>();
    world.ran("arc main@a", &(0..100_000).map(|n| name(n) + ";").collect::<String>());
    world.ran(
        "arc pr7@b^a",
        &(0..100_000).map(|n| format!("{} fail wrong {};", name(n), letters(n % 999))).collect::<String>(),
    );
    let said = comment(&world, 7);
    assert!(
        said.starts_with("**✗ This PR brings 100000 new FAIL, on 1 of 1 lane.**\n") && said.len() < 60_000,
        "{said}"
    );
    assert_eq!(world.github.state().bot_comments(7).len(), 1);
}
