//! What a row of trunk runs says of one test, or of the lane.

use crate::model::{Run, Status};
use jiff::{SignedDuration, Timestamp};

/// One test's results, oldest first.
pub type Results<'a> = [(&'a Run, Option<Status>)];

/// At how many commits the test flipped: it passed on a retry, attempts disagreed, or it failed
/// once between two passes in one environment.
pub fn flips(results: &Results<'_>) -> usize {
    let flipped = |at: &usize| {
        let (run, status) = results[*at];
        let ran_alike = |other: &&(&Run, Option<Status>)| {
            other.1.is_some_and(Status::ran) && other.0.environment == run.environment
        };
        let sides = || [results[..*at].iter().rfind(ran_alike), results[at + 1..].iter().find(ran_alike)];
        let passes = || sides().into_iter().flatten().filter(|(_, status)| status.is_some_and(Status::is_passing));
        status == Some(Status::Flaky)
            || (status.is_some_and(Status::is_failing)
                && (passes().count() == 2 || passes().any(|(other, _)| other.commit == run.commit)))
    };
    let mut commits: Vec<_> = (0..results.len()).filter(flipped).map(|at| &results[at].0.commit).collect();
    commits.dedup();
    commits.len()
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
