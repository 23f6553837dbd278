//! The trials of a bisection's two ends, which tell what there is to seek.

use super::space::Target;
use super::speed::{Benchmark, screen};
use super::trials::{Made, Trials};
use crate::judge::search::{GOOD_END, Point, Shown};
use crate::judge::thresholds::LEAST_CHANGE;
use crate::model::text::count;
use crate::model::{Cases, DeviceError, Ending, MOST_FILTERED_TESTS, Policy, Report, Status};
use crate::runner::console::say;
use anyhow::{Result, bail, ensure};
use std::collections::{BTreeSet, HashSet};
use wildmatch::WildMatch;

/// How often an end may show nothing at all.
const EMPTY_TRIALS: usize = 3;
/// How many trials of tests that were cut off may reach none of them. It is enough to halve 200 tests down to one.
const FRUITLESS_TRIALS: usize = 10;

/// Why a search has ended before its answer.
#[derive(Debug, Clone, Copy, PartialEq, thiserror::Error)]
pub enum Halt {
    #[error("the trials ran out")]
    OutOfTrials,
    #[error("the search was stopped")]
    Interrupted,
}

/// What the ends show.
#[derive(Default)]
pub struct Differences {
    /// Red at the bad end only. Each has the batch of tests that it can run with.
    pub targets: Vec<(Target, usize)>,
    pub red_at_both: BTreeSet<String>,
    /// Cut off at the bad end, however they were run.
    pub not_reached: BTreeSet<String>,
    /// Those that may be slower at the bad end.
    pub benchmarks: Vec<Benchmark>,
}

pub struct Ends<'t, 'a> {
    pub trials: &'t mut Trials<'a>,
    /// Each `--test`. With none, every test is wanted.
    pub patterns: &'t [String],
    /// How often the bad end may run before the wanted tests fail.
    pub patience: u32,
    pub most_trials: usize,
    pub made: usize,
}

/// A test's whole name, a pattern of it, or else a part of it.
fn matching<'a>(pattern: &str, names: &'a BTreeSet<String>) -> Vec<&'a String> {
    let wildcards = WildMatch::new(pattern);
    let whole = Vec::from_iter(names.iter().filter(|name| *name == pattern || wildcards.matches(name)));
    if whole.is_empty() { names.iter().filter(|name| name.contains(pattern)).collect() } else { whole }
}

fn names(report: &Report, is_wanted: impl Fn(Status) -> bool) -> BTreeSet<String> {
    let rows = report.devices.values().flat_map(|cases| (0..cases.len()).map(move |row| (cases, row)));
    rows.filter(|(cases, row)| is_wanted(cases.status(*row))).map(|(cases, row)| cases.id(row)).collect()
}

/// The tests whose failure a test's is: an outer test's cases, or the outer test that crashed in a case. Or else itself.
fn answering_for(test: String, report: &Report) -> Vec<String> {
    let stand_ins = |cases: &Cases| {
        cases.outer_tests().find_map(|(row, inner)| match inner.ending {
            Ending::CasesFailed if cases.id(row) == test => Some(inner.failed.clone()),
            _ => (inner.victim.as_ref() == Some(&test)).then(|| vec![cases.id(row)]),
        })
    };
    report.devices.values().find_map(stand_ins).unwrap_or_else(|| vec![test.clone()])
}

/// The tests that fail behind a device's error, and those of `expected` that a crash has kept from running.
fn cut_off(report: &Report, expected: &BTreeSet<String>, policy: &Policy) -> BTreeSet<String> {
    let evidence = Target::all_in(report, policy);
    let evidence = HashSet::<(Option<&str>, &str)>::from_iter(evidence.iter().map(Target::key));
    let mut tests = BTreeSet::new();
    for (device, cases) in &report.devices {
        let echoes = cases.echoes();
        let failing = (0..cases.len()).filter(|row| cases.status(*row).is_failing() && !echoes.contains(row));
        let failing = failing.map(|row| cases.id(row));
        tests.extend(failing.filter(|test| !evidence.contains(&(device.as_deref(), test.as_str()))));
    }
    let mut outer_tests = report.devices.values().flat_map(Cases::outer_tests);
    if !report.is_complete() || outer_tests.any(|(_, inner)| matches!(inner.ending, Ending::Stopped { .. })) {
        tests.extend(expected.difference(&names(report, |_| true)).cloned());
    }
    tests
}

