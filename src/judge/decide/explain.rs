//! The evidence of a change: its reason, and the runs that people can look at.

use super::cause::{Circumstance, NewFailure, Square};
use crate::judge::infer::{Basis, Citation, Inference, Inferred, Missing, Presence, RunnerEvidence};
use crate::judge::observe::bad_runner::case_against_runner;
use crate::judge::observe::{Fault, Observer, RunIndex, TestResult};
use crate::model::{self, Cause, EnvironmentChange, Evidence, Flips, LapsedExpectation, MissingRun, Narrowing};
use crate::model::{Reason, RunId, Sha, Stage, Status};

/// Explains one red or flaky result.
pub struct Explainer<'o, 'a> {
    pub observer: &'o Observer<'a>,
    pub red: TestResult,
    pub stage: Stage,
}

impl Explainer<'_, '_> {
    /// Evidence that does not block. `before` is the run that the result is compared with.
    pub fn evidence(&self, cause: Cause, reason: Reason, runs: Vec<RunId>, before: Option<RunIndex>) -> Evidence {
        let (results, red) = (self.observer.results(), self.red);
        let is_trial = |run: &RunId| results.index_of(*run).is_some_and(|run| results.run(run).role.tried().is_some());
        let environment_changes = match &reason {
            Reason::OnlyEnvironmentChanged(changes) | Reason::FollowsEnvironment(changes) => changes.clone(),
            _ => before.map(|before| self.hard_changes_since(before)).unwrap_or_default(),
        };
        Evidence {
            cause: Some(cause),
            signature: self.observer.sieve.quoted_signature(red),
            trials: runs.iter().copied().filter(is_trial).collect(),
            runs,
            shown_in: Some(self.id(red.run)),
            shard: results.part(red.run, red.test).filter(|part| part.shard.total > 1).map(|part| part.shard.index),
            compared_with: before.map(|before| (self.id(before), self.commit(before))),
            environment_changes,
            ..Evidence::new(reason)
        }
    }

    /// A failure that shows nothing.
    pub fn fault(&self, fault: &Fault<'_>, before: Option<RunIndex>) -> Evidence {
        let reason = match fault {
            Fault::Incident(row) => Reason::Incident { victims: row.victims.len(), trigger: row.trigger.clone() },
            Fault::BadRunner(runner) => case_against_runner(self.observer.results(), self.red)
                .unwrap_or_else(|| Reason::OnBadRunner((*runner).to_owned())),
        };
        self.evidence(Cause::Machine, reason, vec![self.id(self.red.run)], before)
    }

    /// None is needed where the base's own run shows the failure beyond doubt.
    pub fn inherited(&self, inference: &Inference<'_>, old: &Inferred) -> Option<Evidence> {
        let witness = old.witness()?;
        match (old.basis, old.red.first()?) {
            (Basis::Own, _) if inference.may_be_flip(witness) => Some(Evidence::new(Reason::FailedOnceAtBase)),
            (Basis::Own, _) if witness.is_trial => Some(Evidence {
                runs: self.ids([&witness]),
                trials: self.ids([&witness]),
                ..Evidence::new(Reason::BaseFailsToo(self.commit(witness.run)))
            }),
            (Basis::Own, _) => None,
            (_, first) => Some(Evidence::new(Reason::FailedNearBase(self.commit(first.run)))),
        }
    }

    pub fn new_failure(
        &self,
        inference: &Inference<'_>,
        new: &NewFailure,
        before: Option<RunIndex>,
        blocks: bool,
    ) -> Evidence {
        let Square { new_here, old_here, new_there, old_there, .. } = &new.square;
        let cited = match new.cause {
            Cause::Flaky => self.ids(new_here.red.iter().chain(&new_here.clean)),
            _ if old_here.basis == Basis::Neighbours && old_here.presence == Presence::Absent => {
                self.ids(&old_here.clean)
            }
            _ => {
                let cells = [old_there, old_here, new_there].into_iter().filter(|cell| cell.basis == Basis::Own);
                let cells =
                    Vec::from_iter(cells.filter_map(Inferred::witness).filter(|cited| cited.run != self.red.run));
                if cells.is_empty() { Vec::from_iter(before.map(|run| self.id(run))) } else { self.ids(&cells) }
            }
        };
        let reason = match (self.reason(inference, new), new_here.presence) {
            (reason, Presence::Sometimes { .. }) if blocks && inference.head().code.is_proposed() => {
                let (red_attempts, attempts) = attempts(new_here);
                Reason::Repeated { red_attempts, attempts, reason: Box::new(reason) }
            }
            (reason, _) => reason,
        };
        let mut evidence =
            Evidence { blocks, awaits_retest: new.awaits_retest(), ..self.evidence(new.cause, reason, cited, before) };
        if matches!(new.cause, Cause::Code | Cause::Both | Cause::Unknown | Cause::Environment) {
            evidence.square = self.square(new);
        }
        if blocks && matches!(new.cause, Cause::Code | Cause::Both | Cause::Unknown) {
            self.add_range(new, &mut evidence);
        }
        evidence
    }

