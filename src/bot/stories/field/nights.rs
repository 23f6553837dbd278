//! A trunk that is tested only at night.

use super::*;

#[test]
fn a_guilty_pr_is_blocked_and_then_blamed_once_trunk_passes_on_both_sides() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("b");
    let run = team.pr(1, "b", GEMM_FAILS);
    assert_eq!(team.told(run), "failure: new-fail gemm unknown");
    team.commit("c");
    team.trunk("n2", "");
    assert_eq!(team.told(run), "failure: new-fail gemm code");
}

#[test]
fn innocent_prs_are_cleared_by_the_nightly_and_by_one_another() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("bad");
    (1..=3).for_each(|number| _ = team.pr(number, "bad", GEMM_FAILS));
    assert_eq!(team.gate(1), "failure");
    team.trunk("n2", GEMM_FAILS);
    assert_eq!([1, 2, 3].map(|number| team.gate(number)), ["success"; 3]);
}

#[test]
fn of_two_regressions_in_one_night_the_title_keeps_the_one_that_lasts() {
    let (mut team, fft) = (Team::new(), format!("fft fail {NAN}"));
    team.trunk("n1", "");
    team.commit("x y");
    team.trunk("n2", &format!("{GEMM_FAILS}; {fft}"));
    assert_eq!(team.titles(), ["open: fft and gemm fail on h100 since 1 January"]);
    team.trunks("n3 n4 n5 n6", "", &fft);
    assert_eq!(team.titles(), ["open: fft fails on h100 since 1 January"]);
}

#[test]
fn a_quiet_trunk_that_starts_failing_has_an_issue_and_blames_no_later_code() {
    let mut team = Team::new();
    team.trunks("a b", "", "");
    let seventh = team.trunks("b b b b b b b", "--event=schedule", GEMM_FAILS);
    assert_eq!((team.end(seventh), team.states()), ("failure".into(), vec!["open".into()]));
    let later = [team.pr(1, "b", GEMM_FAILS), team.trunk("docs", GEMM_FAILS)];
    assert_eq!(later.map(|run| team.of(run, "gemm")), ["still-failing"; 2]);
}

#[test]
fn a_failure_that_an_untested_revert_may_have_fixed_excuses_no_reland() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("bad", GEMM_FAILS);
    team.commit("revert");
    team.pr(1, "revert", GEMM_FAILS);
    team.trunk("c", "");
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn two_prs_on_an_untested_base_show_that_the_fix_came_after_it() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.trunk("n2", GEMM_FAILS);
    team.commit("b fix");
    team.trunk("n3", "");
    team.pr(1, "b", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");
    team.pr(2, "b", GEMM_FAILS);
    assert_eq!([team.gate(1), team.gate(2)], ["success"; 2]);
}
