//! A suite's build and command, and what is made of their output.

use super::execute::{Ending, Executed, Execution, Screen};
use super::gather::Gathering;
use super::program::build_words;
use super::reports::{OUTPUT, Watch};
use super::secrets::masker;
use crate::model::{Manifest, Report, Settings};
use anyhow::Result;
use std::ffi::OsString;
use std::fs::File;
use std::path::PathBuf;
use std::time::Duration;
use tokio_util::sync::CancellationToken;

#[derive(Clone)]
pub struct Suite {
    pub command: Vec<String>,
    /// A shell command.
    pub build: Option<String>,
    /// Patterns of the files that the command writes.
    pub reports: Vec<String>,
    pub settings_text: Option<String>,
    pub timeout: Option<Duration>,
}

/// How a build or a command runs.
pub struct Launch<'a> {
    pub variables: Vec<(String, OsString)>,
    pub screen: Screen,
    pub stop: &'a CancellationToken,
}

/// A command that has ended, and the reports that it wrote.
pub struct Finished {
    pub executed: Executed,
    pub reports: Vec<PathBuf>,
    /// A problem for each pattern that has none.
    missing: Vec<String>,
}

impl Finished {
    /// For a build that did not succeed. Its output is no report, whatever it says.
    pub fn unbuilt(build: Ending) -> Result<Self> {
        let ending = match build {
            Ending::Exited(_) => Ending::BuildFailed(build.code()),
            other => other,
        };
        Ok(Self { executed: Executed::without_output(ending)?, reports: Vec::new(), missing: Vec::new() })
    }
}

impl Suite {
    pub fn settings(&self) -> Settings {
        Settings::parse(self.settings_text.as_deref().unwrap_or_default())
    }

    /// Returns the build if it did not succeed.
    pub async fn build(&self, place: &Launch<'_>) -> Result<Option<Executed>> {
        let Some(build) = &self.build else { return Ok(None) };
        let Launch { ref variables, screen, stop } = *place;
        let execution = Execution { command: &build_words(build), limit: None, caches: None, variables, screen };
        Ok(Some(execution.run(stop.cancelled()).await?).filter(|built| built.ending != Ending::Exited(0)))
    }

    /// Runs `command`, which is the suite's or a selection of it.
    pub async fn execute(&self, command: &[String], place: &Launch<'_>, shares_caches: bool) -> Result<Finished> {
        let Launch { ref variables, screen, stop } = *place;
        let watch = Watch::start(&self.reports)?;
        let caches = tempfile::Builder::new().prefix("kernelwatch-cache-").tempdir()?;
        let caches = (!shares_caches).then(|| caches.path());
        let executed =
            Execution { command, limit: self.timeout, caches, variables, screen }.run(stop.cancelled()).await?;
        let (reports, missing) = watch.finish()?;
        Ok(Finished { executed, reports, missing })
    }

    /// Writes the bundle, and returns the report as the server will read it.
    pub fn pack(
        &self,
        manifest: &mut Manifest,
        finished: &Finished,
        probes: &[(String, Vec<u8>)],
        into: &File,
    ) -> Result<Report> {
        manifest.problems.extend(finished.missing.iter().cloned());
        let gathering = Gathering {
            masker: &masker(&self.settings(), manifest)?,
            settings_text: self.settings_text.as_deref(),
            read: &self.settings().read.unwrap_or_default(),
            probes,
            reports: finished.reports.clone(),
            with_output: self.reports.iter().any(|pattern| pattern == OUTPUT),
        };
        gathering.write(manifest, &finished.executed, into)
    }
}
