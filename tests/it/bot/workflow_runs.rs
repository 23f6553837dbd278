//! Workflows as people write them: with jobs that need others, runs that await approval, and no job ids.

use super::forks::{artifact, bundle, fork};
use super::*;
use serde_json::Value;

/// Names the jobs of a workflow run. Each of `needs` is a job, by its place, and the one that it needs.
fn shape(world: &World, id: u64, names: &[&str], needs: &[(usize, usize)]) {
    let mut github = world.github.state();
    let workflow = github.workflows.get_mut(&id).unwrap();
    workflow.jobs.iter_mut().zip(names).for_each(|(job, name)| job["name"] = (*name).into());
    needs.iter().for_each(|(job, needed)| workflow.add_need(*job, *needed));
}

/// PR 7 fails a test with a flaky history, so the bot wants a retest of job 501.
fn flaky_pr(settings: &str, conclusions: &[&str], names: &[&str], needs: &[(usize, usize)]) -> World {
    let world = world(Database::Sqlite, settings);
    for (n, cases) in (1..).zip(["add; mul flaky", "add; mul flaky", "add; mul"]) {
        world.ran(&format!("h100 main@{n}f toolkit=12"), cases);
    }
    world.github.state().workflow(50, "pull_request", "b", conclusions);
    shape(&world, 50, names, needs);
    world.ran("h100 pr7@b^3f toolkit=12 --workflow-run=50 --job=501", "add; mul fail");
    world.settle();
    world
}

#[test]
fn the_bots_own_retest_starts_no_job_that_needs_it_unless_it_may() {
    for deploy in ["skipped", "success"] {
        let world = flaky_pr("", &["failure", deploy], &["gpu", "deploy"], &[(1, 0)]);
        assert_eq!((checks(&world), reruns(&world)), (vec!["b action_required".to_owned()], vec![]));
        assert_has(&comment(&world), &["may run the job `deploy` again too"]);
        command(&world, "/retest");
        assert_eq!(reruns(&world), [501, 502]);
    }
    let called = flaky_pr("", &["failure", "skipped"], &["linux (cu12) / test", "linux (cu12) / deploy"], &[(1, 0)]);
    assert_eq!(reruns(&called), [0; 0]);
    let allowed = flaky_pr("rerun_with_retests = ['all-*']", &["failure"; 2], &["gpu", "all-green"], &[(1, 0)]);
    assert_eq!(reruns(&allowed), [501, 502]);
    let unrelated = flaky_pr("", &["failure", "success", "success"], &["gpu", "build", "lint"], &[(0, 1)]);
    assert_eq!(reruns(&unrelated), [501]);
}

/// Trunk has run the h100 in a matrix `gpu` of reusable workflows, and the CPU in another workflow. On PR 7 the CPU has reported.
fn with_a_green_cpu() -> World {
    let world = World::with_app(Database::Sqlite);
    world.github.state().workflow(40, "push", "a", &["success"]);
    shape(&world, 40, &["gpu (h100) / cuda / test"], &[]);
    world.ran("h100 main@a --workflow-run=40 --job=401", "add; mul");
    world.ran("cpu main@a", "add; mul");
    push(&world, 7, "b");
    world.ran("cpu pr7@b^a --workflow-run=49 --job=491", "add; mul");
    world
}

#[test]
fn a_gpu_job_that_a_failed_build_skipped_is_not_green() {
    let world = with_a_green_cpu();
    world.github.state().workflow(51, "pull_request", "b", &["failure", "skipped"]).run["workflow_id"] = 2.into();
    shape(&world, 51, &["spelling", "docs"], &[(1, 0)]);
    finish(&world, 51);
    assert_eq!(checks(&world), ["b success"], "no lane comes from that job");

    world.github.state().workflow(50, "pull_request", "b", &["failure", "skipped"]);
    shape(&world, 50, &["build", "gpu (${{ matrix.device }})"], &[(1, 0)]);
    finish(&world, 50);
    world.github.state().workflow(52, "pull_request", "b", &["skipped"; 2]);
    shape(&world, 52, &["build", "gpu"], &[]);
    finish(&world, 52);
    assert_eq!(checks(&world), ["b action_required"], "a run that a label started has skipped everything");
    assert_has(&command(&world, "/retest"), &["`kernels/h100` has not run", "skipped after `build` failed"]);
    assert_eq!(reruns(&world), [501, 502]);
    world.ran("h100 pr7@b^a --workflow-run=50 --job=1502 --attempt=2", "add; mul");
    assert_eq!(checks(&world), ["b success"]);
}

