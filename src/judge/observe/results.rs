//! The runs of a context with their results, as they were reported.

use super::incident::Incidents;
use super::outgrown::outgrown_expectation;
use super::sample::RunIndex;
use crate::judge::runs::context::Context;
use crate::judge::runs::coverage::UsualCount;
use crate::judge::runs::environment::{EnvironmentId, EnvironmentIds};
use crate::judge::thresholds::NEAREST;
use crate::model::{Detail, Environment, Failure, Likeness, Outcomes, Part, Policy, Run, RunId, Sha, Status, TestId};
use std::cell::OnceCell;
use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

/// The results of each run that a verdict may read.
pub type ResultsByRun<'a> = HashMap<RunId, &'a dyn Outcomes>;

/// The run that is being judged.
pub const HEAD: RunIndex = 0;

/// A run with its results, and its links to the other runs.
pub struct Entry<'a> {
    pub run: &'a Run,
    pub results: &'a dyn Outcomes,
    pub environment: EnvironmentId,
    /// It is a tracked branch's own.
    pub is_on_trunk: bool,
    /// The other runs of the same code, in any environment, latest first.
    pub reruns: Vec<RunIndex>,
    pub usual_count: Option<UsualCount>,
    /// Found on first use, since most runs are asked for a few statuses only.
    incidents: OnceCell<Incidents>,
}

pub struct RunResults<'a> {
    pub entries: Vec<Entry<'a>>,
    /// The runs of old code, oldest first.
    pub earlier: Range<RunIndex>,
    pub later: Range<RunIndex>,
    /// Some runs from before the earlier ones. Only benchmarks look so far back.
    pub distant: Range<RunIndex>,
    /// The earlier runs, the head if it is trunk's, and the later ones.
    pub line: Vec<RunIndex>,
    /// All runs, by the server's clock.
    pub by_time: Vec<RunIndex>,
    pub environments: EnvironmentIds<'a>,
    /// The id of the `(harness)` case, if any of the runs has it.
    harness_case: Option<TestId>,
    /// The outer test of each inner case that a red one has printed in any of the runs.
    outer_of: hashbrown::HashMap<TestId, TestId>,
    pub policy: &'a Policy,
}

/// A test's result, and where it comes from.
#[derive(Debug, Clone, Copy)]
pub struct TestResult {
    pub run: RunIndex,
    pub test: TestId,
    pub status: Status,
}

impl<'a> RunResults<'a> {
    /// `results` must have every run of the context.
    pub fn new(context: &Context<'a>, results: &ResultsByRun<'a>, policy: &'a Policy) -> Self {
        let (all, environments) = (Vec::from_iter(context.runs()), EnvironmentIds::new(policy));
        let mut by_time = Vec::from_iter(0..all.len());
        match context.is_pair() {
            // The base comes first, whenever it ran.
            true => by_time.reverse(),
            false => by_time.sort_by_key(|index| all[*index].order_in_commit()),
        }
        let mut by_commit: hashbrown::HashMap<&Sha, Vec<RunIndex>> = hashbrown::HashMap::new();
        by_time.iter().for_each(|index| by_commit.entry(&all[*index].commit).or_default().push(*index));
        let entry = |(index, run): (RunIndex, &&'a Run)| {
            let is_rerun = |other: &RunIndex| !context.is_pair() && *other != index && all[*other].same_code(run);
            Entry {
                run,
                results: results[&run.id],
                environment: environments.id(&run.environment),
                is_on_trunk: context.on_trunk.contains(&run.id),
                reruns: by_commit[&run.commit].iter().rev().copied().filter(is_rerun).collect(),
                usual_count: context.usual_counts.get(&run.id).copied(),
                incidents: OnceCell::new(),
            }
        };
        let earlier = 1..1 + context.earlier.len();
        let later = earlier.end..earlier.end + context.later.len();
        Self {
            entries: all.iter().enumerate().map(entry).collect(),
            line: earlier.clone().chain(context.is_on_trunk().then_some(HEAD)).chain(later.clone()).collect(),
            earlier,
            later,
            distant: all.len() - context.distant.len()..all.len(),
            by_time,
            environments,
            harness_case: all.iter().find_map(|run| run.harness_case),
            outer_of: outer_of_inner_cases(&all),
            policy,
        }
    }

