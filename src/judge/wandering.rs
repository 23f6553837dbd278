//! A fault such as a stray write strikes another test in each attempt, and no test fails twice.

use super::history::{History, RunIndex, TestResult};
use crate::model::TestId;
use hashbrown::HashSet;

/// A run with more new failures than this is blocked by them anyway.
const MOST_FAILURES: usize = 1000;

impl History<'_> {
    /// How many of the runs in which a red result's test passed have its failure at another test.
    pub fn strikes_elsewhere(&self, red: TestResult, passes: &[RunIndex]) -> usize {
        let others = passes.iter().map(|run| self.new_signatures(*run));
        others.filter(|new| !new.is_empty() && new.contains(&self.signature(red))).count()
    }

    /// Those of a run's failures in tests that trunk has never failed.
    fn new_signatures(&self, run: RunIndex) -> &HashSet<String> {
        let entry = &self.runs[run];
        entry.new_signatures.get_or_init(|| {
            let fails_in = |run: RunIndex, test: TestId| {
                self.runs[run].results.status(test).is_some_and(|status| status.is_failing())
            };
            let is_new = |test: &TestId| fails_in(run, *test) && !self.line.iter().any(|old| fails_in(*old, *test));
            let failures =
                (0..entry.results.span()).map(TestId::at).filter(is_new).filter_map(|test| self.evidence(run, test));
            failures.take(MOST_FAILURES).map(|failure| self.signature(failure)).collect()
        })
    }
}
