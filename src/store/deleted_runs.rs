//! What is remembered of a PR's or merge group's deleted runs, so that deleting a red one makes nothing green.

use super::runs::pr_column;
use super::{Store, StoredRun, Write};
use crate::model::{LaneId, RepoId, Sha};
use anyhow::Result;

impl Store {
    /// The lanes that must run again for a PR, or else for the merge group at `commit`.
    pub async fn lanes_with_deleted_runs(&self, repo: RepoId, pr: Option<u64>, commit: &Sha) -> Result<Vec<LaneId>> {
        let query =
            sqlx::query_scalar("SELECT lane FROM deleted_runs WHERE repo = $1 AND pr = $2 AND (pr > 0 OR sha = $3)");
        let query = query.bind(repo.0).bind(pr.map_or(0, |pr| pr as i64)).bind(commit.as_str());
        Ok(query.fetch_all(&self.pool).await?.into_iter().map(LaneId).collect())
    }
}

impl Write {
    /// Remembers that a run's lane must run again.
    pub async fn remember_deleted_run(&mut self, stored: &StoredRun) -> Result<()> {
        self.on_deleted_runs(
            "INSERT INTO deleted_runs (repo, pr, lane, sha) VALUES ($1, $2, $3, $4) ON CONFLICT DO NOTHING",
            stored,
        )
        .await
    }

    /// Forgets the deleted runs that a new one takes the place of.
    pub async fn forget_deleted_runs(&mut self, stored: &StoredRun) -> Result<()> {
        self.on_deleted_runs(
            "DELETE FROM deleted_runs WHERE repo = $1 AND pr = $2 AND lane = $3 AND (pr > 0 OR sha = $4)",
            stored,
        )
        .await
    }

    async fn on_deleted_runs(
        &mut self,
        statement: &'static str,
        StoredRun { repo, lane, run, .. }: &StoredRun,
    ) -> Result<()> {
        let query =
            sqlx::query(statement).bind(repo.0).bind(pr_column(&run.role)).bind(lane.0).bind(run.commit.as_str());
        query.execute(self.db()).await?;
        Ok(())
    }
}
