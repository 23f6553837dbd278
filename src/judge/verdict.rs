//! Judges one run.

use super::baseline::{Baseline, Earlier};
use super::cause::Explanation;
use super::chance::Chance;
use super::context::{Context, Mode};
use super::history::RunIndex;
use super::history::{HEAD, History, ResultsByRun, TestResult};
use super::kind::change_kind;
use super::old_code::OldCode;
use super::renames::Renames;
use super::{measurement, notes};
use crate::model::{
    Cause, Change, Conclusion, Evidence, Kind, Outcomes, Policy, Reason, Status, TestId, Verdict, gist,
};
use crate::model::{Flips, Stage};
use hashbrown::{HashMap, HashSet};
use std::sync::Arc;

/// The verdict on the head of `context`. `results` must have every run of it.
pub fn judge<'a>(context: &Context<'a>, results: &ResultsByRun<'a>, renames: &Renames, policy: &'a Policy) -> Verdict {
    let followed = renames.follow(results);
    let by_present_id = followed.iter().map(|(run, results)| (*run, results as &dyn Outcomes));
    let history = History::new(context, &results.clone().into_iter().chain(by_present_id).collect(), policy);
    let baseline = Baseline::pick(&history);
    let (head, base) = (context.head, baseline.run().map(|run| history.run(run)));
    let problems = history.problems(HEAD).to_vec();
    let mut judging = Judging {
        answers_for_environment: !matches!(history.mode, Mode::Proposal { .. })
            || baseline.push_before_own_environment.is_some(),
        has_coverage: problems.is_empty(),
        is_exhaustive: problems.is_empty() && !head.is_filtered(),
        is_measured: head.measured || !history.runs[HEAD].reruns.is_empty(),
        history: &history,
        baseline: &baseline,
        baseline_run: baseline.run(),
        outcomes: HashMap::new(),
        last_evidence: HashMap::new(),
    };
    let mut changes = Vec::new();
    // Nearly every test is as quiet as it was, and two statuses show that.
    let conclusive = baseline.conclusive_run().filter(|_| !judging.is_measured).map(|run| history.runs[run].results);
    let is_steady = |test: &TestId| {
        let status = history.runs[HEAD].results.status(*test);
        matches!(status, None | Some(Status::Pass | Status::Skip))
            && conclusive.is_some_and(|old| old.status(*test) == status)
            && !history.is_harness_case(*test)
    };
    (0..history.span())
        .map(TestId::at)
        .filter(|test| !is_steady(test))
        .for_each(|test| judging.add_changes(test, &mut changes));
    if let Some(base) = base {
        changes.extend(renames.changes(results[&base.id], results[&head.id]));
    }
    changes.sort_by_key(|change| (change.kind, change.cause(), change.test));
    add_excerpts(&history, &mut changes);

    let is_unsettled = |change: &Change| change.awaits_retest() || change.cause() == Some(Cause::Machine);
    let conclusion = if changes.iter().any(Change::blocks) {
        Conclusion::Failure
    } else if !problems.is_empty() || changes.iter().any(is_unsettled) {
        Conclusion::Incomplete
    } else {
        Conclusion::Success
    };
    let is_known = |entry: &&String| base.is_some_and(|base| base.expectations.contains(entry));
    Verdict {
        conclusion,
        baseline: base.map(|run| run.id),
        environment_changes: base.map(|base| head.environment.changes_since(&base.environment)).unwrap_or_default(),
        notes: notes::notes(&history, &baseline, &changes),
        incidents: notes::incidents(&history),
        first_victims: notes::first_victims(&history),
        added_expectations: head.expectations.iter().filter(|entry| !is_known(entry)).cloned().collect(),
        changes,
        problems,
    }
}

struct Judging<'h, 'a> {
    history: &'h History<'a>,
    baseline: &'h Baseline<'h, 'a>,
    /// A failure that the environment or a lapsed expectation brings blocks too.
    answers_for_environment: bool,
    has_coverage: bool,
    /// A test that the head lacks is gone.
    is_exhaustive: bool,
    is_measured: bool,
    baseline_run: Option<RunIndex>,
    /// By the leader of a cohort.
    outcomes: HashMap<TestId, Outcome<Arc<Evidence>>>,
    /// By signature, so that tests which are judged one by one share it too.
    last_evidence: HashMap<String, Arc<Evidence>>,
}