impl Differences {
    /// Sorts the bad end's red tests by what the good end shows of them.
    fn add(&mut self, red: Vec<Target>, batch: usize, good: &Report, policy: &Policy) {
        let known = HashSet::<(Option<&str>, &str)>::from_iter(self.targets.iter().map(|(target, _)| target.key()));
        let (old, new): (Vec<Target>, Vec<Target>) = (red.into_iter().filter(|target| !known.contains(&target.key())))
            .partition(|target| target.shown_in(good, false, policy) == Shown::Red);
        self.red_at_both.extend(old.into_iter().map(|target| target.sought.test));
        self.targets.extend(new.into_iter().map(|target| (target, batch)));
    }

    fn has(&self, test: &String) -> bool {
        self.red_at_both.contains(test)
            || self.not_reached.contains(test)
            || self.targets.iter().any(|(target, _)| target.sought.test == *test)
    }
}

impl Ends<'_, '_> {
    /// Runs the good end, and then the bad one until it shows what is sought. An error may be a `Halt`.
    /// Returns the good end's report too.
    pub async fn compare(&mut self) -> Result<(Differences, Report)> {
        let (bad_end, policy) = (self.trials.space.bad_end(), self.trials.policy.clone());
        let good = self.report_with_results(GOOD_END, &[]).await?;
        let mut report = self.report_with_results(bad_end, &[]).await?;
        let wanted = self.wanted_names(&good, &report)?;
        let only = BTreeSet::from_iter(wanted.iter().flatten().map(String::as_str));
        let is_wanted = |test: &str| only.is_empty() || only.contains(test);
        let expected = BTreeSet::from_iter(names(&good, Status::ran).into_iter().filter(|test| is_wanted(test)));
        let (mut found, mut lost_before) = (Differences::default(), Vec::new());
        let timed = Vec::from_iter(Benchmark::all_in(&report).filter(|benchmark| is_wanted(&benchmark.name)));
        let timed_names = BTreeSet::from_iter(timed.iter().map(|benchmark| benchmark.name.clone()));
        // One run of each end is noisy, so the screen is wide, and spares a benchmark that was asked for.
        found.benchmarks = screen(timed, &good, |shift| !wanted.is_empty() || shift >= LEAST_CHANGE / 2.0);
        for attempt in 1.. {
            let mut red = Target::all_in(&report, &policy);
            // A lost device is sought only if the same test loses it again.
            let is_loss = |target: &&Target| policy.device_error(&target.sought.message) == Some(DeviceError::Lost);
            let lost = Vec::from_iter(red.iter().filter(is_loss).map(|target| target.sought.test.clone()));
            let is_in_doubt = !lost.is_empty() && std::mem::replace(&mut lost_before, lost) != lost_before;
            if !is_in_doubt {
                red.retain(|target| is_wanted(&target.sought.test));
                found.add(red, 0, &good, &policy);
                found.not_reached = cut_off(&report, &expected, &policy);
                found.not_reached.retain(|test| is_wanted(test));
                if attempt == 1 || !found.targets.is_empty() {
                    self.run_without_victims(&mut found, &good).await?;
                }
            }
            let has_all =
                wanted.iter().all(|names| names.iter().any(|name| found.has(name) || timed_names.contains(name)));
            let passing = report.counts().matching(|status| status.ran() && !status.is_red());
            let can_fail_anew = is_in_doubt || passing > Benchmark::all_in(&report).count();
            let is_done = if wanted.is_empty() { !found.targets.is_empty() || !can_fail_anew } else { has_all };
            if is_done || attempt >= self.patience + u32::from(is_in_doubt) {
                break;
            }
            report = self.report_with_results(bad_end, &Vec::from_iter(only.iter().copied())).await?;
        }
        Ok((found, good))
    }

