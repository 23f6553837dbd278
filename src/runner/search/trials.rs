//! Makes one trial: gets to its commit, builds, and runs the tests in question.

use super::checkout::Checkout;
use super::relocation::Relocation;
use crate::judge::search::{Point, Shown, Sought};
use crate::model::{Case, Cases, Manifest, Policy, Report, Selection, Selector, Sha};
use crate::runner::execute::{Ending, Screen};
use crate::runner::gather::tail;
use crate::runner::suite::{Place, Suite};
use anyhow::Result;
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::ffi::OsString;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;
use tokio_util::sync::CancellationToken;

/// What is sought, and on which of a report's devices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub device: Option<String>,
    pub sought: Sought,
}

/// What a search moves through, oldest first.
#[derive(Default)]
pub struct Space {
    /// With fewer than two, the checkout stays as it is.
    pub commits: Vec<Sha>,
    /// A variable's name and values.
    pub over: Option<(String, Vec<String>)>,
}

pub enum Made {
    Ran {
        report: Report,
        bundle: NamedTempFile,
    },
    /// With the end of the build's output.
    Unbuilt(String),
    Stopped,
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
    /// The point that the current folder has, and has built.
    pub home: Option<Point>,
    pub built: Option<Point>,
    pub builds: usize,
    checkout: Option<Checkout>,
    stop: &'a CancellationToken,
}

impl Space {
    pub fn bad_end(&self) -> Point {
        let values = self.over.as_ref().map_or(0, |(_, values)| values.len());
        Point { commit: self.commits.len().saturating_sub(1), value: values.saturating_sub(1) }
    }

    /// Such as "a1b2c3d with TOOLKIT=13.0".
    pub fn name(&self, point: Point) -> String {
        let commit = self.commits.get(point.commit).map(|commit| commit.short().to_owned());
        let value = self.over.as_ref().map(|(name, values)| format!("{name}={}", values[point.value]));
        Vec::from_iter(commit.into_iter().chain(value)).join(" with ")
    }
}

impl Target {
    /// Each red result of a report that is evidence.
    pub fn all_in(report: &Report, policy: &Policy) -> Vec<Self> {
        let of_device = |(device, cases): (&Option<String>, &Cases)| {
            Vec::from_iter(Sought::all_in(cases, policy).map(|sought| Self { device: device.clone(), sought }))
        };
        report.devices.iter().flat_map(of_device).collect()
    }

    pub fn shown_in(&self, report: &Report, is_bad_end: bool, policy: &Policy) -> Shown {
        let only = report.devices.values().next().filter(|_| report.devices.len() == 1 && self.device.is_none());
        let cases = report.devices.get(&self.device).or(only);
        let shown = if is_bad_end { Sought::shown_in } else { Sought::shown_before };
        shown(&self.sought, cases.unwrap_or(&Cases::default()), report.is_complete(), policy)
    }
}

impl<'a> Trials<'a> {
    pub fn new(suite: &'a Suite, space: Space, manifest: Manifest, stop: &'a CancellationToken) -> Self {
        let policy = suite.settings().policy.unwrap_or_default();
        let (selector, home, built, checkout) = Default::default();
        Self { suite, space, manifest, policy, selector, is_filtered: true, home, built, builds: 0, checkout, stop }
    }

    fn variables(&self, point: Point) -> Vec<(String, OsString)> {
        Vec::from_iter(
            self.space.over.as_ref().map(|(name, values)| (name.clone(), OsString::from(&values[point.value]))),
        )
    }

    /// Returns the folder that has the point's code, and whether that must be built.
    fn go_to(&mut self, point: Point) -> Result<(PathBuf, bool)> {
        let is_new = self.built != Some(point);
        if self.space.commits.len() < 2 && (self.home.is_some() || self.space.commits.is_empty()) {
            return Ok((PathBuf::from("."), is_new));
        }
        if self.home == Some(point) {
            let own = self.checkout.as_mut().filter(|checkout| checkout.is_in_place());
            return Ok((PathBuf::from("."), own.map(Checkout::put_back).transpose()?.is_some() && is_new));
        }
        let checkout = match &mut self.checkout {
            Some(checkout) => checkout,
            none => none.insert(Checkout::open()?),
        };
        if self.built.is_none_or(|built| built.commit != point.commit) {
            checkout.switch(&self.space.commits[point.commit])?;
        }
        Ok((checkout.folder(), is_new))
    }

