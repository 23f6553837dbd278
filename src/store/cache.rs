//! What a server keeps in memory of lanes' histories.

use super::StoredRun;
use crate::model::{Commit, LaneId, RepoId};
use std::collections::HashMap;
use std::sync::Arc;

/// A list, with the lane's revision or the commit's id up to which it is whole.
pub(super) type Held<T> = (i64, Arc<Vec<T>>);

/// The runs and commits that `Store::history` keeps in memory.
#[derive(Default)]
pub(super) struct Cache {
    pub lanes: HashMap<LaneId, Held<Arc<StoredRun>>>,
    pub commits: HashMap<RepoId, Held<Commit>>,
}
