//! The story's end: GitHub fails, so that the server is stopped with a job of every kind in its queue.

use super::pulls::BROKEN;
use super::{Story, workflow_of};
use crate::github::Fault;
use crate::support::world::REPO;
use serde_json::json;

/// The issue that code caused.
const ISSUE: u64 = 101;
const ISSUE_COMMENTS: &str = "/issues/101/comments";

pub fn tell(story: &mut Story) {
    story.ran(&story.open_pr(19, "12"), BROKEN);
    story.ran(&story.open_pr(20, "12"), BROKEN);
    break_for_good(story, "PATCH", "");
    replies_are_lost(story);

    break_for_good(story, "POST", ISSUE_COMMENTS);
    story.say("maintainer", ISSUE, "/retest base l4\n/kernelwatch help");

    break_for_good(story, "GET", "/repos/");
    break_for_good(story, "POST", "/repos/");
    story.ran(&story.open_pr(22, "12"), BROKEN);
    story.run_merge_group("3d");
    story.ran("a40 main@37f^36f", "add; mul");
    story.ran("a40 main@38f^37f", "add; mul fail");
    story.ran("a2 main@4c^3c", "add; mul");
    story.say("maintainer", 19, "/retest h100");
    story.press_retest(20);
    story.finish(workflow_of(1));
    story.webhook("issues", json!({"action": "reopened", "issue": {"number": ISSUE}}));
    story.webhook("repository", json!({"action": "edited"}));

    story.world.server = None;
    story.world.command(&format!("lane retire {REPO} kernels/h100 --undo")).ok();
}

fn break_for_good(story: &Story, method: &'static str, words: &'static str) {
    story.world.github.state().traps.extend([(method, words, Fault::Down); 2000]);
}

/// A comment and an issue exist on GitHub, and the server can find them only by their markers.
fn replies_are_lost(story: &Story) {
    story.world.github.state().traps.push(("POST", "/issues/21/comments", Fault::ReplyLost));
    story.ran(&story.open_pr(21, "12"), BROKEN);
    story.ran("a16 main@35f^34f", "add; mul");
    story.world.github.state().traps.push(("POST", "/issues", Fault::ReplyLost));
    story.ran("a16 main@36f^35f", "add; mul fail");
}
