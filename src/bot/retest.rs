//! `/retest`: runs the jobs of a PR's failing lanes again.

use super::Bot;
use super::task::Task;
use crate::model::Conclusion;
use crate::store::Repo;
use anyhow::Result;
use std::collections::BTreeSet;

impl Bot {
    pub(super) async fn retest(&self, repo: &Repo, pr: u64, comment: u64, login: &str) -> Result<()> {
        let Some(github) = self.on_github(repo) else { return Ok(()) };
        if !github.can_write(login).await? {
            return Ok(());
        }
        let proposal = self.proposal(repo, &self.store.pr_runs(repo.id, pr).await?).await?;
        let failing = proposal
            .iter()
            .flat_map(|proposal| &proposal.judgements)
            .filter(|each| each.verdict.conclusion != Conclusion::Success);
        let jobs: BTreeSet<u64> =
            failing.flat_map(|judgement| &judgement.run.parts).filter_map(|part| part.job).collect();
        github.react(comment, if jobs.is_empty() { "confused" } else { "eyes" }).await?;
        self.enqueue(repo.id, jobs.into_iter().map(|job| Task::Rerun { job }).collect()).await
    }

    pub(super) async fn rerun(&self, repo: &Repo, job: u64) -> Result<()> {
        let Some(github) = self.on_github(repo) else { return Ok(()) };
        Ok(github.rerun_job(job).await?)
    }
}
