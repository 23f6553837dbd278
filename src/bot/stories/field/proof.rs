//! No commit is accused, and no failure excused, without evidence.

use super::*;

const NEW: &str = "driver=570.86.10";
const PASS: &str = "gemm";

#[test]
fn a_culprit_needs_a_repeat_and_a_parent_that_has_passed_since() {
    let mut team = Team::new();
    team.trunk("a", "");
    let red = team.trunk("b", GEMM_FAILS);
    team.trunk("c", GEMM_FAILS);
    assert_eq!(team.culprit(red, "gemm"), None, "something that nobody records may have changed");
    team.trunk("a --control", "");
    assert_eq!(team.culprit(red, "gemm"), Some("b"));

    let once = team.trunk("d", &format!("{GEMM_FAILS}; {FFT_FAILS}"));
    team.trunk("c --control", GEMM_FAILS);
    assert_eq!(team.culprit(once, "fft"), None, "it may be chance");
}

#[test]
fn no_commit_is_named_once_its_parent_fails_too() {
    let mut team = Team::new();
    team.trunk("a", "");
    let red = team.trunk("b", GEMM_FAILS);
    team.trunk("c", GEMM_FAILS);
    team.trunk("a --control", GEMM_FAILS);
    assert_eq!(team.culprit(red, "gemm"), None);
    assert_eq!(team.titles(), ["open: gemm fails on h100 since 1 January"]);
}

#[test]
fn a_failure_that_comes_and_goes_must_show_four_times_to_name_a_commit() {
    let mut team = Team::new();
    team.trunk("a", "");
    let red = team.trunk("b", GEMM_FAILS);
    team.trials(red, "b", &[GEMM_FAILS, PASS, PASS]);
    team.trials(red, "a", &[PASS; 50]);
    assert_eq!(team.culprit(red, "gemm"), None);
    team.trials(red, "b", &[GEMM_FAILS, PASS, GEMM_FAILS]);
    assert_eq!(team.culprit(red, "gemm"), Some("b"));
}

#[test]
fn a_failure_on_one_driver_excuses_none_on_another() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.trunk(&format!("b {NEW}"), GEMM_FAILS);
    team.pr(1, "b", GEMM_FAILS);
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn an_old_spike_excuses_no_wreck() {
    let mut team = Team::new();
    team.trunk("a", "");
    for (commit, error) in "bcdefg".chars().zip([4.1, 90_000.0, 4.2, 4.1, 4.3, 4.2]) {
        team.trunk(
            &commit.to_string(),
            &format!("gemm fail Greatest absolute difference: {error} at index (0,) (up to 3 allowed)"),
        );
    }
    team.pr(1, "g", "gemm fail Greatest absolute difference: 250000 at index (0,) (up to 3 allowed)");
    team.pr(2, "g", "gemm fail Greatest absolute difference: 4.4 at index (0,) (up to 3 allowed)");
    assert_eq!([1, 2].map(|pr| team.gate(pr)), ["failure", "success"]);
}

#[test]
fn a_missing_shard_is_not_filled_from_another_driver() {
    let (project, jobs) = (Team::new(), [("550", 1), ("550", 2), ("570", 1), ("570", 2)]);
    for (role, workflow_run, jobs) in [("main@a", 1, &jobs[..]), ("pr1@b^a", 2, &jobs[..3])] {
        for (driver, shard) in jobs {
            let line = format!("h100 {role} driver={driver} --shard={shard}/2 --workflow-run={workflow_run}");
            project.upload(&line, report(&only(|at| at % 2 == shard - 1)));
        }
    }
    assert_ne!(project.gate(1), "success");
}

#[test]
fn a_pr_owns_its_environment_where_trunk_runs_only_at_night() {
    let mut team = Team::new();
    team.trunks("a b", "--event=schedule", "");
    let run = team.pr(1, &format!("b {NEW} --changed=Dockerfile"), FFT_FAILS);
    team.trunk(&format!("b {NEW} --control"), FFT_FAILS);
    assert_eq!((team.of(run, "fft"), team.gate(1)), ("new-fail environment".into(), "failure".into()));
}

