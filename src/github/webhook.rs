//! The parts of GitHub's webhooks that we act on. octocrab's own models refuse actions that they
//! have not heard of.

use crate::model::{RepoName, Sha};
use jiff::Timestamp;
pub use octocrab::models::webhook_events::verification::verify_signature;
use serde::Deserialize;
use serde::de::IgnoredAny;

#[derive(Debug, Clone, Deserialize)]
pub struct User {
    #[serde(default)]
    pub id: u64,
    /// An enterprise's account has none.
    #[serde(default)]
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Debug, Deserialize)]
pub struct Payload {
    #[serde(default)]
    pub action: String,
    pub repository: Option<Named>,
    pub sender: Option<User>,
    pub installation: Option<Identified>,
    /// An installation's, when it is made.
    pub repositories: Option<Vec<Named>>,
    pub repositories_added: Option<Vec<Named>>,
    pub repositories_removed: Option<Vec<Named>>,
    pub issue: Option<Thread>,
    pub pull_request: Option<Thread>,
    pub comment: Option<Comment>,
    pub workflow_run: Option<WorkflowRun>,
    pub check_run: Option<Check>,
    pub check_suite: Option<Suite>,
    pub merge_group: Option<Suite>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Identified {
    pub id: u64,
}

#[derive(Debug, Clone, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    #[serde(default)]
    pub event: String,
    pub workflow_id: Option<u64>,
    pub status: Option<String>,
    pub conclusion: Option<String>,
    pub run_attempt: Option<u32>,
    pub created_at: Option<Timestamp>,
    /// Of its latest attempt.
    pub run_started_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub head_sha: Option<Sha>,
    pub head_commit: Option<HeadCommit>,
    pub head_branch: Option<String>,
    pub head_repository: Option<Named>,
    #[serde(default)]
    pub display_title: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct HeadCommit {
    pub timestamp: Option<Timestamp>,
}

impl WorkflowRun {
    pub fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    /// GitHub shows such a run as finished, with no jobs. Approving it starts its next attempt.
    pub fn awaits_approval(&self) -> bool {
        self.conclusion.as_deref() == Some("action_required")
    }

    pub fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1)
    }
}

/// A repository.
#[derive(Debug, Clone, Deserialize)]
pub struct Named {
    pub id: u64,
    pub full_name: RepoName,
    pub private: Option<bool>,
    pub default_branch: Option<String>,
    pub has_issues: Option<bool>,
    /// A token's own.
    pub permissions: Option<Rights>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Rights {
    pub push: Option<bool>,
}

/// An issue or a PR.
#[derive(Debug, Deserialize)]
pub struct Thread {
    pub number: u64,
    pub pull_request: Option<IgnoredAny>,
    pub created_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<User>,
    pub created_at: Option<Timestamp>,
}

#[derive(Debug, Deserialize)]
pub struct Check {
    pub external_id: Option<String>,
}

/// A check suite or a merge group.
#[derive(Debug, Deserialize)]
pub struct Suite {
    pub head_sha: Sha,
}
