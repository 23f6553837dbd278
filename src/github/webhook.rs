//! The parts of GitHub's webhooks that we act on. An action that we have not heard of is no error.

use crate::model::{RepoName, Sha};
use hmac::{Hmac, KeyInit, Mac};
use jiff::Timestamp;
use serde::Deserialize;
use serde::de::IgnoredAny;
use sha2::Sha256;

/// Whether `header`, which is `X-Hub-Signature-256`, was made from the body with the secret. It compares in constant time.
pub fn is_signed(header: &str, secret: &str, body: &[u8]) -> bool {
    let Some(Ok(signature)) = header.strip_prefix("sha256=").map(hex::decode) else { return false };
    Hmac::<Sha256>::new_from_slice(secret.as_bytes())
        .is_ok_and(|mac| mac.chain_update(body).verify_slice(&signature).is_ok())
}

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
    pub fn has_ended_well(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("success" | "skipped" | "neutral"))
    }

    /// Whether its workflow has a later run among `all` of its commit.
    pub fn is_replaced(&self, all: &[Self]) -> bool {
        all.iter()
            .any(|other| (other.workflow_id, &other.event) == (self.workflow_id, &self.event) && other.id > self.id)
    }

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

#[cfg(test)]
mod tests {
    use super::*;

    /// GitHub's docs give these values for checking an implementation.
    #[test]
    fn only_the_whole_signature_of_this_body_counts() {
        let header = "sha256=757107ea0eb2509fc211221cce984b8a37570b6d7586c22c46f4379c8b043e17";
        let signs = |header: &str, body: &str| is_signed(header, "It's a Secret to Everybody", body.as_bytes());
        assert!(signs(header, "Hello, World!") && !signs(header, "Hello, World"));
        assert!(["", "sha256=", &header[..69], &header[7..]].iter().all(|bad| !signs(bad, "Hello, World!")));
    }
}