#[test]
fn the_first_lane_to_report_makes_no_check_green_while_workflows_run() {
    let world = World::with_app(Database::Sqlite);
    ["cpu", "h100", "nightly"].iter().for_each(|lane| _ = world.ran(&format!("{lane} main@a"), "add; mul"));
    let first_lane = |pr: u64, commit: &str| {
        push(&world, pr, commit);
        world.github.state().workflow(pr, "pull_request", commit, &["success"]).run["status"] = "in_progress".into();
        world.ran(&format!("cpu pr{pr}@{commit}^a --workflow-run={pr}"), "add; mul");
        checks(&world).pop().unwrap()
    };
    assert_eq!(first_lane(7, "b"), "b pending");
    assert_eq!(first_lane(6, "6"), "6 pending");
    world.ran("h100 pr7@b^a --workflow-run=7", "add; mul");
    assert_eq!(checks(&world)[0], "b pending", "no PR has shown yet which lanes PRs run");
    finish(&world, 7);
    assert_eq!(checks(&world)[0], "b success");

    assert_eq!(first_lane(8, "c"), "c pending");
    world.ran("cpu pr8@c^a --workflow-run=8 --attempt=2", "add; mul fail");
    world.settle();
    world.ran("cpu pr8@c^a --workflow-run=8 --attempt=3", "add; mul");
    assert_eq!(checks(&world).pop().unwrap(), "c pending");
    world.ran("h100 pr8@c^a --workflow-run=8", "add; mul");
    assert_eq!(checks(&world).pop().unwrap(), "c success");

    // A path filter leaves the h100 out, and a workflow with no tests fails.
    world.github.state().workflow(90, "pull_request", "d", &["failure"]).run["workflow_id"] = 2.into();
    shape(&world, 90, &["spelling"], &[]);
    assert_eq!(first_lane(9, "d"), "d pending");
    [90, 9].into_iter().for_each(|run| finish(&world, run));
    assert_eq!(checks(&world).pop().unwrap(), "d success");

    // The h100's job has died, and that webhook is lost.
    world.github.state().workflow(100, "pull_request", "f", &["failure", "skipped"]).run["workflow_id"] = 2.into();
    shape(&world, 100, &["build", "gpu"], &[(1, 0)]);
    assert_eq!(first_lane(10, "f"), "f pending");
    finish(&world, 10);
    assert_eq!(checks(&world).pop().unwrap(), "f action_required");

    world.github.state().workflow(60, "merge_group", "e", &["success"]).run["status"] = "in_progress".into();
    world.ran(&format!("cpu gh-readonly-queue/main/pr-7-{}@e --workflow-run=60", sha("a")), "add; mul");
    assert_eq!(checks(&world).pop().unwrap(), "e pending");
    finish(&world, 60);
    assert_eq!(checks(&world).pop().unwrap(), "e success");
}

#[test]
fn a_gpu_job_that_never_got_a_runner_is_not_green() {
    let world = with_a_green_cpu();
    world.github.state().workflow(50, "pull_request", "b", &["cancelled"]);
    shape(&world, 50, &["gpu (h100) / cuda"], &[]);
    finish(&world, 50);
    assert_eq!(checks(&world), ["b action_required"]);
    assert_has(&comment(&world), &["was cancelled before it started"]);
}

#[test]
fn a_run_that_awaits_approval_is_not_green() {
    let world = world(Database::Sqlite, "");
    fork(&world);
    let held = {
        let mut github = world.github.state();
        let workflow = github.workflows.get_mut(&50).unwrap();
        (workflow.run["conclusion"], workflow.jobs) = ("action_required".into(), Vec::new());
        workflow.run.clone()
    };
    world.webhook("workflow_run", json!({"action": "requested", "workflow_run": held}));
    assert_eq!((checks(&world), world.github.state().bot_comments(7)), (vec![], vec![]));
    world.ran("arc-a750 pr7@b^a toolkit=12", "add; mul");
    assert_eq!(checks(&world), ["b action_required"]);
    assert_has(&comment(&world), &["awaits a maintainer's approval"]);

    fork(&world);
    world.github.state().workflows.get_mut(&50).unwrap().run["run_attempt"] = 2.into();
    world.github.state().add_artifact(50, "kernelwatch-501-2-abc", artifact(json!({"job": 501}), "add; mul"));
    finish(&world, 50);
    assert_eq!(checks(&world), ["b success"]);
}

