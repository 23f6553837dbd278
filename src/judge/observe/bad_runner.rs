//! A bad runner: one that keeps failing tests which the others pass, in the same environment.

use super::alike::Face;
use super::results::{RunResults, TestResult};
use super::sample::RunIndex;
use crate::judge::thresholds::REPEATED;
use crate::model::{Reason, TestId};
use hashbrown::HashSet;

/// The bad runners that a run landed on. `leader` gives the test that is judged for another.
pub fn bad_runners<'a>(results: &RunResults<'a>, run: RunIndex, leader: impl Fn(TestId) -> TestId) -> Vec<&'a str> {
    let runners = |run: RunIndex| results.run(run).parts.iter().filter_map(|part| part.runner.as_deref());
    let trunk = || results.by_time.iter().copied().filter(|other| results.entries[*other].is_on_trunk);

    let can_be_told = |name: &&str| {
        trunk()
            .filter(|other| may_share_environment(results, run, *other))
            .any(|other| runners(other).any(|own| own != *name))
            && trunk().filter(|other| runners(*other).any(|own| own == *name)).count()
                >= results.policy.bad_runner_failures
    };
    let mut names = Vec::from_iter(runners(run).filter(can_be_told));
    names.sort_unstable();
    names.dedup();
    names.retain(|name| {
        let (tests, mut cohorts) = ((0..results.entries[run].results.span()).map(TestId::at), HashSet::new());
        let failures = tests.filter_map(|test| tested(results, run, test)).filter(|result| result.status.is_failing());
        failures
            .filter(|failure| cohorts.insert(leader(failure.test)) && results.runner(run, failure.test) == Some(name))
            .any(|failure| case_against_runner(results, failure).is_some())
    });
    names
}

/// Shards can have environments of their own.
fn may_share_environment(results: &RunResults<'_>, a: RunIndex, b: RunIndex) -> bool {
    let [a, b] = [a, b].map(|run| &results.entries[run]);
    a.environment == b.environment || a.run.parts.len() > 1 || b.run.parts.len() > 1
}

/// The result of a test that ran, and in no incident.
fn tested(results: &RunResults<'_>, run: RunIndex, test: TestId) -> Option<TestResult> {
    let result = results.reported(run, test)?;
    (result.status.ran() && results.incidents(run).row_of(test).is_none()).then_some(result)
}

/// Why this failure shows its runner to be bad, if it does.
pub fn case_against_runner(results: &RunResults<'_>, failure: TestResult) -> Option<Reason> {
    let (runner, needed) = (results.runner(failure.run, failure.test)?, results.policy.bad_runner_failures);
    let passes = passes_around(results, failure);
    let between = &passes[passes.iter().position(|passed| *passed)?..passes.iter().rposition(|passed| *passed)?];
    let failures = between.iter().filter(|passed| !**passed).count();
    // One row of failures can be a real break, and its fix.
    let rows = between.windows(2).filter(|pair| pair[0] && !pair[1]).count();
    let passes_elsewhere = between.len() + 1 - failures;
    (failures >= needed && rows >= REPEATED.min(needed)).then(|| Reason::BadRunner {
        runner: runner.to_owned(),
        failures,
        passes_elsewhere,
    })
}

/// Whether trunk passed, run by run, for as long before and after a failure as its runner alone fails the test.
fn passes_around(results: &RunResults<'_>, failure: TestResult) -> Vec<bool> {
    let (test, face) = (failure.test, Face::of(results, failure));
    let (own_runner, environment) = (results.runner(failure.run, test), results.environment(failure.run, test));
    let fits = |result: &TestResult| match results.runner(result.run, test) {
        runner if runner == own_runner => result.status.is_failing() && Face::of(results, *result) == face,
        runner => runner.is_some() && result.status.is_passing(),
    };
    let stretch = |runs: &mut dyn Iterator<Item = &RunIndex>| {
        let on_trunk = runs.filter(|run| results.entries[**run].is_on_trunk);
        let may_be_here = |run: &&RunIndex| may_share_environment(results, failure.run, **run);
        let here = on_trunk.filter(may_be_here).filter_map(|run| tested(results, *run, test));
        let here = here.filter(|result| results.environment(result.run, test) == environment);
        Vec::from_iter(here.take_while(fits).map(|result| result.status.is_passing()))
    };
    // A machine's state goes by the clock, whichever commit it tests.
    let now = results.by_time.partition_point(|run| results.run(*run).time <= results.run(failure.run).time);
    let (before, after) = results.by_time.split_at(now);
    stretch(&mut before.iter().rev()).into_iter().rev().chain(stretch(&mut after.iter())).collect()
}
