//! Notices the jobs that died before our step, so that the other lanes do not make a check green.

use super::artifacts::Artifacts;
use super::source::Source;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::Follower;
use crate::bot::sync::follow::Sighting;
use crate::github::actions::dead_jobs;
use crate::model::NoticeKey;
use crate::model::text::shorten;
use crate::store::Repo;
use crate::store::Store;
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
    /// Fetches a workflow run's artifacts, and then replaces the notices of its workflow's dead jobs.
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
        let own = runs.iter().map(|stored| &stored.run).filter(|run| run.commit == proposed.commit);
        let parts = own.filter(|run| run.workflow_run.is_none_or(|id| id == workflow_run)).flat_map(|run| &run.parts);
        // An upload that does not name its job may be any job's.
        let reported: Option<Vec<u64>> = parts.map(|part| part.job).collect();
        let dead =
            reported.map(|reported| dead_jobs(&source.jobs, source.run.attempt(), &reported)).unwrap_or_default();
        if let Some(pr) = proposed.pr
            && !dead.is_empty()
        {
            self.follower.follow_pr(repo, pr, Sighting::Push).await?;
        }

        let (workflow, earlier) =
            (source.run.workflow_id.unwrap_or_default(), self.store.notices_of(repo.id, &proposed).await?);
        let mut write = self.store.write_in(repo.id).await?;
        for notice in earlier
            .iter()
            .filter(|notice| matches!(notice.key, NoticeKey::DeadJob { workflow: own, .. } if own == workflow))
        {
            write.clear_notice(repo.id, &notice.key).await?;
        }
        for job in dead {
            let name = shorten(&job.name, 100);
            let message = format!("The job `{name}` ended with no results. Its log says why.");
            write
                .set_notice(repo.id, &NoticeKey::DeadJob { workflow, job: job.id, name }, Some(&proposed), &message)
                .await?;
        }
        Task::review(&proposed).enqueue(&mut write, repo.id).await?;
        self.outbox.commit(write).await.map(|()| None)
    }
}
