//! Trunk's part of the story. Each issue has its own lane and commits, so that none joins another.

use super::{POLICY, Story};
use crate::support::recorded;
use crate::support::world::REPO;
use serde_json::json;

const EXPECTATIONS: &str = "
expect = [
  { lanes = 'kernels/arc', tests = 'EXP(type=f16*', when = 'toolkit < 2025.2', issue = 'https://example.org/1' },
  { lanes = 'kernels/arc', tests = 'mul', expires = 2025-12-31 },
  { lanes = 'kernels/arc', tests = 'div', when = 'rocm < 6' },
  { lanes = 'kernels/arc', tests = 'sqrt', when = 'driver < 25' },
  { lanes = 'kernels/arc', tests = 'log', message = 'wrong' },
  { lanes = 'kernels/arc', tests = 'renamed' },
]";

pub fn tell(story: &mut Story) {
    // The PRs' base. `sync` has a flaky history there.
    commits(story, "h100 toolkit=12", 1, &["add; mul; sync flaky", "add; mul; sync flaky", "add; mul; sync"]);
    broken_by_the_environment(story);
    broken_by_code_and_retested(story);
    unknown_causes(story);
    lapsed_expectations(story);
    closed_issues(story);
    commits(story, "l40", 28, &["add; mul", "add; mul fail", "add; mul skip"]);
    commits(story, "a30 --runner=box-3", 31, &["add; mul; div", "add; mul fail GPU is lost; div error no queue"]);
    story.world.settings("lables = []");
    commits(story, "a2", 33, &["add; mul"]);
    story.world.settings(POLICY);
}

/// One run of a lane at each commit from `{first}f` on. Gives the last run.
fn commits(story: &Story, lane: &str, first: usize, runs: &[&str]) -> i64 {
    let (device, flags) = lane.split_once(' ').unwrap_or((lane, ""));
    let ran =
        |(number, cases): (usize, &&str)| story.ran(&format!("{device} main@{number}f^{}f {flags}", number - 1), cases);
    (first..).zip(runs).map(ran).fold(0, |_, run| run)
}

fn broken_by_the_environment(story: &Story) {
    for toolkit in ["12.4", "13.0"] {
        let report = recorded(&format!("h200/cuda-{toolkit}-fast-math"));
        story.world.upload(&format!("h200/fast-math main@4f^3f toolkit={toolkit}"), report);
        story.rest();
    }
}

/// One lane has a job to run again, and the other needs a dispatch.
fn broken_by_code_and_retested(story: &mut Story) {
    story.world.github.state().workflow(30, "push", "4f", &["failure"]);
    commits(story, "a100 toolkit=12.4 --workflow-run=30 --job=301", 3, &["add; mul", "add; mul fail"]);
    commits(story, "l4", 3, &["add; mul", "add; mul fail"]);
    let issue = story.last_issue();
    story.say("maintainer", issue, "/retest");
    story.say("maintainer", issue, "/retest");
}

/// An open request holds back a second one by itself. For one that has ended, only its stored key does.
fn unknown_causes(story: &mut Story) {
    story.ran("mi300 main@5f^4f rocm=6", "add; mul");
    story.ran_with_a_comma("mi300 main@6f^5f rocm=7", "add; mul fail");
    story.finish(story.last_dispatch().0);

    story.ran("mi250 main@7f^6f hip=6", "add; mul");
    story.ran("mi250 main@8f^7f hip=7", "add; mul fail");

    story.ran("pvc main@9f^8f driver=1", "add; mul");
    story.ran("pvc main@10f^9f driver=2", "add; mul fail");
    story.ran(&format!("pvc control@9f driver=2 {}", story.last_dispatch().1), "add; mul fail");

    // GitHub does not have the last good commit on trunk, so its control run is refused.
    story.ran("b580 main@1c mesa=24", "add; mul");
    story.ran("b580 main@2c^1c mesa=25", "add; mul fail");
}

fn lapsed_expectations(story: &Story) {
    story.world.settings(&format!("{POLICY}{EXPECTATIONS}"));
    let failing = "EXP(type=f16) fail inf mismatch; mul fail; div fail; sqrt fail";
    let within = "toolkit=2025.1 rocm=5 driver=24 --started=2025-12-30T00:00:00Z";
    story.ran(&format!("arc main@11f^10f {within}"), &format!("{failing}; log fail"));
    story.ran("arc main@11f^10f toolkit=2025.2 driver=nightly", &format!("{failing}; log"));
    story.ran("arc pr30@30b^11f toolkit=2025.2 driver=nightly", &format!("{failing}; log fail"));
    story.world.settings(POLICY);
}

fn closed_issues(story: &mut Story) {
    let (green, red) = ("add; mul", "add; mul fail");
    commits(story, "t4", 12, &[green, red, green, green, green]);

    commits(story, "v100", 18, &[green, red]);
    story.ran("v100 main@19f^18f --attempt=2", green);

    let mistaken = commits(story, "p100", 20, &[green, red]);
    story.world.command(&format!("delete-run {REPO} {mistaken}")).ok();
    story.rest();

    commits(story, "k80", 23, &[green, red]);
    story.world.command(&format!("lane retire {REPO} kernels/k80")).ok();
    story.rest();

    commits(story, "a10", 25, &[green, red]);
    let issue = story.last_issue();
    story.world.github.state().close_by_person(issue);
    story.webhook("issues", json!({"action": "closed", "issue": {"number": issue}}));
}
