//! `kernelwatch replay`, on a workflow's past as the fake GitHub keeps it.

use crate::bot::forks::{bundle, zip};
use crate::github::{Fault, TOKEN};
use crate::support::notation::junit;
use crate::support::world::{Process, REPO, request, send};
use crate::support::*;
use jiff::{SignedDuration, Timestamp};
use serde_json::{Value, json};
use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

on_both_databases!(a_server_on_its_database_posts_only_what_is_still_broken);

/// A job's log. Each step is its script, its output and its exit code.
fn log(steps: &[(&str, &str, i32)]) -> String {
    let step = |(script, output, code): &(&str, &str, i32)| {
        let failure =
            if *code == 0 { String::new() } else { format!("##[error]Process completed with exit code {code}.\n") };
        format!(
            "##[group]Run {script}\n\x1b[36;1m{script}\x1b[0m\nshell: /usr/bin/bash -e {{0}}\n##[endgroup]\n{output}\n{failure}"
        )
    };
    let text =
        format!("Current runner version: '2.327.1'\n{}Post job cleanup.", String::from_iter(steps.iter().map(step)));
    String::from_iter(text.lines().map(|line| format!("2026-01-01T00:00:00.0000000Z {line}\n")))
}

/// pytest's default console, which names only the failures.
fn dots(failing: &[&str]) -> String {
    let rule = |title: &str| format!("{0} {title} {0}\n", "=".repeat(25));
    let failures = String::from_iter(failing.iter().map(|test| format!("FAILED t.py::{test} - assert wrong\n")));
    let totals = match failing.len() {
        0 => rule("9 passed in 1.00s"),
        red => {
            rule("short test summary info") + &failures + &rule(&format!("{red} failed, {} passed in 1.00s", 9 - red))
        }
    };
    rule("test session starts") + "collected 9 items\n\nt.py ......... [100%]\n" + &totals
}

fn pytest_log(driver: &str, failing: &[&str]) -> String {
    let probe = format!("name, driver_version\nNVIDIA H100 80GB HBM3, {driver}");
    log(&[("nvidia-smi", &probe, 0), ("pytest", &dots(failing), !failing.is_empty() as i32)])
}

fn commit(n: u64) -> String {
    sha(&format!("c{n:04}f"))
}

/// Adds the push of trunk's next commit, as workflow run `n`. A job with no log has one that has expired.
fn pushed(world: &World, n: u64, hours_ago: i64, jobs: &[(&str, Option<String>)]) {
    let (mut github, began) = (world.github.state(), Timestamp::now() - SignedDuration::from_hours(hours_ago));
    github.trunk = (0..=n).map(commit).collect();
    let is_red = |log: &Option<String>| log.as_ref().is_some_and(|log| log.contains("##[error]"));
    let conclusions = Vec::from_iter(jobs.iter().map(|(_, log)| if is_red(log) { "failure" } else { "success" }));
    let workflow = github.workflow(n, "push", &commit(n), &conclusions);
    (workflow.run["created_at"], workflow.run["updated_at"]) = (json!(began), json!(began));
    for (job, (name, _)) in workflow.jobs.iter_mut().zip(jobs) {
        (job["name"], job["started_at"]) = (json!(name), json!(began));
        job["completed_at"] = json!(began + SignedDuration::from_mins(10));
    }
    github.logs.extend((1..).zip(jobs).filter_map(|(job, (_, log))| Some((n * 10 + job, log.clone()?))));
}

/// 16 days. `test_mul` breaks on the 3rd and is fixed on the 6th, the driver changes on the 10th, and `test_exp` breaks
/// on the 13th for good. The first log has expired.
pub fn history(database: Database) -> World {
    let world = World::stopped(database);
    for day in 1..=16 {
        let failing = [("test_mul", 3..6), ("test_exp", 13..17)].into_iter().filter(|(_, days)| days.contains(&day));
        let tests =
            pytest_log(if day < 10 { "550.54" } else { "570.86" }, &Vec::from_iter(failing.map(|(test, _)| test)));
        let lint = log(&[("echo PASS", "BUILD PASSED", 0)]);
        pushed(
            &world,
            day,
            24 * (17 - day as i64),
            &[("Test (h100)", (day > 1).then_some(tests)), ("lint", Some(lint))],
        );
    }
    world
}

