//! Makes one trial: gets to its commit, builds, and runs the tests in question.

use super::space::Space;
use crate::judge::search::{Bench, Point};
use crate::model::{Case, Manifest, Policy, Report, Selection, Selector};
use crate::runner::checkout::{Checkout, InAnotherRepository};
use crate::runner::console::say;
use crate::runner::execute::{Ending, Executed, Screen};
use crate::runner::gather::tail;
use crate::runner::reports::KeptReports;
use crate::runner::suite::{Launch, Suite};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::collections::BTreeSet;
use std::ffi::OsString;
use std::io::Write;
use std::time::{Duration, Instant};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

/// How much of a failed build's output is shown.
const LAST_LINES: usize = 20;
/// What Actions takes from these files must come from the job's own run, and not from a trial of old code.
const WORKFLOW_FILES: [&str; 4] = ["GITHUB_ENV", "GITHUB_OUTPUT", "GITHUB_PATH", "GITHUB_STEP_SUMMARY"];

patterns! {
    FULL_DISK = r"(?i)no space left on device|disk quota exceeded|not enough space on the disk";
}

pub enum Made {
    Ran { report: Box<Report>, bundle: NamedTempFile },
    Unbuilt,
    Stopped,
}

/// The build that a search leaves in the checkout.
#[derive(PartialEq)]
pub enum LeftBuild {
    Own,
    /// Another commit's, since the search was stopped.
    Skipped,
    /// Another commit's, since the checkout's own code did not build again.
    Failed,
}

pub struct Trials<'a> {
    pub suite: &'a Suite,
    pub space: Space,
    /// What each trial's bundle says, but for its commit and ending.
    pub manifest: Manifest,
    pub policy: Policy,
    pub selector: Option<Selector>,
    /// The harness is told which tests to run.
    pub is_filtered: bool,
    pub screen: Screen,
    /// The point that the user's own checkout is at.
    pub home: Option<Point>,
    pub built: Option<Point>,
    pub builds: usize,
    pub build_times: Vec<Duration>,
    trial_times: Vec<Duration>,
    /// Other code than the user's has been built.
    has_built_away: bool,
    /// Edited files that the user has been told of.
    left_out: BTreeSet<String>,
    checkout: &'a mut Checkout,
    reports: KeptReports,
    discarded: NamedTempFile,
    stop: &'a CancellationToken,
}

/// The lower one of an even number, since the first build is often cold.
fn median(times: &[Duration]) -> Option<Duration> {
    let mut times = times.to_vec();
    times.sort_unstable();
    times.get(times.len().checked_sub(1)? / 2).copied()
}

impl<'a> Trials<'a> {
    /// `finish` must follow, however the search ends.
    pub fn new(
        suite: &'a Suite,
        space: Space,
        manifest: Manifest,
        checkout: &'a mut Checkout,
        stop: &'a CancellationToken,
    ) -> Result<Self> {
        Ok(Self {
            suite,
            space,
            manifest,
            policy: suite.settings().policy.unwrap_or_default(),
            selector: None,
            is_filtered: true,
            screen: Screen::Nowhere,
            home: None,
            built: None,
            builds: 0,
            build_times: Vec::new(),
            trial_times: Vec::new(),
            has_built_away: false,
            left_out: BTreeSet::new(),
            checkout,
            reports: KeptReports::of(&suite.reports)?,
            discarded: NamedTempFile::new()?,
            stop,
        })
    }

    /// What is built, and what a build has cost against a trial.
    pub fn bench(&self) -> Bench {
        let times = median(&self.build_times).zip(median(&self.trial_times));
        let build_price =
            times.map_or(0.0, |(build, trial)| build.div_duration_f64(trial.max(Duration::from_millis(1))));
        Bench { built: self.built, build_price }
    }

