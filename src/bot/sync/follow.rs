//! Asks GitHub how things stand. Webhooks come late and out of order, so they only say when to ask.

use crate::bot::issues::records::IssueRecords;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::github::Error;
use crate::github::PullRequest;
use crate::model::{IssueState, Sha, Thread};
use crate::store::KnownPull;
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;
use jiff::Timestamp;

/// Why a PR is looked at.
#[derive(Clone, Copy, PartialEq)]
pub enum Sighting {
    Push,
    /// Its head may be from before the repository had our step, so nothing is awaited for it.
    Other,
}

fn updated(before: &KnownPull, pull: &PullRequest, sighting: Sighting, now: Timestamp) -> KnownPull {
    let mut heads = before.heads.clone();
    let has_moved = heads.last().is_some_and(|head| *head != pull.head.sha);
    heads.retain(|head| *head != pull.head.sha);
    heads.push(pull.head.sha.clone());
    KnownPull {
        heads,
        pushed: if has_moved { Some(now) } else { before.pushed.or((sighting == Sighting::Push).then_some(now)) },
        closed: (pull.state == "closed").then(|| before.closed.unwrap_or(now)),
        author: pull.author().to_owned(),
        head_repo: pull.head.repo.as_ref().map(|repo| repo.id),
        from_fork: pull.is_from_fork(),
    }
}

/// Turns GitHub's refusal into an empty result.
/// A token that may not do one thing can still do the others.
pub fn unless_refused<T: Default>(outcome: Result<T, Error>) -> Result<T, Error> {
    match outcome {
        Err(refusal @ Error::Refused { .. }) => {
            tracing::warn!(%refusal, "cannot follow all that happened");
            Ok(T::default())
        }
        outcome => outcome,
    }
}

pub struct Follower<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub issue_records: IssueRecords<'a>,
    pub outbox: Outbox<'a>,
}

impl Follower<'_> {
    /// Stores a PR's head and state as GitHub has them, and returns what is then known.
    pub async fn follow_pr(&self, repo: &Repo, pr: u64, sighting: Sighting) -> Result<KnownPull> {
        let pull = match self.setup.github_for_reading(repo) {
            Some(github) => unless_refused(github.pull(pr).await)?,
            None => None,
        };
        let Some(pull) = pull else { return self.store.pull(repo.id, pr).await };
        let mut write = self.store.write_in(repo.id).await?;
        let before = write.pull(repo.id, pr).await?;
        let after = updated(&before, &pull, sighting, self.store.now());
        if after != before {
            write.save_pull(repo.id, pr, &after).await?;
            Task::Pr(pr).enqueue(&mut write, repo.id).await?;
            if after.heads.last() != before.heads.last() {
                Task::Pr(pr).hasten(&mut write, repo.id).await?;
            }
            if write.requests(repo.id, None).await?.iter().any(|request| request.thread == Thread::Pr(pr)) {
                Task::Requests.enqueue(&mut write, repo.id).await?;
            }
        }
        self.outbox.commit(write).await?;
        // The check of the commit that it has left passes to any other PR there.
        if let Some(left) = before.heads.last()
            && after != before
        {
            let others = self.store.pulls_at(repo.id, left).await?.into_iter().map(|(other, _)| Task::Pr(other));
            self.outbox.enqueue(repo.id, others.collect()).await?;
        }
        Ok(after)
    }

    /// Records whether a person has closed or reopened one of our issues.
    pub async fn follow_issue(&self, repo: &Repo, number: u64) -> Result<()> {
        let (Some(github), Some(post)) =
            (self.setup.github_for_reading(repo), self.store.post_of_issue(repo.id, number).await?)
        else {
            return Ok(());
        };
        let state = if github.is_ended_by_person(number).await? {
            IssueState::ClosedByPerson(self.store.now())
        } else {
            IssueState::Open
        };
        // While our own reopening is on its way, GitHub still shows the close before it.
        if post.sent.is_some_and(|sent| sent.state == post.wanted.state) {
            self.issue_records.record_manual_state(repo, &post.key, state).await?;
        }
        Ok(())
    }

    /// Stores the commits before `commit`. If that is news, every lane is judged again.
    pub async fn follow_ancestry(&self, repo: &Repo, commit: &Sha) -> Result<()> {
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(()) };
        let ancestry = github.line(commit).await?;
        let mut write = self.store.write_in(repo.id).await?;
        if write.add_ancestry(repo.id, &Vec::from_iter(&ancestry)).await? {
            for lane in write.lanes(repo.id).await? {
                write.touch_lane(repo.id, &lane.lane, true).await?;
                Task::Lane(lane.id).enqueue(&mut write, repo.id).await?;
            }
            Task::Issues.enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }
}
