//! What follows when a workflow run ends.

use super::authorize::check_owner;
use super::dead_jobs::DeadJobs;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::unless_refused;
use crate::github::actions::{WorkflowRun, have_ended_well};
use crate::model::{EventKey, LaneId, Sha};
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;

pub fn ending(run: &WorkflowRun) -> EventKey {
    EventKey::WorkflowEnded { run: run.id, attempt: run.attempt() }
}

pub struct WorkflowRuns<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub dead_jobs: DeadJobs<'a>,
    pub outbox: Outbox<'a>,
}

impl WorkflowRuns<'_> {
    /// Queues what a finished workflow run calls for. Most are not ours, so each costs as little as it can.
    pub async fn receive_workflow_run(&self, repo: &Repo, run: &WorkflowRun) -> Result<()> {
        let mut tasks = vec![Task::Requests];
        if let Some(commit) = &run.head_sha {
            let may_have_dead_jobs =
                run.conclusion.as_deref() != Some("success") || self.store.has_notice_at(repo.id, commit).await?;
            match run.event.as_str() {
                "pull_request" | "merge_group" if may_have_dead_jobs => tasks.push(Task::DeadJobs(run.id)),
                "pull_request" | "merge_group" => tasks.push(Task::Artifacts(run.id)),
                _ if run.head_branch.as_ref().is_none_or(|branch| repo.tracks(branch)) => {
                    tasks.push(Task::Artifacts(run.id))
                }
                _ => {}
            }
            tasks.push(Task::Workflows(commit.clone()));
            // Its jobs have stopped settling.
            tasks.extend(self.store.prs_at(repo.id, commit).await?.into_iter().map(Task::Pr));
            tasks.extend((run.event == "merge_group").then(|| Task::MergeGroup(commit.clone())));
        }
        let mut write = self.store.write_in(repo.id).await?;
        write.record_event(repo.id, &ending(run)).await?;
        for task in tasks {
            task.enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }

    /// The PRs and the merge group at a commit that have results, but not from every lane.
    async fn reviews_that_may_wait(&self, repo: &Repo, commit: &Sha) -> Result<Vec<Task>> {
        let mut proposals =
            vec![(Task::MergeGroup(commit.clone()), self.store.merge_group_runs(repo.id, commit).await?)];
        for pr in self.store.prs_at(repo.id, commit).await? {
            proposals.push((Task::Pr(pr), self.store.pr_runs(repo.id, pr).await?));
        }
        let lanes = self.store.lanes(repo.id).await?;
        proposals.retain(|(_, runs)| {
            let has_reported =
                |lane: LaneId| runs.iter().any(|stored| stored.lane == lane && stored.run.commit == *commit);
            !runs.is_empty() && lanes.iter().any(|lane| !lane.retired && !has_reported(lane.id))
        });
        Ok(proposals.into_iter().map(|(review, _)| review).collect())
    }

    /// Ends the wait for the lanes of other PRs once the workflows of `commit` have ended, and for those of earlier
    /// pushes if they ended well.
    pub async fn follow_workflows(&self, repo: &Repo, commit: &Sha) -> Result<()> {
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(()) };
        let waiting = self.reviews_that_may_wait(repo, commit).await?;
        let ended_well = EventKey::WorkflowsEndedWell(commit.clone());
        if waiting.is_empty() || self.store.event_time(repo.id, &ended_well).await?.is_some() {
            return Ok(());
        }
        let listed = github.workflow_runs_at(commit).await.map(Some);
        let Some(mut workflow_runs) = unless_refused(listed)? else { return Ok(()) };
        if !workflow_runs.is_empty() && !workflow_runs.iter().any(WorkflowRun::is_finished) {
            return Ok(());
        }
        // Anyone can run workflows of the same commit from a fork.
        let pulls = self.store.pulls_at(repo.id, commit).await?;
        let head_repo = check_owner(&pulls).and_then(|(_, pull)| pull.head_repo);
        workflow_runs
            .retain(|run| head_repo.is_none() || run.head_repository.as_ref().map(|repo| repo.id) == head_repo);
        if !workflow_runs.iter().all(WorkflowRun::is_finished) {
            return Ok(());
        }
        // A fork's results may still lie in an artifact, and a job that died must be noted before the wait ends.
        for run in &workflow_runs {
            match run.has_ended_well() || run.is_replaced(&workflow_runs) {
                true => self.dead_jobs.artifacts.fetch_artifacts(repo, run.id).await?,
                false => self.dead_jobs.find_dead_jobs(repo, run.id).await?,
            };
        }
        let mut write = self.store.write_in(repo.id).await?;
        write.record_event(repo.id, &EventKey::WorkflowsEnded(commit.clone())).await?;
        if have_ended_well(&workflow_runs) {
            write.record_event(repo.id, &EventKey::LanesOfPrsSeen).await?;
            write.record_event(repo.id, &ended_well).await?;
        }
        for review in waiting {
            review.enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }
}
