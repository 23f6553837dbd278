//! `/retest` and its kin, and the runs that the bot asks for by itself.

use super::*;
use crate::github::Fault;
use crate::github::app::{KEY, sign};

on_both_databases!(retest_starts_the_failing_lanes_once, an_unknown_cause_gets_one_control_run);

fn retest_starts_the_failing_lanes_once(database: Database) {
    let world = world(database, "");
    red_pr(&world);
    for (login, words) in [("stranger", "/retest"), ("helper[bot]", "/retest"), ("maintainer", "> /retest")] {
        world.say(login, 7, words);
    }
    world.settle();
    assert_eq!((reruns(&world).len(), world.github.state().reactions.len()), (0, 0));

    assert_has(&command(&world, "Flaky?\n/retest"), &["A retest of `kernels/h100` has been started."]);
    assert_eq!(Vec::from_iter(world.github.state().reactions.iter().map(|it| it.1.clone())), ["eyes", "rocket"]);
    command(&world, "/retest h100");
    world.ran("h100 pr7@b^a toolkit=12 --workflow-run=50 --job=1501 --attempt=2", "add; mul fail");
    finish(&world, 50);
    assert_eq!(reruns(&world), [501, 502]);
    assert_has(
        &comment(&world),
        &["`kernels/h100` has come in.", "`kernels/arc-a750` has lapsed: its workflow run ended with no result."],
    );
    assert_eq!(world.github.state().bot_comments(7).len(), 1);
}

#[test]
fn named_lanes_wait_for_the_run_and_are_found_in_its_latest_attempt() {
    let world = world(Database::Sqlite, "");
    red_pr(&world);
    world.github.state().workflows.get_mut(&50).unwrap().run["status"] = "in_progress".into();
    assert_has(&command(&world, "/retest arc-*"), &["`kernels/arc-b580` is queued."]);
    assert_eq!(reruns(&world), [0; 0]);
    finish(&world, 50);
    finish(&world, 50);
    assert_eq!(reruns(&world), [502, 1503]);
    finish(&world, 50);
    command(&world, "/retest all");
    assert_eq!(reruns(&world)[2..], [2501, 2502, 2503]);
}

#[test]
fn what_cannot_be_done_gets_a_reply() {
    let world = world(Database::Sqlite, "retests_per_hour = 1");
    assert_has(&command(&world, "/retest"), &["no results yet"]);
    red_pr(&world);
    assert_has(&command(&world, "/kernelwatch help"), &["`/retest base`"]);
    assert_has(
        &command(&world, "/retest h100 $(id) @acme/team"),
        &["No lane matches `$(id)` or `@acme/team`", "- `kernels/arc-b580`"],
    );
    assert_has(&command(&world, "/retest base"), &["needs `control_workflow`"]);
    assert_eq!(reruns(&world), [0; 0]);
    assert_has(&command(&world, "/retest"), &["The budget of 1 job an hour leaves out 1 job."]);
    assert_eq!(reruns(&world).len(), 1);
}

#[test]
fn a_command_is_carried_out_though_its_reaction_fails() {
    for fault in [Fault::Forbidden, Fault::Down] {
        let world = world(Database::Sqlite, "");
        red_pr(&world);
        world.github.state().traps.extend([("POST", "/reactions", fault); 100]);
        assert_has(&command(&world, "/kernelwatch help"), &["`/retest base`"]);
        assert_eq!(world.github.state().requests("POST", "/reactions"), 1);
    }
}

#[test]
fn a_request_lapses_when_the_head_moves_even_with_no_webhook() {
    let world = world(Database::Sqlite, "");
    red_pr(&world);
    world.github.state().workflows.get_mut(&50).unwrap().run["status"] = "in_progress".into();
    command(&world, "/retest");
    world.github.state().push(7, "c", "a", false);
    finish(&world, 50);
    assert_eq!(reruns(&world), [0; 0]);
    assert_has(&comment(&world), &["has lapsed: the PR has a newer push."]);
}

#[test]
fn a_pr_cannot_have_another_commits_job_run() {
    let world = world(Database::Sqlite, "");
    world.github.state().workflow(60, "push", "a", &["success"]);
    world.ran("h100 pr7@b^a toolkit=12 --job=601", "add; mul fail");
    assert_has(&command(&world, "/retest"), &["is of another commit"]);
    assert_eq!(reruns(&world), [0; 0]);
}

