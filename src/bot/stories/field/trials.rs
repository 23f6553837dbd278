//! What trials, and other runs inside a range, add to a verdict.

use super::team::*;
use crate::bot::stories::reading::assert_has;
use crate::model::Manifest;

const PASSES: [&str; 8] = ["gemm"; 8];
const FAILURES: [&str; 4] = [GEMM_FAILS; 4];

/// A green night, commits `c1` to `c7`, and a night with these cases.
fn two_nights(cases: &str) -> (Team, i64) {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("c1 c2 c3 c4 c5 c6 c7");
    let night = team.trunk("n2", cases);
    (team, night)
}

fn since(name: &str) -> String {
    format!("since {}", commit_named(name).short())
}

/// How many commits are left in the first issue's range.
fn suspects(team: &Team) -> usize {
    team.stored_issues()[0].findings[0].onset.range.len()
}

#[test]
fn the_issue_is_edited_as_the_range_narrows_and_ends_with_the_culprit() {
    let (mut team, night) = two_nights(GEMM_FAILS);
    assert_eq!((suspects(&team), team.titles()), (8, vec!["open: gemm fails on h100 since 1 January".into()]));
    assert_has(&team.issues()[0], &["kernelwatch bisect --good", "`/bisect`"]);
    team.trials(night, "n1", &["gemm"]);
    team.trials(night, "c4", &FAILURES);
    assert_eq!((suspects(&team), team.culprit(night, "gemm")), (4, None));
    team.trials(night, "c3", &FAILURES);
    team.trials(night, "c2", &PASSES);
    assert_eq!(team.culprit(night, "gemm"), Some("c3"));
    team.trunk("n3", GEMM_FAILS);
    assert_eq!(team.titles(), [format!("open: gemm fails on h100 {}", since("c3"))]);
}

#[test]
fn control_runs_and_filtered_runs_inside_the_range_narrow_it() {
    let (mut team, night) = two_nights(GEMM_FAILS);
    team.trunk("c5 --control", GEMM_FAILS);
    assert_eq!(suspects(&team), 5);
    team.trunk("c4 --filtered", &only(|at| at == 5));
    assert_eq!(team.culprit(night, "gemm"), Some("c5"));
    assert_eq!(team.titles(), [format!("open: gemm fails on h100 {}", since("c5"))]);
}

#[test]
fn two_culprits_of_one_night_get_an_issue_each() {
    let fft = format!("fft fail {NAN}");
    let (mut team, night) = two_nights(&format!("{GEMM_FAILS}; {fft}"));
    assert_eq!(team.states().len(), 1);
    team.trials(night, "c1", &["gemm; fft"; 8]);
    team.trials(night, "c2", &[format!("{GEMM_FAILS}; fft").as_str(); 4]);
    team.trials(night, "c5", &["fft"; 8]);
    team.trials(night, "c6", &[fft.as_str(); 4]);
    let mut titles = team.titles();
    titles.sort();
    assert_eq!(
        titles,
        [format!("open: fft fails on h100 {}", since("c6")), format!("open: gemm fails on h100 {}", since("c2"))]
    );
}

#[test]
fn one_pass_clears_no_commit_of_a_race() {
    let (mut team, night) = two_nights(GEMM_FAILS);
    team.trials(night, "n2", &["gemm", GEMM_FAILS, "gemm", GEMM_FAILS]);
    team.trials(night, "c7", &["gemm"]);
    assert_eq!(team.culprit(night, "gemm"), None);
}

#[test]
fn another_failure_or_a_lost_device_in_a_trial_narrows_nothing() {
    let (mut team, night) = two_nights(GEMM_FAILS);
    team.trials(night, "c4", &[&format!("gemm fail {NAN}"), &format!("gemm fail {LOST}"), "gemm skip", "fft"]);
    assert_eq!(suspects(&team), 8);
}

