//! Lanes' trunk runs and repositories' ancestry, kept in memory and topped up from the database.
//! Every read asks what is new, so replicas never disagree.

use super::{Store, StoredRun};
use crate::model::{Commit, LaneId, RepoId};
use anyhow::Result;
use std::collections::HashMap;
use std::sync::Arc;

/// At about 2 KiB a run. Past it, all is forgotten and loaded again as it is needed.
const MOST_RUNS: usize = 200_000;

/// A lane's branch and control runs, by id, and the ancestry that orders them.
pub struct History {
    pub runs: Arc<Vec<Arc<StoredRun>>>,
    pub commits: Arc<Vec<Commit>>,
}

/// A list, with the lane's revision or the commit's id up to which it is whole.
type Held<T> = (i64, Arc<Vec<T>>);

#[derive(Default)]
pub(super) struct Cache {
    lanes: HashMap<LaneId, Held<Arc<StoredRun>>>,
    commits: HashMap<RepoId, Held<Commit>>,
}

impl Store {
    pub async fn history(&self, repo: RepoId, lane: LaneId) -> Result<History> {
        let query = sqlx::query_as(
            "SELECT revision, pruned, COALESCE((SELECT MAX(id) FROM commits WHERE repo = $1), 0) FROM lanes WHERE id = $2",
        );
        let (revision, pruned, last_commit): (i64, i64, i64) =
            query.bind(repo.0).bind(lane.0).fetch_one(&self.pool).await?;
        let mut cache = self.cache.lock().await;
        if cache.lanes.values().map(|(_, runs)| runs.len()).sum::<usize>() > MOST_RUNS {
            cache.lanes.retain(|id, _| *id == lane);
        }
        let Cache { lanes, commits } = &mut *cache;

        let held = lanes.entry(lane).or_default();
        if held.0 < pruned {
            *held = Held::default();
        }
        if held.0 < revision {
            for stored in self.history_since(lane, held.0).await? {
                let runs = Arc::make_mut(&mut held.1);
                match runs.binary_search_by_key(&stored.run.id, |other| other.run.id) {
                    Ok(at) => runs[at] = Arc::new(stored),
                    Err(at) => runs.insert(at, Arc::new(stored)),
                }
            }
            held.0 = revision;
        }

        let known = commits.entry(repo).or_default();
        if known.0 < last_commit {
            // Ids rise in the order of commits, since a repository has one writer at a time.
            let query = sqlx::query_as("SELECT id, sha, parent FROM commits WHERE repo = $1 AND id > $2 ORDER BY id");
            for (id, sha, parent) in
                query.bind(repo.0).bind(known.0).fetch_all(&self.pool).await? as Vec<(i64, String, String)>
            {
                Arc::make_mut(&mut known.1).push(Commit { sha: sha.parse()?, parent: parent.parse()? });
                known.0 = id;
            }
        }
        Ok(History { runs: held.1.clone(), commits: known.1.clone() })
    }
}
