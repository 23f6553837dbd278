//! Exactly one post, whatever fails.

use super::forks::{artifact, fork};
use super::*;
use crate::github::Fault;
use std::sync::atomic::{AtomicUsize, Ordering};

/// An issue, a fork's PR with a control run, a retest and an edit, with a fault at one request. A
/// request that hangs gets the server killed. Returns how many requests were made.
fn story(fault: Option<(usize, Fault)>) -> usize {
    let mut world = World::with_app(Database::Sqlite);
    let first = world.github.state().exchanges.len();
    world.github.state().faults.extend(fault.map(|(at, fault)| (first + at, fault)));
    let settle = |world: &mut World| {
        wait_until("the queue is empty", || {
            if std::mem::take(&mut world.github.state().hung) {
                world.restart();
            }
            world.get("/healthz").json()["backlog"] == 0
        });
    };
    world.github.state().trunk = vec![sha("9"), sha("a")];
    world.settings(CONTROL);
    world.ran("h100 main@9 toolkit=11", "add; mul");
    world.ran("h100 main@a^9 toolkit=11", "add fail; mul");
    fork(&world);
    world.github.state().add_artifact(50, "kernelwatch-1", artifact(json!({"job": 501}), "add fail; mul fail"));
    let finished = world.github.state().finish(50);
    world.webhook("workflow_run", finished);
    settle(&mut world);
    world.say("maintainer", 7, "/retest\n/kernelwatch help");
    world.ran("h100 control@a toolkit=12", "add fail; mul");
    settle(&mut world);

    let github = world.github.state();
    let made = [
        github.issues.len(),
        github.bot_comments(7).len(),
        github.checks.len(),
        github.dispatches.len(),
        github.reruns.len(),
    ];
    assert_eq!(made, [1, 2, 1, 1, 1], "{fault:?}");
    assert_has(&github.bot_comments(7)[0], &["This PR brings 1 new FAIL", "has been started"]);
    github.exchanges.len() - first
}

/// The stories mostly wait, so several run at once.
fn at_every_request(fault: Fault) {
    let (requests, next) = (story(None), AtomicUsize::new(0));
    assert!(requests > 20);
    std::thread::scope(|scope| {
        for _ in 0..if fault == Fault::Hang { 12 } else { 4 } {
            scope.spawn(|| {
                std::iter::from_fn(|| Some(next.fetch_add(1, Ordering::Relaxed)))
                    .take_while(|at| *at < requests)
                    .for_each(|at| _ = story(Some((at, fault))))
            });
        }
    });
}

#[test]
fn an_installation_s_token_is_kept_until_it_is_refused_or_about_to_expire() {
    let world = World::with_app(Database::Sqlite);
    world.ran("h100 main@a", "add");
    let tokens_after = |pr: u64| {
        world.ran(&format!("h100 pr{pr}@b{pr}^a"), "add fail");
        world.settle();
        let github = world.github.state();
        assert_eq!(github.bot_comments(pr).len(), 1);
        github.requests("POST", "access_tokens")
    };
    let first = tokens_after(7);
    assert_eq!(tokens_after(8), first);
    world.github.state().app.has_revoked_token = true;
    assert_eq!(tokens_after(9), first + 1);
    world.github.state().app.token_age = jiff::SignedDuration::from_mins(59);
    world.github.state().app.has_revoked_token = true;
    assert!(tokens_after(10) > first + 2);
}

#[test]
#[ignore = "takes half a minute"]
fn a_reply_is_lost_at_every_request_in_turn() {
    at_every_request(Fault::ReplyLost);
}

#[test]
#[ignore = "takes minutes"]
fn github_is_down_or_limits_us_at_every_request_in_turn() {
    [Fault::Down, Fault::PrimaryLimit, Fault::SecondaryLimit].into_iter().for_each(at_every_request);
}

#[test]
#[ignore = "takes a minute"]
fn the_server_is_killed_between_every_request_and_its_record() {
    at_every_request(Fault::Hang);
}

#[test]
fn a_refusal_is_shown_and_blocks_nothing_else() {
    let world = world(Database::Sqlite, "");
    world.github.state().locked.push(7);
    world.github.state().issues_disabled = true;
    red_pr(&world);
    world.ran("h100 main@c^a toolkit=12", "add fail; mul");
    assert_eq!(checks(&world), ["b failure"]);
    assert_has(&world.get("/acme/kernels/posts").body, &["issue is locked", "Issues are disabled"]);
}

#[test]
fn a_deleted_comment_comes_back_and_a_deleted_issue_does_not() {
    let world = world(Database::Sqlite, "");
    red_pr(&world);
    world.ran("h100 main@c^a toolkit=12", "add fail; mul");
    world.settle();
    world.github.state().comments.clear();
    world.github.state().issues.clear();
    world.ran("arc-a750 main@c^a toolkit=12", "add fail; mul");
    world.ran("arc-b580 pr7@b^a toolkit=12 --attempt=2", "add fail; mul");
    world.settle();
    let github = world.github.state();
    assert_eq!((github.bot_comments(7).len(), github.issues.len()), (1, 0));
}

#[test]
fn what_happened_during_downtime_is_caught_up_on() {
    let mut world = world(Database::Sqlite, "");
    world.ran("h100 main@c^a toolkit=12", "add fail; mul");
    world.settle();
    world.server = None;
    fork(&world);
    {
        let mut github = world.github.state();
        github.add_artifact(50, "kernelwatch-1", artifact(json!({"job": 501}), "add; mul fail"));
        github.close_by_person(100);
        [(1, "g1", 502), (2, "g2", 502), (3, "g1", 202)]
            .into_iter()
            .for_each(|(id, guid, status)| github.delivered(id, guid, "check_run", status));
    }
    world.restart();
    world.caught_up();
    assert_has(&comment(&world), &["1 new FAIL"]);
    assert_eq!(world.posts("issue")[0]["state"], "closed");
    wait_until("the press is asked for again", || world.github.state().app.redelivered == [2]);

    world.server = None;
    let missed = world.github.state().add_comment(7, "maintainer", "/retest");
    world.restart();
    world.caught_up();
    finish(&world, 50);
    world.webhook(
        "issue_comment",
        json!({"action": "created", "issue": {"number": 7, "pull_request": {}}, "comment": missed}),
    );
    world.settle();
    assert_eq!(reruns(&world), [501]);
}

#[test]
fn a_burst_of_fifty_lanes_is_a_few_edits() {
    let mut world = World::stopped(Database::Sqlite);
    world.variables.retain(|(name, _)| *name != "KERNELWATCH_GITHUB_PAUSE");
    world.variables.push(("KERNELWATCH_GITHUB_TOKEN", crate::github::TOKEN.to_owned()));
    world.restart();
    let start = std::time::Instant::now();
    for device in 0..50 {
        world::send(
            world
                .post(&format!("suite=kernels&device=d{device}&commit=b&pr=7&base=a"))
                .body(notation::junit("add fail")),
        )
        .json();
    }
    wait_until("the comment has every lane", || {
        world.github.state().bot_comments(7).concat().contains("on 50 of 50 lanes")
    });
    // However slow the machine, edits are four seconds apart.
    assert!(world.github.state().requests("PATCH", "/comments") as u64 <= start.elapsed().as_secs() / 4);
}
