//! Whether a failure follows the machine that it showed on, before trunk has shown that machine to be bad.

use crate::judge::observe::{FailureId, Sample, Source};
use crate::judge::thresholds::{REPEATED, STEADY_FAILURES};

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum RunnerEvidence {
    None,
    /// The same code passes on another runner, and only this one fails.
    Hint,
    /// On trunk the failure has twice come with this runner, with a pass elsewhere in between.
    Doubt,
    /// Other code fails here too, and passes elsewhere.
    Proof,
}

/// `samples` include the trials that may have run the head's code, since a runner fails any code.
pub fn runner_evidence(samples: &[Sample], failure: FailureId, head: &Sample) -> RunnerEvidence {
    let is_telling = |sample: &&Sample| {
        sample.environment == head.environment
            && sample.runner.is_some()
            && (sample.is_clean() || sample.shows(failure))
    };
    let mut all = Vec::from_iter(samples.iter().filter(is_telling));
    all.sort_by_key(|sample| sample.turn);
    // For as long as this runner fails, and all others pass.
    let fits = |sample: &&Sample| sample.shows(failure) == (sample.runner == head.runner);
    let stretch = all.split(|sample| !fits(sample)).find(|stretch| stretch.iter().any(|sample| sample.run == head.run));
    let Some(stretch) = stretch else { return RunnerEvidence::None };

    let failures = Vec::from_iter(stretch.iter().filter(|sample| sample.shows(failure)));
    let head_passes_elsewhere =
        all.iter().any(|pass| pass.code == head.code && pass.is_clean() && pass.runner != head.runner);
    let old_code_fails = failures.len() > STEADY_FAILURES as usize
        && failures.iter().any(|red| red.is_trial_of_old_code() && red.tried_for() == Some(head.code));
    // Unless a trial tested the head's code again, or something that nobody records has changed on every runner.
    let on_runner = samples.iter().filter(|red| red.runner == head.runner && red.shows(failure) && !red.is_trial());
    let other_job = on_runner.filter(|red| red.code != head.code).map(|red| red.turn).min();
    let is_spared_since = |since: usize| {
        let later = all.iter().filter(|sample| sample.turn > since && sample.runner != head.runner);
        later.clone().next().is_some() && later.clone().all(|sample| sample.is_clean())
    };
    let on_trunk = Vec::from_iter(stretch.iter().filter(|sample| sample.source == Source::Trunk));
    let comings = on_trunk.chunk_by(|a, b| a.is_clean() == b.is_clean()).filter(|row| !row[0].is_clean()).count();
    if old_code_fails && (head_passes_elsewhere || other_job.is_some_and(is_spared_since)) {
        RunnerEvidence::Proof
    } else if comings >= REPEATED {
        RunnerEvidence::Doubt
    } else if head_passes_elsewhere {
        RunnerEvidence::Hint
    } else {
        RunnerEvidence::None
    }
}
