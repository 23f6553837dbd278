//! Notices the jobs that died before our step or never started, so that the other lanes do not make a check green.

use super::artifacts::Artifacts;
use super::gaps::{Gaps, MissingLane};
use super::source::Source;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::Follower;
use crate::bot::sync::follow::{Sighting, unless_refused};
use crate::github::Repository;
use crate::model::{LaneId, Run};
use crate::store::Repo;
use crate::store::{Store, StoredRun};
use anyhow::Result;
use jiff::Timestamp;

pub struct DeadJobs<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub artifacts: Artifacts<'a>,
    pub follower: Follower<'a>,
    pub outbox: Outbox<'a>,
}

impl DeadJobs<'_> {
    /// Fetches a workflow run's artifacts, and then renews the notices of the results that it owes.
    pub async fn find_dead_jobs(&self, repo: &Repo, workflow_run: u64) -> Result<Option<Timestamp>> {
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(None) };
        if let Some(later) = self.artifacts.fetch_artifacts(repo, workflow_run).await? {
            return Ok(Some(later));
        }
        let source = Source::find(&github, repo, workflow_run).await?.filter(|source| source.run.is_finished());
        let Some((proposed, source)) = source.and_then(|source| Some((source.proposed()?, source))) else {
            return Ok(None);
        };
        let runs = match proposed.pr {
            Some(pr) => self.store.pr_runs(repo.id, pr).await?,
            None => self.store.merge_group_runs(repo.id, &proposed.commit).await?,
        };
        let at_commit = Vec::from_iter(runs.iter().filter(|stored| stored.run.commit == proposed.commit));
        let own = at_commit
            .iter()
            .map(|stored| &stored.run)
            .filter(|run| run.workflow_run.is_none_or(|id| id == workflow_run));
        let gaps = Gaps { workflow_run: &source.run, jobs: &source.jobs, runs: own.collect() };
        let missing =
            if gaps.has_unstarted_jobs() { self.missing_lanes(repo, &github, &at_commit).await? } else { Vec::new() };
        let notices = gaps.notices(&missing);
        if let Some(pr) = proposed.pr
            && !notices.is_empty()
        {
            self.follower.follow_pr(repo, pr, Sighting::Push).await?;
        }

        let earlier = self.store.notices_of(repo.id, &proposed).await?;
        let mut write = self.store.write_in(repo.id).await?;
        for notice in earlier.iter().filter(|notice| gaps.replaces(&notice.key)) {
            write.clear_notice(repo.id, &notice.key).await?;
        }
        for (key, message) in &notices {
            write.set_notice(repo.id, key, Some(&proposed), message).await?;
        }
        Task::review(&proposed).enqueue(&mut write, repo.id).await?;
        self.outbox.commit(write).await.map(|()| None)
    }

    /// The lanes that block and that pushes run, without those that have a run `at_commit`.
    async fn missing_lanes(
        &self,
        repo: &Repo,
        github: &Repository,
        at_commit: &[&StoredRun],
    ) -> Result<Vec<MissingLane>> {
        let mut missing = Vec::new();
        for stored in self.store.lanes(repo.id).await? {
            let has_reported = at_commit.iter().any(|own| own.lane == stored.id);
            if has_reported || stored.retired || repo.policy.is_advisory(&stored.lane) {
                continue;
            }
            let Some(last) = self.last_push(repo, stored.id).await? else { continue };
            let job = match last.jobs().next() {
                Some(job) => unless_refused(github.job(job).await)?,
                None => None,
            };
            missing.push(MissingLane { lane: stored.lane, job });
        }
        Ok(missing)
    }

    /// A lane's latest run of a PR or else of a push to trunk. A fork can make up any lane.
    async fn last_push(&self, repo: &Repo, lane: LaneId) -> Result<Option<Run>> {
        let (of_prs, of_trunk) = (self.store.latest_pr_runs(lane).await?, self.store.history(repo.id, lane).await?);
        let of_trunk = of_trunk.runs.iter().rev().map(|stored| &**stored).filter(|stored| stored.run.is_push());
        let is_telling = |stored: &&StoredRun| stored.run.is_trusted && !stored.run.is_backfill;
        Ok(of_prs.iter().chain(of_trunk).find(is_telling).map(|stored| stored.run.clone()))
    }
}