#[test]
fn a_base_that_failed_once_by_chance_is_tried_again() {
    let mut team = Team::new();
    team.trunk("a", GEMM_FAILS);
    team.trunk("b", "");
    let run = team.pr(1, "a", GEMM_FAILS);
    let orders = team.administer(async |bot, repo| {
        bot.searches().orders(repo, &bot.store.run(crate::model::RunId(run)).await?.unwrap()).await
    });
    assert_eq!((team.gate(1), orders.unwrap().orders.len()), ("success".into(), 1));
    team.trials(run, "pr1", &[GEMM_FAILS; 4]);
    team.trials(run, "a", &[PASS; 8]);
    assert_eq!(team.gate(1), "failure");
}

#[test]
fn a_bad_runner_excuses_no_failure_that_its_own_trials_show_to_be_the_pr_s() {
    let mut team = Team::new();
    for commit in 0..9 {
        let (runner, cases) = if commit % 2 == 1 { ("bad", FFT_FAILS) } else { ("good", "") };
        team.trunk(&format!("c{commit} --runner={runner}"), cases);
    }
    let run = team.pr(1, "c8 --runner=bad", &format!("{FFT_FAILS}; {GEMM_FAILS}"));
    assert_eq!(team.of(run, "gemm"), "new-fail machine");
    team.trials(run, "pr1 --runner=bad", &[GEMM_FAILS, PASS, GEMM_FAILS]);
    team.trials(run, "c8 --runner=bad", &[PASS; 16]);
    team.pr(1, "c8 --runner=good", "");
    assert_eq!((team.of(run, "gemm"), team.gate(1)), ("new-fail code".into(), "failure".into()));
}

