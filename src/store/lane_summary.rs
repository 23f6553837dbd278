//! A lane's history in a few facts.

use super::StoredRun;
use crate::model::Run;
use std::collections::HashSet;
use std::sync::Arc;

/// One lane, on the default branch.
pub struct LaneSummary {
    /// All its runs are old history, uploaded after the fact.
    pub is_only_backfill: bool,
    /// Its last few runs, by when they began.
    pub last_started: Vec<Arc<StoredRun>>,
    /// The run of its tip.
    pub latest: Option<Run>,
    /// The digests of the commits that the tip is known to have.
    pub commits: HashSet<u64>,
}
