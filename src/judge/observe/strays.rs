//! A binary that draws random inputs fails now and then, at another case each time. No one case shows that.

use super::results::{RunResults, TestResult};
use super::sample::RunIndex;
use crate::judge::infer::odds::is_improbable;
use crate::judge::thresholds::{MOST_STRAYS, REPEATED};
use crate::model::{Flips, Status, TestId};

/// How often on trunk a few cases of one outer test failed for a single run, if another case than the judged one has
/// done so, and its failure may be one more.
pub fn strays_beside(results: &RunResults<'_>, judged: TestResult) -> Option<Flips> {
    let outer = results.outer_of(judged.test)?;
    if !has_strays(results, judged, judged.run) {
        return None;
    }
    let runs = Vec::from_iter(results.line.iter().copied().filter(|run| results.status(*run, outer).is_some()));
    let strays_of = |around: &[RunIndex]| {
        let has_passed = |case: &TestId| results.status(around[2], *case) == Some(Status::Pass);
        Vec::from_iter(newly_failing(results, outer, around[0], around[1]).into_iter().filter(has_passed))
    };
    let strays = Vec::from_iter(runs.windows(3).map(strays_of).filter(|cases| !cases.is_empty()));
    let has_struck_another = strays.iter().any(|cases| !cases.contains(&judged.test));

    // A change can make it stray far more often than trunk does.
    let attempts = &results.entries[judged.run].reruns;
    let red = 1 + attempts.iter().filter(|attempt| has_strays(results, judged, **attempt)).count();
    let rate = strays.len() as f64 / runs.len() as f64;
    let is_too_often = !results.line.contains(&judged.run)
        && red >= REPEATED
        && is_improbable(red, attempts.len() + 1, rate, results.policy);
    let flips = Flips { commits: strays.len(), failures: strays.len(), runs: runs.len() };
    (has_struck_another && !is_too_often).then_some(flips)
}

/// Whether a few cases of the judged one's outer test fail in a run of its code, and did not in the old code.
pub fn has_strays(results: &RunResults<'_>, judged: TestResult, run: RunIndex) -> bool {
    let Some(outer) = results.outer_of(judged.test) else { return false };
    let old = results.earlier.clone().take_while(|old| *old != judged.run);
    let before = old.filter(|old| results.status(*old, outer).is_some()).last();
    before.is_some_and(|before| !newly_failing(results, outer, before, run).is_empty())
}

/// The cases that fail in a run and did not before it. None if they are too many for chance.
fn newly_failing(results: &RunResults<'_>, outer: TestId, before: RunIndex, run: RunIndex) -> Vec<TestId> {
    let failed = results.run(run).nesting.outer_test(outer).into_iter().flat_map(|printed| printed.failed.iter());
    let is_new = |case: &TestId| results.status(before, *case).is_none_or(Status::is_passing);
    let new = Vec::from_iter(failed.filter(is_new).take(MOST_STRAYS + 1));
    if new.len() > MOST_STRAYS { Vec::new() } else { new }
}
