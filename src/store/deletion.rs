//! All that removes what users stored.

use super::{Store, Write, list};
use crate::model::{RepoId, RunId};
use anyhow::Result;
use jiff::SignedDuration;
use jiff::Timestamp;
use sqlx::AssertSqlSafe;

/// What is `None` is kept for good.
#[derive(Debug, Clone, Copy)]
pub struct Retention {
    /// Raw reports that were received before it go.
    pub raw: Option<Timestamp>,
    /// The runs of PRs that were closed before it go, and those of merge groups as old.
    pub closed_prs: Option<Timestamp>,
}

/// How much a pruning removed.
#[derive(Debug, Default, PartialEq, serde::Serialize)]
pub struct Pruned {
    pub raw_reports: usize,
    pub runs: usize,
}

/// Rows go a few at a time, so that uploads get their turn in between.
const BATCH: usize = 20;

impl Store {
    /// With `dry_run`, it only counts.
    pub async fn prune(&self, repo: RepoId, retention: Retention, dry_run: bool) -> Result<Pruned> {
        const OLD_RUNS: &str = "SELECT id FROM runs WHERE repo = $1 AND received < $2
            AND (role = 'merge-group' OR role = 'pr' AND pr IN (SELECT pr FROM pulls WHERE repo = $1 AND closed < $2))";
        const OLD_RAW: &str = "SELECT id FROM uploads WHERE repo = $1 AND received < $2
            AND EXISTS (SELECT 1 FROM raw WHERE upload = id)";
        let find = async |query: &'static str, before: Option<Timestamp>| -> Result<Vec<i64>> {
            let Some(before) = before else { return Ok(Vec::new()) };
            Ok(sqlx::query_scalar(query).bind(repo.0).bind(before.as_microsecond()).fetch_all(&self.pool).await?)
        };
        let (runs, uploads) = (find(OLD_RUNS, retention.closed_prs).await?, find(OLD_RAW, retention.raw).await?);
        if !dry_run {
            for batch in runs.chunks(BATCH) {
                let mut write = self.write_in(repo).await?;
                write.delete_runs(&Vec::from_iter(batch.iter().copied().map(RunId))).await?;
                write.commit().await?;
            }
            for batch in uploads.chunks(BATCH) {
                let mut write = self.write_in(repo).await?;
                write.once(format!("DELETE FROM raw WHERE upload IN ({})", list(batch.iter().copied()))).await?;
                write.commit().await?;
            }
        }
        Ok(Pruned { raw_reports: uploads.len(), runs: runs.len() })
    }

    /// Deletes the service's own records that have served their purpose: events, notices and ended requests.
    pub async fn forget_old_records(&self) -> Result<()> {
        // As long as GitHub keeps an artifact, so that none is fetched twice.
        let long_ago = self.now() - SignedDuration::from_hours(90 * 24);
        let statements = [
            "DELETE FROM events WHERE received < $1",
            "DELETE FROM requests WHERE is_open = 0 AND created < $1",
            // One that stands for an open PR's missing results keeps its check from turning green.
            "DELETE FROM notices WHERE created < $1 AND NOT EXISTS (SELECT 1 FROM pulls
                     WHERE pulls.repo = notices.repo AND closed IS NULL AND heads LIKE '%\"' || notices.sha || '\"]')",
        ];
        for statement in statements {
            let mut write = self.write().await?;
            sqlx::query(statement).bind(long_ago.as_microsecond()).execute(write.db()).await?;
            write.commit().await?;
        }
        Ok(())
    }

    /// Deletes a repository and all that belongs to it.
    pub async fn delete_repo(&self, repo: RepoId) -> Result<()> {
        let mut write = self.write_in(repo).await?;
        sqlx::query("DELETE FROM repos WHERE id = $1").bind(repo.0).execute(write.db()).await?;
        write.commit().await
    }
}

impl Write {
    /// With their trials, and the uploads that brought nothing else, which can then be sent again.
    pub async fn delete_runs(&mut self, runs: &[RunId]) -> Result<()> {
        let ids = list(runs.iter().map(|run| run.0));
        let ids = format!("SELECT id FROM runs WHERE id IN ({ids}) OR tried IN ({ids})");
        self.once(format!(
            "UPDATE lanes SET revision = revision + 1, pruned = revision + 1
             WHERE id IN (SELECT lane FROM runs WHERE role IN ('history', 'trial') AND id IN ({ids}))"
        ))
        .await?;
        self.once(format!(
            "UPDATE lanes SET changes = changes + 1 WHERE id IN (SELECT lane FROM runs WHERE id IN ({ids}))"
        ))
        .await?;
        self.once(format!(
            "DELETE FROM uploads WHERE id IN (SELECT upload FROM upload_runs WHERE run IN ({ids}))
             AND NOT EXISTS (SELECT 1 FROM upload_runs WHERE upload = uploads.id AND run NOT IN ({ids}))"
        ))
        .await?;
        self.once(format!("DELETE FROM runs WHERE id IN ({ids})")).await
    }

    async fn once(&mut self, statement: String) -> Result<()> {
        sqlx::query(AssertSqlSafe(statement)).persistent(false).execute(self.db()).await?;
        Ok(())
    }
}
