//! Pools of unequal runners.

use super::*;

#[test]
fn a_failure_that_comes_and_goes_with_a_driver_is_the_drivers() {
    let mut team = Team::new();
    for n in 0..4 {
        team.trunk(&format!("old{n}"), "");
        team.trunk(&format!("new{n} driver=570"), FFT_FAILS);
    }
    let run = team.pr(1, "old3 driver=570", FFT_FAILS);
    assert_eq!(team.end(run), "success");
    assert_eq!(team.titles(), ["open: fft fails on h100 since driver 570"]);
}

#[test]
fn a_base_that_the_code_broke_on_the_other_runner_excuses() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b driver=570", "");
    team.trunk("c driver=570", GEMM_FAILS);
    let run = team.pr(1, "c", GEMM_FAILS);
    assert_eq!(team.end(run), "success");
}

#[test]
fn a_clean_retest_elsewhere_makes_up_for_a_lost_device() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("a driver=570", "");
    team.pr(1, "a", &failing_from("gemm", LOST));
    team.pr(1, "a driver=570", "");
    assert_eq!(team.gate(1), "success");
}

#[test]
fn shards_on_unequal_hosts_are_one_run() {
    for key in ["kernel", "driver"] {
        let mut team = Team::new();
        let shard = |index: usize| format!("a --shard={}/2 {key}=6.{index} --workflow-run=7", index + 1);
        let on_trunk = [0, 1].map(|index| team.trunk(&shard(index), &only(|at| at % 2 == index)));
        (0..2).for_each(|index| _ = team.pr(1, &shard(index), &only(|at| at % 2 == index)));
        assert_eq!((on_trunk[0], team.gate(1).as_str()), (on_trunk[1], "success"), "{key}");
    }
}

#[test]
fn a_workflow_edit_does_not_own_an_environment_that_pushes_use() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunks("a b", "driver=570", FFT_FAILS);
    team.trunk("c", "");
    team.trunk("c driver=570 --event=schedule", FFT_FAILS);
    let run = team.pr(1, "c driver=570 --changed=.github/workflows/docs.yml", FFT_FAILS);
    assert_eq!(team.end(run), "success");
}

#[test]
fn a_bad_runner_is_named_in_one_issue_and_blames_no_commit() {
    let (mut team, bad) = (Team::new(), format!("gemm fail {NAN}; conv fail {NAN}; softmax fail {NAN}"));
    for n in 0..13 {
        team.trunk(&format!("c{n} --runner=gpu-{}", n % 3), if n % 3 == 2 { &bad } else { "" });
        team.settle();
    }
    team.pr(1, "c12 --runner=gpu-2", &bad);
    let run = team.pr(1, "c12 --runner=gpu-2", &bad);
    assert_eq!([team.of(run, "gemm"), team.gate(1)], ["new-fail machine", "incomplete"]);
    assert_eq!(team.titles(), ["open: conv, gemm and softmax fail on a bad runner, gpu-2"]);
}

#[test]
fn passes_on_a_driver_that_never_failed_do_not_show_a_failure_gone() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b driver=570", FFT_FAILS);
    team.trunk("c", "");
    team.pr(1, "c driver=570", FFT_FAILS);
    team.pr(2, "c", "");
    team.trunk("d", "");
    assert_eq!(team.gate(1), "failure");
    team.trunk("e driver=570", FFT_FAILS);
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_pr_that_meets_a_new_driver_first_is_cleared_by_trunk_and_a_pr_on_an_earlier_base() {
    let mut team = Team::new();
    team.trunks("a b", "", "");
    team.pr(1, "b driver=570", FFT_FAILS);
    team.trunk("c driver=570", FFT_FAILS);
    assert_eq!(team.gate(1), "failure");
    team.pr(2, "a driver=570", FFT_FAILS);
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_failure_that_has_followed_a_runner_twice_is_not_called_the_codes() {
    let mut team = Team::new();
    for (n, (runner, cases)) in [(0, ""), (1, GEMM_FAILS), (0, ""), (1, GEMM_FAILS), (1, GEMM_FAILS)].iter().enumerate()
    {
        team.trunk(&format!("c{n} --runner=gpu-{runner}"), cases);
    }
    let run = team.pr(1, "c2 --runner=gpu-1", GEMM_FAILS);
    assert_eq!(team.told(run), "failure: new-fail gemm unknown");
}
