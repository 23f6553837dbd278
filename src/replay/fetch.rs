//! Fetches one past workflow run: its jobs' logs and its artifacts.

use super::artifacts::{self, Unpacked};
use super::job_output::JobOutput;
use super::jobs::{has_namesake, is_wanted};
use super::pack::Packer;
use super::past_run::{PastRun, Skipped, Why};
use super::patience::patiently;
use crate::formats::{bundle, job_log};
use crate::github::actions::{Artifact, Job, WorkflowRun, that_ran};
use crate::github::{Error, Repository};
use crate::model::{ReadSettings, RepoName, Settings, Sha};
use anyhow::{Context, Result};
use std::collections::HashMap;
use std::fs::File;
use std::path::Path;
use tokio::task::block_in_place;

const MOST_LOG_BYTES: u64 = 256 << 20;

/// The same for every run of a replay.
pub struct Fetcher<'a> {
    pub github: &'a Repository,
    pub repo: &'a RepoName,
    pub suite: &'a str,
    pub job_patterns: &'a [String],
    /// Asking for the settings at each commit costs a request, so it is done only where the repository has some.
    pub has_settings: bool,
}

/// A download, or why a job is passed over for lack of it. Any other refusal would come for every job.
fn downloaded(outcome: Result<File, Error>) -> Result<Result<File, Why>> {
    Ok(match outcome {
        Ok(file) => Ok(file),
        Err(error) if error.is_gone() => Err(Why::LogExpired),
        Err(Error::Refused { status: 413, message }) => Err(Why::Unreadable(message)),
        Err(error @ Error::Refused { .. }) => return Err(error).context("the token needs read access to Actions"),
        Err(error) => Err(Why::Unavailable(error.to_string())),
    })
}

fn unreadable(error: impl std::fmt::Display) -> Why {
    Why::Unreadable(format!("{error:#}"))
}

impl Fetcher<'_> {
    /// The bundles are written to `folder`.
    pub async fn fetch(&self, run: &WorkflowRun, commit: &Sha, folder: &Path) -> Result<PastRun> {
        let mut past = PastRun::default();
        let skipped = |name: &str, why: Why| Skipped { job: name.to_owned(), workflow_run: run.id, why };
        if !matches!(run.event.as_str(), "push" | "schedule" | "workflow_dispatch") {
            past.skipped.push(skipped(self.suite, Why::UntrustedEvent(run.event.clone())));
            return Ok(past);
        }
        let settings_text = self.settings_text(commit).await?;
        let settings_text = settings_text.as_deref();
        let read = &Settings::parse(settings_text.unwrap_or_default()).read.unwrap_or_default();
        let packer = Packer { repo: self.repo, suite: self.suite, run, commit, settings_text, read, folder };

        let all_jobs = patiently(async || self.github.jobs(run.id).await).await?;
        let jobs = that_ran(&all_jobs);
        let wanted = Vec::from_iter(jobs.iter().copied().filter(|job| is_wanted(job, self.job_patterns)));
        if wanted.is_empty() {
            return Ok(past);
        }
        let mut logs = HashMap::new();
        for job in &wanted {
            logs.insert(job.id, self.log(job, read).await?);
        }
        let mut artifacts = patiently(async || self.github.artifacts(run.id).await).await?;
        artifacts.retain(artifacts::may_hold_reports);
        let uploaded = |job: &Job| match logs.get(&job.id) {
            Some(Ok(log)) => &log.artifacts[..],
            _ => &[],
        };
        let mut by_owner = HashMap::<Option<u64>, Vec<Artifact>>::new();
        for artifact in artifacts {
            let owner = artifacts::owner(&artifact, &jobs, uploaded).map(|job| job.id);
            by_owner.entry(owner).or_default().push(artifact);
        }

        let scratch = tempfile::tempdir()?;
        for job in wanted {
            let own = by_owner.remove(&Some(job.id)).unwrap_or_default();
            let pack = |unpacked: Unpacked| block_in_place(|| packer.pack(job, &logs[&job.id], unpacked));
            let packed = match self.unpack(&own, scratch.path(), read).await? {
                Ok(unpacked) => pack(unpacked)?,
                // The log may have what a damaged artifact had.
                Err(why @ Why::Unreadable(_)) => pack(Unpacked::default())?.or(Err(why)),
                Err(why) => Err(why),
            };
            match packed {
                Ok(_) if has_namesake(job, &all_jobs) => past.skipped.push(skipped(&job.name, Why::SameName)),
                Ok(uploads) => past.uploads.extend(uploads),
                Err(why) => past.skipped.push(skipped(&job.name, why)),
            }
        }
        for artifact in by_owner.get(&None).into_iter().flatten() {
            match self.unpack(std::slice::from_ref(artifact), scratch.path(), read).await? {
                Ok(unpacked) if unpacked.is_empty() => {}
                Ok(_) => past.skipped.push(skipped(&artifact.name, Why::UnownedArtifact)),
                Err(why) => past.skipped.push(skipped(&artifact.name, why)),
            }
        }
        Ok(past)
    }

    pub async fn settings_text(&self, commit: &Sha) -> Result<Option<String>> {
        if !self.has_settings {
            return Ok(None);
        }
        match patiently(async || self.github.file(commit, Settings::PATH).await).await {
            Ok(Some(bytes)) => Ok(Some(bundle::read_text(Settings::PATH, &bytes[..])?)),
            Ok(None) | Err(Error::Refused { .. }) => Ok(None),
            Err(error) => Err(error.into()),
        }
    }

    async fn log(&self, job: &Job, read: &ReadSettings) -> Result<Result<JobOutput, Why>> {
        let log = downloaded(patiently(async || self.github.log(job.id, MOST_LOG_BYTES).await).await)?;
        Ok(log.map(|file| block_in_place(|| JobOutput::of(&job_log::steps(file), job.has_failed(), &job.name, read))))
    }

    async fn unpack(
        &self,
        artifacts: &[Artifact],
        folder: &Path,
        read: &ReadSettings,
    ) -> Result<Result<Unpacked, Why>> {
        let mut unpacked = Unpacked::default();
        for artifact in artifacts {
            let file = patiently(async || self.github.download(artifact.id, artifacts::MOST_BYTES).await).await;
            let added = match downloaded(file)? {
                Ok(file) => block_in_place(|| unpacked.add(artifact, file, folder, read)).map_err(unreadable),
                Err(Why::LogExpired) => Ok(()),
                Err(why) => Err(why),
            };
            if let Err(why) = added {
                return Ok(Err(why));
            }
        }
        Ok(Ok(unpacked))
    }
}
