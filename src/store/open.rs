//! Connecting to a database, and bringing its schema up to date.

use super::{Engine, Store};
use anyhow::{Context, Result, anyhow, bail};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, Connection, Executor};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

static SQLITE: Migrator = sqlx::migrate!("migrations/sqlite");
static POSTGRES: Migrator = sqlx::migrate!("migrations/postgres");

/// `synchronous = FULL` because an upload is acknowledged as durable.
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -512";
/// A replica that freezes or loses its network would otherwise hold its repository's lock for hours.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '5min'";

pub(super) fn latest_schema() -> i64 {
    SQLITE.iter().map(|migration| migration.version).max().unwrap_or_default()
}

pub(super) async fn schema(db: &mut AnyConnection) -> Result<i64> {
    let latest = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(db).await;
    latest.context("this is not a database that kernelwatch has used; check --database")
}

pub(super) fn too_new(what: &str, schema: i64) -> anyhow::Error {
    anyhow!("{what} was written by a newer kernelwatch (schema {schema}); upgrade this one")
}

impl Store {
    /// Connects, and brings the schema up to date.
    pub async fn open(url: &str) -> Result<Self> {
        let store = Self::connect(url).await?;
        store.migrate(latest_schema()).await.map(|()| store)
    }

    /// The same, but another program's database is left alone.
    pub async fn open_existing(url: &str) -> Result<Self> {
        let store = Self::connect(url).await?;
        schema(&mut *store.pool.acquire().await?).await?;
        store.migrate(latest_schema()).await.map(|()| store)
    }

    pub(super) async fn connect(url: &str) -> Result<Self> {
        sqlx::any::install_default_drivers();
        let options = |session: &'static str| {
            let options = AnyPoolOptions::new().max_connections(8).acquire_timeout(Duration::from_secs(10));
            options.after_connect(move |db, _| Box::pin(async move { db.execute(session).await.map(drop) }))
        };
        let (engine, pool) = match url.split_once(':') {
            Some(("sqlite", path)) => {
                let path = path.trim_start_matches("//");
                if path.is_empty() || path.contains(":memory:") {
                    bail!("SQLite needs a file, as in sqlite://kernelwatch.db");
                }
                // A Windows path's drive would be read as a host if the slashes stayed.
                let location = format!("sqlite:{path}{}mode=rwc", if path.contains('?') { '&' } else { '?' });
                let pool = async {
                    try_once(&location, SQLITE_SESSION).await?;
                    options(SQLITE_SESSION).test_before_acquire(false).connect(&location).await
                };
                (Engine::Sqlite, pool.await.with_context(|| format!("cannot open the database {path}"))?)
            }
            Some(("postgres" | "postgresql", _)) => {
                try_once(url, POSTGRES_SESSION).await.context("cannot connect to PostgreSQL")?;
                (Engine::Postgres, options(POSTGRES_SESSION).connect_lazy(url)?)
            }
            _ => bail!("the database must be a URL that starts with sqlite:// or postgres://"),
        };
        Ok(Self { pool, engine, turns: Arc::default(), cache: Arc::default() })
    }

    /// The file that a SQLite URL names.
    pub fn sqlite_file(url: &str) -> Option<PathBuf> {
        let path = url.strip_prefix("sqlite:")?.trim_start_matches("//").split('?').next()?;
        Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned().into())
    }

    pub(super) async fn migrate(&self, schema: i64) -> Result<()> {
        let outcome = match self.engine {
            // sqlx locks PostgreSQL while it migrates, but not SQLite, where two commands can start at once.
            Engine::Sqlite => {
                let mut write = self.write().await?;
                let outcome = SQLITE.run_direct(Some(schema), write.db(), false).await;
                if outcome.is_ok() {
                    write.commit().await?;
                }
                outcome
            }
            Engine::Postgres => POSTGRES.run_direct(Some(schema), &mut *self.pool.acquire().await?, false).await,
        };
        match outcome {
            Err(MigrateError::VersionMissing(schema)) => Err(too_new("the database", schema)),
            other => other.context("cannot migrate the database"),
        }
    }
}

/// A pool would retry for its whole timeout, and then not say why.
async fn try_once(url: &str, session: &'static str) -> sqlx::Result<()> {
    let mut db = AnyConnection::connect(url).await?;
    db.execute(session).await?;
    db.close().await
}
