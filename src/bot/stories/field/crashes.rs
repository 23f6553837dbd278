//! Crashed harnesses and dead devices.

use super::*;

/// The console of `pytest -v`, which segfaults in a test.
fn pytest(crash: Option<&str>) -> String {
    let mut log = "===== test session starts =====\ncollecting ... collected 30 items\n\n".to_owned();
    for test in suite() {
        log += &format!("tests/test_k.py::test_{test} ");
        if Some(test.as_str()) == crash {
            return log + "Fatal Python error: Segmentation fault\n\nCurrent thread 0x7f3a (most recent call first):\n";
        }
        log += "PASSED [ 50%]\n";
    }
    log + "\n===== 30 passed in 1.20s =====\n"
}

#[test]
fn a_pr_that_segfaults_every_time_fails_and_its_test_is_named() {
    let mut team = Team::new();
    team.trunk("a", &pytest(None));
    (0..3).for_each(|_| _ = team.pr(1, "a", &pytest(Some("gemm"))));
    assert_eq!(team.gate(1), "failure");
    assert_has(&team.comment(1), &["test_gemm", "Segmentation fault"]);
}

#[test]
fn a_trunk_that_segfaults_for_a_week_has_one_issue_and_prs_are_not_told_to_retest() {
    let mut team = Team::new();
    team.trunk("a", &pytest(None));
    team.trunks("b c d e f g h", "", &pytest(Some("gemm")));
    assert_eq!(team.states(), ["open"]);
    team.pr(1, "h", &pytest(Some("gemm")));
    assert_eq!(team.gate(1), "incomplete");
    assert_has(&team.comment(1), &["is broken on trunk too ([run "]);
    assert!(!team.comment(1).contains("/retest"));
}

#[test]
fn a_pr_that_hangs_the_gpu_is_blamed_at_its_second_attempt() {
    let mut team = Team::new();
    team.trunk("a", "");
    let first = team.pr(1, "a", &failing_from("gemm", LOST));
    assert_eq!((team.end(first), team.of(first, "gemm")), ("incomplete".into(), "new-fail machine".into()));
    let second = team.pr(1, "a", &failing_from("gemm", LOST));
    assert_eq!((team.end(second), team.of(second, "gemm")), ("failure".into(), "new-fail code".into()));
}

#[test]
fn a_dead_gpu_makes_nothing_green_and_blames_no_commit_however_often_it_is_retested() {
    let (mut team, dead) = (Team::new(), failing_from("add", "RuntimeError: no CUDA-capable device is detected"));
    team.trunk("a", "");
    let retest = team.trunks("b b", "", &dead);
    team.pr(1, "b", &dead);
    let next = team.trunk("c", &dead);
    assert_eq!(
        [team.gate(1), team.end(next), team.of(retest, "add")],
        ["incomplete", "incomplete", "new-fail machine"]
    );
    assert_eq!(team.titles(), ["open: kernels/h100 has had no test coverage since 2026-01-01"]);
}

#[test]
fn tests_behind_a_lost_device_or_a_sticky_error_on_trunk_are_not_already_failing() {
    for message in [LOST, "RuntimeError: CUDA error: an illegal memory access was encountered"] {
        let mut team = Team::new();
        team.trunk("a", "");
        team.trunks("b c", "", &failing_from("atomics", message));
        let run = team.pr(1, "c", &failing_from("atomics", message));
        assert_eq!([team.gate(1), team.of(run, "gemm")], ["incomplete", "new-fail machine"], "{message}");
    }
}

#[test]
fn gpu_tests_that_skip_themselves_are_not_green() {
    let mut team = Team::new();
    let skipped: String = suite()[..14].iter().map(|test| format!("{test} skip;")).collect();
    team.trunk("a", "");
    team.pr(1, "a driver=", &skipped);
    assert_eq!(team.gate(1), "incomplete");
    team.trunks("b c d e", "driver=", &skipped);
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn a_pr_waits_for_the_lane_whose_build_it_broke() {
    let mut team = Team::new();
    for device in ["h100", "arc"] {
        team.trunk(&format!("a --device={device}"), "");
        team.pr(1, &format!("a --device={device}"), "");
    }
    team.pr(1, "second^a", "");
    assert_eq!(team.gate(1), "waiting");
}

#[test]
fn a_harness_that_stops_at_its_first_failure_is_never_green() {
    for last in [2, 17] {
        let mut team = Team::new();
        let stopped = format!("{} fail {ULP}; {}", suite()[last], only(|at| at <= last));
        team.trunk("a", "");
        let latest = team.trunks("b c d e", "", &stopped);
        team.pr(1, "e", &stopped);
        assert_eq!([team.end(latest), team.gate(1)], ["incomplete"; 2], "after {last} tests");
        assert_eq!(team.states(), ["open"]);
    }
}

#[test]
fn a_cancelled_base_lowers_no_expectation() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", r#"<testsuite name="s"><testcase name="add"/><testcase name="argsort"/>"#);
    let run = team.pr(1, "b", &only(|at| at < 3));
    assert_eq!(team.end(run), "incomplete");
}

#[test]
fn deleting_a_prs_only_red_run_does_not_turn_it_green() {
    let mut team = Team::new();
    team.trunks("a", "--device=arc", "");
    team.trunk("a", "");
    team.pr(1, "a --device=arc", "");
    let red = team.pr(1, "a", GEMM_FAILS);
    let red = team.run(red);
    team.administer(async |bot, repo| bot.upkeep().delete_run(repo, &red).await).unwrap();
    assert_eq!(team.gate(1), "incomplete");
    team.pr(1, "a", "");
    assert_eq!(team.gate(1), "success");
}
