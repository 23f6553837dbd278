//! Devices are lost by chance, but not in the same place again: the tests that are to blame for a loss.

use super::results::RunResults;
use super::sample::RunIndex;
use crate::judge::infer::odds::is_improbable;
use crate::judge::thresholds::REPEATED;
use crate::model::{Status, TestId};
use hashbrown::HashSet;

/// How many runs in a row, on each side, can show a loss to be a repeat.
const RUN_AFTER_RUN: usize = 4;

/// The tests whose loss of the device repeats, and which are therefore judged like any failure.
pub fn blamed_for_loss(results: &RunResults<'_>, run: RunIndex) -> HashSet<TestId> {
    let (own, had_device) = (results.incidents(run), has_lost_device(results, run));
    let repeats = if had_device { losses_around(results, run) } else { Vec::new() };
    let stands_on_pr = had_device && stands_on_pr(results, run);
    let is_repeated_in = |test: TestId, other: RunIndex| {
        let theirs = results.incidents(other);
        let is_first = [own, theirs].map(|incidents| incidents.is_first_to_lose(test));
        // The same few tests lose it in any order. But the last tests of a suite follow any loss before them.
        let is_no_echo = is_first.contains(&true) || has_recovered(results, run, test);
        is_first == [true; 2] || (own.has_same_few_losers(theirs) && is_no_echo)
    };
    let is_blamed = |test: &TestId| {
        (own.is_first_to_lose(*test) && (stands_on_pr || is_repeated_in_trials(results, run, *test)))
            || repeats.iter().any(|other| is_repeated_in(*test, *other))
    };
    own.losers.iter().copied().filter(is_blamed).collect()
}

/// Whether the device worked in a run, and then went. With no pass, it may never have been there.
pub fn has_lost_device(results: &RunResults<'_>, run: RunIndex) -> bool {
    !results.incidents(run).losers.is_empty() && (has_passes(results, run) || has_struck_other_runner(results, run))
}

fn has_passes(results: &RunResults<'_>, run: RunIndex) -> bool {
    results.run(run).counts.matching(Status::is_passing) > 0
}

/// Whether two runners that have worked now lose the device before any pass, with no pass on trunk in between.
fn has_struck_other_runner(results: &RunResults<'_>, run: RunIndex) -> bool {
    let runner = |run: RunIndex| results.run(run).runner(None);
    let has_worked =
        |name: &&str| results.line.iter().any(|old| runner(*old) == Some(name) && has_passes(results, *old));
    let at = results.line.iter().position(|other| *other == run).unwrap_or(results.earlier.len());
    let (before, after) = results.line.split_at(at);
    let loses_at_once =
        |other: &&RunIndex| !has_passes(results, **other) && !results.incidents(**other).losers.is_empty();
    let row = before.iter().rev().take_while(loses_at_once).chain(after.iter().take_while(loses_at_once));
    let runners: HashSet<&str> = row.filter_map(|other| runner(*other)).collect();
    runners.into_iter().filter(has_worked).count() >= REPEATED
}

/// Whether a test lost the device again in its job's repeats, and the device still worked for another test or commit.
fn is_repeated_in_trials(results: &RunResults<'_>, run: RunIndex, test: TestId) -> bool {
    let job = results.run(run);
    let trials = results.by_time.iter().copied().filter(|trial| results.run(*trial).role.tried() == Some(job.id));
    let is_repeat =
        |trial: &RunIndex| results.run(*trial).commit == job.commit && results.incidents(*trial).is_first_to_lose(test);
    let had_device = |trial: RunIndex| results.run(trial).counts.executed() > results.incidents(trial).count_victims();
    trials.clone().any(|trial| is_repeat(&trial)) && trials.clone().any(had_device)
}

/// Whether tests ran on after the row that `test` is in, so that each had a device of its own to lose.
fn has_recovered(results: &RunResults<'_>, run: RunIndex, test: TestId) -> bool {
    let Some(row) = results.incidents(run).row_of(test) else { return false };
    let positioned = results.run(run).counts.matching(|status| status.ran() && status != Status::Xfail);
    results.run(run).parts.len() == 1 && row.position + row.victims.len() as u64 <= positioned as u64
}

/// The other runs of the same code that lost the device, and the neighbours that lost it run after run.
fn losses_around(results: &RunResults<'_>, run: RunIndex) -> Vec<RunIndex> {
    let (before, after) = match results.line.iter().position(|other| *other == run) {
        Some(index) => (&results.line[..index], &results.line[index + 1..]),
        None => (&results.line[..results.earlier.len()], &[][..]),
    };
    let has_lost = |other: &RunIndex| has_lost_device(results, *other);
    let mut losses = Vec::from_iter(results.entries[run].reruns.iter().copied().filter(has_lost));
    // In a pool, "run after run" is in the run's own environment, or in all of them.
    let is_here = |other: &RunIndex| results.entries[*other].environment == results.entries[run].environment;
    for side in [Vec::from_iter(before.iter().rev().copied()), after.to_vec()] {
        losses.extend(side.iter().copied().take(RUN_AFTER_RUN).take_while(has_lost));
        losses.extend(side.iter().copied().filter(is_here).take(RUN_AFTER_RUN).take_while(has_lost));
    }
    losses
}

/// Two lost devices on one PR stand, at whichever tests, unless trunk loses it so often that chance would do it.
fn stands_on_pr(results: &RunResults<'_>, run: RunIndex) -> bool {
    let (reruns, policy) = (&results.entries[run].reruns, results.policy);
    let losses = 1 + reruns.iter().filter(|other| has_lost_device(results, **other)).count();
    let on_trunk = results.earlier.clone().filter(|old| has_lost_device(results, *old)).count();
    let rate = on_trunk as f64 / results.earlier.len() as f64;
    !results.line.contains(&run)
        && losses >= REPEATED
        && (on_trunk < policy.flake_flips || is_improbable(losses, reruns.len() + 1, rate, policy))
}
