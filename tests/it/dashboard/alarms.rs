//! An alarm lasts as long as its cause, whichever environment has reported last.

use super::each;
use crate::support::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::json;

/// The nth commit of trunk, run just now.
fn push(world: &World, commit: usize, flags: &str, report: impl AsRef<[u8]>) {
    world.upload(&format!("h100 main@{commit}f^{}f {flags} --started={}", commit - 1, Timestamp::now()), report);
}

fn green() -> String {
    notation::junit("add; mul; div")
}

fn is_passing(world: &World) -> bool {
    world.settle();
    world.get("/acme/kernels/badge.svg?lane=kernels/h100").body.contains("passing")
}

fn listed(world: &World, list: &str) -> serde_json::Value {
    world.settle();
    each(&world.view("/triage")[list]["tests"], "/test/name")
}

#[test]
fn a_rollback_ends_an_alarm_and_a_push_does_not_end_a_nightly_s() {
    for (event, is_over) in [("push", true), ("schedule", false)] {
        let world = World::new(Database::Sqlite);
        push(&world, 1, "driver=1 --runner=r1 --event=push", green());
        for commit in 2..4 {
            push(
                &world,
                commit,
                &format!("driver=2 --runner=r1 --event={event}"),
                notation::junit("add; mul fail; div"),
            );
        }
        push(&world, 4, "driver=1 --runner=r1 --event=push", green());
        assert!(!is_passing(&world));
        (5..10).for_each(|commit| push(&world, commit, "driver=1 --runner=r1 --event=push", green()));
        assert_eq!(is_passing(&world), is_over, "{event}");
        assert_eq!(world.view("/compare?key=driver&from=1&to=2")["conclusion"], "failure");
    }
}

#[test]
fn an_environment_whose_runs_are_always_cut_short_is_not_green() {
    let world = World::new(Database::Sqlite);
    push(&world, 1, "driver=2 --event=schedule", green());
    for commit in 2..6 {
        push(&world, commit, "driver=2 --event=schedule", green().replace("</testsuite>", ""));
        push(&world, commit, "driver=1 --event=push", green());
    }
    assert!(!is_passing(&world));
    assert_eq!(each(&json!(world.posts("issue")), "/state"), json!(["open"]));
}

#[test]
fn a_badge_is_not_green_beside_the_issue_of_a_silent_lane() {
    let world = World::new(Database::Sqlite);
    let ran = |device: &str, commit: usize, days_ago: i64| {
        let started = Timestamp::now() - SignedDuration::from_hours(24 * days_ago);
        world.upload(&format!("{device} main@{commit}f^{}f --started={started}", commit - 1), green());
    };
    // Its usual pause is three days: twice that has gone by, and not three times.
    (1..5).for_each(|commit| ran("h100", commit, 19 - 3 * commit as i64));
    (1..12).for_each(|commit| ran("arc", commit, if commit < 5 { 19 - 3 * commit as i64 } else { 11 - commit as i64 }));
    assert!(!is_passing(&world));
    assert!(
        world.posts("issue").iter().any(|issue| issue["state"] == "open" && text(&issue["title"]).contains("h100"))
    );
}

#[test]
fn triage_keeps_what_one_environment_has_lost_and_loses_nothing_to_a_rename() {
    let world = World::new(Database::Sqlite);
    let (old, new) = ("driver=1 --runner=r1", "driver=2 --runner=r2");
    let suite =
        |cases: &str, file: &str| notation::junit(&format!("{file}.py::test_add; {file}.py::test_div; {cases}"));
    push(&world, 1, old, suite("mul", "a"));
    push(&world, 1, new, suite("mul", "a"));
    push(&world, 2, new, suite("mul skip", "moved"));
    (2..4).for_each(|commit| push(&world, commit, old, suite("mul", "moved")));
    assert_eq!(listed(&world, "lost"), json!(["mul"]));
}

#[test]
fn triage_lists_a_test_that_has_been_red_since_its_lane_s_first_run() {
    let world = World::new(Database::Sqlite);
    push(&world, 1, "", notation::junit("add; mul fail; div"));
    push(&world, 2, "", notation::junit("add; mul fail; div fail"));
    assert_eq!(listed(&world, "untracked"), json!(["mul"]));
    push(&world, 3, "", notation::junit("add; mul fail").replace("</testsuite>", ""));
    assert_eq!(listed(&world, "untracked"), json!(["mul"]));
}

#[test]
fn triage_keeps_an_expectation_that_is_stale_in_one_environment() {
    let world = World::new(Database::Sqlite);
    world.settings("[[expect]]\ntests = 'exp'");
    push(&world, 1, "driver=2 --runner=r2", green());
    (1..3).for_each(|commit| push(&world, commit, "driver=1 --runner=r1", notation::junit("add; mul; div; exp fail")));
    world.settle();
    assert_eq!(items(&world.view("/triage")["stale_expectations"]).len(), 1);
}
