//! Work that was given up.

use super::{Store, Write, now};
use crate::model::text::{one_line, shorten};
use crate::model::{RepoId, Sha};
use anyhow::Result;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Notice {
    pub subject: String,
    pub message: String,
}

pub(super) fn parse(rows: Vec<(String, String)>) -> Vec<Notice> {
    rows.into_iter().map(|(subject, message)| Notice { subject, message }).collect()
}

impl Store {
    /// The latest, newest first.
    pub async fn notices(&self, repo: RepoId) -> Result<Vec<Notice>> {
        let query =
            sqlx::query_as("SELECT subject, message FROM notices WHERE repo = $1 ORDER BY created DESC LIMIT 50");
        Ok(parse(query.bind(repo.0).fetch_all(&self.pool).await?))
    }

    /// Those that stand for missing results of a commit.
    pub async fn notices_at(&self, repo: RepoId, commit: &Sha) -> Result<Vec<Notice>> {
        let query =
            sqlx::query_as("SELECT subject, message FROM notices WHERE repo = $1 AND sha = $2 ORDER BY created");
        Ok(parse(query.bind(repo.0).bind(commit.as_str()).fetch_all(&self.pool).await?))
    }
}

impl Write {
    pub async fn set_notice(&mut self, repo: RepoId, subject: &str, commit: Option<&Sha>, message: &str) -> Result<()> {
        self.clear_notice(repo, subject).await?;
        let insert =
            sqlx::query("INSERT INTO notices (repo, subject, sha, message, created) VALUES ($1, $2, $3, $4, $5)");
        let insert = insert.bind(repo.0).bind(subject).bind(commit.map(Sha::to_string));
        insert.bind(one_line(&shorten(message, 1000))).bind(now()).execute(self.db()).await?;
        Ok(())
    }

    pub async fn clear_notice(&mut self, repo: RepoId, subject: &str) -> Result<()> {
        sqlx::query("DELETE FROM notices WHERE repo = $1 AND subject = $2")
            .bind(repo.0)
            .bind(subject)
            .execute(self.db())
            .await?;
        Ok(())
    }
}
