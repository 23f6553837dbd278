//! What a review of the issues needs to know of the lanes that have no news.

use super::{LaneSummary, Repo, Store, StoredLane};
use crate::model::Sha;
use anyhow::Result;
use std::sync::Arc;

/// How many of a lane's runs tell how often it runs.
const RECENT_RUNS: usize = 20;
const MOST_COMMITS: usize = 2000;

impl Store {
    /// `ancestry` is the repository's `ancestry_revision`.
    pub async fn summary(&self, repo: &Repo, lane: &StoredLane, ancestry: i64) -> Result<Arc<LaneSummary>> {
        let (branch, key) = (&repo.default_branch, (lane.id, [lane.revision, ancestry], repo.default_branch.clone()));
        if let Some(known) = self.memos.summaries.get(&key) {
            return Ok(known);
        }
        let history = self.history(repo.id, lane.id).await?;
        let mut started = Vec::from_iter(history.runs.iter().filter(|stored| stored.run.role.branch() == Some(branch)));
        started.sort_by_key(|stored| stored.run.time);
        let timeline = history.timeline();
        let latest = timeline.latest(branch, 1).pop();
        let line = latest.into_iter().flat_map(|run| timeline.line(&run.commit)).take(MOST_COMMITS);
        let tested = timeline.branch(branch).rev().take(MOST_COMMITS).map(|run| &run.commit);
        let summary = Arc::new(LaneSummary {
            is_only_backfill: history.is_only_backfill(),
            last_started: started.split_off(started.len().saturating_sub(RECENT_RUNS)).into_iter().cloned().collect(),
            latest: latest.cloned(),
            commits: line.chain(tested).map(Sha::digest).collect(),
        });
        self.memos.summaries.put(key, summary.clone(), 2000 + summary.commits.capacity() * size_of::<u64>());
        Ok(summary)
    }
}
