//! A run that the bot asks GitHub for.

use super::{Lane, Role, Run, Sha};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Stored as JSON: add fields, never rename them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Request {
    #[serde(skip)]
    pub id: i64,
    /// What prompted it. No two requests have the same.
    pub reason: String,
    /// The PR or issue whose budget it spends; 0 for trunk's own.
    pub thread: u64,
    /// On a PR, the head that it is for.
    pub head: Option<Sha>,
    /// The comment that asked for it.
    pub comment: Option<u64>,
    pub lane: Lane,
    pub ask: Ask,
    pub created: Timestamp,
    pub progress: Progress,
    /// The workflow run that serves it, and that run's attempt before it was sent.
    pub workflow_run: Option<u64>,
    pub attempt_before: Option<u32>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ask {
    /// An Actions job again, which tested `commit`.
    Rerun { job: u64, commit: Sha },
    /// The control workflow, on a trunk commit. The result is evidence, or else part of trunk's history.
    Dispatch { commit: Sha, branch: String, control: bool },
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Progress {
    Waiting,
    /// It may have reached GitHub.
    Tried,
    Sent,
    Answered,
    /// The head moved, the PR was closed, or no result came.
    Lapsed(String),
    Refused(String),
}

impl Request {
    pub fn new(reason: String, thread: u64, lane: Lane, ask: Ask, created: Timestamp) -> Self {
        let (head, comment, workflow_run, attempt_before) = Default::default();
        Self {
            id: 0,
            reason,
            thread,
            head,
            comment,
            lane,
            ask,
            created,
            progress: Progress::Waiting,
            workflow_run,
            attempt_before,
        }
    }

    pub fn is_open(&self) -> bool {
        matches!(self.progress, Progress::Waiting | Progress::Tried | Progress::Sent)
    }

    /// Whether both would start the same work. One job can serve several lanes.
    pub fn repeats(&self, other: &Self) -> bool {
        self.ask == other.ask && (self.lane == other.lane || matches!(self.ask, Ask::Rerun { .. }))
    }

    /// Whether an upload from a job is the result that was asked for.
    pub fn is_answered_by(&self, lane: &Lane, upload: &Run, from: Option<u64>) -> bool {
        let asked_for = match &self.ask {
            Ask::Rerun { job, commit } => {
                upload.commit == *commit
                    && self.attempt_before.map_or(from != Some(*job), |before| upload.attempt > before)
            }
            Ask::Dispatch { commit, control, .. } => {
                upload.commit == *commit && matches!(upload.role, Role::Control { .. }) == *control
            }
        };
        matches!(self.progress, Progress::Tried | Progress::Sent) && self.lane == *lane && asked_for
    }
}

/// A sentence. It quotes the lane's name, which is untrusted.
impl std::fmt::Display for Request {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.ask {
            Ask::Rerun { .. } => write!(f, "A retest of `{}`", self.lane)?,
            Ask::Dispatch { commit, control: true, .. } => {
                write!(f, "A control run of `{}` on `{}`", commit.short(), self.lane)?
            }
            Ask::Dispatch { commit, .. } => write!(f, "A run of `{}` on `{}`", commit.short(), self.lane)?,
        }
        match &self.progress {
            Progress::Waiting | Progress::Tried => f.write_str(" is queued."),
            Progress::Sent => f.write_str(" has been started."),
            Progress::Answered => f.write_str(" has come in."),
            Progress::Lapsed(why) => write!(f, " has lapsed: {why}."),
            Progress::Refused(why) => write!(f, " could not be started: {why}."),
        }
    }
}
