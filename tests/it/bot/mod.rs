//! The bot on GitHub: set-up, trust, checks, commands, and what it does when GitHub misbehaves.

mod checks;
mod commands;
mod description;
mod faults;
pub mod forks;
mod jobs;
mod mend;
mod oidc;
mod owners;
mod quarantine;
mod rate_limit;
mod setup;
mod speed;
mod strangers;
mod workflow_runs;

use crate::support::*;
use serde_json::json;

const CONTROL: &str = "control_workflow = 'control.yml'";

/// An App, with green runs of trunk's commit `a` on three devices.
fn world(database: Database, settings: &str) -> World {
    let world = World::with_app(database);
    world.github.state().trunk = vec![sha("9"), sha("a")];
    world.settings(settings);
    for device in ["h100", "arc-a750", "arc-b580"] {
        world.ran(&format!("{device} main@a toolkit=12"), "add; mul");
    }
    world
}

/// PR 7 at `b`, from workflow run 50: `mul` fails on the h100 (job 501) and the arc-a750 (502), not on the arc-b580 (503).
fn red_pr(world: &World) {
    world.github.state().push(7, "b", "a", false);
    world.github.state().workflow(50, "pull_request", "b", &["failure", "failure", "success"]);
    for (device, job, cases) in
        [("h100", 501, "add; mul fail"), ("arc-a750", 502, "add; mul fail"), ("arc-b580", 503, "add; mul")]
    {
        world.ran(&format!("{device} pr7@b^a toolkit=12 --workflow-run=50 --job={job}"), cases);
    }
    world.settle();
}

fn finish(world: &World, workflow_run: u64) {
    let payload = world.github.state().finish(workflow_run);
    world.webhook("workflow_run", payload);
    world.settle();
}

fn push(world: &World, pr: u64, head: &str) {
    world.github.state().push(pr, head, "a", false);
    world.webhook("pull_request", json!({"action": "synchronize", "pull_request": {"number": pr}}));
    world.settle();
}

/// A maintainer's comment on PR 7. Gives the last thing that the bot wrote there.
fn command(world: &World, words: &str) -> String {
    world.say("maintainer", 7, words);
    world.settle();
    world.github.state().bot_comments(7).pop().unwrap_or_default()
}

fn comment(world: &World) -> String {
    world.settle();
    world.github.state().bot_comments(7).remove(0)
}

/// Each check run's commit and result.
fn checks(world: &World) -> Vec<String> {
    world.settle();
    let github = world.github.state();
    github
        .checks
        .iter()
        .map(|check| {
            format!("{} {}", &text(&check["head_sha"])[..1], check["conclusion"].as_str().unwrap_or("pending"))
        })
        .collect()
}

fn reruns(world: &World) -> Vec<u64> {
    world.github.state().reruns.clone()
}
