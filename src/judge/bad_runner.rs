//! A bad runner: one that keeps failing tests which the others pass, in the same environment.

use super::history::{History, RunIndex, TestResult};
use crate::model::{Reason, TestId};
use hashbrown::HashSet;

impl<'a> History<'a> {
    /// The bad runners that a run landed on.
    pub fn bad_runners(&self, run: RunIndex) -> &[&'a str] {
        self.runs[run].bad_runners.get_or_init(|| {
            let runners = |run: RunIndex| self.run(run).parts.iter().filter_map(|part| part.runner.as_deref());
            let trunk_runs_on =
                |name: &str| self.trunk_by_time.iter().filter(|other| runners(**other).any(|own| own == name)).count();
            let has_peers = |name: &str| self.trunk_by_time.iter().any(|other| runners(*other).any(|own| own != name));
            let mut names: Vec<&str> = runners(run)
                .filter(|name| trunk_runs_on(name) >= self.policy.bad_runner_failures && has_peers(name))
                .collect();
            names.sort_unstable();
            names.dedup();
            names.retain(|name| {
                let results = (0..self.runs[run].results.span()).filter_map(|test| self.tested(run, TestId::at(test)));
                let mut cohorts = HashSet::new();
                let one_of_each =
                    results.filter(|result| result.status.is_failing() && cohorts.insert(self.leader(result.test)));
                one_of_each
                    .filter(|failure| self.runner(*failure) == Some(name))
                    .any(|failure| self.case_against_runner(failure).is_some())
            });
            names
        })
    }

    /// The result of a test that ran, and in no incident.
    fn tested(&self, run: RunIndex, test: TestId) -> Option<TestResult> {
        self.reported(run, test).filter(|result| result.status.ran() && self.incidents(run).row_of(test).is_none())
    }

    /// Why this failure shows its runner to be bad, if it does.
    pub fn case_against_runner(&self, failure: TestResult) -> Option<Reason> {
        let (runner, stretch) = (self.runner(failure)?, self.stretch_around(failure));
        let is_pass = |result: &TestResult| result.status.is_passing();
        let between_passes = &stretch[stretch.iter().position(is_pass)?..stretch.iter().rposition(is_pass)?];
        let failures = between_passes.iter().filter(|result| !is_pass(result)).count();
        // One row of failures can be a real break, and its fix.
        let rows = between_passes.windows(2).filter(|pair| is_pass(&pair[0]) && !is_pass(&pair[1])).count();
        let passes_elsewhere = between_passes.len() + 1 - failures;
        let is_bad = failures >= self.policy.bad_runner_failures && rows >= 2.min(self.policy.bad_runner_failures);
        is_bad.then(|| Reason::BadRunner { runner: runner.to_owned(), failures, passes_elsewhere })
    }

    /// The failure's runner, if on trunk the failure has twice come with it, with a pass elsewhere in between.
    pub fn doubtful_runner(&self, failure: TestResult) -> Option<&'a str> {
        let stretch = self.stretch_around(failure);
        let rows = stretch.chunk_by(|a, b| a.status.is_passing() == b.status.is_passing());
        self.runner(failure).filter(|_| rows.filter(|row| row[0].status.is_failing()).count() >= 2)
    }

    /// Trunk's results before and after a failure, for as long as only its runner fails the test.
    fn stretch_around(&self, failure: TestResult) -> Vec<TestResult> {
        // A machine's state goes by the clock, whichever commit it tests.
        let now = self.trunk_by_time.partition_point(|run| self.run(*run).started <= self.run(failure.run).started);
        let (before, after) = self.trunk_by_time.split_at(now);
        let mut stretch = self.while_only_runner_fails(before.iter().rev(), failure);
        stretch.reverse();
        stretch.extend(self.while_only_runner_fails(after.iter(), failure));
        stretch
    }

    /// The test's results in `runs`, for as long as the failure's runner fails it and all others pass it.
    fn while_only_runner_fails<'r>(
        &self,
        runs: impl Iterator<Item = &'r RunIndex>,
        failure: TestResult,
    ) -> Vec<TestResult> {
        let results = runs.filter_map(|run| self.tested(*run, failure.test));
        let fits = |result: &TestResult| match self.runner(*result) {
            runner if runner == self.runner(failure) => self.fails_alike(*result, failure),
            runner => runner.is_some() && result.status.is_passing(),
        };
        results.filter(|result| result.environment == failure.environment).take_while(fits).collect()
    }

    /// A hint short of proof: the test fails on one runner only, and the same code passed on another.
    pub fn suspect_runner(&self, red: TestResult) -> Option<&'a str> {
        let suspect = self.runner(red)?;
        let here = (0..self.runs.len())
            .filter_map(|run| self.tested(run, red.test))
            .filter(|result| result.environment == red.environment);
        let (on_suspect, elsewhere): (Vec<TestResult>, Vec<TestResult>) =
            here.partition(|result| self.runner(*result) == Some(suspect));
        let is_same_code = |result: &TestResult| self.run(result.run).same_code(self.run(red.run));
        let passes_here = on_suspect.iter().any(|result| is_same_code(result) && result.status.is_passing());
        let fails_elsewhere = elsewhere.iter().any(|result| result.status.is_failing());
        let passes_elsewhere = elsewhere.iter().any(|result| is_same_code(result) && self.runner(*result).is_some());
        (passes_elsewhere && !fails_elsewhere && !passes_here).then_some(suspect)
    }
}
