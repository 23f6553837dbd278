//! "Can we upgrade?" is safe to act on.

use super::each;
use crate::support::*;
use serde_json::{Value, json};

fn compared(runs: &[(&str, &str)]) -> (World, Value) {
    let world = World::new(Database::Sqlite);
    runs.iter().for_each(|(line, cases)| _ = world.ran(line, cases));
    let view = world.view("/compare?key=driver&from=550.54&to=550.54.15");
    (world, view)
}

const OLD: &str = "a main@a driver=550.54";
const NEW: &str = "a main@a driver=550.54.15";
const NEWER: &str = "a main@b^a driver=550.54.15";

#[test]
fn a_lane_that_has_not_run_both_is_untested_and_the_answer_not_green() {
    let others = ["b main@a driver=550.54", "c main@a driver=535.1", "d main@a driver=550.54.15", "e main@a"];
    let (world, view) = compared(&Vec::from_iter([OLD, NEW].into_iter().chain(others).map(|line| (line, "add"))));
    assert_eq!(
        (each(&view["untried"], "/device"), &view["conclusion"]),
        (json!(["b", "c", "d", "e"]), &json!("incomplete"))
    );
    assert_eq!(world.view("/compare?key=driver&from=550.54&to=550.54.15&lanes=*/a")["conclusion"], "success");
}

#[test]
fn the_newest_evidence_decides_and_a_filtered_run_hides_none() {
    let (_, view) = compared(&[
        (OLD, "add; mul"),
        (NEW, "add; mul"),
        (NEWER, "add fail; mul"),
        ("a main@c^b driver=550.54.15 --filtered", "mul"),
    ]);
    assert_eq!((each(&view["effects"], "/effect"), &view["conclusion"]), (json!(["breaks"]), &json!("failure")));
}

#[test]
fn flakes_and_incidents_neither_break_nor_pass() {
    let (_, incident) = compared(&[(OLD, "add; mul; div fail"), (NEW, "div; add error DEVICE_LOST; mul fail")]);
    assert_eq!((&incident["effects"], &incident["conclusion"]), (&json!([]), &json!("incomplete")));
    let (_, flake) =
        compared(&[(OLD, "add; mul"), (NEW, "add fail; mul"), ("a main@a driver=550.54.15 --attempt=2", "add; mul")]);
    assert_eq!(each(&flake["effects"], "/effect"), json!(["flaky"]));
    let (_, masked) = compared(&[(OLD, "mul; add error DEVICE_LOST"), (NEW, "mul; add error")]);
    assert_eq!(masked["conclusion"], "failure");
}

#[test]
fn every_lane_is_listed_and_a_mark_says_where_it_is_needed() {
    let all = |status: &str, mark: &str| {
        (0..120).map(|n| format!("t{n} {status}; u{n}; v{n};")).collect::<String>() + &format!("ok; m {mark}")
    };
    let (b_old, b_new) = (OLD.replacen('a', "b", 1), NEW.replacen('a', "b", 1));
    let (_, view) = compared(&[
        (OLD, &all("pass", "xfail")),
        (NEW, &all("fail", "xpass")),
        (&b_old, &all("pass", "xfail")),
        (&b_new, &all("fail", "xfail")),
    ]);
    assert_eq!(each(&view["pairs"], "/breaks"), json!([120, 120]));
    assert!(items(&each(&view["effects"][0]["changes"], "/pair")).contains(&json!(1)));
    assert_eq!(each(&view["effects"][1]["changes"][0]["still_needed_on"], "/device"), json!(["b"]));
}

#[test]
fn a_break_with_one_toolkit_shows_in_either_order_of_uploads() {
    let lines = [(OLD, 12), (OLD, 13), (NEW, 12), (NEW, 13)].map(|(line, toolkit)| format!("{line} toolkit={toolkit}"));
    for order in [[0, 1, 2, 3], [1, 0, 3, 2]] {
        let runs = order.map(|at| (lines[at].as_str(), if at == 2 { "add fail; mul" } else { "add; mul" }));
        assert_eq!(compared(&runs).1["conclusion"], "failure", "{order:?}");
    }
}

#[test]
fn a_known_failure_that_gets_far_worse_is_a_break() {
    let off_by = |error: f64| format!("mul; add fail Greatest absolute difference: {error} (up to 0.01 allowed)");
    for (error, conclusion) in [(0.03, "success"), (50.5, "failure")] {
        assert_eq!(compared(&[(OLD, &off_by(0.02)), (NEW, &off_by(error))]).1["conclusion"], conclusion);
    }
}

