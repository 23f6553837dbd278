//! Chance is counted: a test's failures and passes are weighed against trunk's rate for it.

use super::context::Mode;
use super::flip::{Mark, Side, episodes};
use super::history::{History, RunIndex, TestResult};
use super::odds::is_improbable;
use super::trials::Tried;
use crate::model::{Flips, Reason, Status};
use std::collections::BTreeSet;

/// A longer row of failures is improbable at any rate.
const LONGEST_ROW: usize = 15;
/// So many red trials, with no pass among the repeats, show a failure to be steady on its runner.
const STEADY_FAILURES: usize = 3;

/// What chance makes of a red result.
#[derive(Debug, PartialEq)]
pub enum Chance {
    /// It is judged like any other.
    Stands,
    /// It is a flake, by the runs given.
    Excused(Reason, Vec<RunIndex>),
    /// The test has a flaky history, and must run again.
    Undecided(Flips),
}

/// A test's record on trunk, with failures like a given one.
#[derive(Debug, Clone, Copy)]
pub struct Flakiness {
    pub flips: Flips,
    /// How often it fails by chance, apart from the failure that is weighed. `None` without a flaky history.
    pub rate: Option<f64>,
}

/// The attempts of a run, that run included, in which a test was red and those in which it was the opposite.
pub struct Attempts {
    pub red: Vec<RunIndex>,
    pub clean: Vec<RunIndex>,
}

/// The failures in a row that a trunk failure is part of.
struct Row {
    length: usize,
    /// The pass that ended it.
    ended_by: Option<RunIndex>,
}