#[test]
fn a_prs_trials_of_an_untested_base_settle_that_pr_alone() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("good bad");
    let (guilty, innocent) = (team.pr(1, "good", FFT_FAILS), team.pr(2, "bad", GEMM_FAILS));
    team.trials(guilty, "pr1", &[FFT_FAILS]);
    team.trials(guilty, "good", &["fft"]);
    team.trials(innocent, "bad", &[GEMM_FAILS]);
    assert_eq!(team.gate(2), "failure", "it may fail there only for want of the other tests");
    team.whole_trial(innocent, "bad", GEMM_FAILS);
    team.trials(innocent, "good", &PASSES[..2]);
    assert_eq!(team.gate(2), "failure", "two passes may be chance");
    assert_has(&team.comment(2), &["no older commit has passed often enough"]);
    team.trials(innocent, "good", &PASSES);
    assert_eq!(team.gate(2), "success");
    team.pr(3, "bad", GEMM_FAILS);
    assert_eq!((team.of(guilty, "fft"), team.of(innocent, "gemm")), ("new-fail code".into(), "still-failing".into()));
    assert_eq!([1, 2, 3].map(|pr| team.gate(pr)), ["failure", "success", "failure"]);
    assert_eq!(team.states(), [""; 0]);
}

#[test]
fn a_prs_trial_cannot_outrank_trunks_own_pass_but_can_show_a_new_driver() {
    let mut team = Team::new();
    team.trunk("a", "");
    let (same, upgraded) = (team.pr(1, "a", GEMM_FAILS), team.pr(2, "a driver=560.1", GEMM_FAILS));
    team.whole_trial(same, "a", GEMM_FAILS);
    team.whole_trial(upgraded, "a driver=560.1", GEMM_FAILS);
    assert_eq!(team.told(same), "failure: new-fail gemm unknown");
    assert_eq!(team.told(upgraded), "failure: new-fail gemm unknown", "the trial may have run the PR's code");
    team.pr(3, "a driver=560.1", GEMM_FAILS);
    assert_eq!(team.told(upgraded), "success: new-fail gemm environment");
}

#[test]
fn a_red_base_with_no_control_or_witness_excuses_nothing() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("b");
    let run = team.pr(1, "b", GEMM_FAILS);
    team.whole_trial(run, "b", GEMM_FAILS);
    team.trials(run, "a", &FAILURES);
    assert_eq!(team.told(run), "failure: new-fail gemm unknown");
    assert_has(&team.comment(1), &["checking out old commits changed nothing", "--build"]);
}

#[test]
fn a_failure_that_trunk_has_fixed_since_is_no_witness() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("bug", GEMM_FAILS);
    team.pr(1, "bug", GEMM_FAILS);
    team.trunk("fix", "");
    team.commit("b");
    let run = team.pr(2, "b", GEMM_FAILS);
    team.whole_trial(run, "b", GEMM_FAILS);
    assert_eq!(team.told(run), "failure: new-fail gemm unknown");
}

#[test]
fn trunks_trials_with_no_control_excuse_no_pr() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("b");
    team.pr(1, "b", GEMM_FAILS);
    let merged = team.trunk("c", GEMM_FAILS);
    team.whole_trial(merged, "b", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");
    team.trials(merged, "c", &FAILURES);
    team.trials(merged, "a", &PASSES);
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_base_that_passes_its_trials_outranks_an_older_failure_of_trunk() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("bug", GEMM_FAILS);
    team.commit("revert");
    let run = team.pr(1, "revert", GEMM_FAILS);
    assert_eq!(team.gate(1), "success");
    team.trials(run, "pr1", &FAILURES);
    team.trials(run, "revert", &PASSES);
    assert_eq!(team.told(run), "failure: new-fail gemm code");
}