pub fn replay(world: &World, flags: &str) -> Command {
    let mut command = world.admin(&["replay", REPO, "--workflow", "gpu.yml"]);
    command.args(flags.split_whitespace()).env("GH_TOKEN", TOKEN).env("XDG_CACHE_HOME", world.dir.path());
    command
}

fn titles(summary: &Value, list: &str) -> Vec<String> {
    let subject = |issue: &Value| text(&issue["title"]).split(" since ").next().unwrap().to_owned();
    items(&summary[list]).iter().map(subject).collect()
}

fn skipped(summary: &Value) -> Vec<String> {
    items(&summary["skipped"]).iter().map(|job| format!("{}: {}", text(&job["job"]), text(&job["why"]))).collect()
}

#[test]
fn it_tells_what_broke_and_when_and_writes_nothing() {
    let world = history(Database::Sqlite);
    let summary = run(&mut replay(&world, "--json")).ok().json();
    assert_eq!(titles(&summary, "breaks"), ["t.py::test_mul fails on test-h100", "t.py::test_exp fails on test-h100"]);
    let [opened, closed] =
        ["opened", "closed"].map(|end| text(&summary["breaks"][0][end]).parse::<Timestamp>().unwrap());
    assert_eq!(closed.duration_since(opened).as_hours(), 5 * 24, "it closes with its third clean run");
    assert_eq!((&summary["runs"], &summary["breaks"][1]["closed"]), (&json!(15), &Value::Null));
    assert_eq!(
        summary["red_runs"],
        json!({"total": 7, "new_failures": 2, "nothing_new": 5, "incomplete": 0, "first": 0})
    );
    assert_eq!(skipped(&summary)[..2], ["Test (h100): its log has expired", "lint: its log has no tests"]);

    let shown = run(&mut replay(&world, "")).ok();
    let driver = "driver 550.54 → 570.86, on gpu/test-h100";
    assert_has(&shown.out, &["15 runs on 1 lane", "Breaks: 2", driver, "5 had nothing new", "no tests (16 times)"]);
    assert_has(&shown.err, &["reading workflow runs: 16 of 16"]);
    let github = world.github.state();
    assert_eq!((github.writes(), github.requests("GET", "/logs")), (0, 32), "each log is fetched once");
}

fn a_server_on_its_database_posts_only_what_is_still_broken(database: Database) {
    let mut world = history(database);
    for (day, failing) in [(2, &[][..]), (3, &["test_old"])] {
        let mut github = world.github.state();
        github.workflows.get_mut(&day).unwrap().jobs[1]["name"] = "Test (v100)".into();
        github.logs.insert(day * 10 + 2, pytest_log("550.54", failing));
    }
    let flags = format!("--database {}", world.database);
    assert_has(&run(&mut replay(&world, &flags)).ok().err, &["17 runs added"]);
    std::fs::remove_dir_all(world.dir.path().join("kernelwatch")).unwrap();
    assert_has(&run(&mut replay(&world, &flags)).ok().err, &["0 runs added"]);
    assert_eq!((world.count("runs"), world.github.state().writes()), (17, 0));

    world.variables.push(("KERNELWATCH_GITHUB_TOKEN", TOKEN.to_owned()));
    world.restart();
    world.caught_up();
    let issues = world.github.state().issues.clone();
    assert_eq!(issues.len(), 1, "neither the fixed break nor the lane that was dropped: {issues:?}");
    assert_has(&issues[0].to_string(), &["test_exp fails", "https://ci.example.org/"]);
}

