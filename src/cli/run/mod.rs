//! `kernelwatch run`

mod outcome;

use super::options::{Destination, Probing};
use super::service::stop_signal;
use crate::formats::Reading;
use crate::model::{Choice, Flags, Manifest, Settings};
use crate::runner::execute::{Ending, Execution};
use crate::runner::gather::Gathering;
use crate::runner::redact::Redactor;
use crate::runner::{facts, origin, probe, reports};
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use outcome::{Outcome, say};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;

/// Probes the machine, runs a test command, and uploads its results
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch run --suite backend-ops --timeout 3600 -- build/bin/test-backend-ops
  kernelwatch run --suite e2e --report 'out/*.xml' --gate -- ninja check-sycl-e2e
  kernelwatch run --suite canary -- kernelwatch canary --junit canary.xml

It exits as the command did, and with 124 after a timeout. With no server or no token it only writes the bundle.")]
pub struct Run {
    /// The reports that the command writes; `-` is its output, which is also the default
    #[arg(long, value_name = "GLOB")]
    report: Vec<String>,
    /// Keeps the bundle here, also once it is uploaded
    #[arg(long, value_name = "FILE")]
    bundle: Option<PathBuf>,
    /// Ends the command and all that it started after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Exits by the verdict, so that known failures do not block
    #[arg(long)]
    gate: bool,
    /// Leaves the kernel compile caches as they are, instead of giving the run its own
    #[arg(long)]
    shared_cache: bool,
    /// Prints the outcome as JSON; the command's output goes to standard error
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    probing: Probing,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    flags: Flags,
    /// The test command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("write a number of seconds above 0")
}

impl Run {
    pub async fn run(mut self) -> Result<ExitCode> {
        let cancelled = stop_signal()?;
        let mut manifest = origin::discover(&self.flags)?;
        if let Some(mut canary) = super::canary::recognise(&self.command) {
            self.report.extend(self.report.is_empty().then_some(canary.report));
            self.probing.backend.get_or_insert(canary.backend);
            canary.environment.0.append(&mut manifest.environment.0);
            manifest.environment = canary.environment;
        }
        let settings_text = origin::settings_text(self.destination.settings.as_deref())?;
        // The tests still run: the verdict reports the broken file, and excuses nothing by it.
        let settings = Settings::parse(settings_text.as_deref().unwrap_or_default()).unwrap_or_else(|error| {
            say(&format!("the settings are broken, so none applies: {error}"));
            Settings::default()
        });
        let probed = probe::probe(|_| true, self.probing.limit()).await;
        let wanted =
            self.probing.wanted(manifest.device.as_deref(), manifest.variant.as_deref(), &settings.environment);
        let choice = probed.machine.choose(wanted);
        manifest.notes.extend(probed.machine.problems.iter().map(|problem| format!("Probe: {problem}")));
        self.describe(&mut manifest, &choice, &settings).await?;

        // Whatever can be refused is, before hours of tests.
        Reading::new(manifest.format.as_deref(), &settings.read)?;
        let path = self.bundle.clone().unwrap_or_else(|| spool_name(&manifest));
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        let unwritable = || format!("cannot write {}", path.display());
        let create = || std::fs::create_dir_all(folder).and_then(|()| tempfile::NamedTempFile::new_in(folder));
        create().with_context(unwritable)?;
        let watch = reports::Watch::start(self.report.iter().filter(|pattern| *pattern != "-"))?;

        let caches = tempfile::Builder::new().prefix("kernelwatch-cache-").tempdir()?;
        let caches = (!self.shared_cache).then(|| caches.path());
        let execution = Execution { command: &self.command, limit: self.timeout, caches, quiet_stdout: self.json };
        let executed = execution.run(cancelled).await?;
        if executed.ending != Ending::Cancelled {
            let health = settings.environment.health.as_deref();
            manifest.sickness = probe::sickness(&choice.devices, health, self.probing.limit()).await;
        }

        let (reports, missing) = watch.finish()?;
        manifest.problems.extend(missing);
        let variables =
            std::env::vars_os().filter_map(|(name, value)| name.into_string().ok().zip(value.into_string().ok()));
        let gathering = Gathering {
            redactor: &Redactor::new(variables)?,
            settings_text: settings_text.as_deref(),
            read: &settings.read,
            probes: &probed.outputs,
            reports,
            with_output: self.report.iter().any(|pattern| pattern == "-"),
        };
        let file = create().with_context(unwritable)?;
        let report = gathering.write(&mut manifest, &executed, file.as_file())?;
        file.persist(&path).with_context(unwritable)?;

        let mut outcome = Outcome::new(report, &manifest, executed.ending, path);
        outcome.send(&self.destination, &manifest, self.bundle.is_some()).await;
        outcome.tell(self.json)?;
        Ok(ExitCode::from(outcome.exit_code(self.gate)))
    }

    async fn describe(&self, manifest: &mut Manifest, choice: &Choice, settings: &Settings) -> Result<()> {
        let given = std::mem::replace(&mut manifest.environment, choice.environment.clone());
        let unknown = facts::add(&mut manifest.environment, &settings.environment, self.probing.limit()).await;
        manifest.environment.0.extend(given.0);
        manifest.notes.extend(unknown.iter().chain(&choice.doubt).map(|note| format!("Probe: {note}")));
        manifest.repo = self.destination.repo.clone().or(manifest.repo.take());
        manifest.device = manifest.device.take().or(choice.name.clone());
        manifest.runner = manifest.runner.take().or_else(|| sysinfo::System::host_name().ok());
        manifest.started.get_or_insert_with(Timestamp::now);
        manifest.command = shlex::try_join(self.command.iter().map(String::as_str)).ok();
        // A bundle that stays here can be told where it belongs when it is uploaded.
        if self.destination.server.is_some() {
            if manifest.device.is_none() {
                bail!("give --device: {}", choice.doubt.as_deref().unwrap_or("the probe cut the device's name short"));
            }
            manifest.repo.as_ref().context("name the repository with --repo")?;
            manifest.lane(None)?;
            crate::model::Run::new(manifest, Timestamp::now())?;
        }
        Ok(())
    }
}

/// A name that no other run's bundle has.
fn spool_name(manifest: &Manifest) -> PathBuf {
    let lane = [&manifest.suite, &manifest.device, &manifest.variant].into_iter().flatten();
    let lane: String = lane
        .map(|part| part.replace(|c: char| !c.is_ascii_alphanumeric(), "-").chars().take(40).collect::<String>() + "-")
        .collect();
    format!("kernelwatch-{lane}{}-{}.zip", Timestamp::now().strftime("%Y%m%dT%H%M%S"), std::process::id()).into()
}