/// What became of one test.
#[derive(Clone)]
struct Outcome<E = Evidence> {
    before: Option<Earlier>,
    now: Option<TestResult>,
    kind: Option<Kind>,
    evidence: Option<E>,
}

impl Judging<'_, '_> {
    fn add_changes(&mut self, test: TestId, changes: &mut Vec<Change>) {
        let history = self.history;
        let is_red = |run: RunIndex| history.runs[run].results.status(test).is_some_and(Status::is_red);
        let Outcome { before, now, kind, evidence } = match is_red(HEAD) || self.baseline_run.is_some_and(is_red) {
            true => self.outcome_of_cohort(history.leader(test)),
            false => self.outcome(test),
        };
        let [old, now] =
            [before.and_then(|before| before.result), now].map(|result| Some(TestResult { test, ..result? }));
        let (before, after) = (old.map(|old| old.status), now.map(|now| now.status));
        changes.extend(kind.map(|kind| Change { test, kind, before, after, evidence }));
        if let Some((old, now)) =
            old.zip(now).filter(|(old, now)| self.is_measured && self.may_measure_otherwise(*old, *now))
        {
            for (kind, reason) in measurement::changes(history.detail(old), history.detail(now), now.status) {
                let evidence = Evidence { runs: vec![history.run(old.run).id], ..Evidence::new(reason) };
                changes.push(Change { test, kind, before, after, evidence: Some(Arc::new(evidence)) });
            }
        }
    }

    /// Spares a red day the reading of its messages. A failure does not drift, so only its limits count.
    fn may_measure_otherwise(&self, old: TestResult, now: TestResult) -> bool {
        let history = self.history;
        let has_numbers = |result: TestResult| match history.likeness(result) {
            Some(likeness) => likeness.sizes.is_some(),
            None => !history.detail(result).measurements.is_empty(),
        };
        let has_same_limits =
            history.likeness(old).zip(history.likeness(now)).is_some_and(|(old, now)| old.rest == now.rest);
        !(has_same_limits && now.status.is_failing()) && has_numbers(now) && has_numbers(old)
    }

    fn outcome_of_cohort(&mut self, leader: TestId) -> Outcome<Arc<Evidence>> {
        if !self.outcomes.contains_key(&leader) {
            let outcome = self.outcome(leader);
            self.outcomes.insert(leader, outcome);
        }
        self.outcomes[&leader].clone()
    }

    fn outcome(&mut self, test: TestId) -> Outcome<Arc<Evidence>> {
        let Outcome { before, now, kind, evidence } = match self.history.result(HEAD, test) {
            Some(red) if red.status.is_red() => self.red(red),
            now => self.failure_that_stands(now).unwrap_or_else(|| self.not_red(test, now)),
        };
        Outcome { before, now, kind, evidence: evidence.map(|evidence| self.shared(evidence)) }
    }

    fn shared(&mut self, evidence: Evidence) -> Arc<Evidence> {
        match self.last_evidence.get(&evidence.signature) {
            Some(last) if **last == evidence => last.clone(),
            _ => self.last_evidence.entry(evidence.signature.clone()).insert(Arc::new(evidence)).get().clone(),
        }
    }

    fn red(&self, red: TestResult) -> Outcome {
        let history = self.history;
        let new = Some(if red.status == Status::Xpass { Kind::NewXpass } else { Kind::NewFail });
        if let Some(fault) = history.fault(red) {
            let before = self.baseline.earlier(red.test);
            let evidence = self.evidence(red, before, history.explain_fault(red, &fault));
            return Outcome { before, now: Some(red), kind: new, evidence: Some(evidence) };
        }
        let old_code = history.old_code(red, self.baseline);
        let before = old_code.earlier();
        // A lane's first run has nothing to be new against.
        let is_first = history.mode == Mode::Trunk && self.baseline.run().is_none() && before.is_none();
        if is_first || matches!(old_code, OldCode::Live(_)) {
            let older = before.and_then(|before| before.result).filter(|old| history.is_before_base(*old));
            let evidence = older.map(|old| Evidence::new(Reason::FailedBeforeBase(history.commit(old.run).clone())));
            return Outcome { before, now: Some(red), kind: Some(Kind::StillFailing), evidence };
        }
        let chance = history.chance(red);
        let mut evidence = self.evidence(red, before, history.explain(red, &chance, old_code));
        if matches!(evidence.reason, Reason::BaseFailsToo(_)) {
            let evidence = Some(Evidence { runs: evidence.runs, ..Evidence::new(evidence.reason) });
            return Outcome { before, now: Some(red), kind: Some(Kind::StillFailing), evidence };
        }
        let attempts = history.attempts(red);
        match chance {
            Chance::Undecided(flips) if evidence.blocks => {
                (evidence.blocks, evidence.awaits_retest) = (false, true);
                (evidence.cause, evidence.reason) = (Some(Cause::Unknown), Reason::AwaitsRetest(flips));
            }
            Chance::Stands if !attempts.clean.is_empty() && history.mode != Mode::Trunk && evidence.blocks => {
                let (red_attempts, reason) = (attempts.red.len(), Box::new(evidence.reason));
                evidence.reason =
                    Reason::Repeated { red_attempts, attempts: red_attempts + attempts.clean.len(), reason };
            }
            _ => {}
        }
        self.add_flakiness(red, &mut evidence);
        if let Some(before) = before.filter(|_| evidence.blocks) {
            self.add_range(red, before, &mut evidence);
        }
        Outcome { before, now: Some(red), kind: new, evidence: Some(evidence) }
    }

