//! The database. Each query is written once, for SQLite and PostgreSQL alike.

mod blob;
mod brief;
mod cache;
mod deleted_runs;
mod deletion;
mod events;
mod export;
mod findings;
mod history;
mod issues;
mod jobs;
mod json;
mod lane_summary;
mod lanes;
mod memo;
mod names;
mod notices;
mod open;
mod pack;
mod packed;
mod policies;
mod posts;
mod proposals;
mod pulls;
mod renames;
mod repos;
mod requests;
mod restore;
mod results;
mod runs;
mod schema;
mod sessions;
mod stored_run;
mod summaries;
mod tables;
mod tokens;
mod trigger;
mod trouble;
mod upgrade;
mod uploads;
mod verdicts;

pub use deletion::{Pruned, Retention};
pub use export::{Imported, Medium, Rows, export, import};
pub use history::LaneHistory;
pub use issues::{IssuesChanged, Outline};
pub use jobs::{Job, Queue};
pub use lanes::StoredLane;
pub use names::{Ids, Names};
pub use notices::Notice;
pub use pack::{Piece, Want, pack};
pub use packed::{Damaged, Packed};
pub use posts::StoredPost;
pub use proposals::ActiveRun;
pub use pulls::KnownPull;
pub use repos::{Facts, Repo, RepoChanges};
pub use sessions::{Grant, Person, Session};
pub use stored_run::StoredRun;

pub use brief::{Brief, Tail, VerdictRow};
pub use lane_summary::LaneSummary;
pub use tokens::{BadToken, Token, random_hex};
pub use trigger::Trigger;
pub use trouble::Trouble;
pub use uploads::{Raw, StoredUpload};

use crate::model::RepoId;
use anyhow::{Result, ensure};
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

/// The service reads the time from here alone, so that a test or a replay can set it.
pub type Clock = Arc<dyn Fn() -> Timestamp + Send + Sync>;

/// Waiting for a turn here is fair, and holds no connection that a page could use.
type Turn = Arc<Mutex<()>>;

/// An open database. Clones share its connections and its cache.
#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    engine: Engine,
    /// For the log, so without a password.
    name: Arc<str>,
    /// By repository; SQLite has one writer in all, under `None`.
    turns: Arc<Mutex<HashMap<Option<RepoId>, Turn>>>,
    cache: Arc<Mutex<cache::Cache>>,
    pub memos: Arc<memo::Memos>,
    clock: Clock,
}

/// A transaction that writes. Dropping it undoes it.
pub struct Write {
    transaction: Transaction<'static, Any>,
    _turn: Option<OwnedMutexGuard<()>>,
    clock: Clock,
    /// What the jobs that it queues are logged under.
    pub trigger: Option<Trigger>,
}

impl Store {
    /// The time on the store's clock.
    pub fn now(&self) -> Timestamp {
        (self.clock)()
    }

    /// The same database, with another clock.
    pub fn on_clock(self, clock: Clock) -> Self {
        Self { clock, ..self }
    }

    /// A transaction that takes no repository's lock. Work that reads before it writes needs `write_in`.
    pub async fn write(&self) -> Result<Write> {
        self.begin(None).await
    }

    /// A transaction that is alone in its repository, on any number of replicas.
    pub async fn write_in(&self, repo: RepoId) -> Result<Write> {
        let mut write = self.begin(Some(repo)).await?;
        sqlx::query("UPDATE repos SET writes = writes + 1 WHERE id = $1").bind(repo.0).execute(write.db()).await?;
        // Another process may have migrated the database since this one opened it.
        let written = schema::schema(write.db()).await?;
        ensure!(written <= schema::latest_schema(), schema::TooNew("the database", written));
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
        let (pool, clock, trigger) = (self.pool.clone(), self.clock.clone(), Trigger::current());
        let begin = async move {
            pool.begin_with(statement).await.map(|transaction| Write { transaction, _turn: turn, clock, trigger })
        };
        Ok(tokio::spawn(begin).await??)
    }

    /// Waits for the connections in use, and closes them all.
    pub async fn close(&self) {
        self.pool.close().await;
    }
}

impl Write {
    fn now(&self) -> Timestamp {
        (self.clock)()
    }

    fn db(&mut self) -> &mut AnyConnection {
        &mut self.transaction
    }

    /// Makes the changes durable, and lets the next writer in.
    pub async fn commit(self) -> Result<()> {
        Ok(self.transaction.commit().await?)
    }
}

fn time(microseconds: Option<i64>) -> Result<Option<Timestamp>> {
    Ok(microseconds.map(Timestamp::from_microsecond).transpose()?)
}

/// Numbers for an `IN (…)` list, which the two databases cannot bind alike. Never empty.
fn list(numbers: impl IntoIterator<Item = i64>) -> String {
    std::iter::once(-1).chain(numbers).map(|number| number.to_string()).collect::<Vec<String>>().join(",")
}
