//! What became of one test.

use super::baseline::{Baseline, Earlier};
use super::cause::{Circumstance, Diagnosis, diagnose};
use super::explain::Explainer;
use super::kind::change_kind;
use crate::judge::infer::{Citation, Inference, Missing, Presence, RunnerEvidence};
use crate::judge::observe::{Face, FailureId, Fault, HEAD, Observer, TestHistory, TestResult};
use crate::judge::runs::position::Mode;
use crate::judge::thresholds::REPEATED;
use crate::model::{Cause, Evidence, Flips, Kind, Reason, Stage, Status, TestId};
use hashbrown::HashSet;
use std::sync::Arc;

#[derive(Clone)]
pub struct Outcome {
    pub before: Option<Earlier>,
    pub now: Option<TestResult>,
    pub kind: Option<Kind>,
    pub evidence: Option<Arc<Evidence>>,
    /// The test fails on this runner, and passes on others.
    pub suspect_runner: Option<String>,
}

impl Outcome {
    fn new(before: Option<Earlier>, now: Option<TestResult>, kind: Option<Kind>, evidence: Option<Evidence>) -> Self {
        Self { before, now, kind, evidence: evidence.map(Arc::new), suspect_runner: None }
    }
}

pub struct TestJudge<'o, 'a> {
    pub observer: &'o Observer<'a>,
    pub baseline: &'o Baseline<'o, 'a>,
    pub mode: Mode<'a>,
}

impl From<Citation> for Earlier {
    fn from(Citation { run, status, .. }: Citation) -> Self {
        Self { run, status }
    }
}

impl<'o, 'a> TestJudge<'o, 'a> {
    pub fn outcome(&self, test: TestId) -> Outcome {
        let now = self.observer.sieve.result(HEAD, test);
        let own = now.filter(|now| now.status.is_red()).map(|red| self.red(red));
        let attempts = now.map(|now| self.red_attempts(now)).unwrap_or_default();
        // On proposed code, a failure that chance does not explain stands, whatever a later attempt shows.
        let lasting = if self.is_proposal() { &attempts[..] } else { &[] };
        let mut all = own.iter().cloned().chain(lasting.iter().map(|red| self.red(*red)));
        let standing = all.find(|outcome| outcome.evidence.as_ref().is_some_and(|evidence| evidence.blocks));
        let retested = attempts.iter().copied().find(|red| self.observer.sieve.fault(*red).is_none());
        standing.or(own).unwrap_or_else(|| self.not_red(test, now, retested))
    }

    fn explainer(&self, red: TestResult) -> Explainer<'o, 'a> {
        let stage = if self.mode == Mode::Trunk { Stage::Trunk } else { Stage::Proposed };
        Explainer { observer: self.observer, red, stage }
    }

    fn infer<'h>(&'h self, history: &'h TestHistory) -> Inference<'h> {
        Inference::new(history, FailureId::JUDGED, self.observer.results().policy)
    }

