//! Asks GitHub how things stand. Webhooks come late and out of order, so they only say when to ask.

use super::Bot;
use super::task::Task;
use crate::model::{IssueState, Sha};
use crate::store::Repo;
use anyhow::Result;
use jiff::Timestamp;

impl Bot {
    /// Returns the PR's head, if it is news.
    pub(super) async fn follow_pr(&self, repo: &Repo, pr: u64) -> Result<Option<Sha>> {
        let Some(github) = self.on_github(repo) else { return Ok(None) };
        let pull = match github.pull(pr).await {
            Ok(Some(pull)) => pull,
            // A token that cannot read PRs can still post.
            Ok(None) | Err(crate::github::Error::Refused { .. }) => return Ok(None),
            Err(error) => return Err(error.into()),
        };
        let mut write = self.store.write_in(repo.id).await?;
        let before = write.pull(repo.id, pr).await?;
        let mut known = before.clone();
        known.closed = (pull.state == "closed").then(|| before.closed.unwrap_or_else(Timestamp::now));
        let moved = known.heads.last() != Some(&pull.head.sha);
        if moved {
            known.heads.retain(|head| *head != pull.head.sha);
            known.heads.push(pull.head.sha.clone());
            known.moved = Timestamp::now();
        }
        if known != before {
            write.save_pull(repo.id, pr, &known).await?;
            Task::Pr(pr).enqueue(&mut write, repo.id).await?;
            if write.requests(repo.id, None).await?.iter().any(|request| request.thread == pr) {
                Task::Requests.enqueue(&mut write, repo.id).await?;
            }
        }
        self.commit(write).await?;
        Ok(moved.then_some(pull.head.sha))
    }

    pub(super) async fn follow_issue(&self, repo: &Repo, number: u64) -> Result<()> {
        let (Some(github), Some(post)) = (self.on_github(repo), self.store.post_of_issue(repo.id, number).await?)
        else {
            return Ok(());
        };
        let state = if github.is_ended_by_person(number).await? {
            IssueState::ClosedByPerson(Timestamp::now())
        } else {
            IssueState::Open
        };
        // While our own reopening is on its way, GitHub still shows the close before it.
        if post.sent.is_some_and(|sent| sent.state == post.wanted.state) {
            self.respect(repo, &post.subject, state).await?;
        }
        Ok(())
    }

    pub(super) async fn follow_ancestry(&self, repo: &Repo, commit: &Sha) -> Result<()> {
        let Some(github) = self.on_github(repo) else { return Ok(()) };
        let line = github.line(commit).await?;
        let mut write = self.store.write_in(repo.id).await?;
        if write.add_ancestry(repo.id, &Vec::from_iter(&line)).await? {
            for lane in write.lanes(repo.id).await? {
                write.touch_lane(repo.id, &lane.lane, true).await?;
                Task::Lane(lane.id).enqueue(&mut write, repo.id).await?;
            }
            Task::Issues.enqueue(&mut write, repo.id).await?;
        }
        self.commit(write).await
    }
}
