//! Environments that move.

use super::*;

#[test]
fn a_linux_patch_does_not_hide_a_guilty_pr() {
    let mut team = Team::new();
    (0..8).for_each(|n| _ = team.trunk(&format!("c{n} kernel=6.8.{n}"), ""));
    let run = team.pr(1, "c7 kernel=6.8.8", GEMM_FAILS);
    assert_eq!(team.of(run, "gemm"), "new-fail code");
}

#[test]
fn a_retest_after_a_linux_patch_is_an_attempt_of_the_same_run() {
    let mut team = Team::new();
    team.trunk("a kernel=6.8.0", "");
    team.pr(1, "a kernel=6.8.0", ATOMICS_FAILS);
    team.trunk("a kernel=6.8.1 --event=schedule", "");
    team.pr(1, "a kernel=6.8.1", "");
    assert_eq!(team.gate(1), "success");
}

#[test]
fn a_linux_patch_is_a_cause_only_while_the_failure_lasts() {
    for (afterwards, cause) in [("", "new-fail flaky"), (GEMM_FAILS, "new-fail environment")] {
        let mut team = Team::new();
        team.trunk("a kernel=6.8.0", "");
        let run = team.trunk("a kernel=6.8.1 --event=schedule", GEMM_FAILS);
        team.trunks("b c d", "kernel=6.8.1", afterwards);
        assert_eq!(team.of(run, "gemm"), cause);
    }
}

#[test]
fn a_setting_makes_a_key_hard() {
    let mut team = Team::new();
    team.settings("soft_environment = []");
    team.trunk("a kernel=6.8.0", "");
    let run = team.pr(1, "a kernel=6.8.1", GEMM_FAILS);
    assert_eq!(team.of(run, "gemm"), "new-fail unknown");
}

#[test]
fn a_rollback_fixes_nothing_and_the_issue_closes_when_its_environment_retires() {
    let mut team = Team::new();
    team.trunk("a", "");
    let run = team.trunk("a driver=570", FFT_FAILS);
    team.trunk("b driver=570", FFT_FAILS);
    team.trunks("c d e f g", "", "");
    assert_eq!((team.of(run, "fft"), team.states()), ("new-fail environment".into(), vec!["open".into()]));
    team.wait_hours(15 * 24);
    team.trunk("h", "");
    assert_has(&team.issues().concat(), &["closed", "not fixed", "environment was retired"]);
}

#[test]
fn an_upgrade_that_ends_a_failure_fixes_it_once_the_old_environment_is_left() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunks("b c", "", FFT_FAILS);
    team.trunks("d e", "driver=570", "");
    assert_eq!(team.states(), ["open"]);
    team.trunk("f driver=570", "");
    assert_has(&team.issues().concat(), &["closed", "Closed: fixed", "550.54.14 → 570"]);
}

/// `fft` has long failed in pushes, and never in the nightly's environment.
fn failing_beside_a_clean_nightly() -> Team {
    let mut team = Team::new();
    for night in 0..5 {
        team.commit(&format!("untested{night}"));
        team.trunk(&format!("n{night}"), if night < 4 { "" } else { FFT_FAILS });
        team.trunk(&format!("n{night} toolkit=13.0 --event=schedule"), "");
    }
    (0..25).for_each(|n| _ = team.trunk(&format!("c{n}"), FFT_FAILS));
    assert_eq!(team.states(), ["open"]);
    team
}

#[test]
fn a_failure_that_spared_a_nightly_and_outlasts_an_upgrade_accuses_no_later_commit() {
    let mut team = failing_beside_a_clean_nightly();
    let run = team.trunk("d driver=570", FFT_FAILS);
    team.trunks("e f g", "driver=570", FFT_FAILS);
    assert_eq!((team.of(run, "fft"), team.states()), ("new-fail unknown".into(), vec!["open".into()]));
    let issue = team.issues().concat();
    assert_eq!((issue.matches("[[expect]]").count(), issue.matches("the test: fft").count()), (1, 1), "{issue}");
    assert!(team.stored_issues()[0].findings.iter().all(|finding| !finding.standing.is_settled()));
}

#[test]
fn a_nightly_that_never_failed_gets_no_credit_for_a_fix() {
    let mut team = failing_beside_a_clean_nightly();
    team.trunks("d e f g", "driver=570", "");
    assert_has(&team.issues().concat(), &["Closed: fixed.** Clean for 3 runs, after driver 550.54.14 → 570."]);
}

#[test]
fn one_driver_that_breaks_three_suites_has_one_issue() {
    let mut team = Team::new();
    for (driver, cases) in [("550", ""), ("570", FFT_FAILS)] {
        for suite in ["unit", "ops", "e2e"] {
            team.trunk(&format!("a --suite={suite} driver={driver}"), cases);
        }
    }
    assert_eq!(team.titles(), ["open: fft fails on h100 since driver 570"]);
}

#[test]
fn a_busy_trunk_does_not_close_the_issue_of_its_nightly_toolkit() {
    let mut team = Team::new();
    for day in 0..2 {
        (0..22).for_each(|n| _ = team.trunk(&format!("d{day}c{n} toolkit=12.4"), ""));
        assert_eq!(team.states(), vec!["open"; day]);
        team.trunk(&format!("d{day}c21 toolkit=13.0 --event=schedule"), FFT_FAILS);
        assert_eq!(team.states(), ["open"]);
    }
}

#[test]
fn a_pr_that_bumps_a_pin_answers_for_what_the_new_version_breaks() {
    let mut team = Team::new();
    team.trunk("a triton=3.1", "");
    team.trunk("a triton=3.2 --event=schedule", FFT_FAILS);
    let run = team.pr(1, "a triton=3.2 --changed=requirements.txt", FFT_FAILS);
    assert_eq!(team.told(run), "failure: new-fail fft environment");
}

#[test]
fn the_bases_failure_on_one_driver_excuses_none_on_a_driver_where_another_pr_passes() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk("b", GEMM_FAILS);
    team.pr(1, "b driver=560.1", GEMM_FAILS);
    assert_eq!(team.gate(1), "success");
    team.pr(2, "b driver=560.1", "");
    assert_eq!(team.gate(1), "failure");
}
