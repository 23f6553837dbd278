//! Work that was given up.

use super::{Store, Write};
use crate::model::Proposed;
use crate::model::text::{one_line, shorten};
use crate::model::{NoticeKey, RepoId, Sha};
use anyhow::Result;

/// Something that went wrong, for people to read.
#[derive(Debug, Clone)]
pub struct Notice {
    pub key: NoticeKey,
    pub message: String,
}

fn parse(rows: Vec<(String, String)>) -> Result<Vec<Notice>> {
    rows.into_iter().map(|(key, message)| Ok(Notice { key: serde_json::from_str(&key)?, message })).collect()
}

impl Store {
    /// The latest notices, newest first.
    pub async fn notices(&self, repo: RepoId) -> Result<Vec<Notice>> {
        let query = sqlx::query_as("SELECT key, message FROM notices WHERE repo = $1 ORDER BY created DESC LIMIT 50");
        parse(query.bind(repo.0).fetch_all(&self.pool).await?)
    }

    /// The notices that stand for missing results of a PR or merge group, oldest first.
    pub async fn notices_of(&self, repo: RepoId, Proposed { commit, pr }: &Proposed) -> Result<Vec<Notice>> {
        let query = sqlx::query_as(
            "SELECT key, message FROM notices WHERE repo = $1 AND sha = $2 AND (pr IS NULL OR pr = $3) ORDER BY created",
        );
        parse(query.bind(repo.0).bind(commit.as_str()).bind(pr.unwrap_or(0) as i64).fetch_all(&self.pool).await?)
    }

    /// Whether results of a commit are missing, for any PR or merge group.
    pub async fn has_notice_at(&self, repo: RepoId, commit: &Sha) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM notices WHERE repo = $1 AND sha = $2");
        Ok(query.bind(repo.0).bind(commit.as_str()).fetch_optional(&self.pool).await?.is_some())
    }
}

impl Write {
    /// Adds a notice, or replaces the one with its key. The results of `missing` are not whole until it is cleared.
    pub async fn set_notice(
        &mut self,
        repo: RepoId,
        key: &NoticeKey,
        missing: Option<&Proposed>,
        message: &str,
    ) -> Result<()> {
        self.clear_notice(repo, key).await?;
        let insert =
            sqlx::query("INSERT INTO notices (repo, key, sha, message, created, pr) VALUES ($1, $2, $3, $4, $5, $6)");
        let insert = insert
            .bind(repo.0)
            .bind(serde_json::to_string(key)?)
            .bind(missing.map(|missing| missing.commit.to_string()));
        insert
            .bind(one_line(&shorten(message, 1000)))
            .bind(self.now().as_microsecond())
            .bind(missing.and_then(|missing| missing.pr).map(|pr| pr as i64))
            .execute(self.db())
            .await?;
        Ok(())
    }

    /// Removes a notice, if it is there.
    pub async fn clear_notice(&mut self, repo: RepoId, key: &NoticeKey) -> Result<()> {
        let delete = sqlx::query("DELETE FROM notices WHERE repo = $1 AND key = $2");
        delete.bind(repo.0).bind(serde_json::to_string(key)?).execute(self.db()).await?;
        Ok(())
    }
}
