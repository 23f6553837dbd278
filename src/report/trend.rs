//! What a row of trunk runs says of its tests.

use crate::judge::Timeline;
use crate::judge::infer::flakiness::count_flips;
use crate::judge::observe::by_status::StatusObserver;
use crate::judge::runs::in_use::in_use;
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

/// Some runs of a branch, oldest first, with their results.
pub struct Trend<'a, R> {
    pub runs: &'a [&'a Run],
    pub results: &'a [&'a R],
    /// Each test's statuses in all of the runs.
    pub sets: &'a [StatusSet],
    pub policy: &'a Policy,
}

impl<R: Statuses> Trend<'_, R> {
    /// The tests that flip, with how often.
    pub fn flaky(&self) -> Vec<(TestId, usize)> {
        let [passing, failing, retried] =
            [Status::is_passing, Status::is_failing, |status| status == Status::Flaky].map(StatusSet::of);
        let observer = StatusObserver::new(self.runs, self.policy);
        let flips = |test: TestId| count_flips(&observer.samples(self.results.iter().map(|run| run.status(test))));
        let mixed = self.tests().filter(|(_, set)| set.meets(retried) || (set.meets(passing) && set.meets(failing)));
        mixed.map(|(test, _)| (test, flips(test))).filter(|(_, flips)| *flips > 0).collect()
    }

    /// The tests that an environment in use has stopped running, with for how many runs.
    pub fn lost(&self, timeline: &Timeline<'_>) -> Vec<(TestId, usize)> {
        let indexes = |own: Vec<&Run>| {
            Vec::from_iter((0..self.runs.len()).filter(|at| own.iter().any(|run| run.id == self.runs[*at].id)))
        };
        let environments = Vec::from_iter(in_use(self.runs, self.policy).into_iter().map(indexes));
        let whole = |own: &[usize]| own.iter().copied().rfind(|at| timeline.sets_usual_count(self.runs[*at]));
        // An environment that is new among these runs is compared with those before it too.
        let with_predecessors = |own: &[usize]| {
            let first = self.runs[own[0]];
            let mut older = timeline.runs().iter().take_while(|run| run.id != first.id);
            let is_new =
                !older.any(|run| self.policy.soft_environment.same_environment(&run.environment, &first.environment));
            Vec::from_iter((0..if is_new { own[0] } else { 0 }).chain(own.iter().copied()))
        };
        let environments =
            Vec::from_iter(environments.iter().filter_map(|own| Some((with_predecessors(own), whole(own)?))));
        let runs_since = |test: TestId| {
            let has_run = |at: &usize| self.results[*at].status(test).is_some_and(Status::ran);
            let lost_at = environments
                .iter()
                .filter_map(|(own, whole)| own.iter().copied().rfind(has_run).filter(|last| last < whole));
            Some((test, self.runs.len() - 1 - lost_at.max()?))
        };
        let ran = StatusSet::of(Status::ran);
        self.tests()
            .filter(|(_, set)| set.is_mixed() && set.meets(ran))
            .filter_map(|(test, _)| runs_since(test))
            .collect()
    }

    fn tests(&self) -> impl Iterator<Item = (TestId, StatusSet)> {
        (0..).map(TestId).zip(self.sets.iter().copied())
    }
}
