//! Posts: what should exist on GitHub, and what was last sent.

use super::json::post::PostJson;
use super::tokens::random_hex;
use super::{Notice, Store, Write, time};
use crate::model::IssueId;
use crate::model::{NoticeKey, Post, PostKey, PostKeyKind, RepoId};
use anyhow::Result;
use jiff::Timestamp;
use std::collections::BTreeSet;

/// A post as it should be, and what GitHub was last sent.
#[derive(Debug, Clone)]
pub struct StoredPost {
    pub id: i64,
    pub key: PostKey,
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

fn parse((id, key, marker, wanted, sent, remote, tried, refusal, answered): Row) -> Result<StoredPost> {
    Ok(StoredPost {
        id,
        key: serde_json::from_str(&key)?,
        marker,
        wanted: from_json(&wanted)?,
        sent: sent.as_deref().map(from_json).transpose()?,
        remote: remote.map(|remote| remote as u64),
        tried: time(tried)?,
        answered: time(answered)?,
        refusal,
    })
}

fn from_json(text: &str) -> Result<Post> {
    Ok(serde_json::from_str::<PostJson>(text)?.into())
}

fn to_json(post: &Post) -> Result<String> {
    Ok(serde_json::to_string(&PostJson::from(post.clone()))?)
}

macro_rules! select {
    ($rest:literal) => {
        sqlx::query_as(concat!(
            "SELECT id, key, marker, wanted, sent, remote, tried, refusal, answered FROM posts WHERE ",
            $rest
        ))
    };
}

impl Store {
    /// The post with this key, if there is one.
    pub async fn post(&self, repo: RepoId, key: &PostKey) -> Result<Option<StoredPost>> {
        select!("repo = $1 AND key = $2")
            .bind(repo.0)
            .bind(serde_json::to_string(key)?)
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
            "SELECT key, changed FROM posts WHERE repo = $1 AND (sent IS NULL OR sent <> wanted) ORDER BY id DESC LIMIT 200",
        );
        let mut posts = Vec::new();
        for (key, changed) in query.bind(repo.0).fetch_all(&self.pool).await? as Vec<(String, i64)> {
            let changed = Timestamp::from_microsecond(changed)?;
            posts.extend(self.post(repo, &serde_json::from_str(&key)?).await?.map(|post| (post, changed)));
        }
        Ok(posts)
    }

    /// The posts of the issues that the bot has not closed, newest first.
    pub async fn open_issue_posts(&self, repo: RepoId) -> Result<Vec<StoredPost>> {
        let query = select!(
            "repo = $1 AND issue IN (SELECT id FROM issues WHERE repo = $1 AND closed IS NULL) ORDER BY id DESC"
        );
        query.bind(repo.0).fetch_all(&self.pool).await?.into_iter().map(parse).collect()
    }

    /// The PRs' checks that changed last.
    pub async fn latest_checks(&self, repo: RepoId) -> Result<Vec<StoredPost>> {
        let query = select!("repo = $1 AND kind = $2 ORDER BY changed DESC LIMIT 8");
        let query = query.bind(repo.0).bind(<&str>::from(PostKeyKind::Check));
        query.fetch_all(&self.pool).await?.into_iter().map(parse).collect()
    }

    /// A notice for each of the newest 50 posts that GitHub refused.
    pub async fn refusals(&self, repo: RepoId) -> Result<Vec<Notice>> {
        let query = sqlx::query_as(
            "SELECT key, refusal FROM posts WHERE repo = $1 AND refusal IS NOT NULL ORDER BY id DESC LIMIT 50",
        );
        let rows: Vec<(String, String)> = query.bind(repo.0).fetch_all(&self.pool).await?;
        let notice = |(key, message): (String, String)| {
            Ok(Notice { key: NoticeKey::Post(serde_json::from_str(&key)?), message })
        };
        rows.into_iter().map(notice).collect()
    }

