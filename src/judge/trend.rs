//! What a row of trunk runs says of one test, or of the lane.

use crate::model::{Run, Status};
use jiff::{SignedDuration, Timestamp};

/// One test's results, oldest first.
pub type Results<'a> = [(&'a Run, Option<Status>)];

/// A row of runs, oldest first, in which to count many tests' flips.
pub struct Flips<'a> {
    runs: &'a [&'a Run],
    /// For each run, the first in its environment.
    environments: Vec<Option<usize>>,
}

impl<'a> Flips<'a> {
    pub fn over(runs: &'a [&'a Run]) -> Self {
        let first_alike = |run: &&Run| runs.iter().position(|other| other.environment == run.environment);
        Self { runs, environments: runs.iter().map(first_alike).collect() }
    }

    /// At how many commits a test flipped: it passed on a retry, attempts disagreed, or it failed
    /// once between two passes in one environment.
    pub fn of(&self, statuses: &[Option<Status>]) -> usize {
        let flipped = |at: &usize| {
            if !statuses[*at].is_some_and(Status::is_failing) {
                return statuses[*at] == Some(Status::Flaky);
            }
            let ran_alike = |other: &usize| {
                statuses[*other].is_some_and(Status::ran) && self.environments[*other] == self.environments[*at]
            };
            let sides = [(0..*at).rfind(ran_alike), (at + 1..statuses.len()).find(ran_alike)];
            match sides.map(|side| side.filter(|other| statuses[*other].is_some_and(Status::is_passing))) {
                [Some(_), Some(_)] => true,
                [Some(other), None] | [None, Some(other)] => self.runs[other].commit == self.runs[*at].commit,
                [None, None] => false,
            }
        };
        let mut commits: Vec<_> = (0..statuses.len()).filter(flipped).map(|at| &self.runs[at].commit).collect();
        commits.dedup();
        commits.len()
    }
}

/// The last run in which the test passed, and the first failure since.
pub fn turn<'a>(results: &Results<'a>) -> (Option<&'a Run>, Option<&'a Run>) {
    let passed = results.iter().rposition(|(_, status)| status.is_some_and(Status::is_passing));
    let failed =
        results[passed.map_or(0, |at| at + 1)..].iter().find(|(_, status)| status.is_some_and(Status::is_failing));
    (passed.map(|at| results[at].0), failed.map(|(run, _)| *run))
}

/// Whether a lane has been silent for two days, and for three times its longest recent pause.
pub fn is_stale(runs: &[&Run], now: Timestamp) -> bool {
    let longest =
        runs.windows(2).map(|pair| pair[1].started.duration_since(pair[0].started).abs()).max().unwrap_or_default();
    let allowed = (longest * 3).clamp(SignedDuration::from_hours(48), SignedDuration::from_hours(30 * 24));
    runs.iter().map(|run| run.started).max().is_some_and(|last| now.duration_since(last) > allowed)
}
