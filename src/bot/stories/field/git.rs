//! Reverts, force pushes, stacks, queues and release branches.

use super::*;

#[test]
fn a_reland_is_blocked_and_reopens_its_issue() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("bad", GEMM_FAILS);
    team.settle();
    team.trunks("revert c d", "", "");
    assert_eq!(team.states(), ["closed"]);
    let run = team.pr(1, "d", GEMM_FAILS);
    team.trunk("reland", GEMM_FAILS);
    assert_eq!((team.end(run), team.states()), ("failure".into(), vec!["open".into()]));
}

#[test]
fn a_prs_new_head_decides() {
    let mut team = Team::new();
    team.trunks("a b", "", "");
    team.pr(1, "a", GEMM_FAILS);
    team.pr(1, "amended^b", "");
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_commit_that_a_force_push_dropped_excuses_nothing() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("bad", GEMM_FAILS);
    team.settle();
    team.trunk("b^a", "");
    let run = team.pr(1, "b", GEMM_FAILS);
    team.trunks("c d e", "", "");
    assert_eq!((team.of(run, "gemm"), team.states()), ("new-fail code".into(), vec!["closed".into()]));
}

#[test]
fn a_stacked_pr_inherits_from_the_one_below() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.pr(1, "a", GEMM_FAILS);
    let run = team.pr(2, "pr1 --target=feature-1", GEMM_FAILS);
    assert_eq!(team.of(run, "gemm"), "still-failing");
}

#[test]
fn the_second_in_a_merge_queue_is_compared_with_the_first() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.queue(1, "m1", "a", "");
    let run = team.queue(2, "m2", "m1", GEMM_FAILS);
    assert_eq!(team.of(run, "gemm"), "new-fail code");
}

#[test]
fn a_backport_is_compared_with_its_own_branch_though_that_is_not_tracked() {
    let (mut team, fft) = (Team::new(), format!("fft fail {NAN}"));
    team.trunk("a", "");
    team.trunk("cut", GEMM_FAILS);
    team.branch("release/1", "r1^cut", &fft);
    let runs = [team.pr(1, "r1 --target=release/1", GEMM_FAILS), team.pr(2, "r1 --target=release/1", &fft)];
    assert_eq!(runs.map(|run| team.end(run)), ["failure", "success"]);
}

#[test]
fn a_release_branch_starts_from_its_parent() {
    let mut team = Team::new();
    team.settings("branches = [\"release/*\"]");
    team.trunks("a cut", "", "");
    let first = team.branch("release/1", "r1^cut", GEMM_FAILS);
    team.branch("release/1", "r2", GEMM_FAILS);
    assert_eq!(team.end(first), "failure");
    assert_eq!(team.titles(), ["open: gemm fails on h100 since 1 January (release/1)"]);
}
