//! Which results are evidence, which are the machine's, and which runs lack coverage because of that.

use super::alike::leaves_steady_numbers;
use super::bad_runner::bad_runners;
use super::cohort::{Cohorts, Trace};
use super::device_loss::blamed_for_loss;
use super::incident::Row;
use super::results::{HEAD, RunResults, TestResult};
use super::sample::RunIndex;
use crate::judge::runs::attempts::earlier_attempts;
use crate::judge::runs::context::red_count;
use crate::judge::runs::coverage::{shortfall, unfinished};
use crate::judge::thresholds::NEAREST;
use crate::model::{Counts, IncidentTrigger, Problem, Run, Status, TestId, signature};
use hashbrown::HashSet;
use std::cell::{OnceCell, RefCell};

/// With no more red tests in the head and the runs before it, judging each costs less than finding cohorts.
const FEW_RED: usize = 8;

/// Why a failure shows nothing.
pub enum Fault<'e> {
    Incident(&'e Row),
    BadRunner(&'e str),
}

/// What is found of a run on first use.
#[derive(Default)]
struct Known<'a> {
    blamed_for_loss: OnceCell<HashSet<TestId>>,
    bad_runners: OnceCell<Vec<&'a str>>,
    earlier_attempts: OnceCell<Vec<RunIndex>>,
    problems: OnceCell<Vec<Problem>>,
}

/// Sifts the results of some runs.
pub struct Sieve<'a> {
    pub results: RunResults<'a>,
    known: Vec<Known<'a>>,
    cohorts: RefCell<Cohorts>,
    /// No test need pass, as in two reports of the failing tests alone.
    may_all_fail: bool,
    has_few_red: bool,
}

impl<'a> Sieve<'a> {
    pub fn new(results: RunResults<'a>, may_all_fail: bool) -> Self {
        let known = results.entries.iter().map(|_| Known::default()).collect();
        let has_few_red = [HEAD]
            .into_iter()
            .chain(results.earlier.clone().rev().take(NEAREST))
            .all(|run| red_count(results.run(run)) <= FEW_RED);
        Self { results, known, cohorts: RefCell::default(), may_all_fail, has_few_red }
    }

    /// What a run shows of a test. `None` if it was skipped, absent, not reached, or cut off by the machine.
    pub fn evidence(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        self.results.reported(run, test).filter(|result| result.status.ran() && self.fault(*result).is_none())
    }