impl History<'_> {
    /// What the runs of the same code, in the same environment, show of a red result's test.
    pub fn attempts(&self, red: TestResult) -> Attempts {
        let mut attempts = Attempts { red: vec![red.run], clean: Vec::new() };
        let reruns = self.runs[red.run].reruns.iter().filter_map(|run| self.evidence(*run, red.test));
        for other in reruns.filter(|other| other.environment == red.environment) {
            if other.contradicts(red) {
                attempts.clean.push(other.run);
            } else if other.status.is_red() {
                attempts.red.push(other.run);
            }
        }
        for repeat in self.repeats(red) {
            if repeat.is_red { attempts.red.push(repeat.run) } else { attempts.clean.push(repeat.run) }
        }
        attempts
    }

    /// Whether a red result's own code has passed too, or it showed once and was gone in the next run.
    pub fn comes_and_goes(&self, red: TestResult) -> bool {
        let (attempts, next) = (self.attempts(red), self.later_evidence(red).next());
        !attempts.clean.is_empty() || (attempts.red.len() == 1 && next.is_some_and(|next| next.contradicts(red)))
    }

    /// Whether a red result was repeated, and its code has never passed on that runner.
    pub fn fails_every_repeat(&self, red: TestResult) -> bool {
        let is_other_runner = |run: &RunIndex| {
            let other = self.reported(*run, red.test).and_then(|pass| self.runner(pass));
            other.zip(self.runner(red)).is_some_and(|(other, own)| other != own)
        };
        let failures = self.trials_of(red).iter().filter(|trial| trial.is_red).count();
        failures >= STEADY_FAILURES
            && self.repeats(red).next().is_some()
            && self.attempts(red).clean.iter().all(is_other_runner)
    }

    /// Whether a failure always shows on its runner, and the same code passes on another.
    pub fn passes_only_elsewhere(&self, red: TestResult) -> bool {
        self.fails_every_repeat(red) && !self.attempts(red).clean.is_empty()
    }

    /// The trials of a red result's own commit.
    fn repeats(&self, red: TestResult) -> impl Iterator<Item = Tried<'_>> {
        self.trials_of(red).into_iter().filter(move |trial| trial.commit == self.commit(red.run))
    }

    /// Whether chance explains a red result that is evidence.
    pub fn chance(&self, red: TestResult) -> Chance {
        if matches!(self.mode, Mode::Local { .. }) {
            return Chance::Stands;
        }
        let (mut attempts, Flakiness { flips, rate }) = (self.attempts(red), self.flakiness(red));
        if red.status == Status::Xpass && rate.is_some() && !self.has_lasted(red, rate) {
            return Chance::Excused(Reason::FlakyXpass(flips), Vec::new());
        }
        let is_old_code = self.line.contains(&red.run);
        let row = is_old_code.then(|| self.row(red));
        let (failures, tries) = match &row {
            Some(row) => (
                row.length + self.repeats(red).filter(|repeat| repeat.is_red).count(),
                row.length + self.repeats(red).count(),
            ),
            None => {
                let losses =
                    if self.incidents(red.run).is_first_to_lose(red.test) { self.losses_on_pr(red.run) } else { 0 };
                let elsewhere = self.attempts_elsewhere(red).filter(|other| self.fails_alike(*other, red)).count();
                let wandered = if rate.is_none() { self.strikes_elsewhere(red, &attempts.clean) } else { 0 };
                let failures = (attempts.red.len() + elsewhere + wandered).max(losses);
                (failures, failures + attempts.clean.len())
            }
        };
        let stands = match rate {
            // Passes on other runners are no sign of chance on this one.
            Some(rate) if self.fails_every_repeat(red) => is_improbable(failures, failures, rate, self.policy),
            Some(rate) => is_improbable(failures, tries, rate, self.policy),
            None => failures > 1 || attempts.clean.is_empty() || self.came_with_soft_key(red),
        };
        if !is_old_code && rate.is_some() {
            // A known flake needs only to show that it can still pass, on whichever runner its retest lands.
            attempts
                .clean
                .extend(self.attempts_elsewhere(red).filter(|other| other.contradicts(red)).map(|pass| pass.run));
        }
        // On trunk, an earlier pass never excuses two failures in a row.
        let has_passed_since = self.repeats(red).any(|repeat| !repeat.is_red);
        let is_retested = !attempts.clean.is_empty() && (!is_old_code || failures == 1 || has_passed_since);
        match row.and_then(|row| row.ended_by) {
            _ if stands => Chance::Stands,
            _ if is_retested => Chance::Excused(attempts.reason(red, flips), [attempts.red, attempts.clean].concat()),
            Some(pass) => Chance::Excused(Reason::PassedNextRun(flips), vec![red.run, pass]),
            None => Chance::Undecided(flips),
        }
    }

    /// What the runs of the same code show in other environments.
    fn attempts_elsewhere(&self, red: TestResult) -> impl Iterator<Item = TestResult> {
        let reruns = self.runs[red.run].reruns.iter().filter_map(move |run| self.evidence(*run, red.test));
        reruns.filter(move |other| other.environment != red.environment)
    }

    /// Whether a flaky test has been an XPASS on trunk for too long to be flaky still.
    fn has_lasted(&self, xpass: TestResult, rate: Option<f64>) -> bool {
        let length = if self.line.contains(&xpass.run) { self.row(xpass).length } else { 1 };
        rate.is_some_and(|rate| is_improbable(length, length, rate.max(0.5), self.policy))
    }

    /// Whether a result is one to compare with: a red one that chance may explain is not.
    pub fn is_reliable(&self, result: TestResult) -> bool {
        !result.status.is_red() || self.chance(result) == Chance::Stands
    }

    /// The same commit passed just before with other soft keys, and no run has passed with these since.
    pub fn came_with_soft_key(&self, red: TestResult) -> bool {
        let Some(index) = self.line.iter().position(|run| *run == red.run) else { return false };
        let has_same_keys =
            |other: &TestResult| self.full_environment(other.run, red.test) == self.full_environment(red.run, red.test);
        let here = |run: &RunIndex| self.evidence(*run, red.test).filter(|other| other.environment == red.environment);
        let is_same_failure = |other: &TestResult| {
            self.commit(other.run) == self.commit(red.run) && has_same_keys(other) && self.fails_alike(*other, red)
        };
        let before = self.line[..index].iter().rev().filter_map(here).find(|other| !is_same_failure(other));
        let came = before.is_some_and(|pass| {
            pass.contradicts(red) && self.commit(pass.run) == self.commit(red.run) && !has_same_keys(&pass)
        });
        came && !self.line[index..].iter().filter_map(here).filter(has_same_keys).any(|later| later.contradicts(red))
    }

    /// In the failure's own environment; a longer one that runs through all environments counts too.
    fn row(&self, red: TestResult) -> Row {
        let index = self.line.iter().position(|run| *run == red.run).unwrap_or_default();
        let row_among = |counts: &dyn Fn(&TestResult) -> bool| {
            let shown = |run: &RunIndex| self.evidence(*run, red.test).filter(counts);
            let is_part = |other: &TestResult| self.fails_alike(*other, red);
            let before =
                self.line[..index].iter().rev().filter_map(shown).take(LONGEST_ROW).take_while(is_part).count();
            let after: Vec<TestResult> = self.line[index + 1..].iter().filter_map(shown).collect();
            let following = after.iter().take_while(|other| is_part(other)).count();
            let ended_by = after.get(following).filter(|next| next.contradicts(red)).map(|pass| pass.run);
            Row { length: before + 1 + following, ended_by }
        };
        let here = row_among(&|other| other.environment == red.environment);
        Row { length: here.length.max(row_among(&|_| true).length), ..here }
    }

    /// Whether a test has ever been both red and clean on the line. Most have not, and this needs statuses alone.
    fn is_mixed(&self, red: TestResult) -> bool {
        let sides = || self.line.iter().filter_map(|run| side(self.runs[*run].results.status(red.test)?, red));
        sides().any(|side| side != Side::Clean) && sides().any(|side| side != Side::Red)
    }

    /// A test's flips on trunk. A flaky history is enough short episodes, of which at least one is a flip.
    pub fn flakiness(&self, red: TestResult) -> Flakiness {
        let mut flips = Flips { commits: 0, failures: 0, runs: self.line.len() };
        if !self.is_mixed(red) {
            return Flakiness { flips, rate: None };
        }
        let shown = self.line.iter().filter_map(|run| self.evidence(*run, red.test));
        let mut results: Vec<(TestResult, Side)> =
            shown.filter_map(|result| Some((result, side(result.status, red)?))).collect();
        results.sort_by_key(|(result, _)| result.environment);
        let (mut commits, mut has_flip, mut own_failures) = (BTreeSet::new(), false, 0);
        for in_environment in results.chunk_by(|a, b| a.0.environment == b.0.environment) {
            let marks: Vec<Mark<'_>> = in_environment
                .iter()
                .map(|(result, side)| Mark { commit: self.commit(result.run), side: *side })
                .collect();
            for episode in episodes(&marks) {
                let members = &in_environment[episode.marks];
                let failures = members.iter().filter(|(result, _)| self.flakes_alike(*result, red)).count();
                if failures > 0 {
                    commits.insert(self.commit(members[0].0.run));
                    has_flip |= episode.is_flip;
                    flips.failures += failures;
                    own_failures += if members.iter().any(|(result, _)| result.run == red.run) { failures } else { 0 };
                }
            }
        }
        (flips.commits, flips.runs) = (commits.len(), results.len());
        let rate = (flips.failures - own_failures) as f64 / (flips.runs - own_failures).max(1) as f64;
        Flakiness { flips, rate: (has_flip && flips.commits >= self.policy.flake_flips).then_some(rate) }
    }

    fn flakes_alike(&self, other: TestResult, red: TestResult) -> bool {
        // Most harnesses keep nothing of the try that failed.
        let is_silent = |result: TestResult| result.status == Status::Flaky && self.detail(result).message.is_empty();
        match (other.status, red.status) {
            (_, Status::Xpass) => true,
            (Status::Flaky, _) | (_, Status::Flaky) => {
                is_silent(other) || is_silent(red) || self.signature(other) == self.signature(red)
            }
            _ => self.fails_alike(other, red),
        }
    }
}

/// For an XPASS, what comes and goes is the pass.
fn side(status: Status, red: TestResult) -> Option<Side> {
    match (red.status, status) {
        (Status::Xpass, Status::Skip) => None,
        (Status::Xpass, status) => Some(if status.is_passing() { Side::Red } else { Side::Clean }),
        (_, status) => Side::of(status),
    }
}

impl Attempts {
    /// That the attempts disagree.
    pub fn reason(&self, red: TestResult, flips: Flips) -> Reason {
        let attempts = self.red.len() + self.clean.len();
        Reason::MixedAttempts { red: red.status, red_attempts: self.red.len(), attempts, flips }
    }
}
