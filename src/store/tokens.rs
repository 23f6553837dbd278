//! Repositories' tokens.

use super::Store;
use crate::model::{RepoId, Scope};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde::Serialize;
use sha2::{Digest, Sha256};

/// A token as it is listed, without its secret.
#[derive(Debug, Serialize)]
pub struct Token {
    pub id: i64,
    pub scope: Scope,
    pub created: Timestamp,
    /// It came from a backup, and has not been confirmed.
    pub suspended: bool,
}

pub enum BadToken {
    Unknown,
    Suspended,
}

/// Tokens are random and long, so a plain hash is enough.
pub(super) fn hash(token: &str) -> String {
    hex::encode(Sha256::digest(token))
}

/// `BYTES` bytes of the system's randomness, in hex.
pub fn random_hex<const BYTES: usize>() -> Result<String> {
    let mut bytes = [0_u8; BYTES];
    getrandom::fill(&mut bytes).context("the system has no source of randomness")?;
    Ok(hex::encode(bytes))
}

impl Store {
    /// What a token allows in a repository.
    pub async fn scope_of(&self, repo: RepoId, token: &str) -> Result<Result<Scope, BadToken>> {
        let query = sqlx::query_as("SELECT scope, suspended FROM tokens WHERE repo = $1 AND hash = $2");
        let row: Option<(String, i64)> = query.bind(repo.0).bind(hash(token)).fetch_optional(&self.pool).await?;
        Ok(match row {
            Some((scope, 0)) => Ok(scope.parse()?),
            Some(_) => Err(BadToken::Suspended),
            None => Err(BadToken::Unknown),
        })
    }

    /// Returns the token, of which only a hash is kept.
    pub async fn add_token(&self, repo: RepoId, scope: Scope) -> Result<String> {
        let token = format!("kw_{}", random_hex::<24>()?);
        let mut write = self.write().await?;
        let insert = sqlx::query("INSERT INTO tokens (repo, hash, scope, created) VALUES ($1, $2, $3, $4)");
        insert
            .bind(repo.0)
            .bind(hash(&token))
            .bind(scope.to_string())
            .bind(self.now().as_microsecond())
            .execute(write.db())
            .await?;
        write.commit().await?;
        Ok(token)
    }

    /// The repository's tokens, oldest first.
    pub async fn tokens(&self, repo: RepoId) -> Result<Vec<Token>> {
        let query = sqlx::query_as("SELECT id, scope, created, suspended FROM tokens WHERE repo = $1 ORDER BY id");
        let rows: Vec<(i64, String, i64, i64)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(id, scope, created, suspended)| {
                Ok(Token {
                    id,
                    scope: scope.parse()?,
                    created: Timestamp::from_microsecond(created)?,
                    suspended: suspended != 0,
                })
            })
            .collect()
    }

    /// Ends the suspension of a repository's tokens. Returns how many had one.
    pub async fn confirm_tokens(&self, repo: RepoId) -> Result<u64> {
        let mut write = self.write().await?;
        let update = sqlx::query("UPDATE tokens SET suspended = 0 WHERE repo = $1 AND suspended = 1");
        let confirmed = update.bind(repo.0).execute(write.db()).await?.rows_affected();
        write.commit().await.map(|()| confirmed)
    }

    /// False if the repository has no such token.
    pub async fn revoke_token(&self, repo: RepoId, id: i64) -> Result<bool> {
        let mut write = self.write().await?;
        let deleted = sqlx::query("DELETE FROM tokens WHERE repo = $1 AND id = $2")
            .bind(repo.0)
            .bind(id)
            .execute(write.db())
            .await?;
        write.commit().await?;
        Ok(deleted.rows_affected() > 0)
    }
}
