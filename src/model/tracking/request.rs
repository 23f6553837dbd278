//! A run that the bot asks GitHub for.

use crate::model::RunId;
use crate::model::{Lane, RequestKey, Role, Run, Sha, Thread};
use jiff::Timestamp;
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq)]
pub struct Request {
    pub id: i64,
    pub key: RequestKey,
    pub thread: Thread,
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

#[derive(Debug, Clone, PartialEq)]
pub enum Ask {
    /// An Actions job again, which tested `commit`.
    Rerun { job: u64, commit: Sha },
    /// The control workflow, on a trunk commit. The result is evidence, or else part of trunk's history.
    Dispatch {
        commit: Sha,
        branch: String,
        control: bool,
        /// Values that trunk's settings list, by the workflow's input.
        inputs: BTreeMap<String, String>,
        /// The run whose failures the job is to search for, if it knows how. Else it runs `commit`.
        search: Option<RunId>,
    },
}

#[derive(Debug, Clone, PartialEq)]
pub enum Progress {
    Waiting,
    /// It may have reached GitHub.
    Tried,
    Sent,
    Answered,
    Lapsed(LapseReason),
    Refused(RefusalReason),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum LapseReason {
    NewerPush,
    PrClosed,
    NoResultInADay,
    EndedWithNoResult,
}

#[derive(Debug, Clone, PartialEq)]
pub enum RefusalReason {
    NoControlWorkflow,
    LaneNotOnTrunk,
    CommitNotOnTrunk,
    JobOfAnotherCommit,
    /// GitHub may run the job of this name again too, and nobody has asked for that.
    DependantJob(String),
    /// With what GitHub said.
    GitHub(String),
}

impl Ask {
    /// The same dispatch, as a search for what is red in a run.
    pub fn searching(mut self, run: RunId) -> Self {
        if let Self::Dispatch { search, .. } = &mut self {
            *search = Some(run);
        }
        self
    }

    /// The run that it searches for, if it is a search.
    pub fn search(&self) -> Option<RunId> {
        if let Self::Dispatch { search, .. } = self { *search } else { None }
    }
}

impl Request {
    pub fn new(key: RequestKey, thread: Thread, lane: Lane, ask: Ask, created: Timestamp) -> Self {
        let (head, comment, workflow_run, attempt_before) = Default::default();
        Self {
            id: 0,
            key,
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

    pub fn is_by_person(&self) -> bool {
        matches!(self.key, RequestKey::Command { .. })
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
                    && upload.role.tried().is_none()
                    && self.attempt_before.map_or(from != Some(*job), |before| upload.attempt > before)
            }
            Ask::Dispatch { search, .. } if upload.role.tried().is_some() => {
                upload.role.tried() == *search && upload.event.as_deref() == Some("workflow_dispatch")
            }
            Ask::Dispatch { commit, control, .. } => {
                upload.commit == *commit && matches!(upload.role, Role::Control { .. }) == *control
            }
        };
        matches!(self.progress, Progress::Tried | Progress::Sent)
            && (self.lane == *lane || !self.lane.is_named())
            && asked_for
    }
}
