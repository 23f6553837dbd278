//! Fetches the bundles that a PR's jobs left as artifacts, as a fork's must. Their author may be
//! anyone, so only GitHub says where they belong.

use super::task::Task;
use super::{Bot, Refusal};
use crate::formats::bundle;
use crate::github::actions::{Artifact, Job, WorkflowRun};
use crate::github::{Error, PullRequest, Repository};
use crate::judge::trust::{Vouched, vouch};
use crate::model::{Invalid, Manifest};
use crate::store::Repo;
use anyhow::Result;
use jiff::Timestamp;

const MOST_BYTES: u64 = 256 << 20;
const MOST_BYTES_A_RUN: u64 = 4 << 30;

/// A workflow run, with the PRs whose head it tested.
struct Source<'a> {
    github: &'a Repository,
    run: WorkflowRun,
    pulls: Vec<PullRequest>,
    jobs: Vec<Job>,
}

impl<'a> Source<'a> {
    /// `None` unless the run is of a PR's present head.
    async fn find(github: &'a Repository, run: u64) -> Result<Option<Self>> {
        let Some(run) = github.workflow_run(run).await?.filter(|run| run.event == "pull_request") else {
            return Ok(None);
        };
        let (Some(from), Some(branch)) = (&run.head_repository, &run.head_branch) else { return Ok(None) };
        let mut pulls =
            github.pulls_from(from.full_name.as_str().split('/').next().unwrap_or_default(), branch).await?;
        pulls.retain(|pull| {
            Some(&pull.head.sha) == run.head_sha.as_ref()
                && pull.head.repo.as_ref().is_some_and(|repo| repo.id == from.id)
        });
        pulls.sort_by_key(|pull| pull.state != "open");
        if pulls.is_empty() {
            return Ok(None);
        }
        Ok(Some(Self { github, jobs: github.jobs(run.id, "all").await?, run, pulls }))
    }

    async fn vouch(&self, said: Manifest) -> Result<Manifest> {
        let pull = self.pulls.iter().find(|pull| Some(pull.number) == said.pr).unwrap_or(&self.pulls[0]);
        let job = self.jobs.iter().find(|job| Some(job.id) == said.job);
        // The base that was tested can be newer than the one GitHub keeps with the PR.
        let base = match &said.base {
            Some(base) if self.github.is_on_branch(base, &pull.base.branch).await? => base.clone(),
            _ => pull.base.sha.clone(),
        };
        let now = Timestamp::now();
        let github = Vouched {
            pr: pull.number,
            head: pull.head.sha.clone(),
            changed: self.github.changed_files(&base, &pull.head.sha).await?,
            base,
            target: pull.base.branch.clone(),
            workflow_run: self.run.id,
            attempt: job.and_then(|job| job.run_attempt).unwrap_or(self.run.attempt()),
            job: job.map(|job| job.id),
            runner: job.and_then(|job| job.runner_name.clone()),
            between: (job.and_then(|job| job.started_at).or(self.run.run_started_at).unwrap_or(now), now),
        };
        Ok(vouch(said, github))
    }
}

impl Bot {
    pub(super) async fn fetch_artifacts(&self, repo: &Repo, run: u64) -> Result<()> {
        let Some(github) = self.on_github(repo) else { return Ok(()) };
        let (mut new, mut bytes) = (Vec::new(), 0_u64);
        for artifact in
            github.artifacts(run).await?.into_iter().filter(|it| it.name.starts_with("kernelwatch") && !it.expired)
        {
            bytes = bytes.saturating_add(artifact.size_in_bytes.min(MOST_BYTES));
            if self.store.event_time(repo.id, &format!("artifact {}", artifact.id)).await?.is_none() {
                new.push((bytes <= MOST_BYTES_A_RUN && artifact.size_in_bytes <= MOST_BYTES, artifact));
            }
        }
        if new.is_empty() {
            return Ok(());
        }
        let Some(source) = Source::find(&github, run).await? else { return Ok(()) };
        for pull in &source.pulls {
            self.follow_pr(repo, pull.number).await?;
        }
        for (fits, artifact) in new {
            let too_large = || {
                Err(Invalid("it is over the limit of 256 MiB an artifact or 4 GiB a workflow run".to_owned()).into())
            };
            let refusal = match if fits { self.take_artifact(repo, &source, &artifact).await } else { too_large() } {
                Err(Refusal::Fault(error)) if !matches!(error.downcast_ref(), Some(Error::Refused { .. })) => {
                    return Err(error);
                }
                outcome => outcome.err(),
            };
            let mut write = self.store.write_in(repo.id).await?;
            write.record_event(repo.id, &format!("artifact {}", artifact.id)).await?;
            // A lane that cannot be read must not leave the others to make the PR green. An attempt
            // starts afresh, since artifacts do not say which job made them.
            let subject = |attempt: u32| format!("an artifact of workflow run {run}, attempt {attempt}");
            for earlier in 1..source.run.attempt().min(100) {
                write.clear_notice(repo.id, &subject(earlier)).await?;
            }
            if let Some(refusal) =
                refusal.filter(|_| artifact.created_at.is_none_or(|made| Some(made) >= source.run.run_started_at))
            {
                let message = format!("The artifact `{}` was refused: {refusal}", artifact.name);
                write
                    .set_notice(repo.id, &subject(source.run.attempt()), source.run.head_sha.as_ref(), &message)
                    .await?;
            }
            Task::Pr(source.pulls[0].number).enqueue(&mut write, repo.id).await?;
            self.commit(write).await?;
        }
        Ok(())
    }

    async fn take_artifact(&self, repo: &Repo, source: &Source<'_>, artifact: &Artifact) -> Result<(), Refusal> {
        let file = source.github.download(artifact.id, MOST_BYTES).await.map_err(anyhow::Error::from)?;
        let bundles = tokio::task::block_in_place(|| bundle::in_artifact(&artifact.name, file, MOST_BYTES))?;
        if bundles.is_empty() {
            return Err(Invalid("it has no bundle".to_owned()).into());
        }
        for mut file in bundles {
            let said = tokio::task::block_in_place(|| bundle::manifest(&artifact.name, &mut file))?;
            self.read_and_store(repo, artifact.name.clone(), source.vouch(said).await?, file).await?;
        }
        Ok(())
    }
}