#[test]
fn it_waits_out_the_rate_limit_and_goes_on_where_it_stopped() {
    let world = history(Database::Sqlite);
    world.github.state().traps.push(("GET", "/runs/12/jobs", Fault::Forbidden));
    run(&mut replay(&world, "--job test")).refused(&["the same command goes on from here"]);
    let traps = [("GET", "/runs/12/jobs", Fault::PrimaryLimit), ("GET", "/commits", Fault::Down)];
    world.github.state().traps.extend(traps);
    let ran = run(&mut replay(&world, "--job test --json")).ok();
    assert_has(&ran.err, &["waiting for GitHub's rate limit"]);
    assert_eq!((&ran.json()["runs"], skipped(&ran.json()).len()), (&json!(15), 1));
    assert_eq!(world.github.state().requests("GET", "/jobs/21/logs"), 1);
}

#[test]
fn the_dashboard_of_a_private_repository_needs_the_token_that_is_printed() {
    let world = history(Database::Sqlite);
    let mut served = Process(replay(&world, "--serve --listen 127.0.0.1:0").stdout(Stdio::piped()).spawn().unwrap());
    let lines = BufReader::new(served.0.stdout.take().unwrap()).lines().map(Result::unwrap);
    let said = Vec::from_iter(lines.take_while(|line| !line.starts_with("Press")));
    let [posts, token] = [2, 1].map(|back| said[said.len() - back].rsplit(' ').next().unwrap());
    assert_eq!(send(request(reqwest::Method::GET, posts)).status, 401);
    let page = send(request(reqwest::Method::GET, posts).bearer_auth(token)).body;
    assert_has(&page, &["test_mul fails", "test_exp fails", "Nothing has been posted"]);
}

#[test]
fn reports_come_before_the_log_and_the_actions_bundles_keep_their_lanes() {
    let world = World::stopped(Database::Sqlite);
    for (n, cases) in [(1, "add; mul"), (2, "add; mul fail")] {
        let uploaded =
            log(&[("./suite", "no results here", 0), ("upload", "Artifact out has been successfully uploaded!", 0)]);
        pushed(&world, n, 9 - n as i64, &[("a", Some(uploaded)), ("test (mi300)", None), ("c", Some(log(&[])))]);
        let (mut github, report) = (world.github.state(), junit(cases));
        github.add_artifact(
            n,
            "out",
            zip(&[("coverage.xml", b"<?xml version='1.0'?><coverage/>"), ("../r.xml", report.as_bytes())]),
        );
        github.add_artifact(n, "junit-mi300.xml", report.clone().into_bytes());
        github.add_artifact(n, "wheels", Vec::new())["size_in_bytes"] = json!(1 << 30);
        let own = bundle(json!({"commit": commit(n), "branch": "main"}), cases);
        github.add_artifact(n, &format!("kernelwatch-{n}3-1-abc"), zip(&[("bundle.zip", &own)]));
    }
    let summary = run(&mut replay(&world, "--json")).ok().json();
    let lanes =
        items(&summary["lanes"]).iter().map(|lane| format!("{}/{}", text(&lane["suite"]), text(&lane["device"])));
    assert_eq!(Vec::from_iter(lanes), ["gpu/a", "gpu/test-mi300", "kernels/h100"]);
    assert_eq!((&summary["runs"], skipped(&summary).len()), (&json!(6), 0));
    assert_has(&titles(&summary, "breaks").concat(), &["mul fails"]);
}