    fn evidence(
        &self,
        red: TestResult,
        before: Option<Earlier>,
        Explanation { cause, reason, runs }: Explanation,
    ) -> Evidence {
        let history = self.history;
        let blocks = match cause {
            Cause::Code | Cause::Both | Cause::Unknown => true,
            Cause::Environment | Cause::Expectation => self.answers_for_environment,
            Cause::Machine | Cause::Flaky => false,
        };
        let environment_changes = match &reason {
            Reason::OnlyEnvironmentChanged(changes) | Reason::FollowsEnvironment(changes) => changes.clone(),
            _ => before.map(|before| history.hard_changes_since(before.run, red)).unwrap_or_default(),
        };
        let has_square = matches!(cause, Cause::Code | Cause::Both | Cause::Unknown | Cause::Environment);
        Evidence {
            cause: Some(cause),
            signature: history.quoted_signature(red),
            runs: runs.iter().map(|run| history.run(*run).id).collect(),
            shown_in: Some(history.run(red.run).id),
            shard: history.part(red.run, red.test).filter(|part| part.shard.total > 1).map(|part| part.shard.index),
            compared_with: before.map(|before| (history.run(before.run).id, history.commit(before.run).clone())),
            environment_changes,
            square: before.filter(|_| has_square).and_then(|before| history.square(red, before)),
            blocks,
            ..Evidence::new(reason)
        }
    }

    fn add_range(&self, red: TestResult, before: Earlier, evidence: &mut Evidence) {
        if matches!(evidence.cause, Some(Cause::Code | Cause::Both | Cause::Unknown)) {
            evidence.narrowing = self.history.narrowing(red, before).map(Box::new);
        }
        // A search in another environment shows that the code alone does it.
        let is_searched = evidence
            .narrowing
            .as_ref()
            .is_some_and(|part| part.trials > 0 && part.last_good != *self.history.commit(before.run));
        if is_searched && evidence.cause == Some(Cause::Unknown) {
            let old =
                evidence.narrowing.as_ref().map_or(self.history.commit(before.run), |part| &part.last_good).clone();
            let reason =
                Reason::OldCodeDiffers { stage: Stage::Trunk, old, before: Some(Status::Pass), after: red.status };
            (evidence.cause, evidence.reason) = (Some(Cause::Code), reason);
        }
        let has_trials = evidence.narrowing.as_ref().is_some_and(|part| part.trials > 0);
        if (has_trials || !self.history.comes_and_goes(red))
            && matches!(evidence.cause, Some(Cause::Code | Cause::Both))
        {
            evidence.culprit = self.history.culprit(before, evidence.narrowing.as_deref()).cloned();
        }
    }

    /// On trunk, a flaky history is worth an issue, whatever this one result is.
    fn add_flakiness(&self, result: TestResult, evidence: &mut Evidence) {
        let is_steady = || result.status.is_red() && self.history.fails_every_repeat(result);
        if self.history.mode == Mode::Trunk && result.status != Status::Xpass && !is_steady() {
            let flakiness = self.history.flakiness(result);
            let attempts = self.history.attempts(result);
            let (failures, runs) = (attempts.red.len(), attempts.red.len() + attempts.clean.len());
            // Trials can show in one job what trunk would take weeks to.
            let by_trials = (failures > 1 && runs > failures && !self.history.trials_of(result).is_empty())
                .then_some(Flips { commits: 1, failures, runs });
            evidence.flaky = flakiness.rate.map(|_| flakiness.flips).or(by_trials);
        }
    }

