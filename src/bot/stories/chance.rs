use super::*;

/// `sync` has flipped twice by commit `5f`.
fn with_a_flaky_test() -> Project {
    let (project, flake) = (Project::new(), "add; sync fail timed out after 12 ms");
    project.trunk("h100", 1, &["add; sync", "add; sync flaky timed out after 9 ms", "add; sync", flake, "add; sync"]);
    project
}

#[test]
fn a_flaky_history_asks_for_a_retest_and_excuses_nothing_by_itself() {
    let project = with_a_flaky_test();
    let first = project.ran("h100 pr7@b^5f", "add; sync fail timed out after 31 ms");
    assert_eq!(project.told(first), "incomplete: new-fail sync unknown");
    assert_has(&project.comment(7), &["Waiting for a retest", "2 of the last 5 trunk runs"]);

    let second = project.ran("h100 pr7@b^5f --attempt=2", "add; sync");
    assert_eq!(project.told(first), "success: new-fail sync flaky");
    assert_eq!(project.told(second), "success: new-flaky sync flaky");
    assert_has(&project.comment(7), &["breaks nothing", "failed 1 of 2 attempts"]);
}

#[test]
fn a_flaky_test_that_a_pr_makes_fail_every_time_or_otherwise_is_not_excused() {
    let project = with_a_flaky_test();
    let attempt = |n: u32| {
        project.told(project.ran(&format!("h100 pr7@b^5f --attempt={n}"), "add; sync fail timed out after 31 ms"))
    };
    // At 2 in 5, chance gives five failures in a row 1.02% of the time, and six 0.4%.
    let told = Vec::from_iter((1..=6).map(attempt));
    assert_eq!(told[4..], ["incomplete: new-fail sync unknown", "failure: new-fail sync code"]);
    let otherwise = project.ran("h100 pr8@c^5f", "add; sync fail illegal address");
    assert_eq!(project.told(otherwise), "failure: new-fail sync code");
}

#[test]
fn on_trunk_a_known_flake_keeps_its_one_issue_also_when_it_stays() {
    let (project, flake) = (with_a_flaky_test(), "add; sync fail timed out after 12 ms");
    project.trunk("h100", 6, &["add; sync", "add; sync"]);
    let blip = project.trunk("h100", 8, &[flake]);
    assert_eq!(project.told(blip), "incomplete: new-fail sync unknown");
    project.trunk("h100", 9, &["add; sync"]);
    assert_eq!(project.told(blip), "success: new-fail sync flaky");
    assert_has(&project.issues().concat(), &["open\nsync is flaky on h100", "3 of 9 trunk runs"]);
    project.trunk("h100", 10, &[flake; 5]);
    assert_eq!(project.issues().len(), 1);
    assert_has(&project.issues()[0], &["open\nsync fails on h100 since 1 January\n"]);
}

#[test]
fn a_failure_that_passes_on_a_retest_stays_listed() {
    let project = Project::new();
    project.ran("h100 main@a", "add");
    project.ran("h100 pr7@b^a", "add fail");
    project.settle();
    project.ran("h100 pr7@b^a --attempt=2", "add");
    assert_has(&project.comment(7), &["failed 1 of 2 attempts, never seen on trunk"]);
}

#[test]
fn two_gpus_under_one_label_are_not_a_flake() {
    let project = Project::new();
    project.ran("linux-gpu main@a gpu=A10", "exp");
    project.ran("linux-gpu main@a gpu=T4", "exp");
    let failed = project.ran("linux-gpu pr7@b^a gpu=T4", "exp fail");
    project.ran("linux-gpu pr7@b^a gpu=A10 --attempt=2", "exp");
    assert_eq!(project.told(failed), "failure: new-fail exp both");
    assert_eq!(project.posts("check")[0]["conclusion"], "failure");
    assert_lacks(&project.comment(7).to_lowercase(), &["flaky"]);
}

#[test]
fn a_lost_device_that_takes_900_tests_is_one_incident() {
    let project = Project::new();
    let cases = |lost: &str, after: &str| {
        format!("add; mma {lost}; {}", (1..900).map(|n| format!("t{n} {after};")).collect::<String>())
    };
    let (well, lost) = (cases("pass", "pass"), cases("fail VK_ERROR_DEVICE_LOST", "error no queue"));
    project.ran("arc main@a", &well);
    let first = project.ran("arc pr7@b^a --runner=box-3", &lost);
    let verdict = project.verdict(first);
    assert_eq!((text(&verdict["conclusion"]), items(&verdict["incidents"]).len()), ("incomplete", 1));
    assert_has(&project.comment(7), &["runner `box-3`", "It took 900 tests, starting with `mma`"]);

    // The same test loses it again, so that test is to blame.
    let second = project.ran("arc pr7@b^a --attempt=2", &lost);
    assert!(project.told(second).starts_with("failure: new-fail mma code, new-fail t1 machine"));

    // On trunk it opens no issue, and is no baseline.
    project.ran("arc main@c^a", &lost);
    assert_eq!(project.issues(), [""; 0]);
    assert_eq!(
        project.told(project.ran("arc pr8@d^c", &well.replace("t5 pass", "t5 error no queue"))),
        "failure: new-fail t5 unknown"
    );
}

#[test]
fn a_runner_that_fails_where_its_peers_pass_is_pointed_out() {
    let project = Project::new();
    project.ran("h100 main@a --runner=box-1", "gemm");
    project.ran("h100 pr7@b^a --runner=box-2", "gemm fail");
    project.ran("h100 pr7@b^a --runner=box-1 --attempt=2", "gemm");
    let third = project.ran("h100 pr7@b^a --runner=box-2 --attempt=3", "gemm fail");
    assert_has(&project.verdict(third)["notes"].to_string(), &["Runner box-2 fails tests that pass on other runners"]);
}

#[test]
fn a_new_pattern_of_a_lost_device_applies_to_stored_runs() {
    let project = Project::new();
    let run = project.trunk("h100", 1, &["add; mul", "add; mul fail ring gfx timeout"]);
    assert_eq!(project.told(run), "failure: new-fail mul code");
    project.settings("device_lost = ['ring gfx']");
    project.trunk("h100", 3, &["add; mul"]);
    assert_eq!(project.told(run), "incomplete: new-fail mul machine");
}
