//! Browsers that are signed in. Only a hash of each one's cookie is kept.

use super::Store;
use super::tokens::{hash, random_hex};
use crate::model::RepoId;
use anyhow::Result;
use jiff::SignedDuration;

/// Someone on GitHub. A login can pass to another person, and an id cannot.
#[derive(Debug, Clone, PartialEq)]
pub struct Person {
    pub id: u64,
    pub login: String,
}

/// What a browser has proved.
pub enum Grant<'a> {
    Token(&'a str),
    Person(&'a Person),
}

#[derive(Default)]
pub struct Session {
    /// Those of which it has given a token that is not revoked.
    pub repos: Vec<RepoId>,
    pub person: Option<Person>,
}

impl Session {
    pub const LIFE: SignedDuration = SignedDuration::from_hours(14 * 24);
}

impl Store {
    /// It is empty if it has ended.
    pub async fn session(&self, cookie: &str) -> Result<Session> {
        let query = sqlx::query_as(
            "SELECT tokens.repo, github_id, login FROM sessions LEFT JOIN tokens ON tokens.id = token WHERE sessions.hash = $1 AND expires > $2",
        );
        let rows: Vec<(Option<i64>, Option<i64>, Option<String>)> =
            query.bind(hash(cookie)).bind(self.now().as_microsecond()).fetch_all(&self.pool).await?;
        let repos = rows.iter().filter_map(|(repo, ..)| repo.map(RepoId)).collect();
        Ok(Session {
            repos,
            person: rows.into_iter().find_map(|(_, id, login)| Some(Person { id: id? as u64, login: login? })),
        })
    }

    /// Returns a new cookie, which takes over the tokens of the `former` one: someone else may have planted that.
    pub async fn start_session(&self, former: Option<&str>, grant: Grant<'_>) -> Result<String> {
        let (cookie, former, mut write) = (random_hex::<32>()?, hash(former.unwrap_or_default()), self.write().await?);
        let end = sqlx::query("DELETE FROM sessions WHERE expires <= $1 OR (hash = $2 AND token IS NULL AND $3 = 1)");
        end.bind(self.now().as_microsecond())
            .bind(&former)
            .bind(i64::from(matches!(grant, Grant::Person(_))))
            .execute(write.db())
            .await?;
        sqlx::query("UPDATE sessions SET hash = $1 WHERE hash = $2")
            .bind(hash(&cookie))
            .bind(&former)
            .execute(write.db())
            .await?;
        let insert = |sql: &'static str| {
            sqlx::query(sql).bind(hash(&cookie)).bind((self.now() + Session::LIFE).as_microsecond())
        };
        let insert = match grant {
            Grant::Token(token) => {
                insert("INSERT INTO sessions (hash, expires, token) SELECT $1, $2, id FROM tokens WHERE hash = $3")
                    .bind(hash(token))
            }
            Grant::Person(Person { id, login }) => {
                insert("INSERT INTO sessions (hash, expires, github_id, login) VALUES ($1, $2, $3, $4)")
                    .bind(*id as i64)
                    .bind(login)
            }
        };
        insert.execute(write.db()).await?;
        write.commit().await.map(|()| cookie)
    }

    pub async fn end_session(&self, cookie: &str) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM sessions WHERE hash = $1").bind(hash(cookie)).execute(write.db()).await?;
        write.commit().await
    }

    /// Signs a person out of every browser.
    pub async fn end_sessions_of(&self, github_id: u64) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("DELETE FROM sessions WHERE github_id = $1").bind(github_id as i64).execute(write.db()).await?;
        write.commit().await
    }
}
