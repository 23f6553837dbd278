//! Finds the job that an upload came from, where the job could not say: Enterprise Server has no `job.check_run_id`.

use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::unless_refused;
use crate::github::actions::job_on_runner;
use crate::model::{EventKey, Manifest, RunId, Shard};
use crate::store::{Repo, Store};
use anyhow::Result;
use jiff::Timestamp;

/// The task that looks for an upload's job, if it needs one and says enough.
pub fn search_for(run: RunId, manifest: &Manifest) -> Option<Task> {
    let can_be_found = manifest.workflow_run.is_some() && manifest.runner.is_some();
    let is_needed = manifest.job.is_none() && manifest.trial_of.is_none() && !manifest.backfill;
    let shard = manifest.shard.unwrap_or(Shard::WHOLE);
    (is_needed && can_be_found).then_some(Task::FindJob { run, shard, started: manifest.started })
}

pub struct JobIds<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
}

impl JobIds<'_> {
    /// Records the job that a shard's runner had when the shard began.
    pub async fn find_job(&self, repo: &Repo, id: RunId, shard: Shard, started: Option<Timestamp>) -> Result<()> {
        let workflow_run = self.store.run(id).await?.and_then(|stored| stored.run.workflow_run);
        let Some((github, workflow_run)) = self.setup.github_for_reading(repo).zip(workflow_run) else { return Ok(()) };
        let jobs = unless_refused(github.jobs(workflow_run).await)?;

        let mut write = self.store.write_in(repo.id).await?;
        // Read again under the lock, since another shard may have joined it.
        let Some(mut stored) = write.run(id).await? else { return Ok(()) };
        let attempt = stored.run.attempt;
        let Some(part) = stored.run.parts.iter_mut().find(|part| part.shard == shard) else { return Ok(()) };
        let found = part.runner.as_ref().and_then(|runner| job_on_runner(&jobs, attempt, runner, started));
        let Some(job) = found else { return Ok(()) };
        part.job = Some(job.id);
        if stored.run.role.base().is_none()
            && let Some(lane) = write.lanes(repo.id).await?.into_iter().find(|lane| lane.id == stored.lane)
        {
            stored.revision = write.touch_lane(repo.id, &lane.lane, true).await?.1;
        }
        write.save_run(&stored).await?;
        self.outbox.commit(write).await?;

        // A retest can be asked for now, and a job with no results told from this one.
        let Some(proposed) = stored.run.proposed() else { return Ok(()) };
        let ended = self.store.event_time(repo.id, &EventKey::WorkflowEnded { run: workflow_run, attempt }).await?;
        let tasks = [Task::review(&proposed)].into_iter().chain(ended.map(|_| Task::DeadJobs(workflow_run)));
        self.outbox.enqueue(repo.id, tasks.collect()).await
    }
}
