//! What a job asks for. Any task may run twice.

use super::Bot;
use super::commands::Order;
use crate::model::{LaneId, Post, RepoId, Sha};
use crate::store::{Queue, Repo, Write};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Stored as JSON, which is also the key that merges equal jobs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// Trunk has new evidence for whatever is judged against this lane.
    Lane(LaneId),
    Issues,
    Pr(u64),
    MergeGroup(Sha),
    /// Sends the post with this subject.
    Deliver(String),
    Obey(Order),
    /// Sends the runs that have been asked for, and watches them.
    Requests,
    /// Asks GitHub for a PR's head and state.
    FollowPr(u64),
    /// Asks whether a person has closed or reopened the issue with this number.
    FollowIssue(u64),
    /// Asks for the commits before this one.
    Ancestry(Sha),
    /// Fetches the bundles that this workflow run left.
    Artifacts(u64),
    CatchUp,
}

impl Task {
    fn queue(&self) -> Queue {
        match self {
            Self::Lane(_) | Self::Issues | Self::Pr(_) | Self::MergeGroup(_) => Queue::Judging,
            Self::Deliver(_)
            | Self::Obey(_)
            | Self::Requests
            | Self::FollowPr(_)
            | Self::FollowIssue(_)
            | Self::Ancestry(_)
            | Self::Artifacts(_)
            | Self::CatchUp => Queue::GitHub,
        }
    }

    pub async fn enqueue(&self, write: &mut Write, repo: RepoId) -> Result<()> {
        write.enqueue(repo, self.queue(), &serde_json::to_string(self)?, Timestamp::now()).await
    }
}

impl Bot {
    /// Commits, and wakes the workers for the jobs that the transaction queued.
    pub(super) async fn commit(&self, write: Write) -> Result<()> {
        write.commit().await?;
        self.wake.send_replace(());
        Ok(())
    }

    pub(super) async fn enqueue(&self, repo: RepoId, tasks: Vec<Task>) -> Result<()> {
        let mut write = self.store.write_in(repo).await?;
        for task in tasks {
            task.enqueue(&mut write, repo).await?;
        }
        self.commit(write).await
    }

    /// Records what a post should say, and queues its delivery if that is news.
    pub(super) async fn want(&self, write: &mut Write, repo: &Repo, subject: String, post: &Post) -> Result<()> {
        if write.want_post(repo.id, &subject, post).await? && self.sends_posts(repo) {
            Task::Deliver(subject).enqueue(write, repo.id).await?;
        }
        Ok(())
    }
}
