//! What tells one post, request, notice or event from another, so that nothing is done twice.
//!
//! A key is stored as its JSON and compared as text. So a variant can be added, but none can ever change.

use crate::model::{Environment, IssueId, Lane, RunId, Sha};
use serde::{Deserialize, Serialize};

/// Where a request is shown, and whose budget it spends.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Thread {
    Trunk,
    Pr(u64),
    /// By its number on GitHub.
    Issue(u64),
}

impl Thread {
    pub fn pr(self) -> Option<u64> {
        match self {
            Self::Pr(number) => Some(number),
            Self::Trunk | Self::Issue(_) => None,
        }
    }

    pub fn issue(self) -> Option<u64> {
        match self {
            Self::Issue(number) => Some(number),
            Self::Trunk | Self::Pr(_) => None,
        }
    }
}

/// One commit of a PR, or with no `pr` a merge group.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Proposed {
    pub commit: Sha,
    pub pr: Option<u64>,
}

/// How a person gave a command.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Origin {
    Comment(u64),
    /// A press of a check's button, by its webhook's delivery.
    Press {
        delivery: String,
        pr: u64,
    },
}

impl Origin {
    pub fn comment(&self) -> Option<u64> {
        match self {
            Self::Comment(id) => Some(*id),
            Self::Press { .. } => None,
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, strum::EnumDiscriminants)]
#[serde(rename_all = "kebab-case")]
#[strum_discriminants(name(PostKeyKind), derive(strum::IntoStaticStr), strum(serialize_all = "kebab-case"))]
pub enum PostKey {
    Comment {
        pr: u64,
    },
    Check {
        pr: u64,
    },
    MergeCheck {
        commit: Sha,
    },
    Issue(IssueId),
    /// The answer to a command.
    Reply(Origin),
    /// How the runs stand that a comment on an issue asked for.
    Progress {
        comment: u64,
    },
    /// The findings of an issue, in the person's issue that is their home.
    Findings {
        issue: IssueId,
        home: u64,
    },
    /// What a merged PR has broken.
    Culprit {
        pr: u64,
    },
    Pull(IssueId, Patch),
    /// That GitHub has refused that PR.
    PullRefused(IssueId, Patch),
}

/// What a PR of the bot's does about an issue.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Patch {
    Mend,
    Accept,
}

impl PostKey {
    /// What GitHub knows the post by: a comment's hidden marker, or a check's `external_id`. Posts that are out
    /// there carry it, so it never changes.
    pub fn external_id(&self) -> String {
        match self {
            Self::Comment { pr } => format!("comment {pr}"),
            Self::Check { pr } => format!("check {pr}"),
            Self::MergeCheck { commit } => format!("check of merge {commit}"),
            Self::Issue(id) => format!("issue {id}"),
            Self::Reply(Origin::Comment(id)) => format!("reply to comment {id}"),
            Self::Reply(Origin::Press { delivery, pr }) => format!("reply to press {delivery} on {pr}"),
            Self::Progress { comment } => format!("runs for comment {comment}"),
            Self::Findings { issue, home } => format!("findings of issue {issue} in {home}"),
            Self::Culprit { pr } => format!("culprit {pr}"),
            Self::Pull(issue, patch) => format!("{patch}-{issue}"),
            Self::PullRefused(issue, patch) => format!("refusal of {patch}-{issue}"),
        }
    }

    /// The PR whose check has this `external_id`.
    pub fn pr_of_check(external_id: &str) -> Option<u64> {
        external_id.strip_prefix("check ")?.parse().ok()
    }
}

/// What prompted a request. No two requests have the same.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RequestKey {
    /// A retest of one of a run's jobs, counted from zero, for a test with a flaky history.
    Flake { lane: Lane, commit: Sha, environment: Environment, job: usize },
    /// A later retest of that job, after this run failed too.
    FlakeAgain { lane: Lane, commit: Sha, job: usize, after: RunId },
    /// A control run of the old code in the new environment.
    UnknownCause { lane: Lane, commit: Sha, environment: Environment },
    /// A search for the culprit of what turned red in a trunk run.
    Search(RunId),
    /// One of the runs that a person asked for, counted from zero.
    Command { origin: Origin, index: usize },
    /// The request with this id gave up its key, so that the same cause may ask again.
    Released(i64),
}

