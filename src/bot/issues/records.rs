//! Finds stored issues, and records what people have done to them on GitHub.

use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::model::clock::days;
use crate::model::{Issue, IssueId, IssueState, PostKey, PostState};
use crate::store::{Repo, Store};
use anyhow::Result;
use jiff::Timestamp;

pub struct IssueRecords<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
}

impl IssueRecords<'_> {
    /// All issues but those that the bot closed too long ago to reopen.
    pub async fn live_issues(&self, repo: &Repo) -> Result<Vec<Issue>> {
        self.store.issues(repo.id, self.live_since(repo)).await
    }

    pub fn live_since(&self, repo: &Repo) -> Timestamp {
        self.store.now() - days(repo.policy.reopen_days) - days(1)
    }

    /// The live issue that has this number on GitHub, or has its home there.
    pub async fn issue_numbered(&self, repo: &Repo, number: u64) -> Result<Option<Issue>> {
        let key = self.store.post_of_issue(repo.id, number).await?.map(|post| post.key);
        let is_meant = |issue: &Issue| match &key {
            Some(key) => issue.id.map(PostKey::Issue).as_ref() == Some(key),
            None => issue.home == Some(number),
        };
        Ok(self.live_issues(repo).await?.into_iter().rfind(is_meant))
    }

    /// The issue that `mend --issue` means. One that is not sent to GitHub goes by its own id.
    pub async fn issue_to_mend(&self, repo: &Repo, number: u64) -> Result<Option<Issue>> {
        match self.issue_numbered(repo, number).await? {
            None if !self.setup.sends_posts(repo) => self.issue_of(repo, &PostKey::Issue(IssueId(number as i64))).await,
            numbered => Ok(numbered),
        }
    }

    pub async fn issue_of(&self, repo: &Repo, key: &PostKey) -> Result<Option<Issue>> {
        let PostKey::Issue(id) = key else { return Ok(None) };
        Ok(self.live_issues(repo).await?.into_iter().find(|issue| issue.id == Some(*id)))
    }

    /// Records that a person closed or reopened the issue whose post has this key.
    pub async fn record_manual_state(&self, repo: &Repo, key: &PostKey, state: IssueState) -> Result<()> {
        let repo = self.store.repo(repo.id).await?;
        let Some(mut issue) = self.issue_of(&repo, key).await? else { return Ok(()) };
        let Some(mut post) = self.store.post(repo.id, key).await? else { return Ok(()) };
        let is_closed_or_reopened = matches!(
            (issue.state, state),
            (IssueState::Open, IssueState::ClosedByPerson(_)) | (IssueState::ClosedByPerson(_), IssueState::Open)
        );
        if !is_closed_or_reopened {
            return Ok(());
        }
        let stored = issue.clone();
        issue.state = state;
        post.wanted.state = if state == IssueState::Open { PostState::Open } else { PostState::Closed };
        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        write.save_issue(repo.id, &mut issue, Some(&stored)).await?;
        write.set_wanted_post(repo.id, key, &post.wanted).await?;
        write.mark_sent(post.id, &post.wanted, post.remote).await?;
        Task::Issues.enqueue(&mut write, repo.id).await?;
        self.outbox.commit(write).await
    }
}
