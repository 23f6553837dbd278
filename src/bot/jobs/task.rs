//! What a job asks for. Any task may run twice.

use crate::bot::commands::order::Order;
use crate::model::IssueId;
use crate::model::Proposed;
use crate::model::Role;
use crate::model::RunId;
use crate::model::{LaneId, PostKey, RepoId, Sha, Shard};
use crate::store::StoredRun;
use crate::store::{Queue, Write};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// The work of one job. Stored as JSON, which is also the key that merges equal jobs.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Task {
    /// Trunk has new evidence for whatever is judged against this lane.
    Lane(LaneId),
    /// The same, where all the news is this one run.
    TrunkRun(RunId),
    /// Brings the issues up to date with trunk.
    Issues,
    /// A PR or merge group has new evidence for the others on this lane whose base has no run.
    Peers(LaneId),
    /// Judges a PR, and computes its comment and check.
    Pr(u64),
    /// Judges a merge group, and computes its check.
    MergeGroup(Sha),
    /// Sends a post to GitHub.
    Deliver(PostKey),
    /// Looks an issue's background up, and then sends the issue.
    Research(IssueId),
    /// Tells the PR that an issue's proved culprit came with.
    TellCulprit(IssueId),
    /// Carries out a person's commands.
    Order(Order),
    /// Sends the runs that have been asked for, and watches them.
    Requests,
    /// Asks GitHub for the head and state of a PR that has had a push.
    FollowPr(u64),
    /// The same, after any other activity on it.
    LookAtPr(u64),
    /// Asks whether a person has closed or reopened the issue with this number.
    FollowIssue(u64),
    /// Asks for the commits before this one.
    Ancestry(Sha),
    /// Fetches the bundles that this workflow run left.
    Artifacts(u64),
    /// The same, and then looks for its jobs that died before they sent results.
    DeadJobs(u64),
    /// Looks for the job that a shard of a run came from.
    FindJob { run: RunId, shard: Shard, started: Option<Timestamp> },
    /// Asks whether the workflows of a PR's commit have ended well, if it waits for a lane.
    Workflows(Sha),
    /// Asks GitHub for the repository's name, visibility and default branch.
    Describe,
    /// Makes up for webhooks that never came.
    CatchUp,
}

impl Task {
    /// The reviews that are due once a run has come, or has got more evidence.
    pub fn after_change_of(StoredRun { lane, run, .. }: &StoredRun) -> Vec<Self> {
        let peers = run.is_trusted.then_some(Self::Peers(*lane));
        match run.role {
            Role::Pr { pr, .. } => [Self::Pr(pr)].into_iter().chain(peers).collect(),
            Role::MergeGroup { .. } => [Self::MergeGroup(run.commit.clone())].into_iter().chain(peers).collect(),
            Role::Branch { .. } | Role::Control { .. } | Role::Trial { .. } => vec![Self::Issues, Self::Lane(*lane)],
        }
    }

    pub fn review(proposed: &Proposed) -> Self {
        proposed.pr.map_or_else(|| Self::MergeGroup(proposed.commit.clone()), Self::Pr)
    }

    fn queue(&self) -> Queue {
        match self {
            Self::Lane(_) | Self::TrunkRun(_) | Self::Peers(_) | Self::Issues | Self::Pr(_) | Self::MergeGroup(_) => {
                Queue::Judging
            }
            Self::Deliver(_)
            | Self::Research(_)
            | Self::TellCulprit(_)
            | Self::Order(_)
            | Self::Requests
            | Self::FollowPr(_)
            | Self::LookAtPr(_)
            | Self::DeadJobs(_)
            | Self::FollowIssue(_)
            | Self::Ancestry(_)
            | Self::Artifacts(_)
            | Self::FindJob { .. }
            | Self::Workflows(_)
            | Self::Describe
            | Self::CatchUp => Queue::GitHub,
        }
    }

    /// Has it tried again at once, if it waits after a fault. That fault may have gone with the commit that it was about.
    pub async fn hasten(&self, write: &mut Write, repo: RepoId) -> Result<()> {
        write.hasten(repo, &serde_json::to_string(self)?).await
    }

    /// Adds this task to its queue, as part of the transaction.
    pub async fn enqueue(&self, write: &mut Write, repo: RepoId) -> Result<()> {
        write.enqueue(repo, self.queue(), &serde_json::to_string(self)?).await
    }
}
