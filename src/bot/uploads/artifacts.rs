//! Fetches the bundles that jobs left as artifacts: a fork's, and any that could not reach the server.

use super::allowance::{Spender, WINDOW};
use super::ingest::Refusal;
use super::intake::Intake;
use super::source::Source;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::sync::follow::Follower;
use crate::bot::sync::follow::Sighting;
use crate::bot::uploads::allowance::Allowance;
use crate::formats::bundle;
use crate::github::actions::Artifact;
use crate::github::{Error, Repository};
use crate::model::{EventKey, Invalid, Manifest, NoticeKey};
use crate::store::Repo;
use crate::store::Store;
use anyhow::Result;
use jiff::Timestamp;
use std::fs::File;

const MAX_ARTIFACT_BYTES: u64 = 256 << 20;
const MAX_WORKFLOW_RUN_BYTES: u64 = 4 << 30;

/// An artifact that has not been fetched before.
struct NewArtifact {
    artifact: Artifact,
    within_limits: bool,
}

/// The bundles in an artifact, each with what it says of itself.
async fn download(github: &Repository, new: &NewArtifact) -> Result<Vec<(Manifest, File)>, Refusal> {
    let Artifact { id, name, .. } = &new.artifact;
    if !new.within_limits {
        return Err(Invalid("it is over the limit of 256 MiB an artifact or 4 GiB a workflow run".to_owned()).into());
    }
    let file = github.download(*id, MAX_ARTIFACT_BYTES).await.map_err(anyhow::Error::from)?;
    tokio::task::block_in_place(|| {
        let bundles = bundle::in_artifact(name, file, MAX_ARTIFACT_BYTES)?;
        if bundles.is_empty() {
            return Err(Invalid("it has no bundle".to_owned()).into());
        }
        bundles.into_iter().map(|mut file| Ok((bundle::manifest(name, &mut file)?, file))).collect()
    })
}

fn refusal_key(source: &Source<'_>, artifact: &Artifact) -> NoticeKey {
    let workflow_run = source.run.id;
    if let Some(job) = artifact.job().filter(|id| source.jobs.iter().any(|job| job.id == *id)) {
        return NoticeKey::ArtifactOfJob { workflow_run, job };
    }
    let is_older = artifact.created_at.is_some_and(|created| Some(created) < source.run.run_started_at);
    NoticeKey::Artifact { workflow_run, attempt: (source.run.attempt() - u32::from(is_older)).max(1) }
}

/// A fault that may pass fails the job, so that it is tried again.
fn unless_passing<T>(outcome: Result<T, Refusal>) -> Result<Result<T, Refusal>> {
    match outcome {
        Err(Refusal::Fault(error)) if !matches!(error.downcast_ref(), Some(Error::Refused { .. })) => Err(error),
        outcome => Ok(outcome),
    }
}

pub struct Artifacts<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub allowance: &'a Allowance,
    pub follower: Follower<'a>,
    pub intake: Intake<'a>,
    pub outbox: Outbox<'a>,
}

