//! Issues, comments and reactions.

use crate::github::client::encoded;
use crate::github::webhook::{Comment, Thread, User};
use crate::github::{Error, Repository};
use http::Method;
use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use serde_json::{Value, json};

/// A comment or an issue.
#[derive(Debug, Deserialize)]
pub struct Written {
    id: u64,
    number: Option<u64>,
    title: Option<String>,
    pull_request: Option<serde::de::IgnoredAny>,
    body: Option<String>,
    user: Option<User>,
    pub state: Option<String>,
    closed_by: Option<User>,
    closed_at: Option<Timestamp>,
}

/// An issue that the bot has opened.
pub struct OwnIssue {
    pub number: u64,
    pub title: String,
    pub body: String,
    pub closed: Option<Timestamp>,
}

impl OwnIssue {
    const OPENING: &str = "<!-- kernelwatch issue ";

    /// The first line of its body.
    pub fn marker(id: &str) -> String {
        format!("{}{id} -->", Self::OPENING)
    }
}

impl Written {
    /// Whether it is an open issue that is not the bot's.
    fn is_a_persons(&self) -> bool {
        let is_ours = self.body.as_deref().is_some_and(|body| body.starts_with("<!-- kernelwatch"));
        self.pull_request.is_none() && self.state.as_deref() == Some("open") && !is_ours
    }
}

fn seconds(time: Timestamp) -> String {
    time.strftime("%Y-%m-%dT%H:%M:%SZ").to_string()
}

impl Repository {
    /// The issues and PRs on which anything has happened since a time.
    pub async fn active_threads(&self, since: Timestamp) -> Result<Vec<Thread>, Error> {
        // The address stays the same for a day, so that asking again can be free.
        let path =
            format!("{}/issues?state=all&sort=updated&since={}", self.root, since.strftime("%Y-%m-%dT00:00:00Z"));
        let is_older = |thread: &Thread| thread.updated_at.is_some_and(|updated| updated < since);
        let mut threads = self.client.list_until(&path, None, |got| got.last().is_some_and(is_older)).await?;
        threads.retain(|thread| !is_older(thread));
        Ok(threads)
    }

    /// The comments written since a time, and not merely edited.
    pub async fn new_comments(&self, thread: u64, since: Timestamp) -> Result<Vec<Comment>, Error> {
        let path = format!("{}/issues/{thread}/comments?since={}", self.root, seconds(since));
        let touched: Vec<Comment> =
            crate::github::client::found(self.client.list(&path, None).await)?.unwrap_or_default();
        Ok(touched.into_iter().filter(|comment| comment.created_at.is_some_and(|created| created >= since)).collect())
    }

    /// Anyone can copy the marker, so it counts only at the start of our own text. Search is not
    /// used, because it lags.
    async fn find(&self, path: &str, marker: &str) -> Result<Option<Written>, Error> {
        for written in self.client.list::<Written>(path, None).await? {
            if written.body.as_deref().is_some_and(|body| body.starts_with(marker))
                && self.is_us(written.user.as_ref()).await?
            {
                return Ok(Some(written));
            }
        }
        Ok(None)
    }

    pub(in crate::github) async fn is_us(&self, user: Option<&User>) -> Result<bool, Error> {
        match user {
            Some(user) => Ok(user.login.eq_ignore_ascii_case(self.github.login().await?)),
            None => Ok(false),
        }
    }

    /// The number and the text of each of people's open issues, among the thousand threads that changed last.
    pub async fn peoples_issues(&self) -> Result<Vec<(u64, String)>, Error> {
        let path = format!("{}/issues?state=open&sort=updated", self.root);
        let open: Vec<Written> = self.client.list_until(&path, None, |got| got.len() >= 1000).await?;
        let text =
            |issue: Written| Some((issue.number?, format!("{}\n{}", issue.title?, issue.body.unwrap_or_default())));
        Ok(open.into_iter().filter(Written::is_a_persons).filter_map(text).collect())
    }

