//! Connecting to a database, and bringing its schema up to date.

use super::schema::{POSTGRES, SQLITE, TooNew, latest_schema, schema};
use super::{Engine, Store, Write, upgrade};
use anyhow::{Context, Result, bail};
use sqlx::any::AnyPoolOptions;
use sqlx::migrate::{MigrateError, Migrator};
use sqlx::{AnyConnection, Connection, Executor};
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

/// `synchronous = FULL` because an upload is acknowledged as durable.
const SQLITE_SESSION: &str = "PRAGMA busy_timeout = 60000; PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; \
    PRAGMA foreign_keys = ON; PRAGMA journal_size_limit = 16777216; PRAGMA cache_size = -512; \
    PRAGMA temp_store = MEMORY";
/// A replica that freezes or loses its network would otherwise hold its repository's lock for hours.
const POSTGRES_SESSION: &str = "SET idle_in_transaction_session_timeout = '5min'";

const MIGRATION_LOCK: &str = "SELECT pg_advisory_xact_lock(7420137)";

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

    /// A database in `folder` that never waits for the disk, on a test's clock.
    #[cfg(test)]
    pub async fn scratch(folder: &std::path::Path, clock: super::Clock) -> Self {
        sqlx::any::install_default_drivers();
        let session = "PRAGMA journal_mode = MEMORY; PRAGMA synchronous = OFF; PRAGMA foreign_keys = ON";
        let options = AnyPoolOptions::new()
            .test_before_acquire(false)
            .after_connect(move |db, _| Box::pin(async move { db.execute(session).await.map(drop) }));
        let pool = options.connect(&format!("sqlite:{}?mode=rwc", folder.join("db").display())).await.unwrap();
        let store = Self {
            pool,
            engine: Engine::Sqlite,
            name: "SQLite".into(),
            turns: Arc::default(),
            cache: Arc::default(),
            memos: Arc::default(),
            clock,
        };
        store.migrate(latest_schema()).await.unwrap();
        store
    }

    /// Runs a test's own SQL. Returns how many rows it changed.
    #[cfg(test)]
    pub async fn execute(&self, statement: &'static str) -> u64 {
        self.memos.clear();
        self.pool.execute(statement).await.unwrap().rows_affected()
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
                    // Closing the last connection deletes the log's index, and a full disk has no room for a new one.
                    options(SQLITE_SESSION)
                        .test_before_acquire(false)
                        .idle_timeout(None)
                        .max_lifetime(None)
                        .connect(&location)
                        .await
                };
                (Engine::Sqlite, pool.await.with_context(|| format!("cannot open the database {path}"))?)
            }
            Some(("postgres" | "postgresql", _)) => {
                try_once(url, POSTGRES_SESSION).await.context("cannot connect to PostgreSQL")?;
                (Engine::Postgres, options(POSTGRES_SESSION).connect_lazy(url)?)
            }
            _ => bail!("the database must be a URL that starts with sqlite:// or postgres://"),
        };
        Ok(Self {
            pool,
            engine,
            name: name_of(url, engine).into(),
            turns: Arc::default(),
            cache: Arc::default(),
            memos: Arc::default(),
            clock: Arc::new(jiff::Timestamp::now),
        })
    }

    /// The file that a SQLite URL names.
    pub fn sqlite_file(url: &str) -> Option<PathBuf> {
        let path = url.strip_prefix("sqlite:")?.trim_start_matches("//").split('?').next()?;
        Some(percent_encoding::percent_decode_str(path).decode_utf8_lossy().into_owned().into())
    }

    /// Brings the schema and the rows up to `target`, wholly or not at all.
    pub(super) async fn migrate(&self, target: i64) -> Result<()> {
        let mut write = self.write().await?;
        self.migrate_in(&mut write, target).await?;
        write.commit().await
    }

    pub(super) async fn migrate_in(&self, write: &mut Write, target: i64) -> Result<()> {
        let migrator = match self.engine {
            Engine::Sqlite => &SQLITE,
            Engine::Postgres => {
                // Two replicas can start at once, and sqlx's own lock ends before this transaction does.
                write.db().execute(MIGRATION_LOCK).await?;
                &POSTGRES
            }
        };
        // With nothing to apply, it makes its own table and checks what has been applied.
        run_migrations(migrator, write.db(), 0).await?;
        let applied = sqlx::query_scalar("SELECT COALESCE(MAX(version), 0) FROM _sqlx_migrations");
        let current: i64 = applied.fetch_one(write.db()).await?;
        for schema in current + 1..=target {
            run_migrations(migrator, write.db(), schema).await?;
            upgrade::convert(write.db(), schema).await.context("cannot migrate the database")?;
        }
        Ok(())
    }
}

/// A pool would retry for its whole timeout, and then not say why.
async fn try_once(url: &str, session: &'static str) -> sqlx::Result<()> {
    let mut db = AnyConnection::connect(url).await?;
    db.execute(session).await?;
    db.close().await
}

async fn run_migrations(migrator: &Migrator, db: &mut AnyConnection, schema: i64) -> Result<()> {
    match migrator.run_direct(Some(schema), db, false).await {
        Err(MigrateError::VersionMissing(schema)) => Err(TooNew("the database", schema).into()),
        other => other.context("cannot migrate the database"),
    }
}

fn name_of(url: &str, engine: Engine) -> String {
    match (engine, url::Url::parse(url)) {
        (Engine::Postgres, Ok(url)) => format!(
            "PostgreSQL at {}:{}{}",
            url.host_str().unwrap_or("localhost"),
            url.port().unwrap_or(5432),
            url.path()
        ),
        (Engine::Postgres, Err(_)) => "PostgreSQL".to_owned(),
        (Engine::Sqlite, _) => format!("SQLite at {}", Store::sqlite_file(url).unwrap_or_default().display()),
    }
}
