//! Which trials count. A trial must have tested the commit that it names, and as the whole suite would.

use super::belief::{Shown, Tally, are_passes_beyond_chance};
use super::flakiness::episodes;
use super::odds::is_improbable;
use super::presence::Missing;
use crate::judge::observe::{FailureId, Observation, Sample, TestHistory};
use crate::judge::runs::code::Code;
use crate::model::Policy;

pub struct Testimony {
    pub admitted: Vec<Sample>,
    /// The red trials of old code that may have run other code, each with what would show that it did not.
    pub unproven: Vec<(Sample, Missing)>,
}

/// Sorts a history's samples.
pub fn testimony(history: &TestHistory, failure: FailureId, policy: &Policy) -> Testimony {
    let all = &history.samples;
    let samples = Vec::from_iter(all.iter().filter(|one| !one.is_alone || holds_in_suite(one, all, failure)).copied());
    let mut testimony = Testimony { admitted: Vec::new(), unproven: Vec::new() };
    for sample in &samples {
        if !sample.is_trial_of_old_code() || !sample.shows(failure) {
            testimony.admitted.push(*sample);
        } else if !(history.head_touches_environment && sample.tried_for() == Some(history.head.code)) {
            match (OldCodeTrial { trial: sample, head: history.head.code, samples: &samples, failure })
                .objection(policy)
            {
                Some(missing) => testimony.unproven.push((*sample, missing)),
                None => testimony.admitted.push(*sample),
            }
        }
    }
    testimony
}

/// A test can need others to run first, to fail or to pass. So what it shows alone counts once it has shown the
/// opposite alone too, or the same among the others.
fn holds_in_suite(trial: &Sample, samples: &[Sample], failure: FailureId) -> bool {
    let is_opposite = |other: &Sample| match other.observation {
        Observation::Red(id) if id == failure => !trial.shows(failure),
        Observation::Red(id) => trial.shows(failure) && failure.outgrew(id),
        Observation::Clean => trial.shows(failure),
        Observation::Exempt | Observation::Nothing(_) => false,
    };
    samples.iter().filter(|other| other.environment == trial.environment).any(|other| match other.is_alone {
        true => other.tried_for() == trial.tried_for() && is_opposite(other),
        false => other.code == trial.code && other.observation == trial.observation,
    }) || (trial.shows(failure) && !trial.is_trial_of_old_code())
}

/// A red trial of old code. After `pip install .` in an earlier step, it ran its job's own code again.
struct OldCodeTrial<'s> {
    trial: &'s Sample,
    head: Code,
    samples: &'s [Sample],
    failure: FailureId,
}

impl OldCodeTrial<'_> {
    /// `None` if it has a control or a witness, and its commit's own run does not contradict it.
    fn objection(&self, policy: &Policy) -> Option<Missing> {
        // Passes at the commit itself can show that it is other code.
        let of_job = |code: Option<Code>| {
            self.tally(self.here().filter(|other| Some(other.code) == code && other.source == self.trial.source))
        };
        let (old, new) = (of_job(Some(self.trial.code)), of_job(self.trial.tried_for()));
        let [red, attempts] = [1 + new.red, 1 + new.red + new.clean].map(|count| count as usize);
        if old.clean > 0 && is_improbable(red, attempts, old.rate(), policy) {
            return None;
        }
        let own_runs = self.others().filter(|other| other.code == self.trial.code && !other.is_trial());
        if self.is_gone(own_runs.rev().take_while(|run| run.is_clean()).count()) {
            return Some(Missing::Control);
        }
        // On trunk, where no cause turns a run green, the run is its own witness.
        let is_own_witness = self.trial.tried_for() == Some(self.head) && !self.head.is_proposed();
        let mut witnesses = self.others().filter(|other| other.shows(self.failure) && !other.is_trial());
        // A flake that another job has had is not bound to one environment.
        let is_other_job_s = |other: &Sample| other.code != self.head && other.code.is_proposed() && !other.is_trial();
        let has_shown_in_peer = self.samples.iter().any(|other| is_other_job_s(other) && other.shows(self.failure));
        let has_flipped = || episodes(self.samples, self.failure).iter().any(|episode| episode.is_flip);
        let is_known_flake =
            (old.clean > 0 && new.clean > 0 && has_shown_in_peer) || (old.clean + new.clean > 0 && has_flipped());
        if is_own_witness || is_known_flake || witnesses.any(|witness| !self.is_gone(self.passes_between(witness))) {
            return None;
        }
        match self.control() {
            (0, _) => Some(Missing::Control),
            (passes, elsewhere) => (!are_passes_beyond_chance(passes, elsewhere)).then_some(Missing::MoreControl),
        }
    }

    fn here(&self) -> impl DoubleEndedIterator<Item = &Sample> + Clone {
        self.samples.iter().filter(|other| other.environment == self.trial.environment && !other.shows_nothing())
    }

    /// What the jobs of other code than this trial's, and than the head's, have shown in its environment.
    fn others(&self) -> impl DoubleEndedIterator<Item = &Sample> {
        let own = [self.trial.tried_for(), Some(self.head)];
        self.here().filter(move |other| !own.contains(&other.tried_for().or(Some(other.code))))
    }

    /// The passes between a witness and the trial's commit, and those of other changes on that commit.
    fn passes_between(&self, witness: &Sample) -> usize {
        let [there, here] = [witness, self.trial].map(|sample| sample.code.position);
        let is_between = |pass: &&Sample| match pass.code.is_proposed() {
            true => pass.code.position == here,
            false if pass.code == witness.code => pass.turn > witness.turn,
            false => (there.min(here)..=there.max(here)).contains(&pass.code.position),
        };
        self.others().filter(|other| other.is_clean()).filter(is_between).count()
    }

    /// One pass shows a steady failure gone. One that comes and goes needs more than chance would give.
    fn is_gone(&self, passes: usize) -> bool {
        let is_own = |other: &&Sample| {
            Some(other.code) == self.trial.tried_for()
                || (other.code, other.source) == (self.trial.code, self.trial.source)
        };
        let own = self.tally(self.here().filter(is_own));
        if own.clean == 0 { passes > 0 } else { are_passes_beyond_chance(passes as u32, own) }
    }

    /// The most passes that the job saw at one earlier commit which never failed, and what it saw at the others.
    fn control(&self) -> (u32, Tally) {
        let job = self.here().filter(|other| other.source == self.trial.source);
        let at = |code: Code| self.tally(job.clone().filter(|other| other.code == code));
        let (earlier, others): (Vec<&Sample>, Vec<&Sample>) =
            job.clone().partition(|other| other.code < self.trial.code && at(other.code).red == 0);
        let mut elsewhere = self.tally(others.into_iter());
        // The result that began the job.
        elsewhere.add(Shown::Red);
        (earlier.iter().map(|other| at(other.code).clean).max().unwrap_or(0), elsewhere)
    }

    fn tally<'s>(&self, samples: impl Iterator<Item = &'s Sample>) -> Tally {
        samples.map(|sample| Shown::of(sample.observation, self.failure)).collect()
    }
}
