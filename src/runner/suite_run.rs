//! One run of a suite on this machine: probe, execute, check the device, and write the bundle.

use super::budget::SettleBudget;
use super::console::say;
use super::execute::Ending;
use super::execute::Screen;
use super::outcome::Outcome;
use super::suite::{Finished, Launch, Suite};
use super::{facts, probe};
use crate::formats::Reading;
use crate::model::{Backend, Choice, Manifest, ProbeSettings, Run};
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use std::path::{Path, PathBuf};
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

pub struct SuiteRun {
    pub suite: Suite,
    pub backend: Option<Backend>,
    pub probe_timeout: Duration,
    /// The command uses the machine's compile caches, and not fresh ones.
    pub shared_cache: bool,
    pub screen: Screen,
    /// Where the bundle goes, if not under a name of its own in this folder.
    pub bundle: Option<PathBuf>,
    /// It is for a server, so a manifest that the server would refuse is refused now.
    pub for_server: bool,
    pub settle: SettleBudget,
}

impl SuiteRun {
    /// Builds, and runs the command until it ends or is told to `stop`. `known` is what is known before the probe.
    pub async fn run(&self, known: Manifest, stop: &CancellationToken) -> Result<Outcome> {
        let settings = self.suite.settings();
        // The tests still run: the verdict reports a broken file, and excuses nothing by it.
        if let Some(error) = settings.first_error() {
            say(&format!("the settings are broken, so a part of them does not apply: {error}"));
        }
        let environment = settings.environment.unwrap_or_default();
        let (mut manifest, choice, probed) = self.probe(known.clone(), &environment).await;

        // Whatever can be refused is, before hours of tests. A bundle that stays here can be told the rest later.
        if self.for_server {
            check_uploadable(&manifest, &choice)?;
        }
        Reading::new(manifest.format.as_deref(), &settings.read.unwrap_or_default())?;
        let path = self.bundle.clone().unwrap_or_else(|| spool_name(&manifest));
        create_beside(&path)?;

        let place = Launch { variables: Vec::new(), screen: self.screen, stop };
        let started = Instant::now();
        let (failed_build, build_time) = (self.suite.build(&place).await?, started.elapsed());
        let finished = match failed_build {
            Some(failed) => Finished::unbuilt(failed.ending)?,
            None => {
                if self.suite.build.is_some() {
                    // A build can install or configure what the environment records.
                    manifest = self.probe(known, &environment).await.0;
                }
                self.suite.execute(&self.suite.command, &place, self.shared_cache).await?
            }
        };
        let settle_limit = self.settle.after(started.elapsed());
        manifest.settles_for = settle_limit.map(|limit| limit.as_secs() as u32);
        if finished.executed.ending != Ending::Cancelled {
            let health = probe::check_health(&choice.devices, environment.health.as_deref(), self.probe_timeout).await;
            manifest.health_failure = health.err().map(|fault| fault.0);
        }
        let file = create_beside(&path)?;
        let report = self.suite.pack(&mut manifest, &finished, &probed.outputs, file.as_file())?;
        file.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
        let mut outcome = Outcome::new(report, manifest, finished.executed.ending, path);
        (outcome.build_time, outcome.settle_limit) = (build_time, settle_limit);
        Ok(outcome)
    }

    /// Returns the manifest with what the probes find.
    pub async fn probe(&self, mut manifest: Manifest, settings: &ProbeSettings) -> (Manifest, Choice, probe::Probed) {
        let probed = probe::probe(|_| true, self.probe_timeout).await;
        let wanted = probe::wanted(self.backend, manifest.device.as_deref(), manifest.variant.as_deref(), settings);
        let choice = probed.machine.choose(wanted);
        manifest.notes.extend(probed.machine.problems.iter().map(|problem| format!("Probe: {problem}")));
        self.describe(&mut manifest, &choice, settings).await;
        (manifest, choice, probed)
    }

    /// Fills in what the manifest does not say yet about the machine.
    async fn describe(&self, manifest: &mut Manifest, choice: &Choice, settings: &ProbeSettings) {
        let given = std::mem::replace(&mut manifest.environment, choice.environment.clone());
        let unknown = facts::add(&mut manifest.environment, settings, self.probe_timeout).await;
        manifest.environment.0.extend(given.0);
        manifest.notes.extend(unknown.iter().chain(&choice.doubt).map(|note| format!("Probe: {note}")));
        manifest.device = manifest.device.take().or(choice.name.clone());
        manifest.runner = manifest.runner.take().or_else(|| sysinfo::System::host_name().ok());
        manifest.started.get_or_insert_with(Timestamp::now);
        manifest.command = shlex::try_join(self.suite.command.iter().map(String::as_str)).ok();
        manifest.lit_variables = facts::lit_variables();
        (manifest.build, manifest.reports) = (self.suite.build.clone(), self.suite.reports.clone());
    }
}

fn check_uploadable(manifest: &Manifest, choice: &Choice) -> Result<()> {
    if manifest.device.is_none() {
        bail!("give --device: {}", choice.doubt.as_deref().unwrap_or("the probe cut the device's name short"));
    }
    manifest.repo.as_ref().context("name the repository with --repo")?;
    manifest.lane(None)?;
    Run::new(manifest, Timestamp::now())?;
    Ok(())
}

/// A temporary file in the folder of `path`, which is made if it is missing.
fn create_beside(path: &Path) -> Result<NamedTempFile> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    let file = std::fs::create_dir_all(folder).and_then(|()| NamedTempFile::new_in(folder));
    file.with_context(|| format!("cannot write {}", path.display()))
}

/// Writes a file in one step, so that no reader sees half of it.
pub fn replace_file(path: &Path, write: impl FnOnce(&NamedTempFile) -> std::io::Result<()>) -> Result<()> {
    let file = create_beside(path)?;
    write(&file)?;
    Ok(file.persist(path).map(drop)?)
}

/// A name that no other run's bundle has.
fn spool_name(manifest: &Manifest) -> PathBuf {
    let lane = [&manifest.suite, &manifest.device, &manifest.variant].into_iter().flatten();
    let lane: String = lane
        .map(|part| part.replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(40).collect::<String>() + "-")
        .collect();
    format!("kernelwatch-{lane}{}-{}.zip", Timestamp::now().strftime("%Y%m%dT%H%M%S"), std::process::id()).into()
}
