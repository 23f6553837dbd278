//! `kernelwatch run`

use super::options::{Destination, Probing, print_json};
use super::options::{minutes, seconds};
use super::service::stop_token;
use super::terminal;
use crate::model::Flags;
use crate::model::SpeedChange;
use crate::model::text::{count, one_line};
use crate::report::gate::{RedTest, TriedSpeed};
use crate::runner::budget::SettleBudget;
use crate::runner::checkout::{Checkout, IfBusy};
use crate::runner::console::say;
use crate::runner::execute::Screen;
use crate::runner::job::Job;
use crate::runner::origin;
use crate::runner::outcome::Outcome;
use crate::runner::suite::Suite;
use crate::runner::suite_run::SuiteRun;
use crate::runner::workflow::tell_workflow;
use anyhow::Result;
use std::io::Write;
use std::path::PathBuf;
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
    /// A shell command that builds the code: first, and again at each commit that is tried
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// Spends up to this long on new failures: repeats them, runs them at the base, and on trunk bisects; 0 turns
    /// that off [default: where CI is set, three times the build and the suite, from 2 to 30]
    #[arg(long, value_name = "MINUTES", value_parser = minutes)]
    settle: Option<Duration>,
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

impl Run {
    pub async fn run(mut self) -> Result<ExitCode> {
        let stop = stop_token()?;
        let mut checkout = Checkout::open(IfBusy::Wait, &stop).await?;
        let mut manifest = origin::discover(&self.flags)?;
        origin::warn_of_ancestry(&manifest);
        manifest.repo = self.destination.repo.clone().or(manifest.repo);
        if let Some(mut canary) = super::canary::recognise(&self.command) {
            self.report.extend(self.report.is_empty().then_some(canary.report));
            self.probing.backend.get_or_insert(canary.backend);
            canary.environment.0.append(&mut manifest.environment.0);
            manifest.environment = canary.environment;
        }
        let settings_text = origin::settings_text(self.destination.settings.as_deref())?;
        let run = SuiteRun {
            suite: Suite {
                command: self.command,
                build: self.build,
                reports: self.report,
                settings_text,
                timeout: self.timeout,
            },
            backend: self.probing.backend,
            probe_timeout: self.probing.limit(),
            shared_cache: self.shared_cache,
            screen: if self.json { Screen::Stderr } else { Screen::AsItIs },
            bundle: self.bundle,
            for_server: self.destination.server.is_some(),
            settle: SettleBudget::of(self.settle, std::env::var("CI").ok().as_deref()),
        };
        let client =
            run.for_server.then(|| self.destination.any_client()).transpose()?.map(|client| client.until(stop.clone()));
        let job = Job { run, client, stop };
        if job.search_if_ordered(&manifest, &mut checkout).await? {
            return Ok(ExitCode::SUCCESS);
        }
        let outcome = job.run(manifest, &mut checkout).await?;
        print_outcome(&outcome, self.gate)?;
        tell_workflow(&outcome, self.gate, job.client.is_some())?;
        if self.json {
            print_json(&outcome_json(&outcome))?;
        }
        let code = ExitCode::from(outcome.exit_code(self.gate));
        outcome.checkout_error.map_or(Ok(code), Err)
    }
}

fn print_outcome(outcome: &Outcome, is_gated: bool) -> Result<()> {
    say(&outcome.report.counts().to_string());
    terminal::remarks(&mut terminal::stderr(), &outcome.report.problems, &outcome.report.notes)?;
    for (url, verdict) in outcome.verdicts() {
        let conclusion = terminal::conclusion(verdict.conclusion);
        writeln!(terminal::stderr(), "kernelwatch: {conclusion}: {}  {}", verdict.summary(), one_line(&url))?;
        let mut notable = Vec::from_iter(
            verdict.changes.iter().filter(|change| change.blocks || change.awaits_retest || change.kind.is_of_speed()),
        );
        notable.sort_by_key(|change| (change.kind, change.ratio.map(SpeedChange::rank_of)));
        for change in notable.iter().take(20) {
            let cause = change.cause.map(|cause| format!(", cause: {cause}")).unwrap_or_default();
            let culprit =
                change.culprit.as_ref().map(|commit| format!(", culprit: {}", commit.short())).unwrap_or_default();
            say(&format!("  {} {}{cause}{culprit}. {}", change.kind.label(), change.test, change.evidence));
        }
        notable.len().checked_sub(21).iter().for_each(|more| say(&format!("  and {} more", more + 1)));
    }
    for TriedSpeed { benchmark, kind, speed, .. } in outcome.speeds.iter().take(20) {
        say(&format!("  {} {benchmark}. {speed}", kind.label()));
    }
    if let Some(conclusion) = outcome.own_conclusion()
        && is_gated
    {
        let (blocking, excused): (Vec<&RedTest>, Vec<&RedTest>) =
            outcome.red_tests.iter().partition(|red| red.grounds.blocks());
        let open = format!(": {} of {} excused", excused.len(), count(outcome.red_tests.len(), "red test"));
        say(&format!("{conclusion}{}", if outcome.red_tests.is_empty() { "" } else { &open }));
        for RedTest { device, sought, grounds, .. } in blocking.into_iter().chain(excused).take(20) {
            let on = device.as_ref().map(|device| format!(" on {device}")).unwrap_or_default();
            say(&format!("  {}{on}. {grounds}", sought.test));
        }
    }
    match (&outcome.stored, &outcome.bundle) {
        (Some(stored), _) if outcome.conclusion().is_none() => {
            say(&format!("stored as run {}: {}", stored.run, stored.url))
        }
        (None, Some(path)) => say(&format!("the bundle is {0}; `kernelwatch upload {0}` sends it", path.display())),
        _ => {}
    }
    Ok(())
}

fn outcome_json(outcome: &Outcome) -> serde_json::Value {
    let stored = outcome.stored.as_ref();
    serde_json::json!({
        "run": stored.map(|stored| stored.run),
        "url": stored.map(|stored| &stored.url),
        "runs": stored.map_or(&[][..], |stored| &stored.runs),
        "conclusion": outcome.conclusion(),
        "bundle": outcome.bundle.as_ref().map(|path| path.to_string_lossy()),
        "complete": outcome.report.is_complete(),
        "problems": outcome.report.problems,
    })
}