/// Each commit runs on the old driver and on the new one, with these cases.
fn side_by_side(nights: &[(&str, &str)]) -> Value {
    let lines = (1..=nights.len()).map(|night| format!("a main@{night}f^{}f driver=550.54", night - 1));
    let lines = Vec::from_iter(lines.flat_map(|old| [old.clone() + " --runner=old", old + ".15 --runner=new"]));
    compared(&Vec::from_iter(lines.iter().map(String::as_str).zip(nights.iter().flat_map(|(old, new)| [*old, *new])))).1
}

#[test]
fn an_upgrade_is_judged_on_all_of_its_recent_runs() {
    let (green, red, skips) = ("add; mul; div", "add; mul fail; div", "add; mul skip; div");
    let lost = ["add; mul fail DEVICE_LOST; div fail DEVICE_LOST", "add; mul; div fail DEVICE_LOST"];
    for (nights, conclusion) in [
        (vec![(green, green); 3], "success"),
        (vec![(red, red); 3], "success"),
        (vec![(green, red), (green, red), (green, red), (green, green)], "failure"),
        (vec![(green, lost[0]), (green, lost[1]), (green, lost[0]), (green, lost[1]), (green, green)], "failure"),
        ([[(green, lost[0]), (green, lost[1])].repeat(3), vec![(green, green); 3]].concat(), "failure"),
        (vec![(red, red), (green, red), (red, red), (green, red)], "incomplete"),
        ([vec![(green, "add; mul xfail; div"); 3], vec![(green, green)]].concat(), "incomplete"),
        (vec![(green, skips); 3], "incomplete"),
        (vec![(green, green), (green, red), (green, green)], "incomplete"),
    ] {
        assert_eq!(side_by_side(&nights)["conclusion"], conclusion, "{nights:?}");
    }
}

#[test]
fn a_mark_is_offered_only_where_its_failure_has_stayed_away() {
    let (marked, passes) = ("add; mul xfail", "add; mul xpass");
    let effects = |nights: &[(&str, &str)]| each(&side_by_side(nights)["effects"], "/effect");
    assert_eq!(effects(&[(marked, passes); 3]), json!(["xfail-can-go"]));
    assert_eq!(effects(&[(marked, marked), (marked, marked), (marked, passes)]), json!([]));
    assert_eq!(effects(&[(marked, marked), (marked, passes), (marked, marked), (marked, passes)]), json!([]));
}

#[test]
fn a_shard_fails_on_its_own_driver() {
    let (old, new) = ("driver=550.54", "driver=550.54.15");
    let mut runs = Vec::new();
    for (night, drivers) in (1..).zip([[old, old], [old, old], [new, old], [old, new]]) {
        let line = |shard: usize| {
            format!("a main@{night}f^{}f {} --shard={shard}/2 --workflow-run={night}", night - 1, drivers[shard - 1])
        };
        runs.extend([(line(1), "add; mul"), (line(2), if drivers[1] == new { "div; exp fail" } else { "div; exp" })]);
    }
    let (_, view) = compared(&Vec::from_iter(runs.iter().map(|(line, cases)| (line.as_str(), *cases))));
    assert_eq!(view["conclusion"], "failure");
}

#[test]
fn an_open_issue_that_blames_the_new_version_counts_against_it() {
    let (world, _) = compared(&[(OLD, "add; mul"), (NEW, "add; mul fail")]);
    world.settle();
    let view = world.view("/compare?key=driver&from=550.54&to=550.54.15");
    assert_eq!((&view["blamed_by"], &view["conclusion"]), (&json!([1]), &json!("failure")));
}

#[test]
fn a_driver_that_breaks_another_test_each_time_is_not_safe() {
    let suite =
        |red: usize| String::from_iter((0..9).map(|at| format!("t{at} {};", if at == red { "fail" } else { "pass" })));
    let nights = Vec::from_iter((0..9).map(|night| (suite(9), suite(if night < 6 { night } else { 9 }))));
    assert_ne!(
        side_by_side(&Vec::from_iter(nights.iter().map(|(old, new)| (&**old, &**new))))["conclusion"],
        "success"
    );
}
