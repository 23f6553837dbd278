//! Makes GitHub show a post, exactly once, whichever request or reply is lost on the way.

use super::follow::Follower;
use super::follow::Sighting;
use super::lost_issues::{best_match, lost_issues};
use crate::bot::issues::records::IssueRecords;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::setup::Setup;
use crate::bot::uploads::authorize::check_owner;
use crate::github::markdown::prose;
use crate::github::subjects::Subjects;
use crate::github::{Error, OwnIssue, Repository};
use crate::model::{IssueState, NoticeKey, Post, PostKey, PostKind, PostState};
use crate::store::Store;
use crate::store::{Repo, StoredPost};
use anyhow::{Context, Result};
use jiff::Timestamp;
use serde_json::json;

pub struct Delivery<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub follower: Follower<'a>,
    pub issue_records: IssueRecords<'a>,
    pub outbox: Outbox<'a>,
}

impl Delivery<'_> {
    /// Sends a post, if it differs from what was last sent.
    /// Returns when to come back, if the post was edited a moment ago.
    pub async fn deliver(&self, repo: &Repo, key: &PostKey) -> Result<Option<Timestamp>> {
        let (Some(github), Some(post)) = (self.setup.github_for_writing(repo), self.store.post(repo.id, key).await?)
        else {
            return Ok(None);
        };
        if post.sent.as_ref() == Some(&post.wanted) {
            return Ok(None);
        }
        // A burst of lanes becomes a few edits.
        let edit_interval = self.setup.github.as_ref().map(|github| 4 * github.pause).unwrap_or_default();
        if let Some(until) =
            post.answered.map(|answered| answered + edit_interval).filter(|until| *until > self.store.now())
        {
            return Ok(Some(until));
        }
        if !self.may_send(repo, &post).await? {
            return Ok(None);
        }
        let outcome = match post.wanted.kind {
            PostKind::Comment => self.send_comment(&github, &post).await,
            PostKind::Issue => self.send_issue(repo, &github, &post).await,
            PostKind::Check => self.send_check(repo, &github, &post).await,
            PostKind::Pull => self.send_pull(repo, &github, &post).await,
        };
        match outcome.as_ref().map_err(anyhow::Error::downcast_ref::<Error>) {
            Err(Some(refusal @ Error::Refused { .. })) => {
                tracing::warn!(post = key.external_id(), %refusal, "post refused");
                self.store.mark_refused(post.id, &refusal.to_string()).await?;
                self.tell_of_refusal(repo, &post, refusal).await?
            }
            _ => {
                outcome?;
                tracing::info!(post = key.external_id(), "post sent");
            }
        }
        Ok(None)
    }

    /// Whether GitHub confirms that a post's commit is its own. An upload can name any.
    async fn may_send(&self, repo: &Repo, post: &StoredPost) -> Result<bool> {
        if post.wanted.kind == PostKind::Pull {
            return Ok(true);
        }
        let Some(commit) = post.wanted.commit.as_ref() else {
            return Ok(true);
        };
        let Some(pr) = post.wanted.pr else {
            return Ok(self.store.pulls_at(repo.id, commit).await?.iter().all(|(_, pull)| pull.from_fork));
        };
        let mut pull = self.store.pull(repo.id, pr).await?;
        let is_new_comment = post.wanted.kind == PostKind::Comment && post.remote.is_none();
        if pull.heads.last() != Some(commit) || is_new_comment {
            let known = pull.heads.last().cloned();
            pull = self.follower.follow_pr(repo, pr, Sighting::Push).await?;
            // The PR is reviewed again, and that brings the post back here.
            if pull.heads.last() != known.as_ref() && pull.heads.last() != Some(commit) {
                return Ok(false);
            }
        }
        if post.wanted.kind == PostKind::Comment {
            // A push that the next one has overtaken is not worth a notification.
            return Ok(!is_new_comment || pull.heads.last().is_none_or(|head| head == commit));
        }
        let pulls = self.store.pulls_at(repo.id, commit).await?;
        let is_anothers = check_owner(&pulls).is_some_and(|(owner, _)| *owner != pr);
        let is_merge_group = self.store.post(repo.id, &PostKey::MergeCheck { commit: commit.clone() }).await?.is_some();
        let is_taken = (is_anothers && (pull.from_fork || pull.heads.last() != Some(commit)))
            || (is_merge_group && pull.from_fork);
        Ok(pull.heads.contains(commit) && !is_taken)
    }

    async fn mark_sent(&self, post: &StoredPost, sent: &Post, remote: Option<u64>) -> Result<()> {
        let mut write = self.store.write().await?;
        write.mark_sent(post.id, sent, remote).await?;
        write.commit().await
    }

    /// Someone has asked for a PR, and waits for it.
    async fn tell_of_refusal(&self, repo: &Repo, post: &StoredPost, refusal: &Error) -> Result<()> {
        let PostKey::Pull(issue, patch) = post.key else { return Ok(()) };
        let body = format!(
            "No PR was opened. {}. It takes `contents: write`, which the App's owner must add and accept.",
            prose(&refusal.to_string())
        );
        let comment =
            Post { issue: post.wanted.issue, ..Post::new(PostKind::Comment, "A PR that was refused".to_owned(), body) };
        let mut write = self.store.write_in(repo.id).await?;
        self.outbox.queue_post(&mut write, repo, PostKey::PullRefused(issue, patch), &comment).await?;
        self.outbox.commit(write).await
    }

    async fn send_pull(&self, repo: &Repo, github: &Repository, post: &StoredPost) -> Result<()> {
        let (owner, branch) = (
            repo.name.as_str().split('/').next().unwrap_or_default(),
            format!("kernelwatch/{}", post.key.external_id()),
        );
        let number = github.propose(owner, &branch, &repo.default_branch, &post.wanted).await?;
        self.mark_sent(post, &post.wanted, Some(number)).await
    }

    async fn send_comment(&self, github: &Repository, post: &StoredPost) -> Result<()> {
        let thread = post.wanted.pr.or(post.wanted.issue).context("a comment with no thread")?;
        // The key, unlike the post's own marker, outlives a server that is set up anew.
        let marker = format!("<!-- kernelwatch {} -->", post.key.external_id());
        let body = format!("{marker}\n{}", post.wanted.body_for(thread));
        if let Some(id) = post.remote {
            match github.edit_comment(id, &body).await {
                Err(error) if error.is_gone() => {}
                Err(error) => return Err(error.into()),
                Ok(()) => return self.mark_sent(post, &post.wanted, Some(id)).await,
            }
        }
        let id = match github.find_comment(thread, &marker).await? {
            Some(id) => github.edit_comment(id, &body).await.map(|()| id)?,
            None => github.create_comment(thread, &body).await?,
        };
        self.mark_sent(post, &post.wanted, Some(id)).await
    }

    /// The issue that GitHub has for a post, though its reply was lost or the record of it.
    async fn find_issue(
        &self,
        repo: &Repo,
        github: &Repository,
        post: &StoredPost,
        subjects: &Subjects,
    ) -> Result<Option<u64>> {
        if let Some(tried) = post.tried
            && let Some(number) = github.find_issue(&OwnIssue::marker(&post.marker), tried).await?
        {
            return Ok(Some(number));
        }
        let Some(number) = best_match(&lost_issues(self.store, repo, github).await?, post, subjects) else {
            return Ok(None);
        };
        let mut write = self.store.write_in(repo.id).await?;
        write.set_remote(post.id, number).await?;
        write.clear_notice(repo.id, &NoticeKey::LostIssue(number)).await?;
        write.commit().await.map(|()| Some(number))
    }

    async fn send_issue(&self, repo: &Repo, github: &Repository, post: &StoredPost) -> Result<()> {
        let wanted = &post.wanted;
        let subjects =
            self.issue_records.issue_of(repo, &post.key).await?.as_ref().map(Subjects::of).unwrap_or_default();
        let marker = format!("{}\n{}", OwnIssue::marker(&post.marker), subjects.line());
        let existing = match post.remote {
            Some(number) => Some(number),
            None => self.find_issue(repo, github, post, &subjects).await?,
        };
        let number = match existing {
            Some(number) => number,
            // An issue that was settled before it could be sent is news to nobody.
            None if wanted.state == PostState::Closed => return self.mark_sent(post, wanted, None).await,
            None => {
                self.store.mark_tried(post.id).await?;
                let body = format!("{marker}\n{}", wanted.body);
                let number = github.create_issue(&wanted.title, &body, &wanted.labels).await?;
                if wanted.body_for(number) == wanted.body {
                    return self.mark_sent(post, wanted, Some(number)).await;
                }
                number
            }
        };
        let body = format!("{marker}\n{}", wanted.body_for(number));
        let sent_state = post.sent.as_ref().map_or(PostState::Open, |sent| sent.state);
        if sent_state == PostState::Open && github.is_ended_by_person(number).await? {
            self.mark_sent(post, wanted, Some(number)).await?;
            return self
                .issue_records
                .record_manual_state(repo, &post.key, IssueState::ClosedByPerson(self.store.now()))
                .await;
        }
        let mut fields = json!({"title": wanted.title, "body": body});
        // A person may have reopened what we closed, and an edit must not close it again.
        if wanted.state != sent_state || wanted.state == PostState::Open {
            fields["state"] = json!(wanted.state);
        }
        match github.edit_issue(number, fields).await {
            // It was deleted while it was closed.
            Err(Error::Refused { status: 410, .. }) => {
                self.issue_records
                    .record_manual_state(repo, &post.key, IssueState::ClosedByPerson(self.store.now()))
                    .await?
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
        let existing = github.find_check(commit, &post.key.external_id()).await?;
        let editable = existing.filter(|check| check.conclusion.is_none() || wanted.conclusion.is_some());
        let id = match editable {
            Some(check) => {
                // Annotations cannot be replaced. If the check has more than we know of, a reply was lost.
                let already_sent = sent.map_or(&[][..], |sent| &sent.annotations);
                let reply_was_lost = check.annotations() > already_sent.len();
                let mut unsent = wanted.annotations.clone();
                unsent.retain(|annotation| !reply_was_lost && !already_sent.contains(annotation));
                github.edit_check(check.id, wanted, &unsent, &url).await.map(|()| check.id)?
            }
            None => github.create_check(commit, &post.key.external_id(), wanted, &url).await?,
        };
        self.mark_sent(post, wanted, Some(id)).await
    }
}