#[test]
fn only_a_job_that_tested_trunks_commit_on_a_lane_of_its_own_counts() {
    let world = World::stopped(Database::Sqlite);
    let (green, red) = (pytest_log("550.54", &[]), pytest_log("550.54", &["test_mul"]));
    let elsewhere = log(&[
        ("checkout", &format!("Syncing repository: {REPO}\n{}", sha("e")), 0),
        ("pytest", &dots(&["test_mul"]), 1),
    ]);
    let unbuilt = log(&[("ninja", "FAILED: a.o\n> Task :compile FAILED", 1)]);
    let jobs = [vec![&green], vec![&red], vec![&red], vec![&elsewhere], vec![&green, &red], vec![&unbuilt], vec![&red]];
    for (n, logs) in (1..).zip(jobs) {
        let jobs = Vec::from_iter(logs.into_iter().map(|log| ("test", Some(log.clone()))));
        pushed(&world, n, if n == 7 { 31 * 24 } else { 20 - n as i64 }, &jobs);
    }
    let mut github = world.github.state();
    github.workflows.get_mut(&2).unwrap().run["head_repository"] = json!({"id": 88, "full_name": "stranger/kernels"});
    github.workflows.get_mut(&3).unwrap().run["event"] = "issue_comment".into();
    drop(github);
    let summary = run(&mut replay(&world, "--json")).ok().json();
    assert_eq!((&summary["runs"], skipped(&summary).len()), (&json!(1), 5));
    assert_has(&skipped(&summary).concat(), &["issue_comment", "another commit", "the same name", "it failed"]);
}

#[test]
fn a_step_that_a_failure_skipped_has_not_passed_and_a_later_probe_is_no_cause() {
    let world = World::stopped(Database::Sqlite);
    let (green, second_red, first_red) = (dots(&[]), dots(&["test_late"]), dots(&["test_early"]));
    let probe = "name, driver_version\nNVIDIA H100, 550.54";
    let whole = log(&[("a", &green, 0), ("b", &second_red, 1), ("nvidia-smi", probe, 0)]);
    let logs = [log(&[("a", &green, 0), ("b", &green, 0)]), whole.clone(), whole];
    for (n, log) in (1..).zip(logs.into_iter().chain(vec![log(&[("a", &first_red, 1)]); 4])) {
        pushed(&world, n, 20 - n as i64, &[("test", Some(log))]);
    }
    let summary = run(&mut replay(&world, "--json")).ok().json();
    assert_has(&titles(&summary, "breaks")[0], &["test_late"]);
    assert_eq!((&summary["breaks"][0]["closed"], &summary["environment_changes"]), (&Value::Null, &json!([])));
}

/// The summary of one job's logs, which are an hour apart.
fn replayed(logs: impl IntoIterator<Item = String>, amend: impl FnOnce(&mut crate::github::State)) -> Value {
    let world = World::stopped(Database::Sqlite);
    for (n, log) in (1..).zip(logs) {
        pushed(&world, n, 30 - n as i64, &[("test", Some(log))]);
    }
    amend(&mut world.github.state());
    run(&mut replay(&world, "--json")).ok().json()
}

#[test]
fn in_a_console_of_dots_a_skip_is_no_fix_and_a_crash_or_a_lost_device_is_seen() {
    let pytest = |output: &str, code| log(&[("pytest", output, code)]);
    let after_green = |rest: Vec<String>| replayed([pytest(&dots(&[]), 0)].into_iter().chain(rest), |_| {});
    let skipping = pytest(&dots(&[]).replace("9 passed", "8 passed, 1 skipped"), 0);
    let skipped = after_green([vec![pytest(&dots(&["test_mul"]), 1); 2], vec![skipping; 4]].concat());
    assert_eq!((titles(&skipped, "breaks").len(), &skipped["breaks"][0]["closed"]), (1, &Value::Null));

    let crash = dots(&[]).split("t.py").next().unwrap().to_owned() + "t.py ..Fatal Python error: Segmentation fault";
    assert_has(&titles(&after_green(vec![pytest(&crash, 139); 3]), "breaks").concat(), &["crashes"]);
    let idle = after_green(vec![pytest(&dots(&[]).replace("9 passed", "9 skipped"), 0); 3]);
    assert_has(&titles(&idle, "outages").concat(), &["no test coverage"]);
    assert_eq!(idle["incomplete"], json!({"no tests were reported": 3}));
}

#[test]
fn a_report_does_not_hide_the_steps_that_it_is_not_of_and_a_damaged_one_does_not_hide_the_log() {
    let logs = [&[][..], &["test_mul"], &["test_mul"]].map(|failing| pytest_log("550.54", failing));
    for artifact in [zip(&[("lint.xml", junit("style").as_bytes())]), b"PK, cut short".to_vec()] {
        let summary = replayed(logs.clone(), |github| {
            (1..4).for_each(|run| _ = github.add_artifact(run, "out", artifact.clone()))
        });
        assert_eq!(titles(&summary, "breaks"), ["t.py::test_mul fails on test"]);
    }
}