    /// With no `tests`, the whole suite runs.
    pub async fn make(&mut self, point: Point, tests: &[&str]) -> Result<Made> {
        let (folder, needs_build) = match self.go_to(point) {
            // Ctrl-C reaches git too.
            _ if self.stop.is_cancelled() => return Ok(Made::Stopped),
            Err(error) => {
                self.built = None;
                return Ok(Made::Unbuilt(format!("{error:#}")));
            }
            Ok(found) => found,
        };
        let relocation = self.checkout.as_ref().filter(|_| folder.is_absolute()).and_then(Checkout::relocation);
        let own_suite = self.suite;
        let suite = || relocation.as_ref().map_or_else(|| own_suite.clone(), |relocation| relocation.suite(own_suite));
        let variables = relocation.iter().flat_map(Relocation::variables).chain(self.variables(point)).collect();
        let mut place = Place { folder: &folder, variables, screen: Screen::Nowhere, stop: self.stop };
        if needs_build {
            (self.built, self.builds) = (None, self.builds + usize::from(self.suite.build.is_some()));
            match suite().build(&place).await? {
                Some(failed) if failed.ending == Ending::Cancelled => return Ok(Made::Stopped),
                Some(failed) => return Ok(Made::Unbuilt(tail(&failed.output)?)),
                None => self.built = Some(point),
            }
        }
        let tests = if self.is_filtered { tests } else { &[] };
        // Again, since the build has made files.
        let suite = suite();
        let (command, _list) = self.select(&suite.command, tests, &mut place.variables)?;
        let started = Some(Timestamp::now());
        let finished = suite.execute(&command, &place, false).await?;
        if finished.executed.ending == Ending::Cancelled {
            return Ok(Made::Stopped);
        }
        let commit = self.space.commits.get(point.commit).cloned();
        let mut manifest = Manifest {
            commit,
            started,
            filtered: !tests.is_empty() && tests != [Case::HARNESS],
            ..self.manifest.clone()
        };
        let bundle = NamedTempFile::new()?;
        let report = suite.pack(&mut manifest, &finished, &[], bundle.as_file())?;
        self.selector = self.selector.or(report.selector);
        Ok(Made::Ran { report, bundle })
    }

    /// The command for some tests, and the file that lists them. Ids never pass through a shell.
    fn select(
        &self,
        command: &[String],
        tests: &[&str],
        variables: &mut Vec<(String, OsString)>,
    ) -> Result<(Vec<String>, Option<NamedTempFile>)> {
        if tests.is_empty() || tests.iter().any(|test| test.contains(['\n', '\r']) || *test == Case::HARNESS) {
            return Ok((command.to_vec(), None));
        }
        let mut list = NamedTempFile::new()?;
        list.write_all((tests.join("\n") + "\n").as_bytes())?;
        variables.push(("KERNELWATCH_TESTS".to_owned(), list.path().into()));
        let Some(selection) = Selection::of(command, self.selector, tests) else {
            return Ok((command.to_vec(), Some(list)));
        };
        if let Some((name, value)) = selection.variable {
            let own = std::env::var(name).ok().filter(|_| name == "PYTEST_ADDOPTS").map(|options| options + " ");
            variables.push((name.to_owned(), (own.unwrap_or_default() + &value).into()));
        }
        Ok((selection.command, Some(list)))
    }

    /// Puts the checkout back. If it had moved, its build is made again, since later steps may use it.
    pub async fn finish(mut self, stop: &CancellationToken) -> Result<()> {
        let has_moved = self.checkout.take().is_some_and(|checkout| checkout.is_in_place()) && self.built != self.home;
        if has_moved && self.home.is_some() && !stop.is_cancelled() {
            self.suite
                .build(&Place { folder: Path::new("."), variables: Vec::new(), screen: Screen::Nowhere, stop })
                .await?;
        }
        Ok(())
    }
}
