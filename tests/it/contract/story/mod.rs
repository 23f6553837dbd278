//! The history that a release records: every kind of post, request, notice, event, job, issue and warning.

mod outage;
mod pulls;
mod trunk;

use crate::support::notation::junit;
use crate::support::world::{WEBHOOK_SECRET, send};
use crate::support::{Database, World, run, sha, text};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};
use std::path::Path;

/// Its check has failed, and nobody has asked for a retest.
pub const UNPRESSED_PR: u64 = 2;

const POLICY: &str = "control_workflow = 'control.yml'\nrequired_lanes = ['kernels/h100']\nissues_per_day = 50\n";

/// Its value has what also separates one key from the next in a sentence.
const FLAGS_WITH_A_COMMA: &str = "--env=flags=-O2, -g";

#[derive(Serialize, Deserialize)]
pub struct Webhook {
    event: String,
    delivery: String,
    body: String,
}

impl Webhook {
    pub fn deliver(&self, world: &World) {
        let request = world.webhook_request(&self.event, &self.body, WEBHOOK_SECRET);
        assert_eq!(send(request.header("x-github-delivery", &self.delivery)).status, 202);
    }
}

pub struct Story {
    pub world: World,
    pub webhooks: Vec<Webhook>,
}

fn workflow_of(pr: u64) -> u64 {
    40 + pr
}

pub fn job_of(pr: u64) -> u64 {
    workflow_of(pr) * 10 + 1
}

impl Story {
    /// `bundle` is one that `kernelwatch run` made. The story ends with the server stopped.
    pub fn tell(bundle: &Path) -> Self {
        let mut story = Self { world: World::with_app(Database::Sqlite), webhooks: Vec::new() };
        story.world.github.state().trunk = (0..=40).map(|number| sha(&format!("{number}f"))).collect();
        story.world.settings(POLICY);
        trunk::tell(&mut story);
        pulls::tell(&mut story);
        run(story.world.runner("upload").arg(bundle).args(["--branch=topic", "--device=gh200"])).ok();
        outage::tell(&mut story);
        story
    }

    /// Waits until each job is done, failing or set for later, so that every telling comes out the same.
    fn rest(&self) {
        crate::support::wait_until("the queue rests", || {
            let soon = jiff::Timestamp::now().as_microsecond() + 1_000_000;
            self.world.count(&format!("jobs WHERE failures = 0 AND due <= {soon}")) == 0
        });
    }

    fn ran(&self, line: &str, cases: &str) -> i64 {
        let run = self.world.ran(line, cases);
        self.rest();
        run
    }

    fn ran_with_a_comma(&self, line: &str, cases: &str) {
        let report = self.world.file("report.xml", junit(cases));
        run(self.world.runner("upload").arg(report).args(self.world.flags(line)).arg(FLAGS_WITH_A_COMMA)).ok();
        self.rest();
    }

    fn webhook(&mut self, event: &str, mut payload: Value) {
        payload["repository"] = self.world.github.state().repository();
        let delivery = format!("72d3162e-cc78-11e3-81ab-{:012}", self.webhooks.len());
        let webhook = Webhook { event: event.to_owned(), delivery, body: payload.to_string() };
        webhook.deliver(&self.world);
        self.webhooks.push(webhook);
        self.rest();
    }

    fn say(&mut self, login: &str, thread: u64, body: &str) {
        let comment = self.world.github.state().add_comment(thread, login, body);
        let mut issue = json!({"number": thread});
        if self.world.github.state().pulls.contains_key(&thread) {
            issue["pull_request"] = json!({});
        }
        self.webhook("issue_comment", json!({"action": "created", "issue": issue, "comment": comment}));
    }

    fn press_retest(&mut self, pr: u64) {
        let head = sha(&format!("{pr}b"));
        let check = self.world.github.state().checks.iter().find(|check| check["head_sha"] == head).cloned().unwrap();
        let check = json!({"external_id": check["external_id"]});
        self.webhook(
            "check_run",
            json!({"action": "requested_action", "check_run": check, "sender": {"login": "maintainer"}}),
        );
    }

    fn finish(&mut self, workflow_run: u64) {
        let payload = self.world.github.state().finish(workflow_run);
        self.webhook("workflow_run", payload);
    }

    /// The workflow run of the latest dispatch, and the flag with which its upload answers the request.
    fn last_dispatch(&self) -> (u64, String) {
        let github = self.world.github.state();
        let request = text(&github.dispatches.last().unwrap()["inputs"]["request"]);
        (*github.workflows.keys().last().unwrap(), format!("--request={request}"))
    }

    fn last_issue(&self) -> u64 {
        self.world.github.state().issues.last().unwrap()["number"].as_u64().unwrap()
    }

    /// Opens a PR on trunk's `3f`, with a finished workflow run. Gives the line of an upload from its job.
    fn open_pr(&self, pr: u64, toolkit: &str) -> String {
        let mut github = self.world.github.state();
        github.push(pr, &format!("{pr}b"), "3f", false);
        github.workflow(workflow_of(pr), "pull_request", &format!("{pr}b"), &["failure"]);
        format!("h100 pr{pr}@{pr}b^3f toolkit={toolkit} --workflow-run={} --job={}", workflow_of(pr), job_of(pr))
    }

    fn announce_merge_group(&mut self, commit: &str) {
        self.webhook("merge_group", json!({"action": "checks_requested", "merge_group": {"head_sha": sha(commit)}}));
    }

    fn run_merge_group(&self, commit: &str) {
        self.ran(&format!("h100 gh-readonly-queue/main/pr-1-{}@{commit} toolkit=12", sha("3f")), "add; mul fail; sync");
    }
}