/// The work that was given up.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum NoticeKey {
    /// An artifact that was refused, and that any job up to this attempt may have made.
    Artifact {
        workflow_run: u64,
        attempt: u32,
    },
    /// The same, where its job is known.
    ArtifactOfJob {
        workflow_run: u64,
        job: u64,
    },
    Request(i64),
    /// By the start of its task's JSON.
    Job(String),
    Post(PostKey),
    /// A job that was to send results, and ended before it did.
    DeadJob {
        workflow: u64,
        job: u64,
        name: String,
    },
    /// A lane whose job never started: after `failed_job`, or else as it was cancelled or not approved.
    LaneNotRun {
        workflow_run: u64,
        lane: Lane,
        failed_job: Option<u64>,
    },
    /// Artifacts wait, as a fork's do for room in its allowance.
    Allowance {
        workflow_run: u64,
    },
    DamagedRun(RunId),
    /// An issue of ours, by its number, that was opened after the backup.
    LostIssue(u64),
    /// The stored policy cannot be read whole.
    Policy,
}

/// What has been acted on.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum EventKey {
    ArtifactFetched(u64),
    CommandReceived(Origin),
    CommandCarriedOut(Origin),
    MergeGroupMade(Sha),
    /// Every workflow of this commit has ended well, and its artifacts have been fetched.
    WorkflowsEndedWell(Sha),
    /// The same, however they ended.
    WorkflowsEnded(Sha),
    /// Some PR has run all that it was going to, so a lane that no PR has run need not be awaited.
    LanesOfPrsSeen,
    WorkflowEnded {
        run: u64,
        attempt: u32,
    },
    /// A run brought the names that have this digest to a full list: at any commit, or at this one.
    NamesOffered(u64, Option<Sha>),
    /// A replay has stored the history of the lane with this id, up to its own day.
    BackfillEnded(i64),
    /// The database was restored from a backup.
    Restored,
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Stored keys are compared as text, so even the order of their fields is part of the format.
    #[test]
    fn keys_keep_their_spelling() {
        let (commit, lane): (Sha, Lane) = ("ab".parse().unwrap(), Lane::new("s", "d", "").unwrap());
        let (environment, press) = (Environment::default(), Origin::Press { delivery: "x".into(), pr: 7 });
        let posts = [
            PostKey::Comment { pr: 7 },
            PostKey::Check { pr: 7 },
            PostKey::MergeCheck { commit: commit.clone() },
            PostKey::Issue(IssueId(1)),
            PostKey::Reply(press.clone()),
            PostKey::Progress { comment: 2 },
        ];
        let requests = [
            RequestKey::Flake { lane: lane.clone(), commit: commit.clone(), environment: environment.clone(), job: 0 },
            RequestKey::UnknownCause { lane, commit: commit.clone(), environment },
            RequestKey::Command { origin: Origin::Comment(2), index: 0 },
        ];
        let events = [
            EventKey::ArtifactFetched(3),
            EventKey::CommandReceived(press),
            EventKey::CommandCarriedOut(Origin::Comment(2)),
            EventKey::MergeGroupMade(commit),
        ];
        let notice = NoticeKey::Artifact { workflow_run: 4, attempt: 1 };
        let spelling = concat!(
            r#"[[{"comment":{"pr":7}},{"check":{"pr":7}},{"merge-check":{"commit":"ab"}},{"issue":1},"#,
            r#"{"reply":{"press":{"delivery":"x","pr":7}}},{"progress":{"comment":2}}],"#,
            r#"[{"flake":{"lane":{"suite":"s","device":"d","variant":""},"commit":"ab","environment":{},"job":0}},"#,
            r#"{"unknown-cause":{"lane":{"suite":"s","device":"d","variant":""},"commit":"ab","environment":{}}},"#,
            r#"{"command":{"origin":{"comment":2},"index":0}}],"#,
            r#"[{"artifact-fetched":3},{"command-received":{"press":{"delivery":"x","pr":7}}},"#,
            r#"{"command-carried-out":{"comment":2}},{"merge-group-made":"ab"}],"#,
            r#"{"artifact":{"workflow_run":4,"attempt":1}}]"#,
        );
        assert_eq!(serde_json::to_string(&(posts, requests, events, notice)).unwrap(), spelling);
    }
}