    /// That the attempts of a failure's code disagree.
    pub fn mixed_attempts(&self, own: &Inferred, flips: Flips) -> Reason {
        let (red_attempts, attempts) = attempts(own);
        Reason::MixedAttempts { red: self.red.status, red_attempts, attempts, flips }
    }

    /// The expectation that made an XFAIL of `before`, if it no longer applies.
    pub fn lapsed_expectation(&self, before: Option<Citation>) -> Option<LapsedExpectation> {
        let (results, before) =
            (self.observer.results(), before.filter(|before| before.status == Some(Status::Xfail))?);
        let now = results.detail(self.red).expected.as_ref()?;
        let (lapse, old) = (now.lapsed.clone()?, results.detail(TestResult { run: before.run, ..self.red }));
        // An entry that was edited until it lapsed is a change of code.
        (old.expected.as_ref()?.entry == now.entry).then(|| LapsedExpectation { entry: now.entry.clone(), lapse })
    }

    pub fn ids<'c>(&self, cited: impl IntoIterator<Item = &'c Citation>) -> Vec<RunId> {
        let mut ids = Vec::from_iter(cited.into_iter().map(|cited| self.id(cited.run)));
        ids.dedup();
        ids
    }

    fn reason(&self, inference: &Inference<'_>, new: &NewFailure) -> Reason {
        let Square { new_here, old_here, new_there, old_there, .. } = &new.square;
        let (stage, flips, old) = (self.stage, inference.flakiness.flips, self.old_commit(new));
        let changes_from =
            |cell: &Inferred| cell.witness().map(|there| self.changes_since(there.run)).unwrap_or_default();
        let is_one_commit = new.old == Some(inference.head().code);
        let in_old_code = inference.flips_in_old_code();
        let in_old_code = in_old_code.map(|flips| Reason::FlakyInOldCode {
            old: old.clone(),
            failures: flips.failures,
            trials: flips.runs,
        });
        match (new.cause, new.circumstance, &old_here.clean[..]) {
            (Cause::Machine, ..) => Reason::OnlyOnRunner(self.runner()),
            (_, Circumstance::FlakyMark, _) => Reason::FlakyXpass(flips),
            (_, Circumstance::RawReports, _) => Reason::RawReports,
            (Cause::Flaky, ..) if new_here.clean.iter().all(|pass| pass.code != inference.head().code) => {
                Reason::PassedNextRun(flips)
            }
            (Cause::Flaky, ..) => in_old_code.unwrap_or_else(|| self.mixed_attempts(new_here, flips)),
            (Cause::Expectation, ..) => {
                self.lapsed_expectation(new.reference).map_or(Reason::NoEarlierRun(stage), Reason::ExpectationLapsed)
            }
            (Cause::Environment, ..) if is_one_commit => Reason::OnlyEnvironmentChanged(changes_from(old_there)),
            (Cause::Environment, _, [pass, ..]) if old_here.basis == Basis::FollowsEnvironment => {
                Reason::FollowsEnvironment(self.changes_since(pass.run))
            }
            (Cause::Environment, ..) => Reason::OldCodeDoesTheSame { old, changes: changes_from(old_there) },
            (Cause::Both, ..) => Reason::NeedsCodeAndEnvironment { stage, old, changes: changes_from(new_there) },
            (Cause::Code, ..) if !old_here.presence.can_pass() => Reason::ShowsInOldEnvironment { old },
            (Cause::Code, _, [first, second, ..]) if old_here.basis == Basis::Neighbours => {
                Reason::PassesAround([first, second].map(|pass| self.commit(pass.run)))
            }
            (Cause::Code, ..) => {
                let before = old_here.witness().and_then(|clean| clean.status);
                Reason::OldCodeDiffers { stage, old, before, after: self.red.status }
            }
            (Cause::Unknown, ..) if new.awaits_retest() => in_old_code.unwrap_or(Reason::AwaitsRetest(flips)),
            (Cause::Unknown, ..) if is_one_commit => Reason::SameCommitAndEnvironment,
            (Cause::Unknown, ..) => self.what_is_missing(new, old),
        }
    }

    fn what_is_missing(&self, new: &NewFailure, old: Sha) -> Reason {
        let old_here = &new.square.old_here;
        let missing = |since: Citation| MissingRun { commit: old.clone(), changes: self.hard_changes_since(since.run) };
        match (old_here.presence, old_here.red.last(), new.reference) {
            (Presence::Unknown(Missing::Control), ..) if self.stage == Stage::Trunk => Reason::OldCodeFailsNow { old },
            (Presence::Unknown(Missing::Control), ..) => Reason::BaseTrialUnproven(old),
            (Presence::Unknown(Missing::MoreControl), ..) => Reason::ControlUnfinished(old),
            (presence, ..) if presence.can_pass() && new.runner == RunnerEvidence::Doubt => {
                Reason::MayBeRunner(self.runner())
            }
            (_, Some(last), _) => Reason::MayBeInherited { last: self.commit(last.run), missing: missing(*last) },
            (_, None, Some(good)) if Some(good.code) == new.old => Reason::CodeAndEnvironmentChanged(missing(good)),
            (_, None, Some(good)) => {
                Reason::BaselineBehindBase { baseline: self.commit(good.run), missing: missing(good) }
            }
            (_, None, None) => Reason::NoEarlierRun(self.stage),
        }
    }

    /// `None` unless two commits and two environments are in play.
    fn square(&self, new: &NewFailure) -> Option<model::Square> {
        let Square { new_here, old_here, new_there, old_there, there } = &new.square;
        let elsewhere = [new.reference, old_there.witness(), new_there.witness()]
            .into_iter()
            .flatten()
            .find(|cited| Some(cited.environment) == *there)?;
        let changes = self.hard_changes_since(elsewhere.run);
        let cell = |inferred: &Inferred| match (inferred.basis, inferred.presence) {
            (Basis::Own, Presence::Absent | Presence::Present | Presence::Sometimes { .. }) => {
                inferred.witness().map(|own| (self.id(own.run), own.status))
            }
            _ => None,
        };
        let has_two_commits =
            new.old != new_here.red.first().map(|red| red.code) && new.circumstance != Circumstance::RawReports;
        has_two_commits.then(|| model::Square {
            old_environment: EnvironmentChange::old_side(&changes),
            new_environment: EnvironmentChange::new_side(&changes),
            old_code: [cell(old_there), cell(old_here)],
            new_code: [cell(new_there), Some((self.id(self.red.run), Some(self.red.status)))],
        })
    }

    fn add_range(&self, new: &NewFailure, evidence: &mut Evidence) {
        let (Some(range), Some(good), line) = (new.range, new.reference, &self.observer.placement.line) else { return };
        let (Some(last_good), Some(first_bad)) = (line.commit(range.last_good), line.commit(range.first_bad)) else {
            return;
        };
        let is_narrower = range.last_good > good.code.position || *first_bad != self.commit(self.red.run);
        if is_narrower || (range.trials > 0 && range.last_good + 1 == range.first_bad) {
            let narrowing =
                Narrowing { last_good: last_good.clone(), first_bad: first_bad.clone(), trials: range.trials };
            evidence.narrowing = Some(Box::new(narrowing));
        }
        evidence.culprit = (range.is_proved && new.cause != Cause::Unknown).then(|| first_bad.clone());
    }

    /// A base that nothing names goes by the run that stands in for it.
    fn old_commit(&self, new: &NewFailure) -> Sha {
        let named = new.old.and_then(|old| self.observer.placement.line.commit(old.position)).cloned();
        let nearest = new.reference.or(new.square.old_here.witness()).map_or(self.red.run, |cited| cited.run);
        named.unwrap_or_else(|| self.commit(nearest))
    }

    fn id(&self, run: RunIndex) -> RunId {
        self.observer.results().run(run).id
    }

    fn commit(&self, run: RunIndex) -> Sha {
        self.observer.results().run(run).commit.clone()
    }

    fn runner(&self) -> String {
        self.observer.results().runner(self.red.run, self.red.test).unwrap_or_default().to_owned()
    }

    /// How the failure's environment differs from that of another run. Soft keys are named only if no other differs.
    fn changes_since(&self, other: RunIndex) -> Vec<EnvironmentChange> {
        let [now, then] =
            [self.red.run, other].map(|run| self.observer.results().exact_environment(run, self.red.test));
        let hard = self.hard_changes_since(other);
        if hard.is_empty() { now.changes_since(then) } else { hard }
    }

    fn hard_changes_since(&self, other: RunIndex) -> Vec<EnvironmentChange> {
        let (results, soft_keys) = (self.observer.results(), &self.observer.results().policy.soft_environment);
        let [now, then] = [self.red.run, other].map(|run| results.exact_environment(run, self.red.test));
        let hard = soft_keys.hard_part(now).changes_since(&soft_keys.hard_part(then));
        now.changes_since(then).into_iter().filter(|change| hard.iter().any(|hard| hard.key == change.key)).collect()
    }
}

/// In how many of its code's attempts the test itself was red, and how many there were.
fn attempts(own: &Inferred) -> (usize, usize) {
    let red = own.red.iter().filter(|cited| cited.status != Some(Status::Pass)).count();
    (red, red + own.clean.len())
}