    pub async fn is_a_persons_issue(&self, number: u64) -> Result<bool, Error> {
        let issue: Option<Written> =
            crate::github::client::found(self.client.get(&format!("{}/issues/{number}", self.root)).await)?;
        Ok(issue.is_some_and(|issue| issue.is_a_persons()))
    }

    pub async fn find_comment(&self, thread: u64, marker: &str) -> Result<Option<u64>, Error> {
        Ok(self.find(&format!("{}/issues/{thread}/comments", self.root), marker).await?.map(|comment| comment.id))
    }

    pub async fn create_comment(&self, thread: u64, body: &str) -> Result<u64, Error> {
        let path = format!("{}/issues/{thread}/comments", self.root);
        Ok(self.client.send(Method::POST, &path, Some(json!({"body": body}))).await?.parse::<Written>()?.id)
    }

    pub async fn edit_comment(&self, id: u64, body: &str) -> Result<(), Error> {
        self.client
            .send(Method::PATCH, &format!("{}/issues/comments/{id}", self.root), Some(json!({"body": body})))
            .await
            .map(drop)
    }

    /// A reaction is a courtesy, so one that is refused is let go.
    pub async fn react(&self, comment: u64, content: &str) -> Result<(), Error> {
        let path = format!("{}/issues/comments/{comment}/reactions", self.root);
        match self.client.send(Method::POST, &path, Some(json!({"content": content}))).await {
            Err(Error::Refused { .. }) => Ok(()),
            outcome => outcome.map(drop),
        }
    }

    /// Looks among the issues touched since we first tried to create ours, with room for clock drift.
    pub async fn find_issue(&self, marker: &str, tried: Timestamp) -> Result<Option<u64>, Error> {
        let since = seconds(tried - SignedDuration::from_hours(1));
        Ok(self
            .find(&format!("{}/issues?state=all&since={since}", self.root), marker)
            .await?
            .and_then(|issue| issue.number))
    }

    /// Those among the last few hundred threads that our account has opened, newest first.
    pub async fn own_issues(&self) -> Result<Vec<OwnIssue>, Error> {
        let path = format!("{}/issues?state=all&creator={}", self.root, encoded(self.github.login().await?));
        let mut own = Vec::new();
        for written in self.client.list_until::<Written>(&path, None, |got| got.len() >= 500).await? {
            if let Written { number: Some(number), title: Some(title), body: Some(body), pull_request: None, .. } =
                written
                && body.starts_with(OwnIssue::OPENING)
                && self.is_us(written.user.as_ref()).await?
            {
                let closed =
                    (written.state.as_deref() == Some("closed")).then(|| written.closed_at.unwrap_or(Timestamp::MAX));
                own.push(OwnIssue { number, title, body, closed });
            }
        }
        Ok(own)
    }

    pub async fn create_issue(&self, title: &str, body: &str, labels: &[String]) -> Result<u64, Error> {
        let issue = json!({"title": title, "body": body, "labels": labels});
        let created: Written =
            self.client.send(Method::POST, &format!("{}/issues", self.root), Some(issue)).await?.parse()?;
        created.number.ok_or_else(|| Error::Unavailable("the new issue has no number".to_owned()))
    }

    /// Whether the issue is deleted, or closed by someone else as far as GitHub tells.
    pub async fn is_ended_by_person(&self, number: u64) -> Result<bool, Error> {
        let issue: Written = match self.client.get(&format!("{}/issues/{number}", self.root)).await {
            Err(Error::Refused { status: 410, .. }) => return Ok(true),
            issue => issue?,
        };
        Ok(issue.state.as_deref() == Some("closed") && !self.is_us(issue.closed_by.as_ref()).await?)
    }

    pub async fn edit_issue(&self, number: u64, fields: Value) -> Result<(), Error> {
        self.client.send(Method::PATCH, &format!("{}/issues/{number}", self.root), Some(fields)).await.map(drop)
    }
}
