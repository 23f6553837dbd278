//! Runs that have been asked for.

use super::json::request::RequestJson;
use super::tokens::hash;
use super::{Store, Write};
use crate::model::{RepoId, Request, RequestKey, Thread};
use anyhow::Result;
use jiff::Timestamp;
use sqlx::AnyExecutor;

fn parse(rows: Vec<(i64, String)>) -> Result<Vec<Request>> {
    rows.into_iter().map(|(id, data)| Ok(serde_json::from_str::<RequestJson>(&data)?.into_request(id))).collect()
}

/// A key can hold a whole environment, which is too long for PostgreSQL to index.
pub(super) fn key_hash(key: &RequestKey) -> Result<String> {
    Ok(hash(&serde_json::to_string(key)?))
}

/// GitHub numbers PRs and issues in one row.
fn thread_column(thread: Thread) -> i64 {
    thread.pr().or(thread.issue()).unwrap_or(0) as i64
}

fn to_json(request: &Request) -> Result<String> {
    Ok(serde_json::to_string(&RequestJson::from(request.clone()))?)
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, thread: Option<Thread>) -> Result<Vec<Request>> {
    let query = sqlx::query_as(
        "SELECT id, data FROM requests WHERE repo = $1 AND is_open = 1
         UNION SELECT id, data FROM requests WHERE repo = $1 AND thread = $2 ORDER BY id",
    );
    parse(query.bind(repo.0).bind(thread.map_or(-1, thread_column)).fetch_all(db).await?)
}

impl Store {
    /// The request with this id, if the repository has it.
    pub async fn request(&self, repo: RepoId, id: u64) -> Result<Option<Request>> {
        let query = sqlx::query_as("SELECT id, data FROM requests WHERE repo = $1 AND id = $2");
        Ok(parse(query.bind(repo.0).bind(id as i64).fetch_all(&self.pool).await?)?.pop())
    }

    /// The open requests, and all those of `thread`, oldest first.
    pub async fn requests(&self, repo: RepoId, thread: Option<Thread>) -> Result<Vec<Request>> {
        load(&self.pool, repo, thread).await
    }
}

impl Write {
    /// The requests that `Store::requests` returns, as this transaction sees them.
    pub async fn requests(&mut self, repo: RepoId, thread: Option<Thread>) -> Result<Vec<Request>> {
        load(self.db(), repo, thread).await
    }

    /// The requests since a time on the PRs that someone has opened from forks.
    pub async fn requests_for_forks_of(
        &mut self,
        repo: RepoId,
        author: &str,
        since: Timestamp,
    ) -> Result<Vec<Request>> {
        let query = sqlx::query_as(
            "SELECT id, data FROM requests WHERE repo = $1 AND created > $3
         AND thread IN (SELECT pr FROM pulls WHERE repo = $1 AND from_fork = 1 AND author = $2)",
        );
        parse(query.bind(repo.0).bind(author).bind(since.as_microsecond()).fetch_all(self.db()).await?)
    }

    /// Whether a request with this key is stored, open or not.
    pub async fn has_request(&mut self, repo: RepoId, key: &RequestKey) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM requests WHERE repo = $1 AND key = $2");
        Ok(query.bind(repo.0).bind(key_hash(key)?).fetch_optional(self.db()).await?.is_some())
    }

    /// Stores a new request as open.
    pub async fn add_request(&mut self, repo: RepoId, request: &Request) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO requests (repo, thread, key, is_open, created, data) VALUES ($1, $2, $3, 1, $4, $5)",
        );

        let insert = insert.bind(repo.0).bind(thread_column(request.thread)).bind(key_hash(&request.key)?);
        insert.bind(request.created.as_microsecond()).bind(to_json(request)?).execute(self.db()).await?;
        Ok(())
    }

    /// A request that has ended stays as it is: its result can come before GitHub's reply is recorded.
    pub async fn update_request(&mut self, request: &Request) -> Result<()> {
        let update = sqlx::query("UPDATE requests SET is_open = $1, data = $2, key = $4 WHERE id = $3 AND is_open = 1");
        update
            .bind(i64::from(request.is_open()))
            .bind(to_json(request)?)
            .bind(request.id)
            .bind(key_hash(&request.key)?)
            .execute(self.db())
            .await?;
        Ok(())
    }
}
