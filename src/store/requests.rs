//! Runs that have been asked for.

use super::tokens::hash;
use super::{Store, Write};
use crate::model::{RepoId, Request};
use anyhow::Result;
use sqlx::AnyExecutor;

fn parse(rows: Vec<(i64, String)>) -> Result<Vec<Request>> {
    rows.into_iter().map(|(id, data)| Ok(Request { id, ..serde_json::from_str(&data)? })).collect()
}

async fn load(db: impl AnyExecutor<'_>, repo: RepoId, thread: Option<u64>) -> Result<Vec<Request>> {
    let query = sqlx::query_as(
        "SELECT id, data FROM requests WHERE repo = $1 AND is_open = 1
         UNION SELECT id, data FROM requests WHERE repo = $1 AND thread = $2 ORDER BY id",
    );
    parse(query.bind(repo.0).bind(thread.map_or(-1, |thread| thread as i64)).fetch_all(db).await?)
}

impl Store {
    pub async fn request(&self, repo: RepoId, id: u64) -> Result<Option<Request>> {
        let query = sqlx::query_as("SELECT id, data FROM requests WHERE repo = $1 AND id = $2");
        Ok(parse(query.bind(repo.0).bind(id as i64).fetch_all(&self.pool).await?)?.pop())
    }

    /// The open requests, and all those of `thread`, oldest first.
    pub async fn requests(&self, repo: RepoId, thread: Option<u64>) -> Result<Vec<Request>> {
        load(&self.pool, repo, thread).await
    }
}

impl Write {
    pub async fn requests(&mut self, repo: RepoId, thread: Option<u64>) -> Result<Vec<Request>> {
        load(self.db(), repo, thread).await
    }

    pub async fn has_request(&mut self, repo: RepoId, reason: &str) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM requests WHERE repo = $1 AND reason = $2");
        Ok(query.bind(repo.0).bind(hash(reason)).fetch_optional(self.db()).await?.is_some())
    }

    pub async fn add_request(&mut self, repo: RepoId, request: &Request) -> Result<()> {
        let insert = sqlx::query(
            "INSERT INTO requests (repo, thread, reason, is_open, created, data) VALUES ($1, $2, $3, 1, $4, $5)",
        );
        // A reason holds a whole environment, which is too long for PostgreSQL to index.
        let insert = insert.bind(repo.0).bind(request.thread as i64).bind(hash(&request.reason));
        insert.bind(request.created.as_microsecond()).bind(serde_json::to_string(request)?).execute(self.db()).await?;
        Ok(())
    }

    /// A request that has ended stays as it is: its result can come before GitHub's reply is recorded.
    pub async fn update_request(&mut self, request: &Request) -> Result<()> {
        let update =
            sqlx::query("UPDATE requests SET is_open = $1, data = $2, reason = $4 WHERE id = $3 AND is_open = 1");
        update
            .bind(i64::from(request.is_open()))
            .bind(serde_json::to_string(request)?)
            .bind(request.id)
            .bind(hash(&request.reason))
            .execute(self.db())
            .await?;
        Ok(())
    }
}
