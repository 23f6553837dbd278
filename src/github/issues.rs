//! Issues, comments and reactions.

use super::webhook::User;
use super::{Error, Repository};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

/// A comment or an issue.
#[derive(Debug, Deserialize)]
pub struct Written {
    id: u64,
    number: Option<u64>,
    body: Option<String>,
    user: Option<User>,
    pub state: Option<String>,
    closed_by: Option<User>,
}

impl Repository {
    /// Anyone can copy the marker, so it counts only at the start of our own text. Search is not
    /// used, because it lags.
    async fn find(&self, path: &str, marker: &str) -> Result<Option<Written>, Error> {
        for written in self.github.list::<Written>(path, None).await? {
            if written.body.as_deref().is_some_and(|body| body.starts_with(marker))
                && self.is_us(written.user.as_ref()).await?
            {
                return Ok(Some(written));
            }
        }
        Ok(None)
    }

    async fn is_us(&self, user: Option<&User>) -> Result<bool, Error> {
        match user {
            Some(user) => Ok(user.login.eq_ignore_ascii_case(self.github.login().await?)),
            None => Ok(false),
        }
    }

    pub async fn find_comment(&self, thread: u64, marker: &str) -> Result<Option<u64>, Error> {
        Ok(self.find(&format!("{}/issues/{thread}/comments", self.root), marker).await?.map(|comment| comment.id))
    }

    pub async fn create_comment(&self, thread: u64, body: &str) -> Result<u64, Error> {
        let path = format!("{}/issues/{thread}/comments", self.root);
        Ok(self.github.send(Method::POST, &path, Some(json!({"body": body}))).await?.parse::<Written>()?.id)
    }

    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<(), Error> {
        self.github
            .send(Method::PATCH, &format!("{}/issues/comments/{id}", self.root), Some(json!({"body": body})))
            .await
            .map(drop)
    }

    pub async fn react(&self, comment: u64, content: &str) -> Result<(), Error> {
        let path = format!("{}/issues/comments/{comment}/reactions", self.root);
        self.github.send(Method::POST, &path, Some(json!({"content": content}))).await.map(drop)
    }

    /// Looks among the issues touched since we first tried to create ours, with room for clock drift.
    pub async fn find_issue(&self, marker: &str, tried: Timestamp) -> Result<Option<u64>, Error> {
        let since = (tried - SignedDuration::from_hours(1)).strftime("%Y-%m-%dT%H:%M:%SZ");
        Ok(self
            .find(&format!("{}/issues?state=all&since={since}", self.root), marker)
            .await?
            .and_then(|issue| issue.number))
    }

    pub async fn create_issue(&self, title: &str, body: &str, labels: &[String]) -> Result<u64, Error> {
        let issue = json!({"title": title, "body": body, "labels": labels});
        let created: Written =
            self.github.send(Method::POST, &format!("{}/issues", self.root), Some(issue)).await?.parse()?;
        created.number.ok_or_else(|| Error::Unavailable("the new issue has no number".to_owned()))
    }

    /// Whether the issue is closed, and by someone else as far as GitHub tells.
    pub async fn is_closed_by_person(&self, number: u64) -> Result<bool, Error> {
        let issue: Written = self.github.get(&format!("{}/issues/{number}", self.root)).await?;
        Ok(issue.state.as_deref() == Some("closed") && !self.is_us(issue.closed_by.as_ref()).await?)
    }

    pub async fn edit_issue(&self, number: u64, fields: Value) -> Result<(), Error> {
        self.github.send(Method::PATCH, &format!("{}/issues/{number}", self.root), Some(fields)).await.map(drop)
    }
}
