//! The migrations, and which of them a database has.

use anyhow::{Context, Result};
use sqlx::migrate::{Migration, MigrationType, Migrator};
use sqlx::{AnyConnection, AssertSqlSafe, SqlSafeStr};
use std::borrow::Cow;
use std::sync::LazyLock;

#[derive(rust_embed::Embed)]
#[folder = "migrations"]
struct Migrations;

pub(super) static SQLITE: LazyLock<Migrator> = LazyLock::new(|| migrator("sqlite/"));
pub(super) static POSTGRES: LazyLock<Migrator> = LazyLock::new(|| migrator("postgres/"));

/// What was written, and with which schema.
#[derive(Debug, thiserror::Error)]
#[error("{0} was written by a newer kernelwatch (schema {1}); upgrade this one")]
pub(super) struct TooNew(pub &'static str, pub i64);

/// `sqlx::migrate!` does the same, but has sqlx and its drivers compiled a second time.
fn migrator(folder: &str) -> Migrator {
    let migration = |path: Cow<'_, str>| {
        let (version, name) = path.strip_prefix(folder)?.strip_suffix(".sql")?.split_once('_')?;
        let sql = AssertSqlSafe(String::from_utf8_lossy(&Migrations::get(&path)?.data).into_owned()).into_sql_str();
        Some(Migration::new(version.parse().ok()?, name.replace('_', " ").into(), MigrationType::Simple, sql, false))
    };
    Migrator::with_migrations(Migrations::iter().filter_map(migration).collect())
}

pub(super) fn latest_schema() -> i64 {
    SQLITE.iter().map(|migration| migration.version).max().unwrap_or_default()
}

pub(super) async fn schema(db: &mut AnyConnection) -> Result<i64> {
    let latest = sqlx::query_scalar("SELECT MAX(version) FROM _sqlx_migrations").fetch_one(db).await;
    latest.context("this is not a database that kernelwatch has used; check --database")
}
