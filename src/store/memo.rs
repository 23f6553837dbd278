//! What a server remembers, so that one more upload need not load a whole fleet again.
//!
//! Each key names the state of the database that its value came from. So nothing is invalidated, and replicas agree.

use super::{Brief, LaneSummary, Packed, Want};
use crate::model::{Issue, Judgement, LaneId, RepoId, RunId};
use moka::policy::EvictionPolicy;
use moka::sync::Cache;
use std::hash::Hash;
use std::sync::Arc;

/// Values up to a total size. A large one is not kept, since it would push out many.
pub struct Memo<K, V> {
    values: Cache<K, (Arc<V>, u32)>,
    largest: usize,
}

impl<K: Hash + Eq + Send + Sync + 'static, V: Send + Sync + 'static> Memo<K, V> {
    fn new(mib: usize, fewest_values: usize) -> Self {
        let values = Cache::builder().max_capacity((mib as u64) << 20).eviction_policy(EvictionPolicy::lru());
        Self { values: values.weigher(|_, (_, bytes)| *bytes).build(), largest: (mib << 20) / fewest_values }
    }

    pub fn get(&self, key: &K) -> Option<Arc<V>> {
        self.values.get(key).map(|(value, _)| value)
    }

    /// `bytes` is roughly what the value takes.
    pub fn put(&self, key: K, value: Arc<V>, bytes: usize) {
        const ENTRY_BYTES: usize = 400;
        if bytes <= self.largest {
            self.values.insert(key, (value, (ENTRY_BYTES + bytes) as u32));
        }
    }
}

/// A run's results change only when a shard joins it, or when they are written off.
#[derive(Clone, PartialEq, Eq, Hash)]
pub struct ResultsKey {
    pub run: RunId,
    pub shards: usize,
    pub executed: usize,
    pub level: Want,
    pub chunks: Option<Arc<[i64]>>,
}

pub struct Memos {
    pub(super) results: Memo<ResultsKey, Packed>,
    /// With its fingerprint.
    pub(super) briefs: Memo<RunId, (String, Arc<Brief>)>,
    /// With the revision of the repository's issues.
    pub(super) issues: Memo<RepoId, (i64, Vec<Issue>)>,
    /// By the revisions of the lane and of the ancestry, and the branch.
    pub(super) summaries: Memo<(LaneId, [i64; 2], String), LaneSummary>,
    /// By a digest of what it rests on.
    pub judgements: Memo<(RunId, String), Judgement>,
}

impl Default for Memos {
    fn default() -> Self {
        Self {
            results: Memo::new(16, 40),
            briefs: Memo::new(12, 32),
            issues: Memo::new(16, 2),
            summaries: Memo::new(16, 16),
            judgements: Memo::new(8, 64),
        }
    }
}

impl Memos {
    /// A test may change the database behind the store's back.
    #[cfg(test)]
    pub(super) fn clear(&self) {
        self.results.values.invalidate_all();
        self.briefs.values.invalidate_all();
        self.issues.values.invalidate_all();
        self.summaries.values.invalidate_all();
        self.judgements.values.invalidate_all();
    }
}
