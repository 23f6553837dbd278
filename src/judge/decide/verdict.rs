//! Judges one run.

use super::baseline::Baseline;
use super::outcome::{Outcome, TestJudge};
use super::{measurement, nested, notes, quarantine, speed};
use crate::judge::observe::renames::Renames;
use crate::judge::observe::{HEAD, Observer, ResultsByRun, RunIndex, RunResults, TestResult};
use crate::judge::runs::context::{Context, red_count};
use crate::judge::runs::position::Mode;
use crate::model::{
    Cause, Change, Conclusion, Evidence, Kind, Outcomes, Policy, Run, Status, TestId, Verdict, gist, is_added,
};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;
use std::sync::Arc;

/// So that a red day's verdict stays small.
const MOST_EXCERPTS: usize = 100;

/// The verdict on the head of `context`. `results` must have every run of it.
///
/// Later commits can revise the cause of what is new, and nothing else. So a trunk that is red for weeks is judged once
/// a run, and not again with each run that follows.
pub fn judge<'a>(context: &Context<'a>, results: &ResultsByRun<'a>, renames: &Renames, policy: &'a Policy) -> Verdict {
    let has_more_red = |old: &&Run| red_count(context.head) > red_count(old);
    let at_the_time = context.before_later_commits().filter(|before| !before.earlier.last().is_some_and(has_more_red));
    if let Some(before) = at_the_time {
        let verdict = judge_in(&before, results, renames, policy);
        let ignores_later_commits = verdict.has_coverage() && !verdict.has_news();
        if ignores_later_commits || before.later.len() == context.later.len() {
            return Verdict { ignores_later_commits, ..verdict };
        }
    }
    judge_in(context, results, renames, policy)
}

fn judge_in<'a>(context: &Context<'a>, results: &ResultsByRun<'a>, renames: &Renames, policy: &'a Policy) -> Verdict {
    let followed = renames.follow(results);
    let by_present_id = followed.iter().map(|(run, results)| (*run, results as &dyn Outcomes));
    let observer = Observer::new(context, &results.clone().into_iter().chain(by_present_id).collect(), policy);
    let baseline = Baseline::pick(&observer, matches!(context.mode, Mode::Proposal { .. }));
    let (head, base) = (context.head, baseline.run().map(|run| observer.results().run(run)));
    let problems = observer.sieve.problems(HEAD).to_vec();

    let mut changes = Changes::of(&TestJudge { observer: &observer, baseline: &baseline, mode: context.mode });
    let Changes { list: changes, suspect_runners, .. } = &mut changes;
    if let Some(base) = base {
        changes.extend(renames.changes(results[&base.id], results[&head.id]));
    }
    let quarantine_notes = quarantine::apply(&observer, &context.quarantines, results, changes);
    nested::add_victims(observer.results(), changes);
    if context.is_on_trunk() {
        nested::add_flaky_binaries(observer.results(), changes);
    }
    let speeds = speed::speeds(&observer, &baseline, context.mode);
    changes.extend(speeds.changes);
    changes.sort_by_key(|change| (change.kind, change.cause(), change.test));
    add_excerpts(observer.results(), changes);

    // A slow machine has tested all that a fast one would.
    let is_unsettled = |change: &Change| {
        change.awaits_retest() || (change.cause() == Some(Cause::Machine) && !change.kind.is_of_speed())
    };
    let conclusion = if changes.iter().any(Change::blocks) {
        Conclusion::Failure
    } else if !problems.is_empty() || changes.iter().any(is_unsettled) {
        Conclusion::Incomplete
    } else {
        Conclusion::Success
    };
    let known = base.map_or(&[][..], |base| &base.expectations);
    Verdict {
        conclusion,
        baseline: base.map(|run| run.id),
        environment_changes: base.map(|base| head.environment.changes_since(&base.environment)).unwrap_or_default(),
        notes: [
            quarantine_notes,
            notes::notes(&observer, &baseline, context.base(), changes, suspect_runners),
            speeds.notes,
        ]
        .concat(),
        incidents: notes::incidents(&observer),
        first_victims: notes::first_victims(&observer),
        added_expectations: head
            .expectations
            .iter()
            .filter(|entry| is_added(entry, known, &head.expectations))
            .cloned()
            .collect(),
        changes: std::mem::take(changes),
        problems,
        ignores_later_commits: false,
    }
}

