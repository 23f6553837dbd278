//! How the bot's own work stands.

use crate::model::{Ask, LapseReason, NoticeKey, Progress, RefusalReason, Request};
use std::fmt::{Display, Formatter, Result};

impl Display for Request {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let lane = &self.lane;
        match &self.ask {
            Ask::Rerun { .. } => write!(f, "A retest of `{lane}`")?,
            Ask::Dispatch { search: Some(_), .. } => write!(f, "A search on `{lane}`")?,
            Ask::Dispatch { commit, control: true, .. } => {
                write!(f, "A control run of `{}` on `{lane}`", commit.short())?
            }
            Ask::Dispatch { commit, .. } => write!(f, "A run of `{}` on `{lane}`", commit.short())?,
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

impl Display for LapseReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::NewerPush => "the PR has a newer push",
            Self::PrClosed => "the PR was closed",
            Self::NoResultInADay => "no result came within a day",
            Self::EndedWithNoResult => "its workflow run ended with no result",
        })
    }
}

impl Display for RefusalReason {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(match self {
            Self::NoControlWorkflow => "no control_workflow is set",
            Self::LaneNotOnTrunk => "trunk has never run this lane",
            Self::CommitNotOnTrunk => "the commit is not on trunk",
            Self::JobOfAnotherCommit => "the job that the upload named is of another commit, PR or event",
            Self::DependantJob(name) => {
                return write!(
                    f,
                    "GitHub may run the job `{name}` again too. `/retest` allows that once, and the setting \
                     `rerun_with_retests` always"
                );
            }
            Self::GitHub(said) => said.trim_end_matches('.'),
        })
    }
}

impl Display for NoticeKey {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Artifact { workflow_run, attempt } => {
                write!(f, "an artifact of workflow run {workflow_run}, attempt {attempt}")
            }
            Self::ArtifactOfJob { job, .. } => write!(f, "an artifact of job {job}"),
            Self::LaneNotRun { lane, .. } => lane.fmt(f),
            Self::DeadJob { name, .. } => write!(f, "job {name}"),
            Self::Allowance { workflow_run } => write!(f, "artifacts of workflow run {workflow_run}"),
            Self::Request(id) => write!(f, "request {id}"),
            Self::DamagedRun(id) => write!(f, "run {id}"),
            Self::Job(task) => write!(f, "job {task}"),
            Self::Post(key) => f.write_str(&key.external_id()),
            Self::LostIssue(number) => write!(f, "issue #{number}"),
            Self::Policy => f.write_str("the policy"),
        }
    }
}
