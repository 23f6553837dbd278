//! Queues a review of the PRs and merge groups that new evidence may bear on.

use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::judge::runs::affected_pulls::{EffectOnPull, NewTrunkRun};
use crate::model::{LaneId, RunId, Status, Statuses};
use crate::store::Store;
use crate::store::{ActiveRun, Repo, Want};
use anyhow::Result;
use jiff::SignedDuration;

/// A PR that has not run for this long is not judged again when trunk moves.
const ACTIVE: SignedDuration = SignedDuration::from_hours(30 * 24);

pub struct Rejudging<'a> {
    pub store: &'a Store,
    pub outbox: Outbox<'a>,
}

impl Rejudging<'_> {
    /// Queues a review of each active PR and merge group for which another one's run can stand in for its base.
    pub async fn rejudge_peers(&self, repo: &Repo, lane: LaneId) -> Result<()> {
        let untested = self.store.proposals_open_to_peers(lane, self.store.now() - ACTIVE).await?;
        let tasks: Vec<Task> =
            untested.into_iter().map(|(pr, commit)| pr.map_or(Task::MergeGroup(commit), Task::Pr)).collect();
        if tasks.is_empty() { Ok(()) } else { self.outbox.enqueue(repo.id, tasks).await }
    }

    /// Queues a review of each PR and merge group that has run on this lane lately.
    pub async fn rejudge_proposals(&self, repo: &Repo, lane: LaneId) -> Result<()> {
        let active = self.store.active_pr_runs(lane, self.store.now() - ACTIVE).await?;
        self.rejudge(repo, lane, active).await
    }

    /// The same, but for the PRs that a new trunk run tells nothing of.
    pub async fn rejudge_affected(&self, repo: &Repo, run: RunId) -> Result<()> {
        let Some(stored) = self.store.run(run).await? else { return Ok(()) };
        let history = self.store.history(repo.id, stored.lane).await?;
        let active = self.store.active_pr_runs(stored.lane, self.store.now() - ACTIVE).await?;
        if active.is_empty() {
            return self.rejudge(repo, stored.lane, active).await;
        }
        let timeline = history.timeline();
        let new_run = NewTrunkRun::new(&stored.run, &timeline, &repo.policy);
        let bearing = |pr: &'_ ActiveRun| {
            new_run.effect_on(&pr.base, pr.received, pr.gist.as_ref().map(|gist| (gist, pr.has_unknown)))
        };
        let (mut affected, mut red) = (Vec::new(), Vec::new());
        for pr in active {
            match bearing(&pr) {
                EffectOnPull::Direct => affected.push(pr),
                EffectOnPull::ThroughChangedTests => red.push(pr),
                EffectOnPull::None => {}
            }
        }
        if let Some(previous) = new_run.previous
            && !red.is_empty()
        {
            affected.extend(self.red_where_trunk_changed(red, [previous.id, run]).await?);
        }
        self.rejudge(repo, stored.lane, affected).await
    }

    /// Those that fail a test whose status differs between two trunk runs.
    async fn red_where_trunk_changed(
        &self,
        mut prs: Vec<ActiveRun>,
        [before, after]: [RunId; 2],
    ) -> Result<Vec<ActiveRun>> {
        let trunk = self.store.results(&[before, after], Want::Statuses).await?;
        let (changed, mut found) = (trunk[&after].differing(&trunk[&before])?, Vec::new());
        while !changed.is_empty() && !prs.is_empty() {
            let batch = prs.split_off(prs.len().saturating_sub(50));
            let results =
                self.store.results_of(&Vec::from_iter(batch.iter().map(|pr| pr.id)), Want::Statuses, &changed).await?;
            let is_affected =
                |pr: &ActiveRun| changed.iter().any(|test| results[&pr.id].status(*test).is_some_and(Status::is_red));
            found.extend(batch.into_iter().filter(is_affected));
        }
        Ok(found)
    }

    /// Merge groups are few, and always reviewed.
    async fn rejudge(&self, repo: &Repo, lane: LaneId, prs: Vec<ActiveRun>) -> Result<()> {
        let groups = self.store.active_merge_groups(lane, self.store.now() - SignedDuration::from_hours(24)).await?;
        let mut tasks: Vec<Task> =
            prs.iter().map(|run| Task::Pr(run.pr)).chain(groups.into_iter().map(Task::MergeGroup)).collect();
        tasks.dedup();
        if tasks.is_empty() { Ok(()) } else { self.outbox.enqueue(repo.id, tasks).await }
    }
}