    /// The fault of the machine that a failure is down to.
    pub fn fault(&self, result: TestResult) -> Option<Fault<'_>> {
        let TestResult { run, test, status } = result;
        if !status.is_failing() && status != Status::Xfail {
            return None;
        }
        if let Some(row) = self.results.incidents(run).row_of(test) {
            let is_first = row.victims[0] == test;
            let is_to_blame = match row.trigger {
                IncidentTrigger::NoDevice(_) => false,
                IncidentTrigger::PoisonedContext(_) => is_first,
                // An XFAIL's loss of the device is expected, as its failure is.
                IncidentTrigger::DeviceLost(_) | IncidentTrigger::HealthCheck(_) => {
                    (is_first && status == Status::Xfail) || self.blamed_for_loss(run).contains(&test)
                }
            };
            if !is_to_blame {
                return Some(Fault::Incident(row));
            }
        }
        let bad_runners = if status.is_failing() { self.bad_runners(run) } else { &[] };
        bad_runners.iter().find(|name| self.results.runner(run, test) == Some(name)).map(|name| Fault::BadRunner(name))
    }

    fn blamed_for_loss(&self, run: RunIndex) -> &HashSet<TestId> {
        self.known[run].blamed_for_loss.get_or_init(|| blamed_for_loss(&self.results, run))
    }

    fn bad_runners(&self, run: RunIndex) -> &[&'a str] {
        self.known[run].bad_runners.get_or_init(|| bad_runners(&self.results, run, |test| self.leader(test)))
    }

    /// The attempts that a run inherits from, latest first.
    fn earlier_attempts(&self, run: RunIndex) -> &[RunIndex] {
        self.known[run].earlier_attempts.get_or_init(|| {
            let results = &self.results;
            let reruns = Vec::from_iter(results.entries[run].reruns.iter().map(|other| results.run(*other)));
            let attempts = earlier_attempts(results.run(run), &reruns, results.policy);
            attempts.into_iter().filter_map(|attempt| results.index_of(attempt.id)).collect()
        })
    }

    /// A run's result, or the one that it inherits: a retry erases no failure that it did not run again.
    pub fn result(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        let (own, attempts) = (self.results.reported(run, test), self.earlier_attempts(run));
        if attempts.is_empty() || self.evidence(run, test).is_some() {
            return own;
        }
        let shown = attempts.iter().find_map(|attempt| self.evidence(*attempt, test));
        let mut earlier = attempts.iter().filter_map(|attempt| self.results.reported(*attempt, test));
        let is_partial = self.results.run(run).is_filtered() || !self.results.run(run).missing_shards().is_empty();
        match shown.filter(|result| result.status.is_red()).or(own) {
            None if is_partial => earlier.clone().find(|result| result.status.ran()).or_else(|| earlier.next()),
            result => result,
        }
    }

    /// Why a run lacks coverage, counting what it inherits. Empty if it has coverage.
    pub fn problems(&self, index: RunIndex) -> &[Problem] {
        self.known[index].problems.get_or_init(|| {
            let (run, attempts) = (self.results.run(index), self.earlier_attempts(index));
            let earlier: Vec<&Run> = attempts.iter().map(|attempt| self.results.run(*attempt)).collect();
            let (mut problems, cut_off) = (unfinished(run, &earlier), self.count_cut_off(index));
            if index == HEAD && self.lacks_rest_of_matrix() {
                problems.push(Problem::MissingShards(run.parts.iter().map(|part| part.shard).collect()));
            }
            problems.extend((cut_off > 0).then_some(Problem::CutOff(cut_off)));
            problems.extend(self.bad_runners(index).iter().map(|name| Problem::BadRunner((*name).to_owned())));
            if problems.is_empty() && !self.may_all_fail {
                let inherited = (0..self.results.span()).filter_map(|test| self.result(index, TestId::at(test)));
                let counts: Counts = match earlier.is_empty() || run.is_whole() {
                    true => run.counts.clone(),
                    false => inherited.map(|result| result.status).collect(),
                };
                problems.extend(shortfall(run, &counts, self.results.entries[index].usual_count));
            }
            problems
        })
    }

    /// Whether the head's shards are from several environments, each of which runs all shards on trunk.
    fn lacks_rest_of_matrix(&self) -> bool {
        let (results, head) = (&self.results, self.results.run(HEAD));
        let is_one_of_matrix = |index: RunIndex| {
            let (run, others) = (results.run(index), results.entries[index].reruns.iter());
            others
                .map(|other| results.run(*other))
                .any(|other| other.attempt == run.attempt && other.shares_workflow_run(run))
        };
        let is_mixed = head.environments().any(|own| results.environments.id(own) != results.entries[HEAD].environment);
        let on_trunk = results.earlier.clone().rfind(|run| results.entries[*run].is_on_trunk);
        is_mixed && head.attempt == 1 && !is_one_of_matrix(HEAD) && on_trunk.is_some_and(is_one_of_matrix)
    }

    /// How many tests an incident took, in a run or in an attempt whose result it inherits.
    fn count_cut_off(&self, run: RunIndex) -> usize {
        let mut cut_off = HashSet::new();
        for &attempt in self.earlier_attempts(run).iter().chain([&run]) {
            let counts_here = |test: &TestId| {
                let result = if attempt == run { self.results.reported(run, *test) } else { self.result(run, *test) };
                result.is_some_and(|result| result.run == attempt && self.fault(result).is_some())
            };
            let victims = self.results.incidents(attempt).rows.iter().flat_map(|row| &row.victims);
            cut_off.extend(victims.copied().filter(counts_here));
        }
        cut_off.len()
    }

    /// Whether a test that a run does not report does not exist there.
    pub fn is_exhaustive(&self, run: RunIndex) -> bool {
        self.results.run(run).is_whole() && self.problems(run).is_empty()
    }

    /// The same for one test, whose outer test may have stopped before it.
    pub fn would_report(&self, run: RunIndex, test: TestId) -> bool {
        self.is_exhaustive(run) && !self.results.is_cut_short(run, test)
    }

    /// The first test that was asked for, of those that are alike in every run.
    pub fn leader(&self, test: TestId) -> TestId {
        if self.results.is_harness_case(test) || self.has_few_red {
            return test;
        }
        let known = self.cohorts.borrow().known_leader(test);
        known.unwrap_or_else(|| {
            let traces = Vec::from_iter((0..self.known.len()).map(|run| self.trace(run, test)));
            self.cohorts.borrow_mut().enrol(test, &traces)
        })
    }

    fn trace(&self, run: RunIndex, test: TestId) -> Trace {
        let (reported, outer) = (self.results.reported(run, test), self.results.outer_of(test));
        let status = reported.map(|result| result.status);
        let Some(result) = reported.filter(|result| !matches!(result.status, Status::Pass | Status::Skip)) else {
            return Trace { status, outer, ..Trace::default() };
        };
        let row = self.results.incidents(run).row_of(test);
        Trace {
            status,
            outer,
            likeness: self.results.likeness(result),
            is_far: leaves_steady_numbers(&self.results, result),
            incident: row.map(|row| (row.position, row.victims[0] == test, self.blamed_for_loss(run).contains(&test))),
            is_quoted: run == HEAD || self.results.entries[HEAD].reruns.contains(&run),
        }
    }

    /// The signature for a red result's evidence, while a verdict has room for one more.
    pub fn quoted_signature(&self, red: TestResult) -> String {
        let has_room = self.results.likeness(red).is_none_or(|likeness| self.cohorts.borrow_mut().quotes(likeness));
        if red.status.is_failing() && has_room { signature(&self.results.detail(red).message) } else { String::new() }
    }
}
