//! What a row of trunk runs says of its tests.

use crate::judge::Timeline;
use crate::judge::flip::FlipCounter;
use crate::model::{Policy, Run, Status, StatusSet, Statuses, TestId};

/// One test's results, oldest first.
pub type Results<'a> = [(&'a Run, Option<Status>)];

/// The last run in which the test passed and, if it is `failing` in a run, the first failure since.
///
/// A pass in another environment ends nothing, unless the test has never passed in this one.
pub fn last_pass_and_first_failure<'a>(
    results: &Results<'a>,
    failing: Option<&Run>,
    policy: &Policy,
) -> (Option<&'a Run>, Option<&'a Run>) {
    let has_passed = |(run, status): &(&Run, Option<Status>)| status.is_some_and(Status::is_passing) && !run.is_cut_off;
    let Some(failing) = failing else {
        return (results.iter().rfind(|result| has_passed(result)).map(|(run, _)| *run), None);
    };
    let results = results.split_inclusive(|(run, _)| run.id == failing.id).next().unwrap_or_default();
    let is_here = |run: &Run| {
        run.environment == failing.environment
            || policy.soft_environment.same_environment(&run.environment, &failing.environment)
    };
    let first_here = results.iter().position(|(run, status)| status.is_some() && is_here(run)).unwrap_or(0);
    let bearing = results.iter().enumerate().filter(|(at, (run, _))| *at < first_here || is_here(run));
    let bearing = Vec::from_iter(bearing.map(|(_, result)| *result));
    let passed = bearing.iter().rposition(has_passed);
    let failures =
        bearing[passed.map_or(0, |at| at + 1)..].iter().filter(|(_, status)| status.is_some_and(Status::is_failing));
    // A victim of a lost device shows nothing.
    (passed.map(|at| bearing[at].0), failures.map(|(run, _)| *run).min_by_key(|run| run.is_cut_off))
}

/// The tests that flip, with how often, and those that the latest whole run lacks or skips, with for how many runs.
/// `sets` has each test's statuses in all the `results`.
pub fn flaky_and_lost(
    runs: &[&Run],
    results: &[&impl Statuses],
    sets: &[StatusSet],
    timeline: &Timeline<'_>,
    policy: &Policy,
) -> [Vec<(TestId, usize)>; 2] {
    let whole = runs.iter().rposition(|run| timeline.sets_usual_count(run));
    let [passing, failing, retried, ran] =
        [Status::is_passing, Status::is_failing, |status| status == Status::Flaky, Status::ran].map(StatusSet::of);
    let (flips, mut flaky, mut lost) = (FlipCounter::over(runs, policy), Vec::new(), Vec::new());
    for (test, set) in (0..).map(TestId).zip(sets).filter(|(_, set)| set.is_mixed() || set.meets(retried)) {
        if set.meets(retried) || (set.meets(passing) && set.meets(failing)) {
            let statuses: Vec<Option<Status>> = results.iter().map(|run| run.status(test)).collect();
            flaky.extend(Some((test, flips.count(&statuses))).filter(|(_, flips)| *flips > 0));
        }
        let last_ran =
            results.iter().rposition(|run| run.status(test).is_some_and(Status::ran)).filter(|_| set.meets(ran));
        lost.extend(last_ran.filter(|at| Some(*at) < whole).map(|at| (test, runs.len() - 1 - at)));
    }
    [flaky, lost]
}
