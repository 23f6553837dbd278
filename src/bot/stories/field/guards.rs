//! Histories that a looser rule would turn green.

use super::*;

#[test]
fn a_bug_on_one_driver_is_not_excused_by_a_retest_on_the_other() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("a driver=570", "");
    team.pr(1, "a driver=570", GEMM_FAILS);
    team.pr(1, "a", "");
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn a_base_that_fails_for_its_driver_excuses_nothing_on_the_other() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunks("a b", "driver=570", GEMM_FAILS);
    let run = team.pr(1, "b", GEMM_FAILS);
    assert_eq!(team.end(run), "failure");
}

#[test]
fn a_later_nightly_alone_is_no_excuse() {
    let mut team = Team::new();
    team.trunk("n1", "");
    team.commit("b");
    let run = team.pr(1, "b", GEMM_FAILS);
    team.trunk("merged", GEMM_FAILS);
    assert_eq!(team.end(run), "failure");
}

#[test]
fn a_test_that_is_renamed_and_broken_blocks() {
    let mut team = Team::new();
    team.trunk("a", "");
    let run = team.pr(1, "a", &format!("gemm gone; ops.{GEMM_FAILS}"));
    assert_eq!(team.end(run), "failure");
}

#[test]
fn a_shard_that_failed_on_one_driver_is_not_erased_by_its_retest_on_another() {
    let mut team = Team::new();
    ["a", "a driver=570"].into_iter().for_each(|line| _ = team.trunk(line, ""));
    for (driver, cases) in [("570", GEMM_FAILS), ("550.54.14", "")] {
        team.pr(1, "a --shard=1/2 --workflow-run=7", &only(|at| at % 2 == 0));
        team.pr(1, &format!("a --shard=2/2 --workflow-run=7 driver={driver}"), &(only(|at| at % 2 == 1) + cases));
    }
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn a_retest_on_a_lost_device_erases_no_failure() {
    let mut team = Team::new();
    ["a", "a driver=570"].into_iter().for_each(|line| _ = team.trunk(line, ""));
    team.pr(1, "a driver=570", GEMM_FAILS);
    team.pr(1, "a driver=570", &failing_from("conv", LOST));
    team.pr(1, "a", "");
    assert_eq!(team.gate(1), "failure");
}
