//! Whether it was the code, the environment, the machine or chance, told as stories.

mod baselines;
mod causes;
mod chance;
mod comments;
mod expectations;
mod issues;

use crate::support::{Database, World, news, text};

fn world() -> World {
    World::new(Database::Sqlite)
}

/// A run's conclusion and its news, as "failure: new-fail add code".
#[track_caller]
fn told(world: &World, run: i64) -> String {
    let verdict = world.verdict(run);
    format!("{}: {}", text(&verdict["conclusion"]), news(&verdict).join(", ")).trim_end_matches(": ").to_owned()
}

#[track_caller]
fn comment(world: &World, pr: u64) -> String {
    let posts = world.posts("comment");
    text(&posts.iter().find(|post| post["pr"] == pr).expect("no comment")["body"]).to_owned()
}

/// Each issue's state, title and body.
fn issues(world: &World) -> Vec<String> {
    world.settle();
    let shown = |issue: &serde_json::Value| ["state", "title", "body"].map(|key| text(&issue[key])).join("\n");
    world.github.state().issues.iter().map(shown).collect()
}

/// Trunk commits `1f`, `2f` and so on, from `first`, one for each set of cases. Gives the last run.
fn trunk(world: &World, lane: &str, first: usize, runs: &[&str]) -> i64 {
    let (device, rest) = lane.split_once(' ').unwrap_or((lane, ""));
    let ran = |(n, cases): (usize, &&str)| world.ran(&format!("{device} main@{n}f^{}f {rest}", n - 1), cases);
    (first..).zip(runs).map(ran).fold(0, |_, run| run)
}
