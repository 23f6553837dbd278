//! Packs a past job's results as `kernelwatch run` would have.

use super::artifacts::Unpacked;
use super::job_output::JobOutput;
use super::jobs::lane_part;
use super::past_run::{PastUpload, Why};
use crate::formats::secrets::Masker;
use crate::formats::{Harness, bundle};
use crate::github::actions::{Job, WorkflowRun};
use crate::model::{Manifest, ReadSettings, RepoName, Sha};
use crate::runner::execute::{Ending, Executed};
use crate::runner::gather::Gathering;
use anyhow::Result;
use jiff::Timestamp;
use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::{Path, PathBuf};

/// For the jobs of one workflow run.
pub struct Packer<'a> {
    pub repo: &'a RepoName,
    pub suite: &'a str,
    pub run: &'a WorkflowRun,
    pub commit: &'a Sha,
    pub settings_text: Option<&'a str>,
    pub read: &'a ReadSettings,
    /// Where the bundles go.
    pub folder: &'a Path,
}

impl Packer<'_> {
    /// The action's own bundles come first, then reports, and then the log.
    pub fn pack(
        &self,
        job: &Job,
        log: &Result<JobOutput, Why>,
        found: Unpacked,
    ) -> Result<Result<Vec<PastUpload>, Why>> {
        Ok(match log {
            Ok(log) if log.tested_other_code(self.repo, self.commit) => Err(Why::OtherCommit),
            _ if !found.bundles.is_empty() => return self.adopt(job, found.bundles),
            Ok(log) if found.reports.is_empty() && log.tests.is_empty() => Err(log.why_no_tests()),
            Err(why @ Why::Unavailable(_)) => Err(why.clone()),
            Err(why) if found.reports.is_empty() => Err(why.clone()),
            _ => Ok(vec![self.gather(job, log.as_ref().ok(), found.reports)?]),
        })
    }

    /// With GitHub's word on the job, and the lane that its name gives.
    fn upload(&self, job: &Job, number: usize) -> PastUpload {
        let started = job.started_at.or(self.run.run_started_at).or(self.run.created_at);
        let manifest = Manifest {
            repo: Some(self.repo.clone()),
            suite: Some(self.suite.to_owned()),
            device: Some(lane_part(&job.name)),
            commit: Some(self.commit.clone()),
            committed: self.run.head_commit.as_ref().and_then(|commit| commit.timestamp),
            branch: self.run.head_branch.clone(),
            event: Some(self.run.event.clone()),
            workflow_run: Some(self.run.id),
            attempt: Some(job.attempt()),
            job: Some(job.id),
            runner: job.runner_name.clone().filter(|name| !name.is_empty()),
            started,
            ..Manifest::default()
        };
        PastUpload {
            job: job.name.clone(),
            bundle: self.folder.join(format!("{}-{number}.zip", job.id)),
            manifest,
            ended: job.completed_at.max(started).unwrap_or_else(Timestamp::now),
            is_job_red: job.has_failed(),
            is_cancelled: job.is_cancelled(),
            hides_passes: false,
        }
    }

    fn gather(&self, job: &Job, log: Option<&JobOutput>, found: Vec<(Harness, PathBuf)>) -> Result<PastUpload> {
        let (harnesses, mut reports): (Vec<Harness>, Vec<PathBuf>) = found.into_iter().unzip();
        let (mut upload, scratch) = (self.upload(job, 0), tempfile::tempdir()?);
        let mut executed = Executed::without_output(Ending::Exited(job.has_failed().into()))?;
        if let Some(log) = log {
            log.tests.iter().try_for_each(|(_, output)| executed.output.write_all(output.as_bytes()))?;
            (executed.stdout, executed.ending) = (executed.output.try_clone()?, log.ending.clone());
            upload.manifest.environment = log.environment.clone();
            upload.manifest.problems.clone_from(&log.crashes);
            if reports.is_empty() {
                upload.manifest.problems.extend(log.unread_failures.iter().cloned());
            } else {
                for (number, output) in (1..).zip(log.tests_beyond(&harnesses).into_values()) {
                    let path = scratch.path().join(format!("steps-{number}.log"));
                    std::fs::write(&path, output)?;
                    reports.push(path);
                }
            }
        }
        let (masker, settings_text, read) = (&Masker::default(), self.settings_text, self.read);
        let gathering = Gathering { masker, settings_text, read, probes: &[], reports, with_output: false };
        let report = gathering.write(&mut upload.manifest, &executed, &File::create(&upload.bundle)?)?;
        Ok(PastUpload { hides_passes: report.failures_only && report.unnamed.passes > 0, ..upload })
    }

    /// A bundle that the action left knows its own lane and environment.
    fn adopt(&self, job: &Job, bundles: Vec<File>) -> Result<Result<Vec<PastUpload>, Why>> {
        let mut uploads = Vec::new();
        for (number, mut file) in bundles.into_iter().enumerate() {
            let own = match bundle::manifest("the bundle", &mut file) {
                Ok(own) if own.commit.as_ref() == Some(self.commit) && own.base.is_none() => own,
                Ok(_) => return Ok(Err(Why::OtherCommit)),
                Err(error) => return Ok(Err(Why::Unreadable(error.to_string()))),
            };
            let upload = self.upload(job, number);
            file.rewind().and_then(|()| io::copy(&mut file, &mut File::create(&upload.bundle)?))?;
            let Manifest { suite, device, job, attempt, .. } = upload.manifest;
            let (suite, device) = (own.suite.clone().or(suite), own.device.clone().or(device));
            let manifest = Manifest { suite, device, job, attempt, trial_of: None, settles_for: None, ..own };
            uploads.push(PastUpload { manifest, ..upload });
        }
        Ok(Ok(uploads))
    }
}
