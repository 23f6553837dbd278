//! A run that has been asked for.

use crate::model::RunId;
use crate::model::{Ask, Lane, LapseReason, Progress, RefusalReason, Request, RequestKey, Sha, Thread};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The stored form of a `Request`.
#[derive(Serialize, Deserialize)]
pub struct RequestJson {
    key: RequestKey,
    thread: Thread,
    head: Option<Sha>,
    comment: Option<u64>,
    lane: Lane,
    ask: AskJson,
    created: Timestamp,
    progress: ProgressJson,
    workflow_run: Option<u64>,
    attempt_before: Option<u32>,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum AskJson {
    Rerun {
        job: u64,
        commit: Sha,
    },
    Dispatch {
        commit: Sha,
        branch: String,
        control: bool,
        #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
        inputs: BTreeMap<String, String>,
        #[serde(skip_serializing_if = "Option::is_none")]
        search: Option<RunId>,
    },
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum ProgressJson {
    Waiting,
    Tried,
    Sent,
    Answered,
    Lapsed(LapseReasonJson),
    Refused(RefusalReasonJson),
}

/// The stored form of why a request ended with no result.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LapseReasonJson {
    NewerPush,
    PrClosed,
    NoResultInADay,
    EndedWithNoResult,
}

/// The stored form of why a request could not be started.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum RefusalReasonJson {
    NoControlWorkflow,
    LaneNotOnTrunk,
    CommitNotOnTrunk,
    JobOfAnotherCommit,
    DependantJob(String),
    #[serde(rename = "github")]
    GitHub(String),
}

impl RequestJson {
    /// The request, which has the id of its row.
    pub fn into_request(self, id: i64) -> Request {
        Request {
            id,
            key: self.key,
            thread: self.thread,
            head: self.head,
            comment: self.comment,
            lane: self.lane,
            created: self.created,
            workflow_run: self.workflow_run,
            attempt_before: self.attempt_before,
            ask: self.ask.into(),
            progress: self.progress.into(),
        }
    }
}

impl From<Request> for RequestJson {
    fn from(request: Request) -> Self {
        Self {
            key: request.key,
            thread: request.thread,
            head: request.head,
            comment: request.comment,
            lane: request.lane,
            created: request.created,
            workflow_run: request.workflow_run,
            attempt_before: request.attempt_before,
            ask: request.ask.into(),
            progress: request.progress.into(),
        }
    }
}

impl From<Ask> for AskJson {
    fn from(ask: Ask) -> Self {
        match ask {
            Ask::Rerun { job, commit } => Self::Rerun { job, commit },
            Ask::Dispatch { commit, branch, control, inputs, search } => {
                Self::Dispatch { commit, branch, control, inputs, search }
            }
        }
    }
}

impl From<AskJson> for Ask {
    fn from(json: AskJson) -> Self {
        match json {
            AskJson::Rerun { job, commit } => Self::Rerun { job, commit },
            AskJson::Dispatch { commit, branch, control, inputs, search } => {
                Self::Dispatch { commit, branch, control, inputs, search }
            }
        }
    }
}

impl From<Progress> for ProgressJson {
    fn from(progress: Progress) -> Self {
        match progress {
            Progress::Waiting => Self::Waiting,
            Progress::Tried => Self::Tried,
            Progress::Sent => Self::Sent,
            Progress::Answered => Self::Answered,
            Progress::Lapsed(why) => Self::Lapsed(why.into()),
            Progress::Refused(why) => Self::Refused(why.into()),
        }
    }
}

impl From<ProgressJson> for Progress {
    fn from(json: ProgressJson) -> Self {
        match json {
            ProgressJson::Waiting => Self::Waiting,
            ProgressJson::Tried => Self::Tried,
            ProgressJson::Sent => Self::Sent,
            ProgressJson::Answered => Self::Answered,
            ProgressJson::Lapsed(why) => Self::Lapsed(why.into()),
            ProgressJson::Refused(why) => Self::Refused(why.into()),
        }
    }
}

impl From<LapseReason> for LapseReasonJson {
    fn from(why: LapseReason) -> Self {
        match why {
            LapseReason::NewerPush => Self::NewerPush,
            LapseReason::PrClosed => Self::PrClosed,
            LapseReason::NoResultInADay => Self::NoResultInADay,
            LapseReason::EndedWithNoResult => Self::EndedWithNoResult,
        }
    }
}

impl From<LapseReasonJson> for LapseReason {
    fn from(json: LapseReasonJson) -> Self {
        match json {
            LapseReasonJson::NewerPush => Self::NewerPush,
            LapseReasonJson::PrClosed => Self::PrClosed,
            LapseReasonJson::NoResultInADay => Self::NoResultInADay,
            LapseReasonJson::EndedWithNoResult => Self::EndedWithNoResult,
        }
    }
}

impl From<RefusalReason> for RefusalReasonJson {
    fn from(why: RefusalReason) -> Self {
        match why {
            RefusalReason::NoControlWorkflow => Self::NoControlWorkflow,
            RefusalReason::LaneNotOnTrunk => Self::LaneNotOnTrunk,
            RefusalReason::CommitNotOnTrunk => Self::CommitNotOnTrunk,
            RefusalReason::JobOfAnotherCommit => Self::JobOfAnotherCommit,
            RefusalReason::DependantJob(name) => Self::DependantJob(name),
            RefusalReason::GitHub(said) => Self::GitHub(said),
        }
    }
}

impl From<RefusalReasonJson> for RefusalReason {
    fn from(json: RefusalReasonJson) -> Self {
        match json {
            RefusalReasonJson::NoControlWorkflow => Self::NoControlWorkflow,
            RefusalReasonJson::LaneNotOnTrunk => Self::LaneNotOnTrunk,
            RefusalReasonJson::CommitNotOnTrunk => Self::CommitNotOnTrunk,
            RefusalReasonJson::JobOfAnotherCommit => Self::JobOfAnotherCommit,
            RefusalReasonJson::DependantJob(name) => Self::DependantJob(name),
            RefusalReasonJson::GitHub(said) => Self::GitHub(said),
        }
    }
}
