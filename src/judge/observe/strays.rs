//! A binary that draws random inputs fails now and then, at another case each time. No one case shows that.

use super::results::{RunResults, TestResult};
use super::sample::RunIndex;
use crate::judge::thresholds::MOST_STRAYS;
use crate::model::{Flips, Status, TestId};

/// How often on trunk a few cases of one outer test failed for a single run, if the judged failure may be one of them,
/// and another case has been.
pub fn strays_beside(results: &RunResults<'_>, judged: TestResult) -> Option<Flips> {
    let outer = results.outer_of(judged.test)?;
    let runs = Vec::from_iter(results.line.iter().copied().filter(|run| results.reported(*run, outer).is_some()));
    let old = runs.iter().take_while(|run| **run != judged.run && results.earlier.contains(run));
    let before = *old.last()?;
    if newly_failing(results, outer, before, judged.run).is_empty() {
        return None;
    }
    let strays_of = |around: &[RunIndex]| {
        let has_passed = |case: &TestId| results.status(around[2], *case) == Some(Status::Pass);
        Vec::from_iter(newly_failing(results, outer, around[0], around[1]).into_iter().filter(has_passed))
    };
    let strays = Vec::from_iter(runs.windows(3).map(strays_of).filter(|cases| !cases.is_empty()));
    let has_struck_another = strays.iter().any(|cases| !cases.contains(&judged.test));
    has_struck_another.then_some(Flips { commits: strays.len(), failures: strays.len(), runs: runs.len() })
}

/// The cases that fail in a run and did not before it. None if they are too many for chance.
fn newly_failing(results: &RunResults<'_>, outer: TestId, before: RunIndex, run: RunIndex) -> Vec<TestId> {
    let failed = results.run(run).nesting.outer_test(outer).into_iter().flat_map(|printed| printed.failed.iter());
    let is_new = |case: &TestId| results.status(before, *case).is_none_or(Status::is_passing);
    let new = Vec::from_iter(failed.filter(is_new).take(MOST_STRAYS + 1));
    if new.len() > MOST_STRAYS { Vec::new() } else { new }
}
