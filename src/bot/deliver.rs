//! Makes GitHub show a post, exactly once, whichever request or reply is lost on the way.

use super::Bot;
use crate::github::{Error, Repository};
use crate::model::{IssueState, Post, PostKind, PostState};
use crate::store::{Repo, StoredPost};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;

impl Bot {
    /// Returns when to come back, if the post was edited a moment ago.
    pub(super) async fn deliver(&self, repo: &Repo, subject: &str) -> Result<Option<Timestamp>> {
        let (Some(github), Some(post)) = (self.acting_on(repo), self.store.post(repo.id, subject).await?) else {
            return Ok(None);
        };
        if post.sent.as_ref() == Some(&post.wanted) {
            return Ok(None);
        }
        // A burst of lanes becomes a few edits.
        let rest = self.setup.github.as_ref().map(|github| 4 * github.pause).unwrap_or_default();
        if let Some(until) = post.answered.map(|answered| answered + rest).filter(|until| *until > Timestamp::now()) {
            return Ok(Some(until));
        }
        // If the head is news, the PR is reviewed again, and that brings the post back here.
        if let (Some(pr), Some(commit)) = (post.wanted.pr, &post.wanted.commit)
            && self.store.pull(repo.id, pr).await?.heads.last() != Some(commit)
            && self.follow_pr(repo, pr).await?.is_some_and(|head| head != *commit)
        {
            return Ok(None);
        }
        let outcome = match post.wanted.kind {
            PostKind::Comment => self.send_comment(&github, &post).await,
            PostKind::Issue => self.send_issue(repo, &github, &post).await,
            PostKind::Check => self.send_check(repo, &github, &post).await,
        };
        match outcome.as_ref().map_err(anyhow::Error::downcast_ref::<Error>) {
            Err(Some(refusal @ Error::Refused { .. })) => {
                self.store.mark_refused(post.id, &refusal.to_string()).await?
            }
            _ => outcome?,
        }
        Ok(None)
    }

    async fn mark_sent(&self, post: &StoredPost, sent: &Post, remote: Option<u64>) -> Result<()> {
        let mut write = self.store.write().await?;
        write.mark_sent(post.id, sent, remote).await?;
        write.commit().await
    }

    async fn send_comment(&self, github: &Repository, post: &StoredPost) -> Result<()> {
        let thread = post.wanted.pr.or(post.wanted.issue).context("a comment with no thread")?;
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
        if was == PostState::Open && github.is_ended_by_person(number).await? {
            self.mark_sent(post, wanted, Some(number)).await?;
            return self.respect(repo, &post.subject, IssueState::ClosedByPerson(Timestamp::now())).await;
        }
        let mut fields = json!({"title": wanted.title, "body": body});
        // A person may have reopened what we closed, and an edit must not close it again.
        if wanted.state != was || wanted.state == PostState::Open {
            fields["state"] = json!(wanted.state);
        }
        match github.edit_issue(number, fields).await {
            // It was deleted while it was closed.
            Err(Error::Refused { status: 410, .. }) => {
                self.respect(repo, &post.subject, IssueState::ClosedByPerson(Timestamp::now())).await?
            }
            edited => edited?,
        }
        self.mark_sent(post, wanted, Some(number)).await
    }

    async fn send_check(&self, repo: &Repo, github: &Repository, post: &StoredPost) -> Result<()> {
        let wanted = &post.wanted;
        let commit = wanted.commit.as_ref().context("a check with no commit")?;
        let sent = post.sent.as_ref().filter(|sent| sent.commit == wanted.commit);
        let page = wanted.pr.map_or("posts".to_owned(), |pr| format!("pulls/{pr}"));
        let url = format!("{}/{}/{page}", self.setup.public_url, repo.name);
        if !github.writes_checks() {
            if sent.is_none_or(|sent| (&sent.conclusion, &sent.title) != (&wanted.conclusion, &wanted.title)) {
                github.set_status(commit, wanted, &url).await?;
            }
            return self.mark_sent(post, wanted, None).await;
        }
        // A check that has ended cannot be made to wait again; a newer one of its name takes its place.
        let found = github
            .find_check(commit, &post.subject)
            .await?
            .filter(|check| check.conclusion.is_none() || wanted.conclusion.is_some());
        let id = match found {
            Some(check) => {
                // Annotations cannot be replaced. If the check has more than we know of, a reply was lost.
                let known = sent.map_or(&[][..], |sent| &sent.annotations);
                let mut new = wanted.annotations.clone();
                new.retain(|annotation| check.annotations() <= known.len() && !known.contains(annotation));
                github.edit_check(check.id, wanted, &new, &url).await.map(|()| check.id)?
            }
            None => github.create_check(commit, &post.subject, wanted, &url).await?,
        };
        self.mark_sent(post, wanted, Some(id)).await
    }
}
