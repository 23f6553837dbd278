//! What the judge makes of a failure from the samples that a job has by itself: its trials, and perhaps one run of trunk.

use super::trial::{Point, Trial};
use crate::judge::decide::cause::{Circumstance, Diagnosis, diagnose};
use crate::judge::infer::belief::Shown;
use crate::judge::infer::{Basis, Inference, Missing, Presence};
use crate::judge::observe::{FailureId, Observation, Sample, Source, TestHistory, Why};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::model::{Cause, Policy};

/// The base's position, with room before it for controls.
const BASE: usize = usize::MAX / 2;

/// A run of trunk in the job's environment.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct KnownRun {
    /// Otherwise it is of an older commit.
    pub is_at_base: bool,
    pub shown: Shown,
}

/// Why a failure blocks a job, or does not.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Blame {
    Chance,
    /// The base fails alike, by its own run or by trials that count.
    OldCode,
    /// Trunk failed alike before the base, and nothing shows that gone.
    OlderCode,
    /// The base fails alike in trials, but the build may not have replaced the job's own code.
    Unproven,
    /// The same, although an older commit has passed: not yet often enough.
    ControlUnfinished,
    /// The base passes.
    NewCode,
    /// The base lacks the test, or fails in another way.
    OldCodeDiffers,
    Unknown,
}

impl Blame {
    pub fn blocks(self) -> bool {
        !matches!(self, Self::Chance | Self::OldCode | Self::OlderCode)
    }
}

/// `trials`, if there are any, begin with the job's own run.
pub fn blame(trials: &[Trial], test: usize, known: Option<KnownRun>, policy: &Policy) -> Blame {
    let history = history(trials, test, known);
    let new = match diagnose(&Inference::new(&history, FailureId::JUDGED, policy), None, Circumstance::None) {
        Diagnosis::Inherited(old) => return if old.basis == Basis::Own { Blame::OldCode } else { Blame::OlderCode },
        Diagnosis::New(new) => new,
    };
    let has_passed = |run: usize| history.samples.iter().any(|sample| sample.run == run && sample.is_clean());
    match (new.cause, new.square.old_here.presence) {
        (Cause::Flaky, _) => Blame::Chance,
        (Cause::Code, _) if new.square.old_here.clean.iter().any(|cited| has_passed(cited.run)) => Blame::NewCode,
        (Cause::Code, _) => Blame::OldCodeDiffers,
        (_, Presence::Unknown(Missing::Control)) => Blame::Unproven,
        (_, Presence::Unknown(Missing::MoreControl)) => Blame::ControlUnfinished,
        _ => Blame::Unknown,
    }
}

fn history(trials: &[Trial], test: usize, known: Option<KnownRun>) -> TestHistory {
    let (own, environment) = (Code::proposed_on(BASE, 0), EnvironmentId::default());
    let code = |point: Point| {
        if point == trials[0].point { own } else { Code::commit(BASE.saturating_add_signed(point.commit)) }
    };
    let head = Sample::new(1, own, environment, Observation::Red(FailureId::JUDGED));
    let of_trial = |(run, trial): (usize, &Trial)| {
        let observation = observe(*trial.shown.get(&test)?, trial.is_whole);
        let sample = Sample::new(run, code(trial.point), environment, observation);
        Some(Sample { source: Source::Trial { job: head.run, of: own }, is_alone: !trial.is_whole, ..sample })
    };
    let of_trunk = known.map(|KnownRun { is_at_base, shown }| {
        let code = Code::commit(if is_at_base { BASE } else { 0 });
        Sample { source: Source::Trunk, ..Sample::new(0, code, environment, observe(shown, true)) }
    });
    TestHistory::new(
        head,
        (2..).zip(trials.iter().skip(1)).filter_map(of_trial).chain(of_trunk).chain([head]).collect(),
    )
}

fn observe(shown: Shown, is_whole: bool) -> Observation {
    match shown {
        Shown::Red => Observation::Red(FailureId::JUDGED),
        Shown::Clean => Observation::Clean,
        Shown::Otherwise => Observation::Red(FailureId::OTHER),
        Shown::Absent if is_whole => Observation::Exempt,
        Shown::Absent | Shown::Nothing | Shown::Unbuilt => Observation::Nothing(Why::NotReached),
    }
}