    fn red(&self, red: TestResult) -> Outcome {
        let (results, explainer) = (self.observer.results(), self.explainer(red));
        let kind = Some(if red.status == Status::Xpass { Kind::NewXpass } else { Kind::NewFail });
        let fault = self.observer.sieve.fault(red).map(|fault| {
            let before = self.baseline.earlier(red.test);
            Outcome::new(before, Some(red), kind, Some(explainer.fault(&fault, before.map(|old| old.run))))
        });
        // A known failure does not become the machine's by landing on a runner that fails other tests.
        let may_be_inherited = |fault: &Outcome| {
            fault.evidence.as_ref().is_some_and(|evidence| matches!(evidence.reason, Reason::OnBadRunner(_)))
        };
        if let Some(fault) = fault.clone().filter(|fault| !may_be_inherited(fault)) {
            return fault;
        }
        let history = self.observer.history(red);
        let (inference, replaced) =
            (self.infer(&history), self.baseline.replaced.map(|run| results.environment(run, red.test)));
        let new = match diagnose(&inference, replaced, self.circumstance(&explainer, &history, &inference)) {
            Diagnosis::New(new) => new,
            Diagnosis::Inherited(old) => {
                let evidence = if self.is_proposal() { explainer.inherited(&inference, &old) } else { None };
                return Outcome::new(
                    old.red.last().map(|old| Earlier::from(*old)),
                    Some(red),
                    Some(Kind::StillFailing),
                    evidence,
                );
            }
        };
        let old_here = &new.square.old_here;
        // Trials run on the same runner, so they can clear it.
        let is_the_codes = matches!(new.cause, Cause::Code | Cause::Both)
            && new.square.new_here.red.iter().any(|red| red.is_trial)
            && old_here.clean.iter().any(|pass| pass.is_trial);
        if !is_the_codes && let Some(fault) = fault {
            return fault;
        }
        let may_be_inherited = old_here.presence == Presence::Unknown(Missing::Run) && self.is_proposal();
        let before = if may_be_inherited { old_here.red.last().copied().or(new.reference) } else { new.reference };
        let blocks = new.blocks(!self.is_proposal() || replaced.is_some());
        let mut evidence = explainer.new_failure(&inference, &new, before.map(|before| before.run), blocks);
        evidence.flaky = self.flips_on_trunk(red, &inference);
        let is_suspect = matches!(new.runner, RunnerEvidence::Hint | RunnerEvidence::Proof);
        Outcome {
            suspect_runner: if is_suspect { results.runner(red.run, red.test).map(str::to_owned) } else { None },
            ..Outcome::new(before.map(Earlier::from), Some(red), kind, Some(evidence))
        }
    }

    fn is_proposal(&self) -> bool {
        matches!(self.mode, Mode::Proposal { .. })
    }

    fn circumstance(
        &self,
        explainer: &Explainer<'_, '_>,
        history: &TestHistory,
        inference: &Inference<'_>,
    ) -> Circumstance {
        let (red, environment) = (explainer.red, inference.head().environment);
        // Either its passes come and go, or its failures do.
        let has_flaky_mark = || {
            let marked = history.of_marked_failure();
            let failure = self.infer(&marked);
            inference.own_presence().presence == Presence::Unknown(Missing::Repeat)
                || (failure.flakiness.rate.is_some()
                    && failure.presence_lately(environment).presence != Presence::Absent)
        };
        if red.status == Status::Xpass && !history.rules_out_chance && has_flaky_mark() {
            Circumstance::FlakyMark
        } else if self.observer.results().detail(red).expected.is_some()
            && explainer.lapsed_expectation(inference.reference(environment)).is_some()
        {
            Circumstance::LapsedExpectation
        } else if self.mode == (Mode::Local { commits: false }) {
            Circumstance::RawReports
        } else {
            Circumstance::None
        }
    }

    /// On trunk, a flaky history is worth an issue, whatever this one result is.
    fn flips_on_trunk(&self, result: TestResult, inference: &Inference<'_>) -> Option<Flips> {
        let own = inference.own_presence();
        let was_repeated = own.red.iter().chain(&own.clean).any(|cited| cited.is_trial);
        match own.presence {
            _ if self.mode != Mode::Trunk || result.status == Status::Xpass => None,
            Presence::Present if was_repeated => None,
            _ if inference.flakiness.rate.is_some() => Some(inference.flakiness.flips),
            // Trials can show in one job what trunk would take weeks to.
            Presence::Sometimes { red: failures @ REPEATED.., of, .. } if was_repeated => {
                Some(Flips { commits: 1, failures, runs: of })
            }
            _ => None,
        }
    }

    /// The red results of the other attempts in the same environment, latest first, and one of each failure.
    fn red_attempts(&self, now: TestResult) -> Vec<TestResult> {
        let (results, test) = (self.observer.results(), now.test);
        let mut faces = HashSet::new();
        let others = results.entries[HEAD].reruns.iter().filter_map(|run| results.reported(*run, test));
        let is_cut_off = |red: TestResult| matches!(self.observer.sieve.fault(red), Some(Fault::Incident(_)));
        let red = others.filter(|other| other.status.is_red() && other.run != now.run && !is_cut_off(*other));
        let here = red.filter(|red| results.environment(red.run, test) == results.environment(now.run, test));
        here.filter(|red| faces.insert(Face::of(results, *red))).collect()
    }