    /// An issue's number on GitHub, once it has one.
    pub async fn issue_number(&self, repo: RepoId, issue: IssueId) -> Result<Option<u64>> {
        let query = sqlx::query_scalar("SELECT remote FROM posts WHERE repo = $1 AND issue = $2");
        let number: Option<Option<i64>> = query.bind(repo.0).bind(issue.0).fetch_optional(&self.pool).await?;
        Ok(number.flatten().map(|number| number as u64))
    }

    /// The numbers of all its issues on GitHub.
    pub async fn issue_numbers(&self, repo: RepoId) -> Result<BTreeSet<u64>> {
        let query =
            sqlx::query_scalar("SELECT remote FROM posts WHERE repo = $1 AND issue IS NOT NULL AND remote IS NOT NULL");
        let numbers: Vec<i64> = query.bind(repo.0).fetch_all(&self.pool).await?;
        Ok(numbers.into_iter().map(|number| number as u64).collect())
    }

    /// The post that is this issue on GitHub.
    pub async fn post_of_issue(&self, repo: RepoId, number: u64) -> Result<Option<StoredPost>> {
        let query = select!("repo = $1 AND remote = $2 AND issue IS NOT NULL");
        query.bind(repo.0).bind(number as i64).fetch_optional(&self.pool).await?.map(parse).transpose()
    }

    /// Records when creating the post was first tried. Later calls change nothing.
    pub async fn mark_tried(&self, post: i64) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE posts SET tried = COALESCE(tried, $1) WHERE id = $2")
            .bind(self.now().as_microsecond())
            .bind(post)
            .execute(write.db())
            .await?;
        write.commit().await
    }

    /// Records that GitHub refused the post, and why.
    pub async fn mark_refused(&self, post: i64, refusal: &str) -> Result<()> {
        let mut write = self.write().await?;
        sqlx::query("UPDATE posts SET refusal = $1, answered = $3 WHERE id = $2")
            .bind(refusal)
            .bind(post)
            .bind(self.now().as_microsecond())
            .execute(write.db())
            .await?;
        write.commit().await
    }
}

impl Write {
    /// Gives a post the number of an issue that GitHub has already.
    pub async fn set_remote(&mut self, post: i64, number: u64) -> Result<()> {
        sqlx::query("UPDATE posts SET remote = $1 WHERE id = $2")
            .bind(number as i64)
            .bind(post)
            .execute(self.db())
            .await?;
        Ok(())
    }

    /// Records what GitHub took and under which id, and clears any refusal.
    pub async fn mark_sent(&mut self, post: i64, sent: &Post, remote: Option<u64>) -> Result<()> {
        let update =
            sqlx::query("UPDATE posts SET sent = $1, remote = $2, refusal = NULL, answered = $4 WHERE id = $3");
        update
            .bind(to_json(sent)?)
            .bind(remote.map(|id| id as i64))
            .bind(post)
            .bind(self.now().as_microsecond())
            .execute(self.db())
            .await?;
        Ok(())
    }

    /// Returns whether there is something to send: it has changed, or was neither sent nor refused.
    pub async fn set_wanted_post(&mut self, repo: RepoId, key: &PostKey, post: &Post) -> Result<bool> {
        let upsert = sqlx::query(
            "INSERT INTO posts (repo, key, marker, wanted, changed, kind, issue) VALUES ($1, $2, $3, $4, $5, $6, $7)
             ON CONFLICT (repo, key) DO UPDATE SET wanted = excluded.wanted,
                 changed = CASE WHEN posts.wanted = excluded.wanted THEN posts.changed ELSE excluded.changed END
             WHERE posts.wanted <> excluded.wanted OR (posts.refusal IS NULL AND COALESCE(posts.sent, '') <> posts.wanted)",
        );
        let upsert =
            upsert.bind(repo.0).bind(serde_json::to_string(key)?).bind(random_hex::<8>()?).bind(to_json(post)?);
        let issue = if let PostKey::Issue(issue) = key { Some(issue.0) } else { None };
        let upsert = upsert.bind(self.now().as_microsecond()).bind(<&str>::from(PostKeyKind::from(key))).bind(issue);
        Ok(upsert.execute(self.db()).await?.rows_affected() > 0)
    }
}
