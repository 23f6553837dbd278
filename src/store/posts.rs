//! Posts: what should exist on GitHub, and what was last sent.

use super::tokens::random_hex;
use super::{Notice, Store, Write, now, time};
use crate::model::{Post, PostState, RepoId};
use anyhow::Result;
use jiff::Timestamp;

#[derive(Debug, Clone)]
pub struct StoredPost {
    pub id: i64,
    /// What the post is about, such as `pr 12` or `issue 3`.
    pub subject: String,
    /// Tells it from every other post, also those of another server.
    pub marker: String,
    pub wanted: Post,
    pub sent: Option<Post>,
    /// A comment's or check's id, or an issue's number.
    pub remote: Option<u64>,
    /// When creating it was first tried.
    pub tried: Option<Timestamp>,
    pub refusal: Option<String>,
    /// When GitHub last took or refused it.
    pub answered: Option<Timestamp>,
}

type Row = (i64, String, String, String, Option<String>, Option<i64>, Option<i64>, Option<String>, Option<i64>);

fn parse((id, subject, marker, wanted, sent, remote, tried, refusal, answered): Row) -> Result<StoredPost> {
    Ok(StoredPost {
        id,
        subject,
        marker,
        wanted: serde_json::from_str(&wanted)?,
        sent: sent.as_deref().map(serde_json::from_str).transpose()?,
        remote: remote.map(|remote| remote as u64),
        tried: time(tried)?,
        answered: time(answered)?,
        refusal,
    })
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT id, subject, marker, wanted, sent, remote, tried, refusal, answered FROM posts WHERE ",
            $rest
        ))
    };
}

impl Store {
    pub async fn post(&self, repo: RepoId, subject: &str) -> Result<Option<StoredPost>> {
        select!("repo = $1 AND subject = $2")
            .bind(repo.0)
            .bind(subject)
            .fetch_optional(&self.pool)
            .await?
            .map(parse)
            .transpose()
    }

    /// Newest first, from before an id.
    pub async fn posts(&self, repo: RepoId, before: i64, most: usize) -> Result<Vec<StoredPost>> {
        let query = select!("repo = $1 AND id < $2 ORDER BY id DESC LIMIT $3");
        query.bind(repo.0).bind(before).bind(most as i64).fetch_all(&self.pool).await?.into_iter().map(parse).collect()
    }

    /// The posts that GitHub does not show as they are wanted, each with the time of its last change.
    pub async fn unsent_posts(&self, repo: RepoId) -> Result<Vec<(StoredPost, Timestamp)>> {
        let query = sqlx::query_as(
            "SELECT subject, changed FROM posts WHERE repo = $1 AND (sent IS NULL OR sent <> wanted) ORDER BY id DESC LIMIT 200",
        );
        let mut posts = Vec::new();
        for (subject, changed) in query.bind(repo.0).fetch_all(&self.pool).await? as Vec<(String, i64)> {
            let changed = Timestamp::from_microsecond(changed)?;
            posts.extend(self.post(repo, &subject).await?.map(|post| (post, changed)));
        }
        Ok(posts)
    }

    /// The posts of the issues that the bot has not closed, newest first.
    pub async fn open_issue_posts(&self, repo: RepoId) -> Result<Vec<StoredPost>> {
        let query = select!(
            "repo = $1 AND subject IN (SELECT 'issue ' || id FROM issues WHERE repo = $1 AND closed IS NULL) ORDER BY id DESC"
        );
        let posts = query.bind(repo.0).fetch_all(&self.pool).await?.into_iter().map(parse);
        posts.filter(|post| !post.as_ref().is_ok_and(|post| post.wanted.state == PostState::Closed)).collect()
    }

    /// The PRs' checks that changed last.
    pub async fn latest_checks(&self, repo: RepoId) -> Result<Vec<StoredPost>> {
        let query = select!(
            "repo = $1 AND subject LIKE 'check %' AND subject NOT LIKE 'check of %' ORDER BY changed DESC LIMIT 8"
        );
        query.bind(repo.0).fetch_all(&self.pool).await?.into_iter().map(parse).collect()
    }

    pub async fn refusals(&self, repo: RepoId) -> Result<Vec<Notice>> {
        let query = sqlx::query_as(
            "SELECT subject, refusal FROM posts WHERE repo = $1 AND refusal IS NOT NULL ORDER BY id DESC LIMIT 50",
        );
        Ok(super::notices::parse(query.bind(repo.0).fetch_all(&self.pool).await?))
    }

    /// The post that is this issue on GitHub.
    pub async fn post_of_issue(&self, repo: RepoId, number: u64) -> Result<Option<StoredPost>> {
        let query = select!("repo = $1 AND remote = $2 AND subject LIKE 'issue %'");
        query.bind(repo.0).bind(number as i64).fetch_optional(&self.pool).await?.map(parse).transpose()
    }

    pub async fn mark_tried(&self, post: i64) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE posts SET tried = COALESCE(tried, $1) WHERE id = $2")
            .bind(now())
            .bind(post)
            .execute(write.db())
            .await?;
        write.commit().await
    }

    pub async fn mark_refused(&self, post: i64, refusal: &str) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE posts SET refusal = $1, answered = $3 WHERE id = $2")
            .bind(refusal)
            .bind(post)
            .bind(now())
            .execute(write.db())
            .await?;
        write.commit().await
    }
}

impl Write {
    pub async fn mark_sent(&mut self, post: i64, sent: &Post, remote: Option<u64>) -> Result<()> {
        let update =
            sqlx::query("UPDATE posts SET sent = $1, remote = $2, refusal = NULL, answered = $4 WHERE id = $3");
        update
            .bind(serde_json::to_string(sent)?)
            .bind(remote.map(|id| id as i64))
            .bind(post)
            .bind(now())
            .execute(self.db())
            .await?;
        Ok(())
    }

    /// Returns whether there is something to send: it has changed, or was neither sent nor refused.
    pub async fn want_post(&mut self, repo: RepoId, subject: &str, post: &Post) -> Result<bool> {
        let upsert = sqlx::query(
            "INSERT INTO posts (repo, subject, marker, wanted, changed) VALUES ($1, $2, $3, $4, $5)
             ON CONFLICT (repo, subject) DO UPDATE SET wanted = excluded.wanted,
                 changed = CASE WHEN posts.wanted = excluded.wanted THEN posts.changed ELSE excluded.changed END
             WHERE posts.wanted <> excluded.wanted OR (posts.refusal IS NULL AND COALESCE(posts.sent, '') <> posts.wanted)",
        );
        let upsert = upsert.bind(repo.0).bind(subject).bind(random_hex::<8>()?).bind(serde_json::to_string(post)?);
        Ok(upsert.bind(now()).execute(self.db()).await?.rows_affected() > 0)
    }
}
