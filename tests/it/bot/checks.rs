//! The check run on a PR's head or a merge group.

use super::*;

#[test]
fn the_check_waits_for_required_lanes_from_the_push_on() {
    let world = world(Database::Sqlite, "required_lanes = ['kernels/h100', 'kernels/arc-*']");
    push(&world, 7, "b");
    assert_eq!(checks(&world), ["b pending"]);
    world.ran("h100 pr7@b^a toolkit=12", "add; mul");
    assert_eq!(checks(&world), ["b pending"]);
    world.ran("arc-a750 pr7@b^a toolkit=12", "add; mul");
    assert_eq!(checks(&world), ["b success"]);
    assert_eq!(world.github.state().bot_comments(7).len(), 0);
}

#[test]
fn lanes_that_never_come_make_it_incomplete_and_none_at_all_makes_no_check() {
    let unrequired = world(Database::Sqlite, "");
    push(&unrequired, 7, "b");
    assert_eq!(checks(&unrequired), [""; 0]);

    let world = world(Database::Sqlite, "required_lanes = ['kernels/h100']\nlane_wait_minutes = 0");
    push(&world, 7, "b");
    world.settle();
    world.webhook("merge_group", json!({"action": "checks_requested", "merge_group": {"head_sha": sha("d")}}));
    assert_eq!(checks(&world), ["b action_required", "d action_required"]);
    world.ran(&format!("h100 gh-readonly-queue/main/pr-7-{}@d toolkit=12", sha("a")), "add; mul");
    assert_eq!(checks(&world), ["b action_required", "d success"]);
}

#[test]
fn a_failure_is_annotated_once_and_its_button_retests() {
    let world = world(Database::Sqlite, "");
    world.github.state().workflow(50, "pull_request", "b", &["failure", "success"]);
    let report = r#"<testsuite><testcase name="add"/><testcase name="mul" file="/r/_work/kernels/kernels/t/mul.cu" line="12"><failure message="7 ulp"/></testcase></testsuite>"#;
    world.upload("h100 pr7@b^a toolkit=12 --job=501", report);
    world.settle();
    world.ran("arc-a750 pr7@b^a toolkit=12 --job=502", "add; mul");
    assert_eq!(checks(&world), ["b failure"]);
    let check = world.github.state().checks[0].clone();
    let annotation = json!({"path": "t/mul.cu", "start_line": 12, "end_line": 12, "annotation_level": "failure", "title": "mul", "message": "7 ulp"});
    assert_eq!((&check["annotations"], &check["actions"][0]["label"]), (&json!([annotation]), &json!("Retest")));

    world.webhook("check_run", json!({"action": "requested_action", "check_run": {"external_id": check["external_id"]}, "sender": {"login": "maintainer"}}));
    world.settle();
    assert_eq!(reruns(&world), [501]);
}

#[test]
fn results_of_an_older_push_never_overwrite_a_newer_comment() {
    let world = world(Database::Sqlite, "");
    world.github.state().push(7, "c", "a", false);
    world.ran("h100 pr7@c^a toolkit=12", "add; mul fail");
    world.settle();
    // It starts later, and nothing but GitHub knows that its commit is the older one.
    world.ran("h100 pr7@b^a toolkit=12", "add; mul");
    assert_has(&comment(&world), &["1 new FAIL", "`c000000`"]);
    assert_eq!(checks(&world), ["c failure"]);
}

#[test]
fn gaps_in_ancestry_are_filled_from_github() {
    let world = world(Database::Sqlite, "");
    world.github.state().trunk.extend(["b", "c", "d", "e", "f"].map(sha));
    let newer = world.ran("h100 main@f toolkit=12", "add; mul fail");
    let older = world.ran("h100 main@c toolkit=12", "add; mul");
    world.settle();
    assert_eq!(world.verdict(newer)["baseline"], older);
}

#[test]
#[ignore = "needs GitHub's example webhooks, under KERNELWATCH_SHARED"]
fn third_party_webhooks_are_all_taken() {
    let world = World::new(Database::Sqlite);
    let examples: Vec<_> =
        files_under(&shared("github/webhooks")).into_iter().filter(|path| path.extension().is_some()).collect();
    assert!(examples.len() > 10);
    for path in examples {
        let event = path.file_name().unwrap().to_str().unwrap().split('.').next().unwrap();
        let reply = world.webhook_signed(event, &std::fs::read_to_string(&path).unwrap(), world::WEBHOOK_SECRET);
        assert_eq!(reply.status, 202, "{path:?}: {}", reply.body);
    }
}

#[test]
fn a_lane_of_the_last_push_is_awaited_until_the_workflows_have_ended_well() {
    for (ending, expected) in [("failure", "c pending"), ("success", "c success")] {
        let world = world(Database::Sqlite, "");
        push(&world, 7, "b");
        ["h100", "arc-a750"]
            .iter()
            .for_each(|device| _ = world.ran(&format!("{device} pr7@b^a toolkit=12"), "add; mul"));
        push(&world, 7, "c");
        world.ran("h100 pr7@c^a toolkit=12", "add; mul");
        assert_eq!(checks(&world).last().unwrap(), "c pending");
        world.github.state().workflow(51, "pull_request", "c", &["success", ending]);
        finish(&world, 51);
        assert_eq!(checks(&world).last().unwrap(), expected);
    }
}
