//! The commits that can have brought a failure to trunk. One is named only once it is proved.

use super::belief::{Belief, Shown, Tally};
use super::chance::Scales;
use super::flakiness::episodes;
use super::odds::is_improbable;
use crate::judge::observe::{FailureId, Observation, Sample};
use crate::judge::thresholds::{CONFIDENCE, FAILURES_OF_A_FLAKY_TEST, REPEATED, STEADY_FAILURES};

/// The positions that hold a failure's first bad commit.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Range {
    pub last_good: usize,
    pub first_bad: usize,
    /// How many trials it rests on.
    pub trials: usize,
    /// It has one commit, which is the culprit.
    pub is_proved: bool,
}

/// The range after `good`, up to the head. `None` if the failure may be older than that.
pub fn range(scales: &Scales<'_>, good: usize, head: &Sample) -> Option<Range> {
    let (failure, commits) = (scales.failure, || scales.samples.iter().filter(|sample| !sample.code.is_proposed()));
    let is_own_trial = |sample: &Sample| sample.tried_for() == Some(head.code);
    // A dispatched search can land in another environment. Its passes count only if the failure shows there.
    let red_trials = commits().filter(|sample| is_own_trial(sample) && sample.shows(failure));
    let reproducing = Vec::from_iter(red_trials.map(|trial| trial.environment));
    let counts = |sample: &&Sample| match sample.is_trial() {
        true => is_own_trial(sample) && reproducing.contains(&sample.environment),
        false => sample.environment == head.environment,
    };
    let inside = commits().filter(counts).filter(|sample| (good..=head.code.position).contains(&sample.code.position));
    let inside = Vec::from_iter(inside.map(|sample| (sample, Shown::of(sample.observation, failure))));
    let tally = |position: usize| {
        inside.iter().filter(|(one, _)| one.code.position == position).map(|(_, shown)| *shown).collect()
    };
    let tallies: Vec<Tally> = (good..=head.code.position).map(tally).collect();
    let trials =
        inside.iter().filter(|(sample, shown)| sample.is_trial() && matches!(shown, Shown::Red | Shown::Clean)).count();

    let first_red = tallies.iter().position(|tally| tally.red > 0)?;
    let comes_and_goes = tallies[first_red..].iter().any(|tally| tally.clean > 0);
    // Without trials a failure is taken to show always, as it is between any two runs.
    let suspects = if trials > 0 { Belief::new(&tallies).suspects(CONFIDENCE) } else { 1..=first_red };
    if *suspects.end() == 0 || (*suspects.start() == 0 && comes_and_goes) {
        return None;
    }
    let (last_good, first_bad) = (good + suspects.start().saturating_sub(1), good + suspects.end());

    let since = commits().filter(counts).filter(|red| red.code.position > last_good && red.shows(failure));
    let since = Vec::from_iter(since);
    let parent_passes_since = inside.iter().any(|(sample, shown)| {
        let lacks_failure = *shown == Shown::Clean || sample.observation == Observation::Exempt;
        sample.code.position == last_good && lacks_failure && rules_out_all_but_code(sample, &since)
    });
    let mut at_culprit =
        inside.iter().filter(|(sample, shown)| sample.code.position == first_bad && *shown == Shown::Red);
    let has_repeated = |(red, _): &(&Sample, Shown)| scales.has_repeated(red.code, red.environment);
    // A rare flake can fail twice in one job, and then never at the parent.
    let failures: u32 = tallies.iter().map(|tally| tally.red).sum();
    let is_searched = trials > 0 && *suspects.start() > 0 && failures >= STEADY_FAILURES;
    // A flake at the suspect is not the failure that a later commit has made steady.
    let (at_suspect, at_head) = (tallies[*suspects.end()], tallies[tallies.len() - 1]);
    let has_grown_steady = at_head.clean == 0
        && at_suspect.clean > 0
        && is_improbable(at_head.red as usize, at_head.red as usize, at_suspect.rate(), scales.policy);
    let older = Vec::from_iter(commits().filter(|sample| sample.code.position <= last_good).copied());
    let is_beyond_chance = match has_flipped(&older, failure) {
        true => !comes_and_goes && failures >= FAILURES_OF_A_FLAKY_TEST,
        false => !comes_and_goes || (is_searched && !has_grown_steady),
    };
    let is_proved = last_good + 1 == first_bad
        && parent_passes_since
        && at_culprit.next().is_some_and(has_repeated)
        && is_beyond_chance;
    Some(Range { last_good, first_bad, trials, is_proved })
}

/// Something that nobody records may have changed, so the parent's pass must begin after the failure first showed.
/// If that has shown on one runner alone, or with one set of soft keys, the pass must have the same.
fn rules_out_all_but_code(pass: &Sample, failures: &[&Sample]) -> bool {
    let is_confined_elsewhere =
        |of: &dyn Fn(&Sample) -> _| failures.iter().all(|red| of(red) == of(failures[0]) && of(red) != of(pass));
    failures.iter().any(|red| pass.turn > red.turn && (pass.is_trial() || pass.began >= red.began))
        && !(pass.runner.is_some() && is_confined_elsewhere(&|sample| (sample.runner, None)))
        && !is_confined_elsewhere(&|sample| (None, Some(sample.exact_environment)))
}

/// Whether a failure has come and gone: from run to run, or in the trials of one commit.
fn has_flipped(samples: &[Sample], failure: FailureId) -> bool {
    let passes_too = |red: &Sample| {
        samples.iter().any(|pass| pass.is_clean() && (pass.code, pass.environment) == (red.code, red.environment))
    };
    episodes(samples, failure).iter().filter(|episode| episode.is_flip).count() >= REPEATED
        || samples.iter().filter(|sample| sample.shows(failure)).any(passes_too)
}
