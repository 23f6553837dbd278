use super::{comment, issues, told, trunk, world};
use crate::support::{World, assert_has, assert_lacks, items, text};

/// `sync` has flipped twice by commit `5f`.
fn with_a_flaky_test() -> World {
    let (world, flake) = (world(), "sync fail timed out after 12 ms");
    trunk(&world, "h100", 1, &["sync", "sync flaky timed out after 9 ms", "sync", flake, "sync"]);
    world
}

#[test]
fn a_flaky_history_asks_for_a_retest_and_excuses_nothing_by_itself() {
    let world = with_a_flaky_test();
    let first = world.ran("h100 pr7@b^5f", "sync fail timed out after 31 ms");
    assert_eq!(told(&world, first), "incomplete: new-fail sync code");
    assert_has(&comment(&world, 7), &["Waiting for a retest", "2 of the last 5 trunk runs"]);

    let second = world.ran("h100 pr7@b^5f --attempt=2", "sync");
    assert_eq!(told(&world, first), "success: new-fail sync flaky");
    assert_eq!(told(&world, second), "success: new-flaky sync flaky");
    assert_has(&comment(&world, 7), &["breaks nothing", "failed 1 of 2 attempts"]);
}

#[test]
fn a_flaky_test_that_a_pr_makes_fail_every_time_or_otherwise_is_not_excused() {
    let world = with_a_flaky_test();
    world.ran("h100 pr7@b^5f", "sync fail timed out after 31 ms");
    let again = world.ran("h100 pr7@b^5f --attempt=2", "sync fail timed out after 30 ms");
    assert_eq!(told(&world, again), "failure: new-fail sync code");
    assert_eq!(told(&world, world.ran("h100 pr8@c^5f", "sync fail illegal address")), "failure: new-fail sync code");
}

#[test]
fn on_trunk_a_known_flake_opens_an_issue_only_if_it_stays() {
    let (world, flake) = (with_a_flaky_test(), "sync fail timed out after 12 ms");
    trunk(&world, "h100", 6, &["sync", "sync"]);
    let before = issues(&world);
    let blip = trunk(&world, "h100", 8, &[flake]);
    assert_eq!(issues(&world), before);
    trunk(&world, "h100", 9, &["sync"]);
    assert_eq!((told(&world, blip).as_str(), issues(&world)), ("success: new-fail sync flaky", before));
    trunk(&world, "h100", 10, &[flake, flake]);
    assert_has(issues(&world).last().unwrap(), &["open\n", "since 10f"]);
}

#[test]
fn a_failure_that_passes_on_a_retest_stays_listed() {
    let world = world();
    world.ran("h100 main@a", "add");
    world.ran("h100 pr7@b^a", "add fail");
    world.settle();
    world.ran("h100 pr7@b^a --attempt=2", "add");
    assert_has(&comment(&world, 7), &["failed 1 of 2 attempts, never seen on trunk"]);
}

#[test]
fn two_gpus_under_one_label_are_not_a_flake() {
    let world = world();
    world.ran("linux-gpu main@a gpu=A10", "exp");
    world.ran("linux-gpu main@a gpu=T4", "exp");
    let failed = world.ran("linux-gpu pr7@b^a gpu=T4", "exp fail");
    world.ran("linux-gpu pr7@b^a gpu=A10 --attempt=2", "exp");
    assert_eq!(told(&world, failed), "failure: new-fail exp both");
    assert_eq!(world.posts("check")[0]["conclusion"], "failure");
    assert_lacks(&comment(&world, 7).to_lowercase(), &["flaky"]);
}

#[test]
fn a_lost_device_that_takes_900_tests_is_one_incident() {
    let world = world();
    let cases = |lost: &str, after: &str| {
        format!("add; mma {lost}; {}", (1..900).map(|n| format!("t{n} {after};")).collect::<String>())
    };
    let (well, lost) = (cases("pass", "pass"), cases("fail VK_ERROR_DEVICE_LOST", "error no queue"));
    world.ran("arc main@a", &well);
    let first = world.ran("arc pr7@b^a --runner=box-3", &lost);
    let verdict = world.verdict(first);
    assert_eq!((text(&verdict["conclusion"]), items(&verdict["incidents"]).len()), ("incomplete", 1));
    assert_has(&comment(&world, 7), &["runner `box-3`", "It took 900 tests, starting with `mma`"]);

    // The same test loses it again, so that test is to blame.
    let second = world.ran("arc pr7@b^a --attempt=2", &lost);
    assert!(told(&world, second).starts_with("failure: new-fail mma code, new-fail t1 machine"));

    // On trunk it opens no issue, and is no baseline.
    world.ran("arc main@c^a", &lost);
    assert_eq!(issues(&world), [""; 0]);
    assert_eq!(
        told(&world, world.ran("arc pr8@d^c", &well.replace("t5 pass", "t5 error no queue"))),
        "failure: new-fail t5 unknown"
    );
}

#[test]
fn a_runner_that_fails_where_its_peers_pass_is_pointed_out() {
    let world = world();
    world.ran("h100 main@a --runner=box-1", "gemm");
    world.ran("h100 pr7@b^a --runner=box-2", "gemm fail");
    world.ran("h100 pr7@b^a --runner=box-1 --attempt=2", "gemm");
    let third = world.ran("h100 pr7@b^a --runner=box-2 --attempt=3", "gemm fail");
    assert_has(&world.verdict(third)["notes"].to_string(), &["Runner box-2 fails tests that pass on other runners"]);
}

#[test]
fn a_new_pattern_of_a_lost_device_applies_to_stored_runs() {
    let world = world();
    let run = trunk(&world, "h100", 1, &["add; mul", "add; mul fail ring gfx timeout"]);
    assert_eq!(told(&world, run), "failure: new-fail mul code");
    world.settings("device_lost = ['ring gfx']");
    trunk(&world, "h100", 3, &["add; mul"]);
    assert_eq!(told(&world, run), "incomplete: new-fail mul machine");
}
