//! A run, with where and when it was stored.

use crate::model::{LaneId, RepoId, Run};
use jiff::Timestamp;

/// A run, with where and when it was stored.
#[derive(Debug, Clone)]
pub struct StoredRun {
    pub repo: RepoId,
    pub lane: LaneId,
    /// The lane's revision when the run last changed.
    pub revision: i64,
    pub received: Timestamp,
    pub run: Run,
}