#[test]
fn a_failure_that_only_trials_have_shown_still_gets_its_issue() {
    let mut team = Team::new();
    team.trunk("a", "");
    let lost = team.trunk("b", &failing_from("gemm", LOST));
    team.trials(lost, "b", &[GEMM_FAILS; 4]);
    team.trunks("c d", "", GEMM_FAILS);
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn a_test_that_loses_the_device_first_of_all_is_blamed_once_the_base_has_had_it() {
    let mut team = Team::new();
    team.trunk("a", "");
    let run = team.pr(1, "a", &failing_from("add", LOST));
    team.trials(run, "pr1", &[&*format!("add fail {LOST}"); 4]);
    assert_eq!(team.of(run, "add"), "new-fail machine");
    team.trials(run, "a", &["add"; 8]);
    assert_eq!(team.of(run, "add"), "new-fail code");
}

#[test]
fn a_parent_s_pass_proves_nothing_of_a_flake_or_from_another_host() {
    for (flakes, failing, passing) in
        [(true, "", ""), (false, "--runner=r2", "--runner=r1"), (false, "kernel=6.9", "kernel=6.8")]
    {
        let mut team = Team::new();
        (0..12).for_each(|at| {
            _ = team.trunk(&format!("c{at} {passing}"), if flakes && at % 4 == 1 { GEMM_FAILS } else { "" })
        });
        let red = team.trunk(&format!("b {failing}"), GEMM_FAILS);
        team.trunks("c d e", failing, GEMM_FAILS);
        team.trunk(&format!("c11 --control {passing}"), "");
        assert_eq!(team.culprit(red, "gemm"), None, "{failing}");
    }
}

#[test]
fn a_parent_s_job_that_merely_ends_late_proves_nothing() {
    let mut team = Team::new();
    team.commit("a");
    let started = team.now();
    let red = team.trunk("b", GEMM_FAILS);
    team.trunk(&format!("a --started={started}"), "");
    team.trunk("c", GEMM_FAILS);
    assert_eq!(team.culprit(red, "gemm"), None);
}

#[test]
fn a_culprit_that_is_proved_late_reaches_its_issue() {
    let mut team = Team::new();
    team.trunk("a", "");
    for commit in 0..35 {
        team.trunk(&format!("c{commit}"), GEMM_FAILS);
        team.settle();
    }
    team.trunk("a --control", "");
    assert_eq!(team.titles(), [format!("open: gemm fails on h100 since {}", commit_named("c0").short())]);
}

#[test]
fn shards_from_two_drivers_are_no_whole_where_trunk_runs_all_on_each() {
    let (project, all) = (Team::new(), [("550", 1), ("550", 2), ("570", 1), ("570", 2)]);
    for (role, workflow_run, jobs) in [("main@a", 1, &all[..]), ("pr1@b^a", 2, &[all[0], all[3]][..])] {
        for (driver, shard) in jobs {
            let line = format!("h100 {role} driver={driver} --shard={shard}/2 --workflow-run={workflow_run}");
            project.upload(&line, report(&only(|at| at % 2 == shard - 1)));
        }
    }
    assert_ne!(project.gate(1), "success");
}

#[test]
fn a_pr_answers_for_bringing_back_a_driver_that_was_rolled_back_or_only_tried_by_hand() {
    for (usual, tried, since) in
        [("push", "push", "d e f"), ("push", "push", "f"), ("schedule", "workflow_dispatch", "f")]
    {
        let mut team = Team::new();
        team.trunk(&format!("a --event={usual}"), "");
        team.trunks("b c", &format!("{NEW} --event={tried}"), FFT_FAILS);
        team.trunks(since, &format!("--event={usual}"), "");
        team.pr(1, &format!("f {NEW} --changed=Dockerfile"), FFT_FAILS);
        team.trunk(&format!("f {NEW} --control"), FFT_FAILS);
        assert_eq!(team.gate(1), "failure", "{tried}, then {since}");
    }
}

#[test]
fn an_alarm_outlasts_other_events_and_other_runners() {
    let mut team = Team::new();
    team.trunk("a --runner=r1", "");
    team.trunks("a b", &format!("{NEW} --runner=r1 --event=schedule"), FFT_FAILS);
    team.trunks("c d e f", "--runner=r1 --event=workflow_dispatch", "");
    assert!(team.has_red_in_use());

    let mut team = Team::new();
    for (night, runners) in ["12", "21", "31", "32", "12", "21", "12", "21"].into_iter().enumerate() {
        for (shard, runner) in (1..).zip(runners.chars()) {
            let (driver, cases) = if runner == '3' { (NEW, GEMM_FAILS) } else { ("", "") };
            let line = format!("c{night} {driver} --runner=r{runner} --shard={shard}/2 --workflow-run={}", night + 1);
            team.trunk(&line, &format!("{}{cases}", only(|at| at / 15 == shard - 1)));
        }
    }
    assert!(team.has_red_in_use());
}

#[test]
fn a_nightly_that_has_lost_its_driver_is_not_taken_for_the_pushes() {
    let (mut team, skips) = (Team::new(), String::from_iter(suite().iter().map(|test| format!("{test} skip;"))));
    team.trunk(&format!("a {NEW} --event=schedule"), "");
    for commit in "bcde".chars() {
        team.trunk(&commit.to_string(), "");
        team.trunk(&format!("{commit} driver= --event=schedule"), &skips);
    }
    team.trunk("f", "");
    assert_eq!(team.states(), ["open"]);
}

#[test]
fn a_flake_at_one_commit_is_not_named_for_a_steady_failure_at_the_next() {
    let mut team = Team::new();
    team.trunk("a", "");
    team.commit("b");
    let red = team.trunk("c", GEMM_FAILS);
    team.trials(red, "c", &[GEMM_FAILS; 8]);
    team.trials(red, "b", &[PASS, PASS, GEMM_FAILS, PASS, PASS, PASS, GEMM_FAILS]);
    team.trials(red, "a", &[PASS; 30]);
    assert_eq!(team.culprit(red, "gemm"), None);
}

#[test]
fn a_first_test_that_loses_the_device_on_two_runners_is_no_dead_gpu() {
    for (runners, cause) in
        [(["r1", "r2"], "new-fail code"), (["r1", "r1"], "new-fail machine"), (["x", "y"], "new-fail machine")]
    {
        let mut team = Team::new();
        team.trunk("a --runner=r1", "");
        team.trunk("b --runner=r2", "");
        let first = team.trunk(&format!("c --runner={}", runners[0]), &failing_from("add", LOST));
        team.trunk(&format!("d --runner={}", runners[1]), &failing_from("add", LOST));
        assert_eq!(team.of(first, "add"), cause, "{runners:?}");
    }
}

#[test]
fn a_base_that_passes_trial_after_trial_lowers_what_trunk_s_flakes_excuse() {
    let mut team = Team::new();
    (0..12).for_each(|at| _ = team.trunk(&format!("c{at}"), if at % 4 == 1 { GEMM_FAILS } else { "" }));
    let run = team.pr(1, "c11", GEMM_FAILS);
    team.trials(run, "pr1", &[GEMM_FAILS, PASS, GEMM_FAILS, GEMM_FAILS, PASS, PASS]);
    assert_eq!(team.gate(1), "success");
    team.trials(run, "c11", &[PASS; 20]);
    assert_eq!(team.gate(1), "failure");
}
