//! The database. Each query is written once, for SQLite and PostgreSQL alike.

mod blob;
mod deletion;
mod export;
mod history;
mod issues;
mod jobs;
mod lanes;
mod names;
mod notices;
mod open;
mod pack;
mod packed;
mod posts;
mod pulls;
mod repos;
mod requests;
mod results;
mod runs;
mod tokens;
mod uploads;
mod verdicts;

pub use deletion::{Pruned, Retention};
pub use export::{Rows, export, import};
pub use history::History;
pub use issues::Outline;
pub use jobs::{Job, Queue};
pub use lanes::StoredLane;
pub use notices::Notice;
pub use pack::{Piece, Want, pack};
pub use packed::Packed;
pub use posts::StoredPost;
pub use pulls::KnownPull;
pub use repos::{Facts, Repo, RepoChanges};
pub use runs::StoredRun;
pub use tokens::random_hex;
pub use uploads::{Raw, StoredUpload};
pub use verdicts::Brief;

use crate::model::RepoId;
use anyhow::Result;
use jiff::Timestamp;
use sqlx::{Any, AnyConnection, AnyPool, Transaction};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::{Mutex, OwnedMutexGuard};

#[derive(Debug, Clone, Copy, PartialEq)]
enum Engine {
    Sqlite,
    Postgres,
}

/// Waiting for a turn here is fair, and holds no connection that a page could use.
type Turn = Arc<Mutex<()>>;

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    engine: Engine,
    /// By repository; SQLite has one writer in all, under `None`.
    turns: Arc<Mutex<HashMap<Option<RepoId>, Turn>>>,
    cache: Arc<Mutex<history::Cache>>,
}

/// A transaction that writes. Dropping it undoes it.
pub struct Write {
    transaction: Transaction<'static, Any>,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Store {
    pub async fn write(&self) -> Result<Write> {
        self.begin(None).await
    }

    /// A transaction that is alone in its repository, on any number of replicas.
    pub async fn write_in(&self, repo: RepoId) -> Result<Write> {
        let mut write = self.begin(Some(repo)).await?;
        sqlx::query("UPDATE repos SET writes = writes + 1 WHERE id = $1").bind(repo.0).execute(write.db()).await?;
        Ok(write)
    }

    async fn begin(&self, repo: Option<RepoId>) -> Result<Write> {
        let (statement, queue) = match self.engine {
            Engine::Sqlite => ("BEGIN IMMEDIATE", Some(None)),
            Engine::Postgres => ("BEGIN", repo.map(Some)),
        };
        let mut turn = None;
        if let Some(queue) = queue {
            let queue = self.turns.lock().await.entry(queue).or_default().clone();
            turn = Some(queue.lock_owned().await);
        }
        // In a task of its own: a `begin` that is cancelled leaves its connection inside a transaction.
        let pool = self.pool.clone();
        let begin =
            async move { pool.begin_with(statement).await.map(|transaction| Write { transaction, _turn: turn }) };
        Ok(tokio::spawn(begin).await??)
    }

    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Write {
    fn db(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

fn now() -> i64 {
    Timestamp::now().as_microsecond()
}

fn time(microseconds: Option<i64>) -> Result<Option<Timestamp>> {
    Ok(microseconds.map(Timestamp::from_microsecond).transpose()?)
}

/// Numbers for an `IN (…)` list, which the two databases cannot bind alike. Never empty.
fn list(numbers: impl IntoIterator<Item = i64>) -> String {
    numbers.into_iter().fold("-1".to_owned(), |list, number| format!("{list},{number}"))
}