    fn place<'s>(&self, point: Option<Point>, stop: &'s CancellationToken) -> Launch<'s> {
        let version = point.and_then(|point| self.space.variable(point));
        let workflow_files = WORKFLOW_FILES.into_iter().filter(|name| std::env::var_os(name).is_some());
        let variables = (version.map(|(name, value)| (name.to_owned(), OsString::from(value))).into_iter())
            .chain(workflow_files.map(|name| (name.to_owned(), self.discarded.path().into())))
            .chain(self.checkout.mark());
        Launch { variables: variables.collect(), screen: self.screen, stop }
    }

    fn check_out(&mut self, point: Point) -> Result<()> {
        let is_home = self.home.is_some_and(|home| home.commit == point.commit);
        if is_home {
            return self.checkout.put_back();
        }
        let Some(commit) = self.space.commit(point) else { return self.checkout.put_back() };
        let left_out = self.checkout.switch(commit).with_context(|| format!("cannot check out {}", commit.short()))?;
        self.has_built_away = true;
        for file in left_out.into_iter().filter(|file| self.left_out.insert(file.clone())) {
            say(&format!("your {file} does not apply at {}; such commits are tried with their own", commit.short()));
        }
        Ok(())
    }

    /// How the trial has ended, if the point cannot be built.
    async fn build(&mut self, point: Point) -> Result<Option<Made>> {
        let started = Instant::now();
        self.built = None;
        match self.check_out(point) {
            _ if self.stop.is_cancelled() => return Ok(Some(Made::Stopped)),
            Err(error) if error.is::<InAnotherRepository>() => {
                say(&format!("{error:#}"));
                return Ok(Some(Made::Unbuilt));
            }
            checked_out => checked_out?,
        }
        self.builds += usize::from(self.suite.build.is_some());
        match self.suite.build(&self.place(Some(point), self.stop)).await? {
            Some(failed) if failed.ending == Ending::Cancelled => Ok(Some(Made::Stopped)),
            Some(failed) => self.show_failed_build(&self.space.name(point), &failed).map(|()| Some(Made::Unbuilt)),
            None => {
                self.built = Some(point);
                self.build_times.push(started.elapsed());
                Ok(None)
            }
        }
    }

    /// A full disk is an error, since it says nothing of the commit.
    fn show_failed_build(&self, name: &str, failed: &Executed) -> Result<()> {
        let output = tail(&failed.output)?;
        say(&format!("the build of {name} failed with exit code {}", failed.ending.code()));
        if self.screen == Screen::Nowhere {
            let skipped = output.lines().count().saturating_sub(LAST_LINES);
            output.lines().skip(skipped).for_each(|line| say(&format!("  {line}")));
        }
        ensure!(!FULL_DISK.is_match(&output), "the disk is full");
        Ok(())
    }

    /// With no `tests`, the whole suite runs.
    pub async fn make(&mut self, point: Point, tests: &[&str]) -> Result<Made> {
        if self.stop.is_cancelled() {
            return Ok(Made::Stopped);
        }
        if self.built != Some(point)
            && let Some(ended) = self.build(point).await?
        {
            return Ok(ended);
        }
        let (tests, mut place) = (if self.is_filtered { tests } else { &[] }, self.place(Some(point), self.stop));
        let (command, _list) = self.select(tests, &mut place.variables)?;
        let (started, clock) = (Some(Timestamp::now()), Instant::now());
        let finished = self.suite.execute(&command, &place, false).await?;
        self.reports.note_written(&finished.reports);
        if finished.executed.ending == Ending::Cancelled {
            return Ok(Made::Stopped);
        }
        let mut manifest = Manifest {
            commit: self.space.commit(point).cloned(),
            started,
            filtered: !tests.is_empty() && !tests.contains(&Case::HARNESS),
            ..self.manifest.clone()
        };
        let bundle = NamedTempFile::new()?;
        let report = self.suite.pack(&mut manifest, &finished, &[], bundle.as_file())?;
        self.selector = self.selector.or(report.selector);
        self.trial_times.push(clock.elapsed());
        Ok(Made::Ran { report: Box::new(report), bundle })
    }

    /// The command for some tests, and the file that lists them. Ids never pass through a shell.
    fn select(
        &self,
        tests: &[&str],
        variables: &mut Vec<(String, OsString)>,
    ) -> Result<(Vec<String>, Option<NamedTempFile>)> {
        let command = &self.suite.command;
        if tests.is_empty() || tests.iter().any(|test| test.contains(['\n', '\r']) || *test == Case::HARNESS) {
            return Ok((command.clone(), None));
        }
        let mut list = NamedTempFile::new()?;
        list.write_all((tests.join("\n") + "\n").as_bytes())?;
        variables.push(("KERNELWATCH_TESTS".to_owned(), list.path().into()));
        let Some(selection) = Selection::of(command, self.selector, tests) else {
            return Ok((command.clone(), Some(list)));
        };
        if let Some((name, value)) = selection.variable {
            let own =
                if name == "PYTEST_ADDOPTS" { std::env::var(name).ok().map(|options| options + " ") } else { None };
            variables.push((name.to_owned(), (own.unwrap_or_default() + &value).into()));
        }
        Ok((selection.command, Some(list)))
    }

    /// Puts the checkout and its reports back. Its build is made again too, unless `stop` says otherwise.
    pub async fn finish(self, stop: &CancellationToken) -> Result<LeftBuild> {
        self.checkout.put_back()?;
        if !self.has_built_away || (self.home.is_some() && self.built == self.home) {
            return Ok(LeftBuild::Own);
        }
        let mut left = LeftBuild::Skipped;
        if !stop.is_cancelled() {
            say("building the checkout's own code again");
            match self.suite.build(&self.place(None, stop)).await? {
                None => return Ok(LeftBuild::Own),
                Some(failed) if failed.ending == Ending::Cancelled => {}
                Some(failed) => {
                    (left, _) = (LeftBuild::Failed, self.show_failed_build("the checkout's own code", &failed))
                }
            }
        }
        say("the checkout is back, but its build is of another commit");
        Ok(left)
    }
}
