//! What the fake GitHub shows, in a form that a fixture can keep.

use super::{State, Workflow};
use base64::prelude::{BASE64_STANDARD, Engine as _};
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::collections::BTreeMap;

/// Released fixtures hold it, so a new field needs a default.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    next_id: u64,
    trunk: Vec<String>,
    pulls: BTreeMap<u64, Value>,
    issues: Vec<Value>,
    comments: Vec<(u64, Value)>,
    reactions: Vec<(u64, String)>,
    locked: Vec<u64>,
    checks: Vec<Value>,
    workflows: BTreeMap<u64, Workflow>,
    /// Each with its workflow run, and its bytes in Base64.
    artifacts: Vec<(u64, Value, String)>,
    reruns: Vec<u64>,
    dispatches: Vec<Value>,
}

impl State {
    pub fn save(&self) -> Saved {
        let artifacts = self.artifacts.iter();
        Saved {
            next_id: self.next_id,
            trunk: self.trunk.clone(),
            pulls: self.pulls.clone(),
            issues: self.issues.clone(),
            comments: self.comments.clone(),
            reactions: self.reactions.clone(),
            locked: self.locked.clone(),
            checks: self.checks.clone(),
            workflows: self.workflows.clone(),
            artifacts: artifacts
                .map(|(run, listed, zip)| (*run, listed.clone(), BASE64_STANDARD.encode(zip)))
                .collect(),
            reruns: self.reruns.clone(),
            dispatches: self.dispatches.clone(),
        }
    }

    pub fn restore(&mut self, saved: Saved) {
        let artifacts = saved.artifacts.into_iter();
        self.next_id = saved.next_id;
        self.trunk = saved.trunk;
        self.pulls = saved.pulls;
        self.issues = saved.issues;
        self.comments = saved.comments;
        self.reactions = saved.reactions;
        self.locked = saved.locked;
        self.checks = saved.checks;
        self.workflows = saved.workflows;
        self.artifacts =
            artifacts.map(|(run, listed, zip)| (run, listed, BASE64_STANDARD.decode(zip).unwrap())).collect();
        self.reruns = saved.reruns;
        self.dispatches = saved.dispatches;
    }
}