fn an_unknown_cause_gets_one_control_run(database: Database) {
    let world = world(database, CONTROL);
    for (pr, head) in [(7, "b"), (8, "c")] {
        world.github.state().push(pr, head, "a", false);
        world.ran(&format!("h100 pr{pr}@{head}^a toolkit=13"), "add; mul fail");
        world.settle();
    }
    assert_has(&comment(&world), &["unknown cause", "A control run of `a000000` on `kernels/h100` has been started."]);
    assert_eq!(
        world.github.state().dispatches,
        [json!({"ref": "main", "inputs": {"commit": sha("a"), "lane": "kernels/h100", "request": "1"}})]
    );

    // The job says that it is a push to trunk; the request makes it a control run of the base.
    let upload = |query: &str| {
        let mut claims = world.github.state().claims("workflow_dispatch", "refs/heads/main", "f");
        claims["run_id"] = if query.ends_with("other") { "901" } else { "900" }.into();
        let token = sign(&claims, &KEY);
        let url = format!(
            "{}/api/v1/repos/acme/kernels/runs?suite=kernels&device=h100&env=toolkit%3D13&branch=main&{query}",
            world.url
        );
        world::send(
            world::request(reqwest::Method::POST, &url).bearer_auth(token).body(notation::junit("add; mul fail")),
        )
        .status
    };
    assert_eq!(
        ["request=2", "request=1&commit=f", "request=1&runner=other", "request=1", "request=1"].map(upload),
        [403, 403, 403, 200, 200]
    );
    assert_has(&comment(&world), &["This PR breaks nothing", "Caused by the environment", "has come in."]);
    assert_eq!((world.github.state().dispatches.len(), world.posts("issue").len()), (1, 0));
}

#[test]
fn a_control_run_takes_only_trunks_code_and_trunks_lanes() {
    let world = world(Database::Sqlite, CONTROL);
    world.ran("h100 pr7@b^e toolkit=13", "add; mul fail");
    world.ran("$(id) pr7@b^a toolkit=13", "add; mul fail");
    assert_has(&comment(&world), &["the commit is not on trunk", "trunk has never run this lane"]);
    assert_eq!(world.github.state().dispatches.len(), 0);
}

#[test]
fn retest_base_dispatches_for_the_failing_lanes() {
    let world = world(Database::Sqlite, CONTROL);
    red_pr(&world);
    command(&world, "/retest base");
    command(&world, "/retest base h100");
    assert_eq!(
        Vec::from_iter(world.github.state().dispatches.iter().map(|it| it["inputs"]["lane"].clone())),
        ["kernels/arc-a750", "kernels/h100"]
    );
}

#[test]
fn a_flaky_history_is_retested_until_chance_is_ruled_out() {
    let world = world(Database::Sqlite, "chance_percent = 40");
    for (n, cases) in (1..).zip(["add; mul flaky", "add; mul flaky", "add; mul"]) {
        world.ran(&format!("h100 main@{n}f toolkit=12"), cases);
    }
    world.github.state().workflow(50, "pull_request", "b", &["failure"]);
    world.ran("h100 pr7@b^3f toolkit=12 --workflow-run=50 --job=501", "add; mul fail");
    assert_eq!((checks(&world), reruns(&world)), (vec!["b action_required".to_owned()], vec![501]));
    world.ran("h100 pr7@b^3f toolkit=12 --workflow-run=50 --job=1501 --attempt=2", "add; mul fail");
    finish(&world, 50);
    assert_eq!((checks(&world), reruns(&world)), (vec!["b failure".to_owned()], vec![501]));
}

#[test]
fn retest_on_an_issue_runs_its_lanes_on_trunk() {
    let world = world(Database::Sqlite, CONTROL);
    world.github.state().trunk.push(sha("b"));
    world.github.state().workflow(60, "push", "b", &["failure"]);
    world.ran("h100 main@b^a toolkit=12 --job=601", "add; mul fail");
    world.ran("arc-a750 main@b^a toolkit=12", "add; mul fail");
    world.settle();
    world.say("maintainer", 100, "/retest");
    world.settle();
    let github = world.github.state();
    assert_eq!((&github.reruns, &github.dispatches[0]["inputs"]["commit"]), (&vec![601], &json!(sha("b"))));
    assert_has(
        &github.bot_comments(100).concat(),
        &["A retest of `kernels/h100` has been started.", "on `kernels/arc-a750` has been started."],
    );
}

#[test]
fn an_unknown_cause_on_trunk_gets_a_control_run_of_the_last_good_commit() {
    let world = world(Database::Sqlite, CONTROL);
    world.ran("h100 main@b^a toolkit=13", "add; mul fail");
    world.settle();
    assert_eq!(world.github.state().dispatches[0]["inputs"]["commit"], sha("a"));
    world.ran("h100 control@a toolkit=13 --request=1", "add; mul fail");
    assert_has(text(&world.posts("issue")[0]["body"]), &["Cause: environment"]);
}