#[test]
fn a_test_that_fails_every_repeat_on_one_runner_and_passes_on_another_is_not_flaky() {
    for (at_base, told) in [(GEMM_FAILS, "success"), ("gemm", "failure: new-fail gemm code")] {
        let mut team = Team::new();
        team.trunk("a --runner=good", "");
        let run = team.pr(1, "a --runner=bad", GEMM_FAILS);
        team.trials(run, "pr1 --runner=bad", &FAILURES);
        team.whole_trial(run, "a --runner=bad", at_base);
        let retest = team.pr(1, "a --runner=good", "");
        assert_eq!(team.told(retest), told);
        assert_eq!(team.of(run, "gemm"), if at_base == "gemm" { "new-fail code" } else { "new-fail machine" });
    }
    let mut team = Team::new();
    team.trunk("a --runner=good", "");
    let run = team.trunk("b --runner=bad", GEMM_FAILS);
    team.trials(run, "b --runner=bad", &FAILURES);
    team.trunk("b --runner=good", "");
    assert!(!team.issues().concat().contains("flaky"), "{:?}", team.issues());
}

#[test]
fn a_pr_that_touches_the_environment_is_not_excused_by_its_own_trials() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("b");
    let run = team.pr(1, "b --changed=Dockerfile", GEMM_FAILS);
    team.whole_trial(run, "b", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn repeats_count_as_attempts() {
    let mut team = Team::new();
    team.trunk("a", "");
    let (flake, race) = (team.pr(1, "a", GEMM_FAILS), team.pr(2, "a", FFT_FAILS));
    team.trials(flake, "pr1", &PASSES[..6]);
    team.whole_trial(flake, "pr1", "gemm; fft");
    team.trials(race, "pr2", &["fft", FFT_FAILS]);
    assert_eq!([team.told(flake), team.told(race)], ["success: new-fail gemm flaky", "failure: new-fail fft code"]);
}

#[test]
fn passing_alone_excuses_no_failure_that_may_need_other_tests() {
    let mut team = Team::new();
    team.trunk("a", "");
    let run = team.pr(1, "a", GEMM_FAILS);
    team.trials(run, "pr1", &PASSES);
    assert_eq!(team.told(run), "failure: new-fail gemm code");
    team.whole_trial(run, "pr1", &format!("{GEMM_FAILS}; fft"));
    assert_eq!(team.told(run), "failure: new-fail gemm code");
}

#[test]
fn a_known_failure_that_gets_far_worse_has_a_culprit_too() {
    let near = |difference: &str| format!("gemm fail Greatest absolute difference: {difference} (up to 0.01 allowed)");
    let (mild, worse) = (near("0.02"), near("50.0"));
    let mut team = Team::new();
    team.trunk("n1", &mild);
    team.commit("c1 c2 c3");
    let night = team.trunk("n2", &worse);
    team.trials(night, "c2", &[worse.as_str(); 4]);
    team.trials(night, "c1", &[mild.as_str(); 8]);
    assert_eq!(team.culprit(night, "gemm"), Some("c2"));
}

#[test]
fn a_test_name_stays_one_argument_of_its_command() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("b");
    let command = Some("ctest --test-dir build".to_owned());
    let manifest = Manifest { branch: Some("main".to_owned()), command, ..team.manifest("b", None, "push") };
    team.job(manifest, "", "$(id)'x fail");
    let issue = team.issues().remove(0);
    let line = issue.lines().find(|line| line.starts_with("ctest")).unwrap();
    assert_eq!(shlex::split(line).unwrap(), ["ctest", "--test-dir", "build", "-R", r"^\$\(id\)'x$"]);
}

#[test]
fn a_base_that_fails_now_and_then_excuses_only_a_pr_that_does_the_same() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("b");
    let (fail, pass) = (GEMM_FAILS, "gemm");
    let at_head = [&[fail; 6][..], &[fail], &[fail, pass, pass]];
    let told = Vec::from_iter((1..).zip(at_head).map(|(pr, at_head)| {
        let run = team.pr(pr, "b", GEMM_FAILS);
        team.trials(run, &format!("pr{pr}"), at_head);
        team.trials(run, "b", &[pass, pass, pass, fail]);
        team.told(run)
    }));
    assert_eq!(
        told,
        ["failure: new-fail gemm code", "incomplete: new-fail gemm unknown", "success: new-fail gemm flaky"]
    );
}
