//! Repositories, and their tie to GitHub.

use super::{Notice, Store, Write, time};
use crate::model::{NoticeKey, Policy, RepoId, RepoName, Settings, SettingsError};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sqlx::Row;
use sqlx::any::AnyRow;

/// A registered repository, with its policy and its tie to GitHub.
#[derive(Debug, Clone)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub default_branch: String,
    pub public: bool,
    /// From the default branch's settings.
    pub policy: Policy,
    /// Why the stored policy cannot be read whole. The defaults stand in for what is lost.
    pub policy_error: Option<SettingsError>,
    pub issue_revision: i64,
    /// Raised when a person renames a test.
    pub rename_revision: i64,
    pub github_id: Option<u64>,
    pub facts: Option<Facts>,
    pub installation: Option<u64>,
    /// The App was installed on it, and no longer is.
    pub removed: bool,
    /// Posts are computed and not sent.
    pub shadow: bool,
    pub caught_up: Option<Timestamp>,
}

/// What GitHub last said of a repository. Stored as JSON: add fields, never rename them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Facts {
    pub private: bool,
    pub default_branch: Option<String>,
}

/// What is `None` stays as it is.
#[derive(Debug, Default, PartialEq)]
pub struct RepoChanges {
    pub name: Option<RepoName>,
    pub public: Option<bool>,
    pub default_branch: Option<String>,
    pub shadow: Option<bool>,
    pub github_id: Option<u64>,
    pub facts: Option<Facts>,
    /// `Some(None)` says that the App was removed.
    pub installation: Option<Option<u64>>,
    pub caught_up: Option<Timestamp>,
}

impl Repo {
    fn from_row(row: AnyRow) -> Result<Self> {
        let installation: Option<i64> = row.try_get("installation")?;
        let facts_json: Option<String> = row.try_get("github_facts")?;
        let (policy, policy_error) = Settings::salvage_policy(&row.try_get::<String, _>("policy")?);
        Ok(Self {
            id: RepoId(row.try_get("id")?),
            name: row.try_get::<String, _>("name")?.parse()?,
            default_branch: row.try_get("default_branch")?,
            public: row.try_get::<i64, _>("is_public")? != 0,
            policy,
            policy_error,
            issue_revision: row.try_get("issue_revision")?,
            rename_revision: row.try_get("rename_revision")?,
            github_id: row.try_get::<Option<i64>, _>("github_id")?.map(|id| id as u64),
            facts: facts_json.as_deref().map(serde_json::from_str).transpose()?,
            installation: installation.filter(|id| *id != 0).map(|id| id as u64),
            removed: installation == Some(0),
            shadow: row.try_get::<i64, _>("shadow")? != 0,
            caught_up: time(row.try_get("caught_up")?)?,
        })
    }

    /// The notice that the stored policy cannot be read, if it cannot.
    pub fn policy_notice(&self) -> Option<Notice> {
        let error = self.policy_error.as_ref()?;
        let message = format!(
            "The stored policy cannot be read whole, so defaults stand in until {} uploads a valid {}: {error}",
            self.default_branch,
            Settings::PATH
        );
        Some(Notice { key: NoticeKey::Policy, message })
    }

    /// Whether `branch` is part of trunk.
    pub fn tracks(&self, branch: &str) -> bool {
        self.policy.tracks(branch, &self.default_branch)
    }
}

impl Store {
    /// The repository with this id, or an error if there is none.
    pub async fn repo(&self, id: RepoId) -> Result<Repo> {
        Repo::from_row(sqlx::query("SELECT * FROM repos WHERE id = $1").bind(id.0).fetch_one(&self.pool).await?)
    }

    /// The repository with this name, if it is registered.
    pub async fn repo_named(&self, name: &RepoName) -> Result<Option<Repo>> {
        let row =
            sqlx::query("SELECT * FROM repos WHERE name_key = $1").bind(name.key()).fetch_optional(&self.pool).await?;
        row.map(Repo::from_row).transpose()
    }

    /// The repository with this id on GitHub, if it is registered.
    pub async fn repo_on_github(&self, id: u64) -> Result<Option<Repo>> {
        let row =
            sqlx::query("SELECT * FROM repos WHERE github_id = $1").bind(id as i64).fetch_optional(&self.pool).await?;
        row.map(Repo::from_row).transpose()
    }

    /// Every repository, by name.
    pub async fn repos(&self) -> Result<Vec<Repo>> {
        let rows = sqlx::query("SELECT * FROM repos ORDER BY name_key").fetch_all(&self.pool).await?;
        rows.into_iter().map(Repo::from_row).collect()
    }

    /// Registers a repository, private and with the default branch `main`, unless it exists; then changes it.
    pub async fn add_repo(&self, name: &RepoName, changes: &RepoChanges) -> Result<RepoId> {
        let mut write = self.write().await?;
        let id = write.add_repo(name).await?;
        write.change_repo(id, changes).await?;
        write.commit().await.map(|()| id)
    }

    /// Applies `changes` in a transaction of its own.
    pub async fn change_repo(&self, repo: RepoId, changes: &RepoChanges) -> Result<()> {
        let mut write = self.write().await?;
        write.change_repo(repo, changes).await?;
        write.commit().await
    }
}

impl Write {
    /// The repository's id. A new one is registered as private, with the default branch `main`.
    pub async fn add_repo(&mut self, name: &RepoName) -> Result<RepoId> {
        let insert = sqlx::query_scalar(
            "INSERT INTO repos (name, name_key, is_public, default_branch) VALUES ($1, $2, 0, 'main')
             ON CONFLICT (name_key) DO UPDATE SET name_key = excluded.name_key RETURNING id",
        );
        Ok(RepoId(insert.bind(name.as_str()).bind(name.key()).fetch_one(self.db()).await?))
    }

    /// Sets the fields that `changes` gives.
    pub async fn change_repo(&mut self, repo: RepoId, changes: &RepoChanges) -> Result<()> {
        let update = sqlx::query(
            "UPDATE repos SET name = COALESCE($2, name), name_key = COALESCE($3, name_key), is_public = COALESCE($4, is_public),
                 default_branch = COALESCE($5, default_branch), shadow = COALESCE($6, shadow), github_id = COALESCE($7, github_id),
                 github_facts = COALESCE($8, github_facts), installation = COALESCE($9, installation), caught_up = COALESCE($10, caught_up)
             WHERE id = $1",
        );
        update
            .bind(repo.0)
            .bind(changes.name.as_ref().map(RepoName::to_string))
            .bind(changes.name.as_ref().map(RepoName::key))
            .bind(changes.public.map(i64::from))
            .bind(changes.default_branch.clone())
            .bind(changes.shadow.map(i64::from))
            .bind(changes.github_id.map(|id| id as i64))
            .bind(changes.facts.as_ref().map(serde_json::to_string).transpose()?)
            .bind(changes.installation.map(|id| id.unwrap_or(0) as i64))
            .bind(changes.caught_up.map(Timestamp::as_microsecond))
            .execute(self.db())
            .await?;
        Ok(())
    }
}