impl Artifacts<'_> {
    /// Stores the bundles in a workflow run's new artifacts. Returns when to come back for those that must wait.
    pub async fn fetch_artifacts(&self, repo: &Repo, workflow_run: u64) -> Result<Option<Timestamp>> {
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(None) };
        let new_artifacts = self.new_artifacts(repo, &github, workflow_run).await?;
        if new_artifacts.is_empty() {
            return Ok(None);
        }
        let Some(mut source) = Source::find(&github, repo, workflow_run).await? else { return Ok(None) };
        for pull in &source.pulls {
            self.follower.follow_pr(repo, pull.number, Sighting::Push).await?;
        }
        for new in new_artifacts {
            let fork = source.pulls.first().filter(|pull| pull.is_from_fork());
            let spender = fork.map(|pull| Spender { repo: repo.id, pr: pull.number, author: pull.author().to_owned() });
            if spender.is_some_and(|spender| !self.allowance.spend(spender, self.store.now())) {
                self.record_wait(
                    repo,
                    &source,
                    Some("This fork is at its limit of artifacts for the hour. The rest are fetched later."),
                )
                .await?;
                return Ok(Some(self.store.now() + WINDOW));
            }
            let refusal = match unless_passing(download(&github, &new).await)? {
                Ok(bundles) => {
                    unless_passing(self.take_bundles(repo, &mut source, &new.artifact, bundles).await)?.err()
                }
                Err(refusal) => new.artifact.job().is_some().then_some(refusal),
            };
            self.record_fetch(repo, &source, &new.artifact, refusal).await?;
        }
        self.record_wait(repo, &source, None).await.map(|()| None)
    }

    /// Artifacts that were fetched earlier are left out, but count towards the workflow run's limit.
    async fn new_artifacts(&self, repo: &Repo, github: &Repository, workflow_run: u64) -> Result<Vec<NewArtifact>> {
        let mut artifacts = github.artifacts(workflow_run).await?;
        artifacts.retain(|artifact| artifact.name.starts_with("kernelwatch") && !artifact.expired);
        artifacts.sort_by_key(|artifact| artifact.job().is_none());
        let (mut new_artifacts, mut total_bytes) = (Vec::new(), 0_u64);
        for artifact in artifacts {
            total_bytes = total_bytes.saturating_add(artifact.size_in_bytes.min(MAX_ARTIFACT_BYTES));
            let within_limits = total_bytes <= MAX_WORKFLOW_RUN_BYTES && artifact.size_in_bytes <= MAX_ARTIFACT_BYTES;
            if self.store.event_time(repo.id, &EventKey::ArtifactFetched(artifact.id)).await?.is_none() {
                new_artifacts.push(NewArtifact { artifact, within_limits });
            }
        }
        Ok(new_artifacts)
    }

    async fn take_bundles(
        &self,
        repo: &Repo,
        source: &mut Source<'_>,
        artifact: &Artifact,
        bundles: Vec<(Manifest, File)>,
    ) -> Result<(), Refusal> {
        for (claimed, file) in bundles {
            let manifest = source.vouch(claimed, self.store.now()).await?;
            self.intake.read_and_store(repo, artifact.name.clone(), manifest, file).await?;
        }
        Ok(())
    }

    /// Marks an artifact as fetched, with a notice if it was refused.
    async fn record_fetch(
        &self,
        repo: &Repo,
        source: &Source<'_>,
        artifact: &Artifact,
        refusal: Option<Refusal>,
    ) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        write.record_event(repo.id, &EventKey::ArtifactFetched(artifact.id)).await?;
        // A lane that cannot be read must not leave the others to make the PR green.
        if let Some(refusal) = refusal {
            let message = format!("The artifact `{}` was refused: {refusal}", artifact.name);
            write.set_notice(repo.id, &refusal_key(source, artifact), source.proposed().as_ref(), &message).await?;
            // Its job may have been run again since.
            Task::DeadJobs(source.run.id).enqueue(&mut write, repo.id).await?;
        }
        if let Some(proposed) = source.proposed() {
            Task::review(&proposed).enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }

    /// Records why some of a workflow run's artifacts wait, or that none does.
    pub async fn record_wait(&self, repo: &Repo, source: &Source<'_>, why: Option<&str>) -> Result<()> {
        let Some(proposed) = source.proposed() else { return Ok(()) };
        let (mut write, key) =
            (self.store.write_in(repo.id).await?, NoticeKey::Allowance { workflow_run: source.run.id });
        if let Some(message) = why {
            write.set_notice(repo.id, &key, Some(&proposed), message).await?;
        } else {
            write.clear_notice(repo.id, &key).await?;
            Task::Workflows(proposed.commit.clone()).enqueue(&mut write, repo.id).await?;
        }
        Task::review(&proposed).enqueue(&mut write, repo.id).await?;
        self.outbox.commit(write).await
    }
}