    /// Runs the tests that were cut off by themselves, since a second regression may lie behind the first.
    async fn run_without_victims(&mut self, found: &mut Differences, good: &Report) -> Result<()> {
        let (bad_end, policy) = (self.trials.space.bad_end(), self.trials.policy.clone());
        if !self.trials.is_filtered {
            return Ok(());
        }
        let all = Vec::from_iter(std::mem::take(&mut found.not_reached));
        let (mut groups, mut fruitless) =
            (Vec::from_iter(all.chunks(MOST_FILTERED_TESTS).rev().map(<[String]>::to_vec)), 0);
        while fruitless < FRUITLESS_TRIALS
            && let Some(group) = groups.pop()
        {
            say(&format!("running {} that the bad end had cut off", count(group.len(), "test")));
            let report = self.report(bad_end, &Vec::from_iter(group.iter().map(String::as_str))).await?;
            let (tests, mut red) = (BTreeSet::from_iter(group), Target::all_in(&report, &policy));
            red.retain(|target| tests.contains(&target.sought.test));
            found.add(red, self.made, good, &policy);
            let mut rest = Vec::from_iter(&cut_off(&report, &tests, &policy) & &tests);
            if rest.len() == tests.len() {
                // The victim is not named, or the filter lets it in. Halving sheds it.
                fruitless += 1;
                let later = rest.split_off(rest.len() / 2);
                if rest.is_empty() { found.not_reached.extend(later) } else { groups.push(later) }
            }
            groups.extend((!rest.is_empty()).then_some(rest));
        }
        found.not_reached.extend(groups.into_iter().flatten());
        Ok(())
    }

    async fn report(&mut self, point: Point, tests: &[&str]) -> Result<Report> {
        ensure!(self.made < self.most_trials, Halt::OutOfTrials);
        let name = self.trials.space.name(point);
        let report = match self.trials.make(point, tests).await? {
            Made::Ran { report, .. } => *report,
            Made::Unbuilt => bail!("{name} does not build, and both ends must"),
            Made::Stopped => bail!(Halt::Interrupted),
        };
        self.made += 1;
        say(&format!("trial {}, {}. {name}: {}.", self.made, count(self.trials.builds, "build"), report.counts()));
        Ok(report)
    }

    async fn report_with_results(&mut self, point: Point, tests: &[&str]) -> Result<Report> {
        let mut problems = Vec::new();
        for _ in 0..EMPTY_TRIALS {
            let report = self.report(point, tests).await?;
            let has_pass = report.counts().matching(Status::is_passing) > 0;
            if has_pass || !Target::all_in(&report, &self.trials.policy).is_empty() {
                return Ok(report);
            }
            problems = report.problems;
        }
        let why = problems.first().map_or("there was no usable device", String::as_str);
        bail!("no test ran at {}: {why}; --verbose shows the output", self.trials.space.name(point))
    }

    /// The tests that each `--test` means.
    fn wanted_names(&self, good: &Report, bad: &Report) -> Result<Vec<Vec<String>>> {
        let all = &names(good, |_| true) | &names(bad, |_| true);
        let of_pattern = |pattern: &String| {
            let (found, example) = (Vec::from_iter(matching(pattern, &all).into_iter().cloned()), all.first());
            let example = example.map_or("", String::as_str);
            ensure!(!found.is_empty(), "no test matches --test {pattern}; they have names such as {example}");
            Ok(found.into_iter().flat_map(|test| answering_for(test, bad)).collect())
        };
        self.patterns.iter().map(of_pattern).collect()
    }
}
