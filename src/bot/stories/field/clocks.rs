//! Order comes from ancestry and the server's clock, whatever runners and commits say of the time.

use super::*;
use crate::model::Manifest;
use jiff::{SignedDuration, Timestamp};

const YEAR: SignedDuration = SignedDuration::from_hours(365 * 24);

/// A new commit on trunk, whose upload is edited first.
fn push(team: &mut Team, commit: &str, cases: &str, edit: impl FnOnce(&mut Manifest)) -> i64 {
    team.commit(commit);
    let mut manifest = Manifest { branch: Some("main".to_owned()), ..team.manifest(commit, None, "push") };
    edit(&mut manifest);
    team.job(manifest, "", cases)
}

#[test]
fn a_clock_a_year_ahead_closes_no_issue() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", GEMM_FAILS);
    let next_year = team.now() + YEAR;
    team.trunk(&format!("c driver=570.86.10 --runner=wrong --started={next_year}"), "");
    assert_eq!(team.states(), ["open"]);
    let next = team.trunk("d", GEMM_FAILS);
    assert_eq!((team.of(next, "gemm"), team.states()), ("still-failing".into(), vec!["open".to_owned()]));
}

#[test]
fn a_clock_in_1970_hides_no_failure() {
    let mut team = Team::new();
    team.trunks("a b", "", "");
    let red = team.trunk(&format!("c driver=570.86.10 --started={}", Timestamp::UNIX_EPOCH), GEMM_FAILS);
    team.trunk("d", "");
    assert_eq!((team.end(red), team.states()), ("failure".into(), vec!["open".to_owned()]));
}

#[test]
fn a_commit_s_date_orders_nothing_that_ancestry_does() {
    for shift in [YEAR, -YEAR] {
        let mut team = Team::new();
        team.trunk("a", "");
        push(&mut team, "b", GEMM_FAILS, |manifest| manifest.committed = manifest.committed.map(|date| date + shift));
        assert_eq!(team.states(), ["open"]);
        team.trunks("c d e", "", "");
        assert_eq!(team.states(), ["closed"]);
    }
}

#[test]
fn the_policy_is_the_tip_s_however_its_commit_is_dated() {
    let mut team = Team::new();
    team.settings("advisory_lanes = ['*/h100']");
    team.trunks("a b", "", "");
    team.settings("");
    push(&mut team, "c", "", |manifest| manifest.committed = manifest.committed.map(|date| date - YEAR));
    team.pr(1, "c", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");

    // A job of an older commit that is run again brings its old settings.
    team.settings("advisory_lanes = ['*/h100']");
    team.trunk("b", "");
    team.pr(2, "c", FFT_FAILS);
    assert_eq!(team.gate(2), "failure");
}

#[test]
fn a_pr_s_latest_push_is_the_one_that_came_last() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("first amended");
    for (head, shift, cases) in [("first", YEAR / 1000, ""), ("amended", -YEAR / 1000, GEMM_FAILS)] {
        let manifest = team.manifest(head, Some("a"), "pull_request");
        let committed = manifest.committed.map(|date| date + shift);
        team.job(Manifest { pr: Some(1), committed, ancestors: vec![commit_named("a")], ..manifest }, "", cases);
    }
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn a_reset_of_trunk_to_a_red_commit_reopens_its_issue() {
    let mut team = Team::new();
    team.trunk("a --workflow-run=1", "");
    team.trunk("b --workflow-run=2", GEMM_FAILS);
    assert_eq!(team.states(), ["open"]);
    team.trunks("c d e", "", "");
    assert_eq!(team.states(), ["closed"]);
    team.trunk("b --workflow-run=2", GEMM_FAILS);
    assert_eq!(team.states(), ["closed"], "an old job was run again");
    let pushed =
        Manifest { branch: Some("main".to_owned()), workflow_run: Some(9), ..team.manifest("b", None, "push") };
    team.send(&pushed, report(GEMM_FAILS));
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn a_trial_is_refused_where_its_number_has_come_to_mean_another_run() {
    let mut team = Team::new();
    team.trunk("a", "");
    let run = team.trunk("b", GEMM_FAILS);
    let trial = Manifest { trial_of: Some(crate::model::RunId(run)), ..team.manifest("a", None, "push") };
    let for_commit = |name: &str| Manifest { tried_commit: Some(commit_named(name)), ..trial.clone() };
    assert!(team.try_send(&for_commit("b"), report("")).is_ok());
    assert!(team.try_send(&for_commit("from before the restore"), report("")).is_err());
    assert!(team.try_send(&Manifest { device: Some("arc".to_owned()), ..for_commit("b") }, report("")).is_err());
}

/// A run of a commit on trunk, or of PR 1 on `a`, with GitHub's number for its workflow run.
fn numbered(team: &Team, is_pr: bool, commit: &str, workflow_run: u64, cases: &str) -> i64 {
    let manifest = match is_pr {
        true => Manifest { pr: Some(1), ..team.manifest(commit, Some("a"), "pull_request") },
        false => Manifest { branch: Some("main".to_owned()), ..team.manifest(commit, None, "push") },
    };
    team.send(&Manifest { workflow_run: Some(workflow_run), ..manifest }, report(cases))
}

#[test]
fn the_numbers_of_workflow_runs_tell_a_late_job_from_a_force_push() {
    for is_pr in [false, true] {
        for (green, number, is_red) in [("amended", 2, true), ("b", 2, true), ("amended", 4, false), ("b", 4, false)] {
            let mut team = Team::new();
            team.trunk("a --workflow-run=1", "");
            team.commit("b tip");
            team.commit_to("other", "amended", Some("b"));
            numbered(&team, is_pr, "tip", 3, GEMM_FAILS);
            let late = numbered(&team, is_pr, green, number, "");
            let is_open = if is_pr { team.gate(1) == "failure" } else { team.tip() != late };
            assert_eq!(is_open, is_red, "{green} as workflow run {number}, on a PR: {is_pr}");
        }
    }
}

#[test]
fn a_push_that_no_ancestry_reaches_is_the_tip_whatever_its_date() {
    let mut team = Team::new();
    team.settings("advisory_lanes = ['*/h100']");
    team.trunk("a", "");
    team.commit("b c");
    team.settings("");
    let far = push(&mut team, "d", "", |manifest| {
        manifest.ancestors.truncate(1);
        manifest.committed = manifest.committed.map(|date| date - YEAR);
    });
    team.pr(1, "d", GEMM_FAILS);
    assert_eq!((team.tip(), team.gate(1)), (far, "failure".into()));
}
