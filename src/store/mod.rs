//! The database. Each query is written once, for SQLite and PostgreSQL alike.

mod blob;
mod history;
mod issues;
mod jobs;
mod lanes;
mod names;
mod notices;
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
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{Any, AnyConnection, AnyPool, Executor, Transaction};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OwnedMutexGuard};

static SQLITE: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES: Migrator = sqlx::migrate!("migrations/postgres");

/// `synchronous = FULL` because an upload is acknowledged as durable.
const PRAGMAS: &str = "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
                       PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216";

#[derive(Clone)]
pub struct Store {
    pool: AnyPool,
    /// SQLite has one writer. Waiting here is fair, and holds no connection.
    sqlite_writer: Option<Arc<Mutex<()>>>,
    cache: Arc<Mutex<history::Cache>>,
}

/// A transaction that writes. Dropping it undoes it.
pub struct Write {
    transaction: Transaction<'static, Any>,
    _turn: Option<OwnedMutexGuard<()>>,
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(30));
        let (store, migrator) = match url.split_once(':') {
            Some(("sqlite", path)) => {
                let path = path.trim_start_matches("//");
                if path.is_empty() || path.contains(":memory:") {
                    bail!("SQLite needs a file, as in sqlite://kernelwatch.db");
                }
                let options =
                    options.after_connect(|db, _| Box::pin(async move { db.execute(PRAGMAS).await.map(drop) }));
                // A Windows path's drive would be read as a host if the slashes stayed.
                let location = format!("sqlite:{path}{}mode=rwc", if path.contains('?') { '&' } else { '?' });
                let pool =
                    options.connect(&location).await.with_context(|| format!("cannot open the database {path}"))?;
                (Self { pool, sqlite_writer: Some(Arc::default()), cache: Arc::default() }, &SQLITE)
            }
            Some(("postgres" | "postgresql", _)) => {
                // The pool would retry for its whole timeout, and then not say why.
                <AnyConnection as sqlx::Connection>::connect(url).await.context("cannot connect to PostgreSQL")?;
                (Self { pool: options.connect_lazy(url)?, sqlite_writer: None, cache: Arc::default() }, &POSTGRES)
            }
            _ => bail!("the database must be a URL that starts with sqlite:// or postgres://"),
        };
        store.migrate(migrator).await?;
        Ok(store)
    }

    /// The file that a SQLite URL names.
    pub fn sqlite_file(url: &str) -> Option<PathBuf> {
        let path = url.strip_prefix("sqlite:")?.trim_start_matches("//").split('?').next()?;
        Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned().into())
    }

    async fn migrate(&self, migrator: &Migrator) -> Result<()> {
        // sqlx locks PostgreSQL while it migrates, but not SQLite, where two commands can start at once.
        let outcome = if self.sqlite_writer.is_some() {
            let mut write = self.write().await?;
            let outcome = migrator.run_direct(None, write.db(), false).await;
            if outcome.is_ok() {
                write.commit().await?;
            }
            outcome
        } else {
            migrator.run(&self.pool).await
        };
        match outcome {
            Err(MigrateError::VersionMissing(version)) => {
                bail!("the database was written by a newer kernelwatch (schema {version}); upgrade this one")
            }
            other => other.context("cannot migrate the database"),
        }
    }

    pub async fn write(&self) -> Result<Write> {
        let (pool, writer) = (self.pool.clone(), self.sqlite_writer.clone());
        // In a task of its own: a `begin` that is cancelled leaves its connection inside a transaction.
        let begin = tokio::spawn(async move {
            match writer {
                Some(writer) => {
                    let turn = writer.lock_owned().await;
                    pool.begin_with("BEGIN IMMEDIATE").await.map(|transaction| Write { transaction, _turn: Some(turn) })
                }
                None => pool.begin().await.map(|transaction| Write { transaction, _turn: None }),
            }
        });
        Ok(begin.await??)
    }

    /// A transaction that is alone in its repository, on any number of replicas.
    pub async fn write_in(&self, repo: RepoId) -> Result<Write> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE repos SET writes = writes + 1 WHERE id = $1").bind(repo.0).execute(write.db()).await?;
        Ok(write)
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
