//! Evidence: a result shows a pass, shows a failure, or shows nothing. Nothing never excuses, fixes or closes.

use super::context::Mode;
use super::coverage::shortfall;
use super::history::{History, RunIndex, TestResult};
use super::incident::Row;
use super::odds::is_improbable;
use crate::model::{Counts, IncidentTrigger, Problem, Run, Status, TestId};
use hashbrown::HashSet;

/// How many runs in a row, on each side, can show a loss to be a repeat.
const RUN_AFTER_RUN: usize = 4;

/// Why a failure shows nothing.
pub enum Fault<'h> {
    Incident(&'h Row),
    BadRunner(&'h str),
}

impl History<'_> {
    /// What a run shows of a test. `None` if it was skipped, absent, not reached, or cut off by the machine.
    pub fn evidence(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        self.reported(run, test).filter(|result| result.status.ran() && self.fault(*result).is_none())
    }

    /// The fault of the machine that a failure is down to.
    pub fn fault(&self, result: TestResult) -> Option<Fault<'_>> {
        if !result.status.is_failing() && result.status != Status::Xfail {
            return None;
        }
        if let Some(row) = self.incidents(result.run).row_of(result.test) {
            let is_to_blame = match row.trigger {
                IncidentTrigger::NoDevice(_) => false,
                IncidentTrigger::PoisonedContext(_) => row.victims[0] == result.test,
                // An XFAIL's loss of the device is expected, as its failure is.
                _ if result.status == Status::Xfail && row.victims[0] == result.test => true,
                IncidentTrigger::DeviceLost(_) | IncidentTrigger::HealthCheck(_) => {
                    self.blamed_for_loss(result.run).contains(&result.test)
                }
            };
            if !is_to_blame {
                return Some(Fault::Incident(row));
            }
        }
        let bad_runners = if result.status.is_failing() { self.bad_runners(result.run) } else { &[] };
        bad_runners.iter().find(|name| self.runner(result) == Some(name)).map(|name| Fault::BadRunner(name))
    }

    /// The tests whose loss of the device repeats, and which are therefore judged like any failure.
    pub fn blamed_for_loss(&self, run: RunIndex) -> &HashSet<TestId> {
        self.runs[run].blamed_for_loss.get_or_init(|| {
            if !self.lost_device(run) {
                return HashSet::new();
            }
            let (own, repeats) = (self.incidents(run), self.losses_around(run));
            let stands_on_pr = self.losses_stand_on_pr(run);
            let is_repeated_in = |test: TestId, other: RunIndex| {
                let theirs = self.incidents(other);
                let is_first = [own, theirs].map(|incidents| incidents.is_first_to_lose(test));
                // The same few tests lose it in any order. But the last tests of a suite follow any loss before them.
                let is_no_echo = is_first.contains(&true) || self.recovered(run, test);
                is_first == [true; 2] || (own.has_same_few_losers(theirs) && is_no_echo)
            };
            let is_blamed = |test: &TestId| {
                (stands_on_pr && own.is_first_to_lose(*test))
                    || repeats.iter().any(|other| is_repeated_in(*test, *other))
            };
            own.losers.iter().copied().filter(is_blamed).collect()
        })
    }

    /// Whether tests ran on after the row that `test` is in, so that each had a device of its own to lose.
    fn recovered(&self, run: RunIndex, test: TestId) -> bool {
        let Some(row) = self.incidents(run).row_of(test) else { return false };
        let positioned = self.run(run).counts.matching(|status| status.ran() && status != Status::Xfail);
        let is_whole_suite = self.run(run).parts.len() == 1;
        is_whole_suite && row.position + row.victims.len() as u64 <= positioned as u64
    }

    /// Whether the device worked in a run, and then went. With no pass, it may never have been there.
    fn lost_device(&self, run: RunIndex) -> bool {
        !self.incidents(run).losers.is_empty() && self.run(run).counts.matching(Status::is_passing) > 0
    }

    /// The other runs of the same code that lost the device, and the neighbours that lost it run after run.
    fn losses_around(&self, run: RunIndex) -> Vec<RunIndex> {
        let (before, after) = match self.line.iter().position(|other| *other == run) {
            Some(index) => (&self.line[..index], &self.line[index + 1..]),
            None => (&self.line[..self.earlier.len()], &[][..]),
        };
        let mut losses: Vec<RunIndex> =
            self.runs[run].reruns.iter().copied().filter(|other| self.lost_device(*other)).collect();
        // In a pool, "run after run" is in the run's own environment, or in all of them.
        let is_here = |other: &RunIndex| self.runs[*other].environment == self.runs[run].environment;
        for side in [Vec::from_iter(before.iter().rev().copied()), after.to_vec()] {
            let has_lost = |other: &RunIndex| self.lost_device(*other);
            losses.extend(side.iter().copied().take(RUN_AFTER_RUN).take_while(has_lost));
            losses.extend(side.iter().copied().filter(is_here).take(RUN_AFTER_RUN).take_while(has_lost));
        }
        losses
    }

    /// How many runs of proposed code lost the device, this one included.
    pub fn losses_on_pr(&self, run: RunIndex) -> usize {
        let runs = self.runs[run].reruns.iter().copied().chain([run]);
        if self.line.contains(&run) { 0 } else { runs.filter(|run| self.lost_device(*run)).count() }
    }

    /// Two lost devices on one PR stand, at whichever tests, unless trunk loses it so often that chance would do it.
    fn losses_stand_on_pr(&self, run: RunIndex) -> bool {
        let (losses, attempts) = (self.losses_on_pr(run), self.runs[run].reruns.len() + 1);
        let on_trunk = || self.earlier.clone().filter(|old| self.lost_device(*old)).count();
        let rate = || on_trunk() as f64 / self.earlier.len() as f64;
        losses >= 2 && (on_trunk() < self.policy.flake_flips || is_improbable(losses, attempts, rate(), self.policy))
    }

    /// The earlier attempts that a run inherits from, latest first.
    fn earlier_attempts(&self, run: RunIndex) -> impl Iterator<Item = RunIndex> + Clone {
        let entry = &self.runs[run];
        entry.reruns.iter().copied().filter(move |other| {
            let earlier = self.run(*other);
            let is_attempt =
                self.runs[*other].environment == entry.environment || earlier.shares_workflow_run(entry.run);
            is_attempt && earlier.role == entry.run.role && earlier.order_in_commit() < entry.run.order_in_commit()
        })
    }

    /// A run's result, or the one that it inherits: a retry erases no failure that it did not run again.
    pub fn result(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        let own = self.reported(run, test);
        if self.runs[run].reruns.is_empty() || self.evidence(run, test).is_some() {
            return own;
        }
        let shown = self.earlier_attempts(run).find_map(|attempt| self.evidence(attempt, test));
        let mut earlier = self.earlier_attempts(run).filter_map(|attempt| self.reported(attempt, test));
        let is_partial = || self.run(run).is_filtered() || !self.run(run).missing_shards().is_empty();
        let latest = || earlier.clone().find(|result| result.status.ran()).or_else(|| earlier.next());
        shown.filter(|result| result.status.is_red()).or(own).or_else(|| is_partial().then(latest).flatten())
    }

    /// Why a run lacks coverage, counting what it inherits. Empty if it has coverage.
    pub fn problems(&self, run: RunIndex) -> &[Problem] {
        self.runs[run].problems.get_or_init(|| {
            let earlier: Vec<RunIndex> = self.earlier_attempts(run).collect();
            let mut problems = unfinished(self.run(run), &Vec::from_iter(earlier.iter().map(|run| self.run(*run))));
            let mut cut_off = HashSet::new();
            for attempt in earlier.iter().copied().chain([run]) {
                let counts_here = |test: &&TestId| {
                    let result = if attempt == run { self.reported(run, **test) } else { self.result(run, **test) };
                    result.is_some_and(|result| result.run == attempt && self.fault(result).is_some())
                };
                cut_off.extend(
                    self.incidents(attempt).rows.iter().flat_map(|row| &row.victims).filter(counts_here).copied(),
                );
            }

            problems.extend((!cut_off.is_empty()).then_some(Problem::CutOff(cut_off.len())));
            problems.extend(self.bad_runners(run).iter().map(|name| Problem::BadRunner((*name).to_owned())));
            if problems.is_empty() {
                let inherited = || {
                    (0..self.span())
                        .filter_map(|test| Some(self.result(run, TestId::at(test))?.status))
                        .collect::<Counts>()
                };
                let counts = if earlier.is_empty() || self.run(run).is_whole() {
                    self.run(run).counts.clone()
                } else {
                    inherited()
                };
                // Two reports that are compared by hand can be of the failing tests alone.
                let is_all_failing = || self.run(self.earlier.start).counts.matching(Status::is_passing) == 0;
                if !matches!(self.mode, Mode::Local { .. }) || !is_all_failing() {
                    problems.extend(shortfall(self.run(run), &counts, self.runs[run].usual_count));
                }
            }
            problems
        })
    }

    /// Whether a test that a run does not report does not exist there.
    pub fn is_exhaustive(&self, run: RunIndex) -> bool {
        self.run(run).is_whole() && self.problems(run).is_empty()
    }
}

/// What the harness or the runner says is missing, once `earlier` attempts have supplied the shards not run again.
fn unfinished(run: &Run, earlier: &[&Run]) -> Vec<Problem> {
    let mut whole = run.clone();
    for shard in run.missing_shards() {
        whole.parts.extend(earlier.iter().flat_map(|attempt| &attempt.parts).find(|part| part.shard == shard).cloned());
    }
    let mut problems = whole.problems();
    // Running a few tests again does not make up for a run that was cut short.
    let unfiltered: Vec<&&Run> = earlier.iter().filter(|attempt| !attempt.is_filtered()).collect();
    if run.is_filtered() && !unfiltered.is_empty() && unfiltered.iter().all(|attempt| !attempt.is_complete()) {
        problems.push(Problem::FilteredRetry);
    }
    problems
}
