//! Repositories, their policy and their tokens.

use super::{Store, Write, now};
use crate::model::{RepoId, RepoName, Settings};
use anyhow::{Context, Result};
use jiff::Timestamp;
use sha2::{Digest, Sha256};
use sqlx::Row;
use sqlx::any::AnyRow;

#[derive(Debug, Clone)]
pub struct Repo {
    pub id: RepoId,
    pub name: RepoName,
    pub default_branch: String,
    pub public: bool,
    /// The default branch's settings.
    pub policy: Settings,
    pub issue_revision: i64,
}

impl Repo {
    fn from_row(row: AnyRow) -> Result<Self> {
        let policy_text: String = row.try_get("policy")?;
        Ok(Self {
            id: RepoId(row.try_get("id")?),
            name: row.try_get::<String, _>("name")?.parse()?,
            default_branch: row.try_get("default_branch")?,
            public: row.try_get::<i64, _>("is_public")? != 0,
            policy: Settings::parse(&policy_text)?,
            issue_revision: row.try_get("issue_revision")?,
        })
    }

    pub fn tracks(&self, branch: &str) -> bool {
        self.policy.tracks(branch, &self.default_branch)
    }
}

/// Tokens are random and long, so a plain hash is enough.
fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0_u8; BYTES];
    getrandom::fill(&mut bytes).context("the system has no source of randomness")?;
    Ok(hex::encode(bytes))
}

impl Store {
    pub async fn repo(&self, id: RepoId) -> Result<Repo> {
        Repo::from_row(sqlx::query("SELECT * FROM repos WHERE id = $1").bind(id.0).fetch_one(&self.pool).await?)
    }

    pub async fn repo_named(&self, name: &RepoName) -> Result<Option<Repo>> {
        let row =
            sqlx::query("SELECT * FROM repos WHERE name_key = $1").bind(name.key()).fetch_optional(&self.pool).await?;
        row.map(Repo::from_row).transpose()
    }

    pub async fn repos(&self) -> Result<Vec<Repo>> {
        let rows = sqlx::query("SELECT * FROM repos ORDER BY name_key").fetch_all(&self.pool).await?;
        rows.into_iter().map(Repo::from_row).collect()
    }

    pub async fn is_token_of(&self, repo: RepoId, token: &str) -> Result<bool> {
        let query = sqlx::query("SELECT 1 FROM tokens WHERE repo = $1 AND hash = $2");
        Ok(query.bind(repo.0).bind(hash(token)).fetch_optional(&self.pool).await?.is_some())
    }

    /// Registers a repository, or changes what is given of one that exists.
    pub async fn add_repo(
        &self,
        name: &RepoName,
        public: Option<bool>,
        default_branch: Option<&str>,
    ) -> Result<RepoId> {
        let mut write = self.write().await?;
        let insert = sqlx::query_scalar(
            "INSERT INTO repos (name, name_key, is_public, default_branch) VALUES ($1, $2, COALESCE($3, 0), COALESCE($4, 'main'))
             ON CONFLICT (name_key) DO UPDATE
             SET is_public = COALESCE($3, repos.is_public), default_branch = COALESCE($4, repos.default_branch)
             RETURNING id",
        );
        let id = insert
            .bind(name.as_str())
            .bind(name.key())
            .bind(public.map(i64::from))
            .bind(default_branch)
            .fetch_one(write.db())
            .await?;
        write.commit().await?;
        Ok(RepoId(id))
    }

    /// Returns the token, of which only a hash is kept.
    pub async fn add_token(&self, repo: RepoId) -> Result<String> {
        let token = format!("kw_{}", random_hex::<24>()?);
        let mut write = self.write().await?;
        let insert = sqlx::query("INSERT INTO tokens (repo, hash, created) VALUES ($1, $2, $3)");
        insert.bind(repo.0).bind(hash(&token)).bind(now()).execute(write.db()).await?;
        write.commit().await?;
        Ok(token)
    }
}

impl Write {
    /// Takes a valid settings file as the policy, unless a later commit has given one.
    pub async fn offer_policy(&mut self, repo: RepoId, text: &str, time: Timestamp) -> Result<()> {
        let update = sqlx::query("UPDATE repos SET policy = $1, policy_time = $2 WHERE id = $3 AND policy_time <= $2");
        update.bind(text).bind(time.as_microsecond()).bind(repo.0).execute(self.db()).await?;
        Ok(())
    }

    /// False if the event has been recorded before.
    pub async fn record_event(&mut self, repo: RepoId, event: &str) -> Result<bool> {
        let insert =
            sqlx::query("INSERT INTO events (repo, event, received) VALUES ($1, $2, $3) ON CONFLICT DO NOTHING");
        Ok(insert.bind(repo.0).bind(event).bind(now()).execute(self.db()).await?.rows_affected() > 0)
    }
}
