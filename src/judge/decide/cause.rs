//! Whether a failure is new, and why. docs/verdicts.md has the same table.

use crate::judge::infer::Presence::{Absent, Present, Sometimes, Unknown};
use crate::judge::infer::{Basis, Citation, Inference, Inferred, Missing, Range, RunnerEvidence};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::model::Cause;

/// A failure in old and new code: here, where it showed, and there, in one other environment.
#[derive(Debug, Clone)]
pub struct Square {
    pub new_here: Inferred,
    pub old_here: Inferred,
    pub new_there: Inferred,
    pub old_there: Inferred,
    pub there: Option<EnvironmentId>,
}

/// What is known of a failure beside its presence.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Circumstance {
    #[default]
    None,
    /// The old code's XFAIL came from an expectation that no longer applies.
    LapsedExpectation,
    /// It is an XPASS of a test that passes now and then.
    FlakyMark,
    /// Raw reports name no commit or environment.
    RawReports,
}

pub enum Diagnosis {
    /// The old code has it.
    Inherited(Inferred),
    New(Box<NewFailure>),
}

pub struct NewFailure {
    pub cause: Cause,
    pub square: Square,
    pub circumstance: Circumstance,
    pub runner: RunnerEvidence,
    /// A proposal's base, or trunk's last good commit.
    pub old: Option<Code>,
    /// The run that it is compared with.
    pub reference: Option<Citation>,
    pub range: Option<Range>,
}

/// The first row that fits gives the cause.
fn cause(square: &Square, circumstance: Circumstance, runner: RunnerEvidence) -> Cause {
    let blames_code = |cause: Cause| if runner == RunnerEvidence::Doubt { Cause::Unknown } else { cause };
    let others = (square.old_here.presence, square.old_there.presence, square.new_there.presence);
    match (runner, square.new_here.presence, circumstance, others) {
        (RunnerEvidence::Proof, ..) => Cause::Machine,
        (_, Absent | Sometimes { is_chance: true, .. }, ..) | (_, _, Circumstance::FlakyMark, _) => Cause::Flaky,
        (_, Unknown(_), ..) | (_, _, Circumstance::RawReports, _) => Cause::Unknown,
        (_, _, Circumstance::LapsedExpectation, _) => Cause::Expectation,
        (.., (Present, Absent | Sometimes { .. }, _)) => Cause::Environment,
        (.., (Absent | Sometimes { .. }, _, Absent)) => blames_code(Cause::Both),
        (.., (Absent | Sometimes { .. }, _, _) | (Unknown(Missing::Run), Absent, Present)) => blames_code(Cause::Code),
        (.., (Present | Unknown(_), _, _)) => Cause::Unknown,
    }
}

/// `replaced` is the environment of trunk, if a PR brings one of its own and so answers for the difference.
pub fn diagnose(inference: &Inference<'_>, replaced: Option<EnvironmentId>, circumstance: Circumstance) -> Diagnosis {
    let head = inference.head();
    let (is_proposed, usual) = (head.code.is_proposed(), replaced.unwrap_or(head.environment));
    let parent = if is_proposed { Some(head.code.position) } else { head.code.position.checked_sub(1) };
    // A proposal's own trials can show it gone at the base. Trunk has reported it, and need not do so again.
    let may_inherit_trials = is_proposed && replaced.is_none();
    let at_parent = parent.map(|parent| inference.presence(Code::commit(parent), usual));
    let reported = parent.map(|parent| inference.as_reported().presence(Code::commit(parent), usual));
    let reported = reported.filter(|old| old.presence == Present && old.basis != Basis::FollowsEnvironment);
    let inherited = at_parent.filter(|old| may_inherit_trials && old.presence == Present);
    match (&inherited, reported) {
        (Some(old), Some(_)) => return Diagnosis::Inherited(old.clone()),
        (None, Some(old)) if !may_inherit_trials => return Diagnosis::Inherited(old),
        _ => {}
    }

    let reference = inference.reference(usual);
    if !is_proposed && reference.is_none() && !inference.has_older_code() {
        // A lane's first commit has nothing to be new against.
        return Diagnosis::Inherited(Inferred::unknown(Missing::Run));
    }
    let range = reference.and_then(|good| inference.range(good.code));
    let old = match range {
        _ if is_proposed => parent.map(Code::commit),
        Some(range) if range.trials > 0 => Some(Code::commit(range.last_good)),
        _ => reference.map(|good| good.code),
    };
    let runner = inference.runner_evidence();
    let judged =
        squares(inference, old, reference).into_iter().map(|square| (cause(&square, circumstance, runner), square));
    let (cause, square) =
        judged.min_by_key(|(cause, _)| vagueness(*cause)).expect("one square has no other environment");
    match inherited {
        Some(old) if !matches!(cause, Cause::Environment | Cause::Machine) => Diagnosis::Inherited(old),
        _ => Diagnosis::New(Box::new(NewFailure { cause, square, circumstance, runner, old, reference, range })),
    }
}

/// One for each environment that can be set beside the head's, that of the reference first.
fn squares(inference: &Inference<'_>, old: Option<Code>, reference: Option<Citation>) -> Vec<Square> {
    let head = inference.head();
    let presence = |code: Option<Code>, environment: Option<EnvironmentId>| match code.zip(environment) {
        Some((code, environment)) => inference.presence(code, environment),
        None => Inferred::unknown(Missing::Run),
    };
    let (new_here, is_one_commit) = (presence(Some(head.code), Some(head.environment)), old == Some(head.code));
    let old_here = match is_one_commit {
        true => Inferred { presence: Present, ..new_here.clone() },
        false => presence(old, Some(head.environment)),
    };
    let others = if is_one_commit { Vec::new() } else { inference.environments() };
    let all =
        reference.map(|good| Some(good.environment)).into_iter().chain([None]).chain(others.into_iter().map(Some));
    let square = |there: Option<EnvironmentId>| Square {
        new_here: new_here.clone(),
        old_here: old_here.clone(),
        new_there: presence(Some(head.code), there),
        old_there: presence(old, there),
        there,
    };
    all.filter(|there| *there != Some(head.environment)).map(square).collect()
}

/// Of several environments, the one that tells most is set beside the head's.
fn vagueness(cause: Cause) -> u8 {
    match cause {
        Cause::Both | Cause::Environment | Cause::Expectation | Cause::Machine | Cause::Flaky => 0,
        Cause::Code => 1,
        Cause::Unknown => 2,
    }
}

impl NewFailure {
    /// A known flake has failed, and must run again.
    pub fn awaits_retest(&self) -> bool {
        self.cause == Cause::Unknown && self.square.new_here.presence == Unknown(Missing::Repeat)
    }

    /// Trunk, and a PR that brings an environment of its own, answer for what the environment does.
    pub fn blocks(&self, answers_for_environment: bool) -> bool {
        match self.cause {
            Cause::Code | Cause::Both => true,
            Cause::Unknown => !self.awaits_retest(),
            Cause::Environment | Cause::Expectation => answers_for_environment,
            Cause::Machine | Cause::Flaky => false,
        }
    }
}