/// The changes of a run's tests, so far.
#[derive(Default)]
struct Changes {
    list: Vec<Change>,
    suspect_runners: BTreeSet<String>,
    /// By the leader of a cohort.
    outcomes: HashMap<TestId, Outcome>,
    /// By signature, so that tests which are judged one by one share it too.
    last_evidence: HashMap<String, Arc<Evidence>>,
}

impl Changes {
    fn of(judge: &TestJudge<'_, '_>) -> Self {
        let (results, baseline, mut changes) = (judge.observer.results(), judge.baseline.run(), Self::default());
        let is_measured = results.run(HEAD).measured || !results.entries[HEAD].reruns.is_empty();
        let status = |run: RunIndex, test: TestId| results.entries[run].results.status(test);
        // Nearly every test is as quiet as it was, and two statuses show that.
        let conclusive = if is_measured { None } else { judge.baseline.conclusive_run() };
        let is_steady = |test: &TestId| {
            let now = status(HEAD, *test);
            matches!(now, None | Some(Status::Pass | Status::Skip))
                && conclusive.is_some_and(|old| status(old, *test) == now)
                && !results.is_harness_case(*test)
        };
        for test in (0..results.span()).map(TestId::at).filter(|test| !is_steady(test)) {
            let is_red = |run: RunIndex| status(run, test).is_some_and(Status::is_red);
            let Outcome { before, now, kind, evidence, .. } = match is_red(HEAD) || baseline.is_some_and(is_red) {
                true => changes.outcome_of_cohort(judge, judge.observer.sieve.leader(test)),
                false => changes.outcome(judge, test),
            };
            let old = before.and_then(|before| Some(TestResult { run: before.run, test, status: before.status? }));
            let (before, after) = (old.map(|old| old.status), now.map(|now| now.status));
            changes.list.extend(kind.map(|kind| Change { test, kind, before, after, evidence }));
            if is_measured && let Some((old, now)) = old.zip(now) {
                changes.list.extend(measurement::changes(results, old, TestResult { test, ..now }));
            }
        }
        changes
    }

    fn outcome_of_cohort(&mut self, judge: &TestJudge<'_, '_>, leader: TestId) -> Outcome {
        if !self.outcomes.contains_key(&leader) {
            let outcome = self.outcome(judge, leader);
            self.outcomes.insert(leader, outcome);
        }
        self.outcomes[&leader].clone()
    }

    fn outcome(&mut self, judge: &TestJudge<'_, '_>, test: TestId) -> Outcome {
        let mut outcome = judge.outcome(test);
        self.suspect_runners.extend(outcome.suspect_runner.take());
        if let Some(evidence) = &mut outcome.evidence {
            match self.last_evidence.get(&evidence.signature) {
                Some(last) if last == evidence => *evidence = last.clone(),
                _ => _ = self.last_evidence.insert(evidence.signature.clone(), evidence.clone()),
            }
        }
        outcome
    }
}

/// Only the first change of each signature gets one.
fn add_excerpts(results: &RunResults<'_>, changes: &mut [Change]) {
    let mut quoted: HashSet<(Kind, Option<Cause>, String)> = HashSet::new();
    let mut last: Option<Arc<Evidence>> = None;
    for change in changes {
        let Some(evidence) = change.evidence.clone() else { continue };
        let is_repeat = last.replace(evidence.clone()).is_some_and(|last| Arc::ptr_eq(&last, &evidence));
        if !is_repeat
            && !evidence.is_echo
            && !change.kind.is_of_speed()
            && quoted.len() < MOST_EXCERPTS
            && let Some(red) = evidence.shown_in.and_then(|run| results.reported(results.index_of(run)?, change.test))
            && quoted.insert((change.kind, evidence.cause, evidence.signature.clone()))
        {
            let excerpt = gist(&results.detail(red).message);
            change.evidence = Some(Arc::new(Evidence { excerpt, ..Evidence::clone(&evidence) }));
        }
    }
}
