//! CTest runs binaries, the outer tests, and those run inner cases.

use crate::model::cases::case::Ending;
use crate::model::{Case, Cases, Status, Statuses, TestId};
use serde::{Deserialize, Serialize};

/// Runs are held in memory by the thousand. A case that is left out gets no pass that was not printed.
const MOST_RANGES: usize = 2000;

/// What a run's statuses leave unsaid of its outer tests. It is stored with runs, by these names.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Nesting {
    /// An outer test that passes prints no cases, as under `--output-on-failure`.
    pub hides_passes: bool,
    /// The red ones that printed cases, in order.
    pub outer_tests: Vec<OuterTest>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct OuterTest {
    pub test: TestId,
    pub name: String,
    pub ending: Ending,
    /// The case that was running when it stopped.
    pub victim: Option<TestId>,
    pub failed: TestRanges,
    /// The passes that it printed only because it is red, of the cases that have an id.
    pub passed: TestRanges,
    /// How many of those are among the run's results.
    #[serde(default)]
    pub counted_passes: usize,
}

/// A set of tests, as its first and last of each row. Cases that failed together were numbered together.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct TestRanges(Vec<(TestId, TestId)>);

impl TestRanges {
    /// As many as `room` takes.
    fn of(mut tests: Vec<TestId>, room: &mut usize) -> Self {
        tests.sort_unstable();
        let rows = tests.chunk_by(|a, b| a.0 + 1 == b.0).map(|row| (row[0], row[row.len() - 1]));
        let ranges = Vec::from_iter(rows.take(*room));
        *room -= ranges.len();
        Self(ranges)
    }

    pub fn contains(&self, test: TestId) -> bool {
        self.0.get(self.0.partition_point(|(_, last)| *last < test)).is_some_and(|(first, _)| *first <= test)
    }

    pub fn iter(&self) -> impl Iterator<Item = TestId> {
        self.0.iter().flat_map(|(first, last)| (first.0..=last.0).map(TestId))
    }
}

impl OuterTest {
    pub fn has_case(&self, test: TestId) -> bool {
        self.victim == Some(test) || self.failed.contains(test) || self.passed.contains(test)
    }
}

impl Nesting {
    /// The outer tests among `cases`. `ids` gives the id of each row of a table, where the suite has its name.
    pub fn outer_tests_of<E>(
        cases: &Cases,
        ids: impl FnOnce(&Cases) -> Result<Vec<Option<TestId>>, E>,
    ) -> Result<Vec<OuterTest>, E> {
        // Worst first, as twins are numbered.
        let (mut names, mut outer_tests) = (Cases::default(), Vec::new());
        for (row, inner) in cases.outer_tests() {
            let lists = [&[cases.id(row)], inner.victim.as_slice(), &inner.failed, &inner.passed];
            let mut row_of = |name: &String| names.push(Case::new(name, Status::Pass)).ok();
            let rows = lists.map(|list| Vec::from_iter(list.iter().filter_map(&mut row_of)));
            let counted_passes =
                inner.passed.iter().filter(|name| cases.find(name).is_some_and(|row| cases.status(row).is_passing()));
            outer_tests.push((cases.id(row), inner.ending, counted_passes.count(), rows));
        }
        if outer_tests.is_empty() {
            return Ok(Vec::new());
        }
        let (ids, mut room) = (ids(&names)?, MOST_RANGES);
        let numbered = |(name, ending, counted_passes, rows): (String, Ending, usize, [Vec<usize>; 4])| {
            let [own, victim, failed, passed] =
                rows.map(|rows| Vec::from_iter(rows.iter().filter_map(|row| ids[*row])));
            let (failed, passed) = (TestRanges::of(failed, &mut room), TestRanges::of(passed, &mut room));
            Some(OuterTest {
                test: *own.first()?,
                name,
                ending,
                victim: victim.first().copied(),
                failed,
                passed,
                counted_passes,
            })
        };
        let mut outer_tests = Vec::from_iter(outer_tests.into_iter().filter_map(numbered).take(MOST_RANGES));
        outer_tests.sort_by_key(|outer| outer.test);
        Ok(outer_tests)
    }

    pub fn join(&mut self, shard: Self) {
        self.hides_passes |= shard.hides_passes;
        self.outer_tests.extend(shard.outer_tests);
        self.outer_tests.sort_by_key(|outer| outer.test);
    }

    /// How many of a run's passes a green day would not have.
    pub fn count_passes_of_red_days(&self) -> usize {
        self.outer_tests.iter().map(|outer| outer.counted_passes).sum()
    }

    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }

    pub fn outer_test(&self, test: TestId) -> Option<&OuterTest> {
        Some(&self.outer_tests[self.outer_tests.binary_search_by_key(&test, |outer| outer.test).ok()?])
    }

    /// The status that a test is judged by. `outer` is the test that runs it, if it is an inner case.
    ///
    /// An outer test answers for its crash, and its cases for their own failures.
    pub fn status(&self, results: &dyn Statuses, test: TestId, outer: Option<TestId>) -> Option<Status> {
        let printed = outer.and_then(|outer| self.outer_test(outer));
        match (results.status(test), printed) {
            (_, Some(printed)) if printed.victim == Some(test) => None,
            (Some(Status::Fail), _) if self.outer_test(test).is_some_and(|own| own.ending == Ending::CasesFailed) => {
                Some(Status::Pass)
            }
            (Some(own), _) => Some(own),
            (None, Some(printed)) => printed.passed.contains(test).then_some(Status::Pass),
            (None, None) => (self.hides_passes && results.status(outer?)?.is_passing()).then_some(Status::Pass),
        }
    }

    /// The tests that are red only as a part of another's failure.
    pub fn echoes(&self) -> impl Iterator<Item = TestId> {
        let echo =
            |outer: &OuterTest| if outer.ending == Ending::CasesFailed { Some(outer.test) } else { outer.victim };
        self.outer_tests.iter().filter_map(echo)
    }

    /// Whether an outer test failed before it had run all of its cases.
    pub fn is_cut_short(&self, results: &dyn Statuses, outer: TestId) -> bool {
        match self.outer_test(outer) {
            Some(printed) => matches!(printed.ending, Ending::Stopped { .. }),
            None => results.status(outer).is_some_and(|status| status.is_failing() || status == Status::Xfail),
        }
    }
}
