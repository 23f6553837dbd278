//! Jobs that die, are cancelled, or cannot reach the server.

use super::forks::bundle;
use super::*;
use serde_json::Value;

#[test]
fn a_job_that_died_before_our_step_holds_the_check_back_and_can_be_retested() {
    let world = world(Database::Sqlite, "");
    push(&world, 7, "b");
    let names = ["gpu (h100)", "gpu (arc)", "lint"];
    for (job, name) in world
        .github
        .state()
        .workflow(50, "pull_request", "b", &["success", "failure", "failure"])
        .jobs
        .iter_mut()
        .zip(names)
    {
        job["name"] = name.into();
    }
    world.ran("h100 pr7@b^a toolkit=12 --workflow-run=50 --job=501", "add; mul");
    finish(&world, 50);
    assert_eq!(checks(&world), ["b action_required"]);
    assert_has(&command(&world, "/retest"), &["`gpu (arc)` ended with no results"]);
    assert_eq!(reruns(&world), [502]);

    world.ran("arc-a750 pr7@b^a toolkit=12 --workflow-run=50 --job=1502 --attempt=2", "add; mul");
    finish(&world, 50);
    assert_eq!(checks(&world), ["b success"]);
    assert_has(&comment(&world), &["has come in"]);
}

#[test]
fn with_no_results_at_all_a_dead_job_is_known_by_its_step() {
    let world = world(Database::Sqlite, "");
    push(&world, 7, "b");
    world.github.state().workflow(49, "pull_request", "b", &["failure"]).run["workflow_id"] = 2.into();
    finish(&world, 49);
    assert_eq!(checks(&world), [""; 0]);
    world.github.state().workflow(50, "pull_request", "b", &["failure"]).jobs[0]["steps"] =
        json!([{"name": "Run acme/kernelwatch@v1"}]);
    finish(&world, 50);
    assert_eq!(checks(&world), ["b action_required"]);
    command(&world, "/retest");
    assert_eq!(reruns(&world), [501]);
}

#[test]
fn results_of_trunk_and_of_a_merge_group_are_collected_from_their_artifacts() {
    let world = world(Database::Sqlite, "");
    let queue = format!("gh-readonly-queue/main/pr-7-{}", sha("a"));
    world.github.state().trunk.push(sha("c"));
    for (id, event, commit, branch) in
        [(60, "push", "c", "main"), (61, "merge_group", "d", &queue), (62, "push", "e", "main")]
    {
        world.github.state().workflow(id, event, commit, &["failure"]).run["head_branch"] = branch.into();
        let manifest = json!({"ancestors": [sha("a")], "job": id * 10 + 1});
        world.github.state().add_artifact(id, "kernelwatch-1-1-abcdef", bundle(manifest, "add; mul fail"));
        finish(&world, id);
    }
    assert_has(text(&world.posts("issue")[0]["title"]), &["mul fails on h100 since "]);
    assert_eq!(
        (checks(&world), world.count("runs")),
        (vec!["d failure".to_owned()], 5),
        "a tag named main is not trunk"
    );
}

#[test]
fn a_push_that_the_next_one_cancelled_gets_no_comment() {
    let world = world(Database::Sqlite, "");
    push(&world, 7, "b");
    world.github.state().push(7, "c", "a", false);
    world.upload("h100 pr7@b^a toolkit=12", r#"<testsuite><testcase name="add"/><testcase na"#);
    world.settle();
    world.ran("h100 pr7@c^a toolkit=12", "add; mul");
    assert_eq!(checks(&world).last().unwrap(), "c success");
    assert_eq!(world.github.state().bot_comments(7), [""; 0]);
}

#[test]
fn an_old_pr_that_is_only_talked_about_gets_no_check() {
    let mut world = world(Database::Sqlite, "required_lanes = ['kernels/h100']");
    world.settle();
    world.github.state().push(3, "b", "9", false);
    world.restart();
    world.caught_up();
    world.say("maintainer", 3, "/retest");
    assert_eq!(checks(&world), [""; 0]);
    push(&world, 3, "c");
    assert_eq!(checks(&world), ["c pending"]);
}

#[test]
fn a_known_flake_ejects_a_merge_group_only_if_its_job_does_not_settle() {
    let world = world(Database::Sqlite, "");
    for (n, cases) in (1..).zip(["add; mul flaky", "add; mul flaky", "add; mul"]) {
        world.ran(&format!("h100 main@{n}f toolkit=12"), cases);
    }
    let send = |commit: &str, mut manifest: Value, cases: &str| {
        (manifest["commit"], manifest["branch"]) =
            (sha(commit).into(), format!("gh-readonly-queue/main/pr-7-{}", sha("3f")).into());
        world::send(world.post("").body(bundle(manifest, cases))).json()["run"].clone()
    };
    send("c", json!({"workflow_run": 60}), "add; mul fail");
    assert_eq!(checks(&world), ["c action_required"]);
    assert_has(text(&world.posts("check")[0]["body"]), &["cannot be retested", "`--settle 0`"]);

    let run = send("d", json!({"workflow_run": 61, "settles_for": 600}), "add; mul fail");
    assert_eq!(checks(&world)[1], "d pending");
    send("d", json!({"trial_of": run, "filtered": true}), "mul");
    assert_eq!(checks(&world)[1], "d pending", "it may fail only among the others");
    send("d", json!({"trial_of": run}), "add; mul");
    assert_eq!(checks(&world)[1], "d success");

    send("e", json!({"workflow_run": 62, "settles_for": 600}), "add fail; mul");
    assert_eq!(checks(&world)[2], "e pending");
    world.github.state().workflow(62, "merge_group", "e", &["failure"]);
    finish(&world, 62);
    assert_eq!(checks(&world)[2], "e failure");
}