    fn not_red(&self, test: TestId, now: Option<TestResult>, red_attempt: Option<TestResult>) -> Outcome {
        let (sieve, after) = (&self.observer.sieve, now.map(|now| now.status));
        let mut before = self.baseline.earlier(test);
        if after == Some(Status::Pass) && before.is_some_and(|old| !sieve.problems(old.run).is_empty()) {
            let covered = self.baseline.earlier_with_coverage(test);
            before = covered.filter(|old| old.status.is_some_and(Status::is_red)).or(before);
        }
        let has_coverage = sieve.problems(HEAD).is_empty();
        let is_exhaustive =
            has_coverage && !sieve.results.run(HEAD).is_filtered() && !sieve.results.is_cut_short(HEAD, test);
        let kind = change_kind(before.and_then(|old| old.status), after, is_exhaustive, || false);
        let retested = if matches!(kind, None | Some(Kind::Added)) && after.is_some_and(Status::is_passing) {
            red_attempt
        } else {
            None
        };
        let (kind, evidence) = match (retested.and_then(|red| self.passed_on_retest(red)), kind, now) {
            (Some(evidence), ..) => (Some(Kind::NewFlaky), Some(evidence)),
            (_, Some(Kind::Fixed), _) if !has_coverage => (None, None),
            (_, Some(Kind::Fixed), _) => (kind, before.and_then(|before| self.credit(before))),
            (_, Some(Kind::Added), _) if self.baseline.run().is_none() || sieve.results.is_harness_case(test) => {
                (None, None)
            }
            // Whether a passing inner case is named depends on what else failed.
            (_, Some(Kind::Added | Kind::Lost), _) if self.is_unsaid(test, before) => (None, None),
            (_, Some(Kind::NewFlaky), Some(now)) => (kind, Some(self.passed_on_retry(now, before))),
            _ => (kind, None),
        };
        Outcome::new(before, now, kind, evidence)
    }

    /// Whether a test is an inner case that neither the head nor the run before has a result of.
    fn is_unsaid(&self, test: TestId, before: Option<Earlier>) -> bool {
        let (results, runs) = (self.observer.results(), [HEAD].into_iter().chain(before.map(|old| old.run)));
        results.outer_of(test).is_some()
            && runs.into_iter().all(|run| results.entries[run].results.status(test).is_none())
    }

    fn passed_on_retry(&self, now: TestResult, before: Option<Earlier>) -> Evidence {
        let evidence =
            self.explainer(now).evidence(Cause::Flaky, Reason::PassedOnRetry, Vec::new(), before.map(|old| old.run));
        Evidence { flaky: self.flips_on_trunk(now, &self.infer(&self.observer.history(now))), ..evidence }
    }

    /// A retest erases nothing: a failure that passed on one stays listed, unless it is steady on another runner.
    fn passed_on_retest(&self, red: TestResult) -> Option<Evidence> {
        let (explainer, history) = (self.explainer(red), self.observer.history(red));
        let inference = self.infer(&history);
        let own = inference.own_presence();
        let (reason, runs) = (
            explainer.mixed_attempts(&own, inference.flakiness.flips),
            explainer.ids(own.red.iter().chain(&own.clean)),
        );
        (red.status.is_failing() && own.presence.can_pass())
            .then(|| explainer.evidence(Cause::Flaky, reason, runs, None))
    }

    /// A fix with no change of code is the environment's.
    fn credit(&self, before: Earlier) -> Option<Evidence> {
        let [head, old] = [HEAD, before.run].map(|run| self.observer.results().run(run));
        let changes = head.environment.changes_since(&old.environment);
        (head.commit == old.commit && !changes.is_empty()).then(|| Evidence {
            cause: Some(Cause::Environment),
            runs: vec![old.id],
            environment_changes: changes.clone(),
            ..Evidence::new(Reason::FixedByEnvironment(changes))
        })
    }
}
