//! What a past workflow run has left: results, and the jobs that had none.

use crate::model::Manifest;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::path::PathBuf;

#[derive(Default, Serialize, Deserialize)]
pub struct PastRun {
    pub uploads: Vec<PastUpload>,
    pub skipped: Vec<Skipped>,
}

/// What a job would have uploaded.
#[derive(Serialize, Deserialize)]
pub struct PastUpload {
    pub bundle: PathBuf,
    /// It stands in for the bundle's own.
    pub manifest: Manifest,
    pub ended: Timestamp,
    pub is_job_red: bool,
    /// Its console counts passes, and does not name them all.
    pub hides_passes: bool,
    /// How many times a harness ran to its summary in the job's log.
    pub summaries: usize,
}

#[derive(Serialize, Deserialize)]
pub struct Skipped {
    /// The name of a job, or of an artifact or a workflow run where no job is known.
    pub job: String,
    pub workflow_run: u64,
    pub why: Why,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, thiserror::Error)]
pub enum Why {
    #[error("its log has no tests")]
    NoTests,
    #[error("it failed or was cancelled, and its log has no tests")]
    EndedWithNoTests,
    #[error("its log has expired")]
    LogExpired,
    #[error("its log has {0}, and upload that as an artifact")]
    UnreadConsole(String),
    #[error("it checked out another commit than its workflow run's")]
    OtherCommit,
    #[error("a run that {0} started may have tested any code")]
    UntrustedEvent(String),
    #[error("another job of the run has the same name, so its lane is not known")]
    SameName,
    #[error("this artifact has reports, and no job is known to have made it")]
    UnownedArtifact,
    #[error("its results cannot be read: {0}")]
    Unreadable(String),
    /// The next replay tries again.
    #[error("it could not be fetched: {0}")]
    Unavailable(String),
}

impl PastRun {
    /// Whether fetching it again could bring more.
    pub fn has_gaps(&self) -> bool {
        self.skipped.iter().any(|skipped| matches!(skipped.why, Why::Unavailable(_)))
    }
}
