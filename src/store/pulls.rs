//! What GitHub has said of PRs.

use super::{Store, Write, time};
use crate::model::{RepoId, Sha};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AnyExecutor;

/// What is known of a PR's heads and origin, and whether it is closed.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct KnownPull {
    /// Oldest first. Empty without credentials.
    pub heads: Vec<Sha>,
    /// When the last of them was pushed. `None` if that was before we knew of the PR.
    pub pushed: Option<Timestamp>,
    pub closed: Option<Timestamp>,
    pub author: String,
    /// GitHub's id of the repository that its branch is in.
    pub head_repo: Option<u64>,
    pub from_fork: bool,
}

type Row = (i64, String, i64, Option<i64>, String, Option<i64>, i64);

fn parse((pr, heads, moved, closed, author, head_repo, from_fork): Row) -> Result<(u64, KnownPull)> {
    let pull = KnownPull {
        heads: serde_json::from_str(&heads)?,
        pushed: time((moved != 0).then_some(moved))?,
        closed: time(closed)?,
        author,
        head_repo: head_repo.map(|id| id as u64),
        from_fork: from_fork != 0,
    };
    Ok((pr as u64, pull))
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT pr, heads, moved, closed, author, head_repo, from_fork FROM pulls WHERE repo = $1 AND ",
            $rest
        ))
    };
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, pr: u64) -> Result<KnownPull> {
    let row = select!("pr = $2").bind(repo.0).bind(pr as i64).fetch_optional(db).await?;
    Ok(row.map(parse).transpose()?.unwrap_or_default().1)
}

impl Store {
    /// What is known of a PR.
    pub async fn pull(&self, repo: RepoId, pr: u64) -> Result<KnownPull> {
        load(&self.pool, repo, pr).await
    }

    /// The open PRs whose head is `commit`, with their numbers.
    pub async fn pulls_at(&self, repo: RepoId, commit: &Sha) -> Result<Vec<(u64, KnownPull)>> {
        let query =
            select!("closed IS NULL AND heads LIKE $2 ORDER BY pr").bind(repo.0).bind(format!("%\"{commit}\"]"));
        query.fetch_all(&self.pool).await?.into_iter().map(parse).collect()
    }
}

impl Write {
    /// What is known of a PR, as this transaction sees it.
    pub async fn pull(&mut self, repo: RepoId, pr: u64) -> Result<KnownPull> {
        load(self.db(), repo, pr).await
    }

    /// Replaces what is known of a PR.
    pub async fn save_pull(&mut self, repo: RepoId, pr: u64, pull: &KnownPull) -> Result<()> {
        let upsert = sqlx::query(
            "INSERT INTO pulls (repo, pr, heads, moved, closed, author, head_repo, from_fork) VALUES ($1, $2, $3, $4, $5, $6, $7, $8)
             ON CONFLICT (repo, pr) DO UPDATE SET heads = excluded.heads, moved = excluded.moved, closed = excluded.closed,
             author = excluded.author, head_repo = excluded.head_repo, from_fork = excluded.from_fork",
        );
        upsert
            .bind(repo.0)
            .bind(pr as i64)
            .bind(serde_json::to_string(&pull.heads)?)
            .bind(pull.pushed.map_or(0, Timestamp::as_microsecond))
            .bind(pull.closed.map(Timestamp::as_microsecond))
            .bind(&pull.author)
            .bind(pull.head_repo.map(|id| id as i64))
            .bind(i64::from(pull.from_fork))
            .execute(self.db())
            .await?;
        Ok(())
    }
}