    pub fn run(&self, index: RunIndex) -> &'a Run {
        self.entries[index].run
    }

    pub fn index_of(&self, run: RunId) -> Option<RunIndex> {
        self.entries.iter().position(|entry| entry.run.id == run)
    }

    /// One more than the highest test id in any run.
    pub fn span(&self) -> usize {
        self.entries.iter().map(|entry| entry.results.span()).max().unwrap_or(0)
    }

    /// What the run itself reported.
    pub fn reported(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        let result = TestResult { run, test, status: self.status(run, test)? };
        let unexcused = if result.status == Status::Xfail { self.unexcused(result) } else { None };
        Some(TestResult { status: unexcused.unwrap_or(result.status), ..result })
    }

    /// What the harness said of an XFAIL in new code that has outgrown its expectation.
    fn unexcused(&self, xfail: TestResult) -> Option<Status> {
        if self.earlier.contains(&xfail.run) || self.run(xfail.run).expectations.is_empty() {
            return None;
        }
        let of_old_code = self.earlier.clone().rev().filter(|run| !self.entries[xfail.run].reruns.contains(run));
        let marked = of_old_code.filter(|run| self.status(*run, xfail.test) == Some(Status::Xfail));
        let repeats = Vec::from_iter(marked.take(NEAREST).map(|run| TestResult { run, ..xfail }));
        let likenesses = self.likeness(xfail).zip(self.likeness(*repeats.first()?));
        let has_same_words = likenesses.is_some_and(|(new, old)| new.failure == old.failure);
        if has_same_words && likenesses.is_some_and(|(new, old)| new.scale == old.scale && new.has_extent_of(old)) {
            return None;
        }
        let alarms = |result: &TestResult| self.failure(*result).count_alarms();
        let has_more_alarms = || {
            let is_fewer = |old: &TestResult| alarms(old).zip(alarms(&xfail)).is_some_and(|(old, new)| old < new);
            !has_same_words && repeats.iter().all(is_fewer)
        };
        outgrown_expectation(
            self.detail(xfail),
            &Vec::from_iter(repeats.iter().map(|old| self.detail(*old))),
            has_more_alarms,
        )
    }

    /// What a run reported, with every expectation taken at its word. A harness that ends well has passed the `(harness)` case.
    pub fn status(&self, run: RunIndex, test: TestId) -> Option<Status> {
        let Entry { run, results, .. } = self.entries[run];
        let ended_well = || (self.is_harness_case(test) && run.is_whole()).then_some(Status::Pass);
        run.nesting.status(results, test, self.outer_of(test)).or_else(ended_well)
    }

    /// The test that runs this one, if it is an inner case.
    pub fn outer_of(&self, test: TestId) -> Option<TestId> {
        self.outer_of.get(&test).copied()
    }

    /// Whether a test is a case of an outer test that did not run to its end.
    pub fn is_cut_short(&self, run: RunIndex, test: TestId) -> bool {
        let Entry { run, results, .. } = self.entries[run];
        self.outer_of(test).is_some_and(|outer| run.nesting.is_cut_short(results, outer))
    }

    pub fn is_harness_case(&self, test: TestId) -> bool {
        Some(test) == self.harness_case
    }

    /// A result's message and measurements.
    pub fn detail(&self, result: TestResult) -> &'a Detail {
        self.entries[result.run].results.detail(result.test)
    }

    /// The same in brief, if it was stored.
    pub fn likeness(&self, result: TestResult) -> Option<Likeness> {
        self.entries[result.run].results.likeness(result.test)
    }

    pub fn failure(&self, result: TestResult) -> Arc<Failure> {
        self.entries[result.run].results.failure(result.test)
    }

    /// The shard that ran a test. Only failures record it, so a pass is taken to be where the test last failed.
    pub fn part(&self, run: RunIndex, test: TestId) -> Option<&'a Part> {
        let parts = &self.run(run).parts[..];
        let [first, _, ..] = parts else { return parts.first() };
        let has_failed = |other: &RunIndex| {
            let status = self.entries[*other].results.status(test);
            status.is_some_and(|status| status.is_failing() || status == Status::Xfail)
                && self.run(*other).parts.iter().all(|part| part.shard.total == first.shard.total)
        };
        let failed = [run, HEAD].into_iter().chain(self.earlier.clone().rev()).find(has_failed)?;
        self.run(run).part_at(self.entries[failed].results.detail(test).position?)
    }

    /// The machine that ran a test.
    pub fn runner(&self, run: RunIndex, test: TestId) -> Option<&'a str> {
        let is_named = || self.run(run).parts.iter().any(|part| part.runner.is_some());
        self.run(run).runner(None).or_else(|| is_named().then(|| self.part(run, test)?.runner.as_deref())?)
    }

    /// The whole environment that a test ran in, soft keys included.
    pub fn exact_environment(&self, run: RunIndex, test: TestId) -> &'a Environment {
        let is_uniform = self.run(run).parts.iter().all(|part| part.environment.is_none());
        let of_shard = if is_uniform { None } else { self.part(run, test).and_then(|part| part.environment.as_ref()) };
        of_shard.unwrap_or(&self.run(run).environment)
    }

    pub fn environment(&self, run: RunIndex, test: TestId) -> EnvironmentId {
        let exact = self.exact_environment(run, test);
        let is_the_runs = std::ptr::eq(exact, &self.run(run).environment);
        if is_the_runs { self.entries[run].environment } else { self.environments.id(exact) }
    }

    pub fn incidents(&self, run: RunIndex) -> &Incidents {
        let entry = &self.entries[run];
        entry.incidents.get_or_init(|| Incidents::find(entry.run, entry.results, self.policy))
    }
}

fn outer_of_inner_cases(runs: &[&Run]) -> hashbrown::HashMap<TestId, TestId> {
    let mut seen = hashbrown::HashSet::new();
    let outer_tests = runs.iter().flat_map(|run| &run.nesting.outer_tests);
    let distinct = outer_tests.filter(|outer| seen.insert((outer.test, outer.victim, &outer.failed, &outer.passed)));
    distinct
        .flat_map(|outer| {
            outer.failed.iter().chain(outer.passed.iter()).chain(outer.victim).map(|case| (case, outer.test))
        })
        .collect()
}
