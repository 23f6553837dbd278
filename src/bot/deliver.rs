//! Makes GitHub show a post, exactly once, whichever request or reply is lost on the way.

use super::Bot;
use crate::github::{Error, Repository};
use crate::model::{IssueState, Post, PostKind, PostState};
use crate::store::{Repo, StoredPost};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;

impl Bot {
    pub(super) async fn deliver(&self, repo: &Repo, subject: &str) -> Result<()> {
        let (Some(github), Some(post)) = (self.on_github(repo), self.store.post(repo.id, subject).await?) else {
            return Ok(());
        };
        if post.sent.as_ref() == Some(&post.wanted) {
            return Ok(());
        }
        let outcome = match post.wanted.kind {
            PostKind::Comment => self.send_comment(&github, &post).await,
            PostKind::Issue => self.send_issue(repo, &github, &post).await,
            PostKind::Check => self.send_check(repo, &github, &post).await,
        };
        match outcome.as_ref().map_err(anyhow::Error::downcast_ref::<Error>) {
            Err(Some(refusal @ Error::Refused { .. })) => self.store.mark_refused(post.id, &refusal.to_string()).await,
            _ => outcome,
        }
    }

    async fn mark_sent(&self, post: &StoredPost, sent: &Post, remote: Option<u64>) -> Result<()> {
        let mut write = self.store.write().await?;
        write.mark_sent(post.id, sent, remote).await?;
        write.commit().await
    }

    async fn send_comment(&self, github: &Repository, post: &StoredPost) -> Result<()> {
        let thread = post.wanted.pr.context("a comment with no thread")?;
        // The subject, unlike the post's own marker, outlives a server that is set up anew.
        let marker = format!("<!-- kernelwatch {} -->", post.subject);
        let body = format!("{marker}\n{}", post.wanted.body);
        if let Some(id) = post.remote {
            match github.edit_comment(id, &body).await {
                Err(error) if error.is_gone() => {}
                edited => return self.mark_sent(post, &post.wanted, Some(edited.map(|()| id)?)).await,
            }
        }
        let id = match github.find_comment(thread, &marker).await? {
            Some(id) => github.edit_comment(id, &body).await.map(|()| id)?,
            None => github.create_comment(thread, &body).await?,
        };
        self.mark_sent(post, &post.wanted, Some(id)).await
    }

    async fn send_issue(&self, repo: &Repo, github: &Repository, post: &StoredPost) -> Result<()> {
        let wanted = &post.wanted;
        let marker = format!("<!-- kernelwatch issue {} -->", post.marker);
        let body = format!("{marker}\n{}", wanted.body);
        let found = match (post.remote, post.tried) {
            (None, Some(tried)) => github.find_issue(&marker, tried).await?,
            (known, _) => known,
        };
        let Some(number) = found else {
            // An issue that was settled before it could be sent is news to nobody.
            if wanted.state == PostState::Closed {
                return self.mark_sent(post, wanted, None).await;
            }
            self.store.mark_tried(post.id).await?;
            let number = github.create_issue(&wanted.title, &body, &wanted.labels).await?;
            return self.mark_sent(post, wanted, Some(number)).await;
        };
        let was = post.sent.as_ref().map_or(PostState::Open, |sent| sent.state);
        let ended = match github.is_closed_by_person(number).await {
            Err(Error::Refused { status: 410, .. }) => true,
            closed => closed? && was == PostState::Open,
        };
        if ended {
            self.mark_sent(post, wanted, Some(number)).await?;
            return self.respect(repo, &post.subject, IssueState::ClosedByPerson(Timestamp::now())).await;
        }
        let mut fields = json!({"title": wanted.title, "body": body});
        // A person may have reopened what we closed, and an edit must not close it again.
        if wanted.state != was || wanted.state == PostState::Open {
            fields["state"] = json!(wanted.state);
        }
        github.edit_issue(number, fields).await?;
        self.mark_sent(post, wanted, Some(number)).await
    }

    async fn send_check(&self, repo: &Repo, github: &Repository, post: &StoredPost) -> Result<()> {
        let Post { commit, conclusion, title, .. } = &post.wanted;
        let shown = post
            .sent
            .as_ref()
            .is_some_and(|sent| (&sent.commit, &sent.conclusion, &sent.title) == (commit, conclusion, title));
        if !shown {
            let url = format!("{}/{}/posts", self.public_url, repo.name);
            github.set_status(commit.as_ref().context("a check with no commit")?, *conclusion, title, &url).await?;
        }
        self.mark_sent(post, &post.wanted, None).await
    }
}
