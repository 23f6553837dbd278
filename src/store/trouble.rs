//! Faults of the database and the disk, in words that tell an operator where to look.

use super::Store;
use super::jobs::Backlog;
use super::schema::TooNew;
use anyhow::{Context, Result};
use std::io::ErrorKind;
use std::time::Duration;

#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Trouble {
    #[error("the server's disk, or its database's, is full")]
    Full,
    #[error("the database does not answer")]
    Unreachable,
    #[error("a newer kernelwatch has upgraded the database, and this server is yet to be")]
    Upgraded,
}

impl Trouble {
    pub fn behind(error: &anyhow::Error) -> Option<Self> {
        let is_full =
            |error: &std::io::Error| matches!(error.kind(), ErrorKind::StorageFull | ErrorKind::QuotaExceeded);
        error.chain().find_map(|cause| match (cause.downcast_ref(), cause.downcast_ref()) {
            (Some(sqlx::Error::PoolTimedOut | sqlx::Error::Io(_)), _) => Some(Self::Unreachable),
            // SQLITE_FULL and SQLITE_IOERR_SHMSIZE, and PostgreSQL's disk_full.
            (Some(sqlx::Error::Database(error)), _) => {
                matches!(error.code().as_deref(), Some("13" | "4874" | "53100")).then_some(Self::Full)
            }
            (_, Some(error)) => is_full(error).then_some(Self::Full),
            _ => cause.is::<TooNew>().then_some(Self::Upgraded),
        })
    }
}

impl Store {
    /// An error for the log, with the database's name if the trouble is there.
    pub fn explain(&self, error: &anyhow::Error) -> String {
        match Trouble::behind(error) {
            Some(Trouble::Unreachable) => format!("{} does not answer: {error:#}", self.name),
            Some(Trouble::Full | Trouble::Upgraded) | None => format!("{error:#}"),
        }
    }

    /// `backlogs`, for a probe that waits for one second only.
    pub async fn backlogs_at_once(&self) -> Result<Vec<Backlog>> {
        let answer = tokio::time::timeout(Duration::from_millis(800), self.backlogs()).await;
        answer.map_err(|_| sqlx::Error::PoolTimedOut).context("no reply within 0.8 s")?
    }

    /// The engine alone, since anyone may ask for the server's health.
    pub fn engine_name(&self) -> &'static str {
        match self.engine {
            super::Engine::Sqlite => "SQLite",
            super::Engine::Postgres => "PostgreSQL",
        }
    }
}
