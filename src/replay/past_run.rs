//! What a past workflow run has left: results, and the jobs that had none.

use crate::model::Manifest;
use jiff::{SignedDuration, Timestamp};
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
    pub job: String,
    pub bundle: PathBuf,
    /// It stands in for the bundle's own.
    pub manifest: Manifest,
    pub ended: Timestamp,
    pub is_job_red: bool,
    pub is_cancelled: bool,
    /// Its console counts passes, and does not name them all.
    pub hides_passes: bool,
}

impl PastUpload {
    pub fn duration(&self) -> SignedDuration {
        self.ended.duration_since(self.manifest.started.unwrap_or(self.ended))
    }

    pub fn skipped(&self, why: Why) -> Skipped {
        Skipped { job: self.job.clone(), workflow_run: self.manifest.workflow_run.unwrap_or_default(), why }
    }
}

#[derive(Serialize, Deserialize)]
pub struct Skipped {
    /// The name of a job, or of an artifact or a workflow run where no job is known.
    pub job: String,
    pub workflow_run: u64,
    pub why: Why,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, thiserror::Error)]
pub enum Why {
    #[error("its log has no tests")]
    NoTests,
    #[error("it failed or was cancelled, and its log has no tests")]
    EndedWithNoTests,
    #[error("it was cancelled")]
    Cancelled,
    #[error("its log has expired")]
    LogExpired,
    #[error("its log has {0}, and upload that as an artifact")]
    UnreadConsole(String),
    #[error("it checked out another commit than its workflow run's")]
    OtherCommit,
    #[error("a run that {0} started may have tested any code")]
    UntrustedEvent(String),
    #[error("another job of the run has the same name, and so the same lane")]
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
    pub fn lacks_a_log(&self) -> bool {
        self.skipped.iter().any(|skipped| skipped.why == Why::LogExpired)
    }

    /// Whether fetching it again could bring more.
    pub fn has_gaps(&self) -> bool {
        self.skipped.iter().any(|skipped| matches!(skipped.why, Why::Unavailable(_)))
    }
}