    /// The latest other attempt that shows the opposite of `now`.
    fn red_attempt(&self, now: TestResult) -> Option<TestResult> {
        let history = self.history;
        let mut others = history.runs[HEAD].reruns.iter().filter_map(|run| history.evidence(*run, now.test));
        others.find(|other| other.environment == now.environment && other.status.is_red() && now.contradicts(*other))
    }

    /// On proposed code, failures that chance does not explain stand, whatever passed.
    fn failure_that_stands(&self, now: Option<TestResult>) -> Option<Outcome> {
        let red = self.red_attempt(now.filter(|_| self.history.mode != Mode::Trunk)?)?;
        Some(self.red(red)).filter(|outcome| outcome.evidence.as_ref().is_some_and(|evidence| evidence.blocks))
    }

    fn not_red(&self, test: TestId, now: Option<TestResult>) -> Outcome {
        let (history, after) = (self.history, now.map(|now| now.status));
        let mut before = self.baseline.earlier(test);
        if after == Some(Status::Pass) && before.is_some_and(|old| !history.problems(old.run).is_empty()) {
            let covered = self.baseline.earlier_with_coverage(test);
            before = covered.filter(|old| old.status().is_some_and(Status::is_red)).or(before);
        }
        let kind = change_kind(before.and_then(Earlier::status), after, self.is_exhaustive, || false);
        let retested =
            now.filter(|_| matches!(kind, None | Some(Kind::Added))).and_then(|now| self.passed_on_retest(now));
        let (kind, evidence) = match (kind, now) {
            _ if retested.is_some() => (Some(Kind::NewFlaky), retested),
            (Some(Kind::Fixed), _) if !self.has_coverage => (None, None),
            (Some(Kind::Fixed), _) => (kind, before.and_then(|before| self.credit(before))),
            (Some(Kind::Added), _) if self.baseline.run().is_none() || history.is_harness_case(test) => (None, None),
            (Some(Kind::NewFlaky), Some(now)) => (kind, Some(self.passed_on_retry(now, before))),
            _ => (kind, None),
        };
        Outcome { before, now, kind, evidence }
    }

    fn passed_on_retry(&self, now: TestResult, before: Option<Earlier>) -> Evidence {
        let mut evidence = self.evidence(
            now,
            before,
            Explanation { cause: Cause::Flaky, reason: Reason::PassedOnRetry, runs: Vec::new() },
        );
        self.add_flakiness(now, &mut evidence);
        evidence
    }

    /// A retest erases nothing: a failure that passed on one stays listed, unless it is steady on another runner.
    fn passed_on_retest(&self, now: TestResult) -> Option<Evidence> {
        let history = self.history;
        let red = self.red_attempt(now).filter(|red| red.status.is_failing() && !history.fails_every_repeat(*red))?;
        let attempts = history.attempts(red);
        let reason = attempts.reason(red, history.flakiness(red).flips);
        let runs = [attempts.red, attempts.clean].concat();
        Some(self.evidence(red, None, Explanation { cause: Cause::Flaky, reason, runs }))
    }

    /// A fix with no change of code is the environment's.
    fn credit(&self, before: Earlier) -> Option<Evidence> {
        let (head, old) = (self.history.run(HEAD), self.history.run(before.run));
        let changes = head.environment.changes_since(&old.environment);
        (head.commit == old.commit && !changes.is_empty()).then(|| Evidence {
            cause: Some(Cause::Environment),
            runs: vec![old.id],
            environment_changes: changes.clone(),
            ..Evidence::new(Reason::FixedByEnvironment(changes))
        })
    }
}

/// Only the first change of each signature gets one, so that a red day's verdict stays small.
fn add_excerpts(history: &History<'_>, changes: &mut [Change]) {
    let mut quoted: HashMap<(Kind, Option<Cause>), HashSet<String>> = HashMap::new();
    let mut room = 100;
    for change in changes {
        let Some(evidence) = change.evidence.as_ref().filter(|_| room > 0) else { continue };
        let signatures = quoted.entry((change.kind, evidence.cause)).or_default();
        if !signatures.contains(&evidence.signature)
            && let Some(red) = notes::red_result(history, change)
        {
            signatures.insert(evidence.signature.clone());
            let excerpt = gist(&history.detail(red).message);
            change.evidence = Some(Arc::new(Evidence { excerpt, ..Evidence::clone(evidence) }));
            room -= 1;
        }
    }
}
