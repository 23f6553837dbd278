use super::*;

fn measured(error: &str, limit: &str, passes: bool) -> String {
    let properties =
        format!(r#"<property name="error" value="{error}"/><property name="error.limit" value="{limit}"/>"#);
    let result = if passes { "" } else { "<failure message=\"over the limit\"/>" };
    format!(r#"<testsuite><testcase name="fft"><properties>{properties}</properties>{result}</testcase></testsuite>"#)
}

#[test]
fn a_limit_raised_for_one_platform_is_loosened() {
    let project = Project::new();
    project.upload("mi300 main@a", measured("3.1e-11", "2e-14", false));
    project.upload("h100 main@a", measured("4e-15", "2e-14", true));
    let amd = project.upload("mi300 pr7@b^a", measured("3.1e-11", "5e-11", true));
    let nvidia = project.upload("h100 pr7@b^a", measured("4e-15", "5e-11", true));
    assert_eq!(
        [amd, nvidia].map(|run| project.told(run)),
        ["success: loosened fft, fixed fft", "success: loosened fft"]
    );
    assert_has(&project.comment(7), &["It loosens 1 limit", "raised from 2e-14 to 5e-11, which lets 3.1e-11 pass"]);
}

#[test]
fn an_error_that_doubles_past_half_its_limit_is_drift() {
    let project = Project::new();
    project.upload("h100 main@a", measured("0.9", "4", true));
    let after =
        |pr: &str, error: &str| project.told(project.upload(&format!("h100 {pr}^a"), measured(error, "4", true)));
    assert_eq!([after("pr7@b", "1.9"), after("pr8@c", "2.1")], ["success", "success: drift fft"]);
}

#[test]
fn a_pr_that_was_never_red_gets_only_the_check() {
    let project = Project::new();
    project.ran("h100 main@a", "add; mul fail; div fail");
    project.ran("h100 pr7@b^a", "add; mul fail; div; new");
    assert_eq!((project.posts("comment").len(), text(&project.posts("check")[0]["conclusion"])), (0, "success"));
}

#[test]
fn an_advisory_lane_is_shown_and_does_not_block() {
    let project = Project::new();
    project.settings("advisory_lanes = ['*/arc']");
    for (device, cases) in [("h100", "add"), ("arc", "add fail")] {
        project.ran(&format!("{device} main@a"), "add");
        project.ran(&format!("{device} pr7@b^a"), cases);
    }
    assert_has(&project.comment(7), &["breaks nothing on the lanes that block", "(advisory)"]);
}