#[test]
fn a_known_failure_excuses_no_crash_of_another_step() {
    let logs = [0, 0, 139].map(|code| log(&[("pytest", &dots(&["test_mul"]), 1), ("./bench", "", code)]));
    let summary = replayed(logs, |_| {});
    assert_eq!(
        summary["red_runs"],
        json!({"total": 3, "new_failures": 0, "nothing_new": 1, "incomplete": 1, "first": 1})
    );
    assert_eq!(summary["red_from_the_start"], json!({"gpu/test": 1}));
}

#[test]
fn a_cancelled_job_counts_only_if_it_outlasted_the_others() {
    let cut = log(&[(
        "pytest",
        &(dots(&[]).split("t.py").next().unwrap().to_owned() + "##[error]The operation was canceled."),
        0,
    )]);
    let summary = replayed([pytest_log("550.54", &[]), cut.clone(), cut], |github| {
        for (run, minutes) in [(2, 5), (3, 50)] {
            let job = &mut github.workflows.get_mut(&run).unwrap().jobs[0];
            let ended = text(&job["started_at"]).parse::<Timestamp>().unwrap() + SignedDuration::from_mins(minutes);
            (job["conclusion"], job["completed_at"]) = (json!("cancelled"), json!(ended));
        }
    });
    assert_eq!((&summary["runs"], skipped(&summary)), (&json!(2), vec!["test: it was cancelled".to_owned()]));
}

#[test]
fn a_job_that_was_run_again_counts_twice_and_the_others_once() {
    let world = World::stopped(Database::Sqlite);
    let (green, red) = (pytest_log("550.54", &[]), pytest_log("550.54", &["test_mul"]));
    pushed(&world, 1, 5, &[("a", Some(red)), ("b", Some(green.clone()))]);
    let mut github = world.github.state();
    github.rerun(1, |job| job["name"] == "a");
    github.finish(1);
    github.logs.extend([(1011, green.clone()), (1012, green)]);
    drop(github);
    assert_eq!(run(&mut replay(&world, "--json")).ok().json()["runs"], 3);
}

#[test]
fn runs_beyond_the_thousand_that_github_lists_are_found_by_date() {
    let world = World::stopped(Database::Sqlite);
    world.github.state().page_size = Some(100);
    pushed(&world, 1, 600, &[("test", Some(pytest_log("550.54", &[])))]);
    for n in 2..1050 {
        let mut github = world.github.state();
        let run = &mut github.workflow(n, "pull_request", "b", &[]).run;
        let created = Timestamp::now() - SignedDuration::from_mins(2000 - n as i64);
        (run["head_branch"], run["created_at"]) = ("main".into(), json!(created));
    }
    assert_eq!(run(&mut replay(&world, "--json")).ok().json()["runs"], 1);
}

#[test]
fn a_mistake_is_named() {
    let world = World::stopped(Database::Sqlite);
    run(replay(&world, "").env_remove("GH_TOKEN")).refused(&["GH_TOKEN"]);
    run(replay(&world, "").env("GH_TOKEN", "ghp_wrong")).refused(&["does not take the token"]);
    let named = |repo: &str, workflow: &str| {
        let mut command = world.admin(&["replay", repo, "--workflow", workflow]);
        run(command.env("GITHUB_TOKEN", TOKEN).env_remove("GH_TOKEN").env("XDG_CACHE_HOME", world.dir.path()))
    };
    named("acme/other", "gpu.yml").refused(&["no such repository"]);
    named(REPO, "GPU tests").refused(&["has no workflow GPU tests"]);
    let empty = named(REPO, ".github/workflows/gpu.yml");
    assert_eq!((empty.code, empty.out.contains("--days goes further back")), (1, true));
}
