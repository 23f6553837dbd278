//! The PRs and merge groups of the story.

use super::{POLICY, Story, UNPRESSED_PR, job_of, workflow_of};
use crate::bot::forks::artifact;
use crate::github::Fault;
use serde_json::json;

pub const BROKEN: &str = "add; mul fail 7 ulp; sync";
const FLAKED: &str = "add; mul; sync fail";
const GREEN: &str = "add; mul; sync";

pub fn tell(story: &mut Story) {
    commands(story);
    buttons(story);
    flakes(story);
    unknown_causes(story);
    requests_that_never_start(story);
    a_fork(story);
    troubles(story);
    story.announce_merge_group("1d");
    story.run_merge_group("1d");
    story.announce_merge_group("2d");
}

fn second_attempt(pr: u64) -> String {
    format!(
        "h100 pr{pr}@{pr}b^3f toolkit=12 --workflow-run={} --job={} --attempt=2",
        workflow_of(pr),
        job_of(pr) + 1000
    )
}

fn commands(story: &mut Story) {
    story.ran(&story.open_pr(1, "12"), BROKEN);
    story.say("stranger", 1, "/retest");
    story.say("maintainer", 1, "/kernelwatch help");
    story.say("maintainer", 1, "/retest");
    story.ran(&second_attempt(1), BROKEN);
    story.finish(workflow_of(1));
    story.say("maintainer", 1, "/retest base");
    story.finish(story.last_dispatch().0);
}

fn buttons(story: &mut Story) {
    let located = r#"<testsuite><testcase name="add"/><testcase name="sync"/>
        <testcase name="mul" file="t/mul.cu" line="12"><failure message="7 ulp"/></testcase></testsuite>"#;
    story.world.upload(&story.open_pr(UNPRESSED_PR, "12"), located);
    story.rest();

    story.ran(&story.open_pr(3, "12"), BROKEN);
    story.press_retest(3);
    story.finish(workflow_of(3));

    // With no job to run again, the press gets a reply.
    story.open_pr(4, "12");
    story.ran("h100 pr4@4b^3f toolkit=12", BROKEN);
    story.press_retest(4);
}

/// The retest of the first ends with no result, that of the second is under way, and the third's has come.
fn flakes(story: &mut Story) {
    for pr in [5, 6, 7] {
        story.ran(&story.open_pr(pr, "12"), FLAKED);
    }
    story.finish(workflow_of(5));
    story.ran(&second_attempt(7), GREEN);
}

/// The control run of the first ends with no result, that of the second comes, and the third's is under way.
fn unknown_causes(story: &mut Story) {
    story.ran_with_a_comma(&story.open_pr(8, "13"), BROKEN);
    story.finish(story.last_dispatch().0);
    story.ran(&story.open_pr(9, "14"), BROKEN);
    story.ran(&format!("h100 control@3f toolkit=14 {}", story.last_dispatch().1), BROKEN);
    // On another base, or its open request would hold back a repeat of the first one's.
    story.ran(&story.open_pr(10, "15").replace("^3f", "^2f"), BROKEN);
}

/// One lapses at a push, one waits for its workflow run to end, and one is refused.
fn requests_that_never_start(story: &mut Story) {
    for pr in [11, 12] {
        story.ran(&story.open_pr(pr, "12"), BROKEN);
        story.world.github.state().workflows.get_mut(&workflow_of(pr)).unwrap().run["status"] = "in_progress".into();
        story.say("maintainer", pr, "/retest");
    }
    story.world.github.state().push(11, "11c", "3f", false);
    story.webhook("pull_request", json!({"action": "synchronize", "pull_request": {"number": 11}}));

    story.open_pr(13, "12");
    story.ran("h100 pr13@13b^3f toolkit=12 --job=301", FLAKED);
}

fn a_fork(story: &mut Story) {
    story.open_pr(14, "12");
    {
        let (mut github, workflow) = (story.world.github.state(), workflow_of(14));
        github.push(14, "14b", "3f", true);
        let run = &mut github.workflows.get_mut(&workflow).unwrap().run;
        (run["head_repository"], run["head_branch"]) =
            (json!({"id": 88, "full_name": "stranger/kernels"}), "main".into());
        github.add_artifact(workflow, "kernelwatch-good", artifact(json!({"job": job_of(14)}), GREEN));
        github.add_artifact(workflow, "kernelwatch-bad", b"not a zip".to_vec());
    }
    story.finish(workflow_of(14));
}

fn troubles(story: &mut Story) {
    story.world.github.state().locked.push(15);
    story.ran(&story.open_pr(15, "12"), BROKEN);

    story.world.settings("[[expect]]\ntest = 'mul'");
    story.ran(&format!("{} --runner=box-3", story.open_pr(16, "12")), "add; mul fail GPU is lost; sync error no queue");
    story.world.settings(&format!("{POLICY}[[expect]]\ntests = 'mul'"));
    story.ran(&story.open_pr(17, "12"), BROKEN);
    story.world.settings(POLICY);
    story.world.github.state().pulls.get_mut(&17).unwrap()["state"] = "closed".into();
    story.webhook("pull_request", json!({"action": "closed", "pull_request": {"number": 17}}));

    // Its required lane is awaited, and half of another.
    story.open_pr(18, "12");
    story.ran("l4 pr18@18b^4f --shard=1/2", "add fail");

    // Jobs that are given up leave a notice.
    story.world.github.state().traps.push(("GET", "/permission", Fault::Forbidden));
    story.say("maintainer", 4, "/retest all");
    story.world.github.state().traps.push(("GET", "/runs/44/artifacts", Fault::Forbidden));
    story.finish(workflow_of(4));
}
