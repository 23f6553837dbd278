//! Lanes' trunk runs and repositories' ancestry, kept in memory and topped up from the database.
//! Every read asks what is new, so replicas never disagree.

use super::cache::{Cache, Held};
use super::{Store, StoredRun};
use crate::judge::Timeline;
use crate::model::{Commit, LaneId, RepoId};
use anyhow::Result;
use std::sync::Arc;

/// At about 2 KiB a run. Past it, all is forgotten and loaded again as it is needed.
const MOST_RUNS: usize = 200_000;

/// A lane's branch and control runs, by id, and the ancestry that orders them.
pub struct LaneHistory {
    pub runs: Arc<Vec<Arc<StoredRun>>>,
    pub commits: Arc<Vec<Commit>>,
}

impl LaneHistory {
    /// Whether all its runs are old history, uploaded after the fact.
    pub fn is_only_backfill(&self) -> bool {
        !self.runs.is_empty() && self.runs.iter().all(|stored| stored.run.is_backfill)
    }

    /// The lane's runs, ordered by the ancestry of their commits.
    pub fn timeline(&self) -> Timeline<'_> {
        Timeline::new(self.runs.iter().map(|stored| &stored.run), &self.commits)
    }
}

impl Store {
    /// It rises whenever ancestry is added.
    pub async fn ancestry_revision(&self, repo: RepoId) -> Result<i64> {
        let query = sqlx::query_scalar("SELECT COALESCE(MAX(id), 0) FROM commits WHERE repo = $1");
        Ok(query.bind(repo.0).fetch_one(&self.pool).await?)
    }

    /// The lane's history as it is now. Only what is not cached yet is loaded.
    pub async fn history(&self, repo: RepoId, lane: LaneId) -> Result<LaneHistory> {
        let query = sqlx::query_as(
            "SELECT revision, pruned, COALESCE((SELECT MAX(id) FROM commits WHERE repo = $1), 0) FROM lanes WHERE id = $2",
        );
        let (revision, pruned, last_commit): (i64, i64, i64) =
            query.bind(repo.0).bind(lane.0).fetch_one(&self.pool).await?;
        let mut cache = self.cache.lock().await;
        let cached_runs: usize = cache.lanes.values().map(|(_, runs)| runs.len()).sum();
        if cached_runs > MOST_RUNS {
            cache.lanes.retain(|id, _| *id == lane);
        }
        let Cache { lanes, commits } = &mut *cache;

        let (cached_revision, runs) = lanes.entry(lane).or_default();
        if *cached_revision < pruned {
            (*cached_revision, *runs) = Held::default();
        }
        if *cached_revision < revision {
            for stored in self.history_since(lane, *cached_revision).await? {
                let runs = Arc::make_mut(runs);
                match runs.binary_search_by_key(&stored.run.id, |other| other.run.id) {
                    Ok(at) => runs[at] = Arc::new(stored),
                    Err(at) => runs.insert(at, Arc::new(stored)),
                }
            }
            *cached_revision = revision;
        }

        let (cached_commit, ancestry) = commits.entry(repo).or_default();
        if *cached_commit < last_commit {
            // Ids rise in the order of commits, since a repository has one writer at a time.
            let query = sqlx::query_as("SELECT id, sha, parent FROM commits WHERE repo = $1 AND id > $2 ORDER BY id");
            let rows: Vec<(i64, String, String)> =
                query.bind(repo.0).bind(*cached_commit).fetch_all(&self.pool).await?;
            for (id, sha, parent) in rows {
                Arc::make_mut(ancestry).push(Commit { sha: sha.parse()?, parent: parent.parse()? });
                *cached_commit = id;
            }
        }
        Ok(LaneHistory { runs: runs.clone(), commits: ancestry.clone() })
    }
}
