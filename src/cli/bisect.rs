//! `kernelwatch bisect`

use super::options::{print_json, seconds};
use super::service::stop_token;
use super::terminal::{self, BOLD, DIM};
use crate::model::full_statement;
use crate::model::text::{count, one_line, shorten};
use crate::runner::checkout::{Checkout, IfBusy};
use crate::runner::execute::Screen;
use crate::runner::origin;
use crate::runner::search::bisect::{Bisection, Culprit, Found};
use crate::runner::search::{Halt, describe};
use crate::runner::suite::Suite;
use anyhow::{Result, ensure};
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;
use std::time::Duration;

/// Finds the commit or the version that broke or fixed a test, or slowed a benchmark, with no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch bisect --good v1.4 --bad main --build 'cmake -B build && cmake --build build' -- ctest --test-dir build -V
  kernelwatch bisect --over CUDA_HOME=/opt/cuda-12.4,/opt/cuda-12.6,/opt/cuda-13.0 --test '*tanh*' -- pytest -v
  kernelwatch bisect --fixed --bad v1.4 --good main --build 'pip install .' -- pytest -v

It exits with 0 when it has an answer or the narrowest range that exists, and with 1 if the ends do not differ or the
trials ran out. After Ctrl-C, the same command resumes.")]
#[command(group = clap::ArgGroup::new("space").args(["good", "over"]).required(true).multiple(true))]
pub struct Bisect {
    /// A commit at which the tests were not red
    #[arg(long, value_name = "REV", requires = "bad")]
    good: Option<String>,
    /// A later one at which they are
    #[arg(long, value_name = "REV", requires = "good")]
    bad: Option<String>,
    /// Versions, oldest first; each is the value of the variable NAME for the build and the command
    #[arg(long, value_name = "NAME=V1,V2,…", value_parser = versions)]
    over: Option<(String, Vec<String>)>,
    /// A test to seek, or a pattern with * and ? [default: every test that is red, or slower, at the bad end only]
    #[arg(long, value_name = "PATTERN")]
    test: Vec<String>,
    /// A shell command that builds each commit or version
    #[arg(long, value_name = "COMMAND")]
    build: Option<String>,
    /// The reports that the command writes; `-` is its output, which is also the default
    #[arg(long, value_name = "GLOB")]
    report: Vec<String>,
    /// The reports' format, if it is not to be recognised from their content
    #[arg(long)]
    format: Option<String>,
    /// Ends a trial after this long
    #[arg(long, value_name = "SECONDS", value_parser = seconds)]
    timeout: Option<Duration>,
    /// Gives up after so many trials
    #[arg(long, value_name = "N", default_value_t = 500)]
    max_trials: usize,
    /// Runs the whole suite in each trial, for a failure that needs the tests before it
    #[arg(long)]
    unfiltered: bool,
    /// Believes each trial and halves the range, for a failure that always shows
    #[arg(long)]
    deterministic: bool,
    /// Seeks the first commit or version at which the failure is gone; the older end is the red one
    #[arg(long)]
    fixed: bool,
    /// Shows the output of each build and trial, on standard error
    #[arg(long)]
    verbose: bool,
    /// The settings file, if it is not .github/kernelwatch.toml
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    /// The test command and its arguments
    #[arg(last = true, required = true, value_name = "COMMAND")]
    command: Vec<String>,
}

fn versions(text: &str) -> Result<(String, Vec<String>), &'static str> {
    let (name, values) = text.split_once('=').unwrap_or_default();
    let values = Vec::from_iter(values.split(',').map(|value| value.trim().to_owned()));
    let is_valid = !name.trim().is_empty() && values.len() > 1 && values.iter().all(|value| !value.is_empty());
    is_valid
        .then(|| (name.trim().to_owned(), values))
        .ok_or("write a variable and two or more values, as in TOOLKIT=12.4,13.0")
}

