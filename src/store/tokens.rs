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
    /// `None` if it is not one of the repository's tokens.
    pub async fn scope_of(&self, repo: RepoId, token: &str) -> Result<Option<Scope>> {
        let query = sqlx::query_scalar("SELECT scope FROM tokens WHERE repo = $1 AND hash = $2");
        let scope: Option<String> = query.bind(repo.0).bind(hash(token)).fetch_optional(&self.pool).await?;
        Ok(scope.map(|scope| scope.parse()).transpose()?)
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
        let query = sqlx::query_as("SELECT id, scope, created FROM tokens WHERE repo = $1 ORDER BY id");
        let rows: Vec<(i64, String, i64)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        rows.into_iter()
            .map(|(id, scope, created)| {
                Ok(Token { id, scope: scope.parse()?, created: Timestamp::from_microsecond(created)? })
            })
            .collect()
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
