//! What GitHub has said of PRs.

use super::{Store, Write, time};
use crate::model::{RepoId, Sha};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AnyExecutor;

#[derive(Debug, Clone, Default, PartialEq)]
pub struct KnownPull {
    /// Oldest first. Empty without credentials.
    pub heads: Vec<Sha>,
    /// When the last of them was first seen.
    pub moved: Timestamp,
    pub closed: Option<Timestamp>,
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, pr: u64) -> Result<KnownPull> {
    let query = sqlx::query_as("SELECT heads, moved, closed FROM pulls WHERE repo = $1 AND pr = $2");
    let Some::<(String, i64, Option<i64>)>((heads, moved, closed)) =
        query.bind(repo.0).bind(pr as i64).fetch_optional(db).await?
    else {
        return Ok(KnownPull::default());
    };
    Ok(KnownPull {
        heads: serde_json::from_str(&heads)?,
        moved: Timestamp::from_microsecond(moved)?,
        closed: time(closed)?,
    })
}

impl Store {
    pub async fn pull(&self, repo: RepoId, pr: u64) -> Result<KnownPull> {
        load(&self.pool, repo, pr).await
    }
}

impl Write {
    pub async fn pull(&mut self, repo: RepoId, pr: u64) -> Result<KnownPull> {
        load(self.db(), repo, pr).await
    }

    pub async fn save_pull(&mut self, repo: RepoId, pr: u64, pull: &KnownPull) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO pulls (repo, pr, heads, moved, closed) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (repo, pr) DO UPDATE SET heads = excluded.heads, moved = excluded.moved, closed = excluded.closed",
        );
        let upsert = upsert.bind(repo.0).bind(pr as i64).bind(serde_json::to_string(&pull.heads)?);
        upsert
            .bind(pull.moved.as_microsecond())
            .bind(pull.closed.map(Timestamp::as_microsecond))
            .execute(self.db())
            .await?;
        Ok(())
    }
}