#[test]
fn a_refused_artifact_holds_the_check_until_its_own_job_has_reported() {
    for refused in ["kernelwatch-502-1-bad", "kernelwatch-0-1-bad"] {
        let world = world(Database::Sqlite, "");
        fork(&world);
        let run = world.github.state().workflows[&50].run.clone();
        world.github.state().workflow(50, "pull_request", "b", &["success"; 2]).run = run;
        let report = |job: u64, variant: &str| {
            let name = format!("kernelwatch-{job}-1-abc");
            world.github.state().add_artifact(50, &name, artifact(json!({"job": job, "variant": variant}), "add; mul"));
            finish(&world, 50);
            checks(&world)
        };
        world.github.state().add_artifact(50, refused, b"junk".to_vec());
        assert_eq!(report(501, ""), ["b action_required"]);
        world.github.state().rerun(50, |job| job["id"] == 501);
        assert_eq!(report(1501, ""), ["b action_required"], "{refused}");
        world.github.state().rerun(50, |job| job["id"] == 1502);
        assert_eq!(report(2502, "f16"), ["b success"], "{refused}");
    }
}

#[test]
fn on_enterprise_server_a_job_is_known_by_its_runner() {
    let world = world(Database::Sqlite, "");
    push(&world, 7, "b");
    world.github.state().workflow(50, "pull_request", "b", &["success", "failure", "failure"]);
    shape(&world, 50, &["build", "gpu (h100)", "gpu (arc)"], &[(1, 0), (2, 0)]);
    let jobs: Vec<Value> = {
        let mut github = world.github.state();
        let jobs = &mut github.workflows.get_mut(&50).unwrap().jobs;
        jobs.iter_mut().zip(["one", "one", "two"]).for_each(|(job, runner)| job["runner_name"] = runner.into());
        jobs.clone()
    };
    let manifest = json!({
        "commit": sha("b"), "pr": 7, "base": sha("a"), "workflow_run": 50, "runner": "one", "started": jobs[1]["completed_at"],
    });
    world::send(world.post("").body(bundle(manifest, "add; mul fail"))).json();
    finish(&world, 50);
    assert_has(&command(&world, "/retest"), &["`gpu (arc)` ended with no results"]);
    assert_eq!(reruns(&world), [502, 503]);
}

#[test]
fn a_page_that_is_added_after_a_full_one_is_found() {
    let world = world(Database::Sqlite, "");
    world.github.state().page_size = Some(100);
    (0..100).for_each(|_| _ = world.github.state().add_comment(7, "someone", "A word."));
    world.github.state().traps.push(("POST", "/issues/7/comments", crate::github::Fault::ReplyLost));
    red_pr(&world);
    assert_eq!(world.github.state().bot_comments(7).len(), 1);
}

on_both_databases!(a_command_of_any_length_is_carried_out);

fn a_command_of_any_length_is_carried_out(database: Database) {
    let world = world(database, "");
    red_pr(&world);
    // Random, since PostgreSQL would compress anything else until it fits its index.
    let word = |_| String::from_iter(std::iter::repeat_with(fastrand::alphanumeric).take(150));
    let lanes = Vec::from_iter((0..50).map(word)).join(" ");
    assert_has(&command(&world, &format!("/retest {lanes}")), &[&lanes[..20]]);
}

#[test]
fn doctor_asks_for_members_where_teams_may_be_mentioned() {
    let world = world(Database::Sqlite, "mention = true");
    let lacks_members = |members: Option<&str>| {
        let mut github = world.github.state();
        let permissions = ["actions", "checks", "contents", "issues", "merge_queues", "metadata", "pull_requests"];
        github.app.permissions =
            permissions.into_iter().chain(members).map(|name| (name.to_owned(), json!("write"))).collect();
        github.app.events =
            json!(["issue_comment", "issues", "merge_group", "pull_request", "repository", "workflow_run"]);
        drop(github);
        run(&mut world.admin(&["doctor", "--public-url", &world.url])).out.contains("lacks members: read")
    };
    assert_eq!([None, Some("members")].map(lacks_members), [true, false]);
}

#[test]
fn an_installation_that_refuses_keeps_its_repositories_and_stops_no_catch_up() {
    let mut world = world(Database::Sqlite, "");
    world.settle();
    world.github.state().delivered(1, "g1", "check_run", 502);
    world.github.state().traps = vec![("GET", "/installation/repositories", crate::github::Fault::Forbidden); 100];
    world.restart();
    wait_until("the press is asked for again", || world.github.state().app.redelivered == [1]);
    assert_eq!(world.count("repos WHERE installation = 9"), 1);
}
