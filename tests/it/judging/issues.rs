use super::{issues, told, trunk, world};
use crate::support::{Database, World, assert_has, assert_lacks, text};
use serde_json::json;

on_both_databases!(fourteen_xpasses_on_two_devices_are_one_issue);

fn fourteen_xpasses_on_two_devices_are_one_issue(database: Database) {
    let world = World::new(database);
    let lit = |code: &str| {
        let test =
            |n| json!({"name": format!("SYCL :: Matrix/SPVCooperativeMatrix/t{n}.cpp"), "code": code, "output": ""});
        let other = json!({"name": "SYCL :: Basic/a.cpp", "code": "PASS", "output": ""});
        json!({"__version__": [19, 0, 0], "tests": (0..14).map(test).chain([other]).collect::<Vec<_>>()}).to_string()
    };
    let both =
        |place: &str, code: &str| ["arc", "pvc"].map(|device| world.upload(&format!("{device} {place}"), lit(code)));
    world.upload("gen12 main@a driver=24.1", lit("XFAIL"));
    both("main@a driver=24.1", "XFAIL");
    both("main@a driver=24.2", "XPASS");
    let opened = issues(&world);
    assert_eq!(opened.len(), 1);
    assert_has(
        &opened[0],
        &["14 XPASS under Matrix/SPVCooperativeMatrix/", "can go on `arc`, `pvc`. Keep it on `gen12`"],
    );

    // An unrelated PR is not blamed, and more runs that say the same edit nothing.
    assert_eq!(both("pr7@b^a driver=24.2", "XPASS").map(|run| told(&world, run)), ["success"; 2]);
    let edits = world.github.state().requests("PATCH", "/issues/");
    both("main@c^a driver=24.2", "XPASS");
    assert_eq!((world.posts("comment").len(), world.github.state().requests("PATCH", "/issues/")), (0, edits));

    both("main@d^c driver=24.2", "PASS");
    both("main@e^d driver=24.2", "PASS");
    assert!(issues(&world)[0].starts_with("open"));
    both("main@f^e driver=24.2", "PASS");
    assert_has(&issues(&world)[0], &["closed\n", "Closed: fixed"]);
}

#[test]
fn an_issue_says_what_where_since_when_and_how_to_reproduce() {
    let world = world();
    let log = |f16: &str| {
        format!(
            "Testing 1 devices\n\nBackend 1/1: SYCL0\n  EXP(type=f32,ne_a=[128,2,2,2],v=0): OK\n  EXP(type=f16,ne_a=[128,2,2,2],v=0): {f16}\n  \
             EXP(type=f16,ne_a=[5,7,11,13],v=0): {f16}\n  3/3 tests passed\n  Backend SYCL0: OK\n\n1/1 backends passed\nOK\n"
        )
    };
    world.upload("h100 main@a toolkit=13.0", log("OK"));
    world.upload("arc-a750 main@a toolkit=2025.0", log("OK"));
    world.upload("arc-a750 main@a toolkit=2025.1", log("[EXP] inf mismatch: SYCL0=inf CPU=1.442383 FAIL"));
    assert_has(&issues(&world)[0], &["EXP with type=f16: inf mismatch, on arc-a750 only"]);
    insta::assert_snapshot!("f16_exp", text(&world.posts("issue")[0]["body"]));

    // A PR calls it unsupported, and is merged.
    let unsupported = log("not supported [SYCL0]");
    let pr = world.upload("arc-a750 pr7@b^a toolkit=2025.1", &unsupported);
    assert!(told(&world, pr).starts_with("success: lost EXP(type=f16"));
    assert_has(&super::comment(&world, 7), &["It loses 2 tests", "Lost coverage (2)"]);
    for commit in ["c^a", "d^c", "e^d", "f^e"] {
        world.upload(&format!("arc-a750 main@{commit} toolkit=2025.1"), &unsupported);
    }
    assert_has(&issues(&world)[0], &["open\n", "Disabled, not fixed"]);
}

#[test]
fn one_commit_range_is_one_issue_and_another_is_another() {
    let world = world();
    trunk(&world, "h100", 1, &["add; mul", "add fail; mul", "add fail; mul fail"]);
    // This lane missed the second commit, so its range holds that one.
    trunk(&world, "arc", 1, &["add; mul"]);
    trunk(&world, "arc", 3, &["add fail; mul"]);
    let found = issues(&world);
    assert_eq!(found.len(), 2);
    assert_has(&found[0], &["add: wrong result, on arc and h100"]);
    assert_has(&found[1], &["mul: wrong result, on h100 only"]);
}

#[test]
fn an_issue_reopens_for_the_same_failure_only() {
    let world = world();
    let mut next = 1;
    let mut after = |runs: &[&str]| {
        for cases in runs {
            trunk(&world, "h100", next, &[cases]);
            next += 1;
            world.settle();
        }
        issues(&world).iter().map(|issue| issue.lines().next().unwrap().to_owned()).collect::<Vec<_>>()
    };
    assert_eq!(after(&["add", "add fail", "add fail", "add", "add"]), ["open"]);
    // A run in which nothing ran is not a clean one.
    assert_eq!(after(&["add skip"]), ["open"]);
    assert_eq!(after(&["add", "add", "add"]), ["closed"]);
    assert_eq!(after(&["add fail", "add fail"]), ["open"]);
    assert_eq!(after(&["add", "add", "add", "add fail NaN"]), ["closed", "open"]);
}

#[test]
fn a_disproved_issue_is_closed_with_the_reason() {
    let world = world();
    trunk(&world, "h100", 1, &["add", "add fail"]);
    world.settle();
    world.ran("h100 main@2f^1f --attempt=2", "add");
    assert_has(&issues(&world)[0], &["closed\n", "not a regression", "failed 1 of 2 attempts"]);
}

#[test]
fn an_issue_keeps_its_number_when_its_cause_is_revised() {
    let world = world();
    world.ran("h100 main@a toolkit=12.4", "tanh");
    world.ran("h100 main@b^a toolkit=13.0", "tanh fail");
    assert_has(&issues(&world)[0], &["Cause: unknown", "**not run**"]);
    world.ran("h100 control@a toolkit=13.0", "tanh fail");
    let found = issues(&world);
    assert_has(&found.concat(), &["open\n", "Cause: environment"]);
    assert_eq!(found.len(), 1);
}

#[test]
fn a_persons_close_is_respected() {
    let world = world();
    trunk(&world, "h100", 1, &["add", "add fail"]);
    world.settle();
    world.github.state().close_by_person(100);
    trunk(&world, "h100", 3, &["add skip"]);
    world.settle();
    trunk(&world, "h100", 4, &["add skip"]);
    let found = issues(&world);
    assert_eq!(found.len(), 1);
    assert_lacks(&found[0], &["open\n", "Disabled"]);
}

#[test]
fn past_the_daily_cap_the_rest_share_one_issue() {
    let world = world();
    world.settings("issues_per_day = 2");
    let cases = |broken: usize| {
        (0..5).map(|n| format!("t{n} {};", if n < broken { "fail" } else { "pass" })).collect::<String>()
    };
    (0..=5).for_each(|broken| _ = trunk(&world, "h100", broken + 1, &[&cases(broken)]));
    let found = issues(&world);
    assert_eq!(found.len(), 3);
    assert_has(&found[2], &["More new failures", "3 new FAIL", "limit of 2 issues"]);
}