impl Bisect {
    pub async fn run(mut self) -> Result<ExitCode> {
        ensure!(
            self.good.is_none() || self.build.is_some(),
            "give --build, or each commit would be tested with one binary; `--build true` says that there is nothing to build"
        );
        let stop = stop_token()?;
        let mut checkout = Checkout::open(IfBusy::Refuse, &stop).await?;
        if self.report.is_empty() {
            self.report.extend(super::canary::recognise(&self.command).map(|canary| canary.report));
        }
        let settings_text = origin::settings_text(self.settings.as_deref())?;
        let variable = self.over.as_ref().map(|(name, _)| name.clone()).unwrap_or_default();
        let bisection = Bisection {
            suite: Suite {
                command: self.command,
                build: self.build,
                reports: self.report,
                settings_text,
                timeout: self.timeout,
            },
            revisions: self.good.zip(self.bad),
            over: self.over,
            tests: self.test,
            format: self.format,
            max_trials: self.max_trials,
            is_filtered: !self.unfiltered,
            is_deterministic: self.deterministic,
            seeks_fix: self.fixed,
            screen: if self.verbose { Screen::Stderr } else { Screen::Nowhere },
        };
        let found = bisection.run(&mut checkout, &stop).await?;
        if self.json {
            print_json(&found)?
        } else {
            show(&mut terminal::stdout(), &found, &variable, self.fixed)?
        }
        Ok(ExitCode::from(match found.halt {
            None => u8::from(found.culprits.is_empty()),
            Some(Halt::OutOfTrials) => 1,
            Some(Halt::Interrupted) => 130,
        }))
    }
}

fn list(tests: &[String]) -> String {
    let more = tests.len().checked_sub(5).filter(|more| *more > 0).map(|more| format!(" and {more} more"));
    one_line(&tests[..tests.len().min(5)].join(", ")) + &more.unwrap_or_default()
}

fn show_culprit(out: &mut impl Write, culprit: &Culprit, variable: &str, is_fix: bool) -> io::Result<()> {
    let Culprit { tests, commits, values, confidence, message, ratio } = culprit;
    let what = match (commits.len(), values.len()) {
        (1, 0) => "the commit".to_owned(),
        (0, 1) => "the version".to_owned(),
        (1, 1) if is_fix => "either the commit or the version".to_owned(),
        (1, 1) => "the commit and the version together".to_owned(),
        (commits, 0) if ratio.is_some() => format!("among {commits} commits"),
        (commits, 0) => format!("one of {commits} commits"),
        (0, values) => format!("one of {values} versions"),
        (commits, values) => format!("among {} and {}", count(commits, "commit"), count(values, "version")),
    };
    writeln!(
        out,
        "{BOLD}{}{BOLD:#}: {} {what}, with {:.1}% confidence",
        list(tests),
        if is_fix { "the fix is" } else { "it is" },
        (1000.0 * confidence).floor() / 10.0
    )?;
    for (at, commit) in commits.iter().enumerate() {
        match at {
            _ if at < 10 || at + 1 == commits.len() => {
                writeln!(out, "  {} {}", commit.short(), one_line(&describe(commit)))?
            }
            10 => writeln!(out, "  …")?,
            _ => {}
        }
    }
    values.iter().try_for_each(|value| writeln!(out, "  {}", one_line(&format!("{variable}={value}"))))?;
    let said = if ratio.is_some() { message.clone() } else { full_statement(message) };
    if said.is_empty() { Ok(()) } else { writeln!(out, "  {DIM}{}{DIM:#}", one_line(&shorten(&said, 300))) }
}

fn show(out: &mut impl Write, found: &Found, variable: &str, is_fix: bool) -> io::Result<()> {
    found.culprits.iter().try_for_each(|culprit| show_culprit(out, culprit, variable, is_fix))?;
    if !found.failing_at_good_end.is_empty() {
        let heading = if is_fix { "Not passing at the newer end either" } else { "Red at the good end too" };
        writeln!(out, "{heading}: {}", list(&found.failing_at_good_end))?;
    }
    if !found.not_reached.is_empty() {
        writeln!(out, "Cut off by a crash or a device's error, so not searched: {}", list(&found.not_reached))?;
    }
    if !found.not_reproduced.is_empty() {
        writeln!(
            out,
            "Red only once: {}. If that needs other tests to run first, give --unfiltered.",
            list(&found.not_reproduced)
        )?;
    }
    let ending = match found.halt {
        None if found.culprits.is_empty() && found.has_benchmarks && !is_fix => {
            "No test fails anew and no benchmark is slower; --fixed seeks a gain. It took"
        }
        None if found.culprits.is_empty() => "The ends do not differ, after",
        None => "It took",
        Some(Halt::OutOfTrials) => "The trials ran out; --max-trials allows more. It took",
        Some(Halt::Interrupted) => "Stopped; the same command resumes. So far it took",
    };
    writeln!(out, "{ending} {} and {}.", count(found.builds, "build"), count(found.trials, "trial"))?;
    out.flush()
}
