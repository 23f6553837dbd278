//! Chance.

use super::*;

#[test]
fn a_test_that_fails_40_percent_of_the_time_has_one_steady_issue() {
    let (mut team, mut states) = (Team::new(), Vec::new());
    for (n, result) in "xxxxx....x.xxxx....xx....x...x.x...x........x".chars().enumerate() {
        team.trunk(&format!("c{n}"), if result == 'x' { ATOMICS_FAILS } else { "" });
        states.extend(team.states());
    }
    states.dedup();
    assert_eq!((states, team.titles()), (vec!["open".into()], vec!["open: atomics is flaky on h100".into()]));

    team.trunk("base", "");
    (0..2).for_each(|_| _ = team.pr(1, "base", ATOMICS_FAILS));
    assert_eq!(team.gate(1), "incomplete");
    (0..5).for_each(|_| _ = team.pr(1, "base", ATOMICS_FAILS));
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn a_race_that_a_pr_brings_stands_whatever_passed() {
    let mut team = Team::new();
    team.trunks("a b c d e", "", "");
    (0..2).for_each(|_| _ = team.pr(1, "e", GEMM_FAILS));
    team.pr(1, "e", "");
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn one_rare_flake_on_trunk_leaves_nothing_open() {
    let mut team = Team::new();
    for n in 0..10 {
        team.trunk(&format!("c{n}"), if n == 5 { ATOMICS_FAILS } else { "" });
        team.settle();
    }
    assert_eq!(team.states(), ["closed"]);
}

#[test]
fn the_pass_of_a_quarantined_flaky_test_is_no_xpass() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", ATOMICS_FAILS);
    team.settings("[[expect]]\ntests = \"atomics\"");
    (0..10).for_each(|n| _ = team.trunk(&format!("c{n}"), if n % 3 == 1 { "" } else { ATOMICS_FAILS }));
    let run = team.pr(1, "c9", "");
    assert_eq!(team.end(run), "success");
    assert!(team.issues().len() <= 1, "{:?}", team.titles());
}

#[test]
fn an_expectation_that_says_flaky_gives_no_xpass() {
    let mut team = Team::new();
    team.settings("[[expect]]\ntests = \"atomics\"\nflaky = true");
    team.trunk("a", ATOMICS_FAILS);
    let run = team.pr(1, "a", "");
    assert_eq!(team.told(run), "success: fixed atomics");
}

#[test]
fn another_message_is_no_flake() {
    let mut team = Team::new();
    (0..9).for_each(|n| _ = team.trunk(&format!("c{n}"), if n == 2 || n == 5 { ATOMICS_FAILS } else { "" }));
    let run = team.pr(1, "c8", &format!("atomics fail {NAN}"));
    assert_eq!(team.end(run), "failure");
}

#[test]
fn a_known_flake_can_pass_its_retest_on_another_driver() {
    let mut team = Team::new();
    (0..9).for_each(|n| _ = team.trunk(&format!("c{n}"), if n == 2 || n == 5 { ATOMICS_FAILS } else { "" }));
    team.trunk("c8 driver=570", "");
    team.pr(1, "c8", ATOMICS_FAILS);
    assert_eq!(team.gate(1), "incomplete");
    team.pr(1, "c8 driver=570", "");
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_failure_that_strikes_another_test_in_each_attempt_is_no_flake() {
    let mut team = Team::new();
    team.trunk("a", "");
    for (pr, second) in [(1, NAN), (2, "cannot open the cache")] {
        team.pr(pr, "a", &format!("gemm fail {NAN}"));
        team.pr(pr, "a", &format!("fft fail {second}"));
        team.pr(pr, "a", "");
    }
    assert_eq!([1, 2].map(|pr| team.gate(pr)), ["failure", "success"]);
}
