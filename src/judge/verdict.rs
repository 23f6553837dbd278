//! Judges one run.

use super::baseline::Baseline;
use super::cause::Before;
use super::context::{Context, Mode};
use super::flake::Chance;
use super::record::{HEAD, Record, ResultsByRun, Seen};
use super::{kind::kind, measurement};
use crate::model::{
    Cause, Change, Conclusion, EnvironmentChange, Evidence, Incident, Kind, Role, Settings, Status, TestId, Verdict,
    gist,
};
use std::collections::BTreeSet;

pub fn judge<'a>(context: &Context<'a>, results: &ResultsByRun<'a>, policy: &'a Settings) -> Verdict {
    let record = Record::new(context, results, policy);
    let baseline = Baseline::pick(&record);
    let (head, base) = (context.head, baseline.run().map(|run| record.run(run)));
    let mut problems = record.entries[HEAD].problems.clone();
    problems.extend(shrinkage(&record, &baseline).filter(|_| problems.is_empty()));
    let judging = Judging {
        strict: !matches!(record.mode, Mode::Proposal { .. }) || baseline.bumps_environment,
        first_on_trunk: base.is_none() && record.mode == Mode::Trunk,
        complete: problems.is_empty(),
        exhaustive: record.is_exhaustive(HEAD),
        measured: record.entries[HEAD].results.is_measured() || !record.entries[HEAD].attempts.is_empty(),
        record: &record,
        baseline: &baseline,
    };
    let mut changes = Vec::new();
    (0..record.span()).for_each(|test| judging.test(TestId::at(test), &mut changes));
    changes.sort_by_key(|change| (change.kind, change.cause(), change.test));
    add_excerpts(&record, &mut changes);

    let unsettled = |change: &Change| change.awaits_retest() || change.cause() == Some(Cause::Machine);
    let conclusion = if changes.iter().any(Change::blocks) {
        Conclusion::Failure
    } else if !problems.is_empty() || changes.iter().any(unsettled) {
        Conclusion::Incomplete
    } else {
        Conclusion::Success
    };
    let known = |entry: &&String| base.is_some_and(|base| base.expectations.contains(entry));
    Verdict {
        conclusion,
        baseline: base.map(|run| run.id),
        environment_changes: base.map(|base| head.environment.changes_since(&base.environment)).unwrap_or_default(),
        notes: notes(&record, &baseline, &changes),
        incidents: incidents(&record),
        added_expectations: head.expectations.iter().filter(|entry| !known(entry)).cloned().collect(),
        changes,
        problems,
    }
}

struct Judging<'r, 'a> {
    record: &'r Record<'a>,
    baseline: &'r Baseline<'r, 'a>,
    strict: bool,
    first_on_trunk: bool,
    complete: bool,
    exhaustive: bool,
    measured: bool,
}

impl Judging<'_, '_> {
    fn test(&self, test: TestId, changes: &mut Vec<Change>) {
        let record = self.record;
        let now = record.seen(HEAD, test);
        let after = now.map(|seen| seen.status);
        let mut before = self.baseline.before(test, now);
        if after == Some(Status::Pass) && before.is_some_and(|old| !record.entries[old.run].problems.is_empty()) {
            before = self
                .baseline
                .before_incomplete_runs(test)
                .filter(|old| old.status().is_some_and(Status::is_red))
                .or(before);
        }
        let old = before.and_then(|before| before.seen);
        let mut add = |kind: Kind, evidence: Option<Evidence>| {
            changes.push(Change {
                test,
                kind,
                before: old.map(|seen| seen.status),
                after,
                evidence: evidence.map(Box::new),
            });
        };
        if let Some((kind, evidence)) = self.status_change(test, before, now) {
            add(kind, evidence);
        }
        if let Some((old, now)) = old.zip(now).filter(|_| self.measured) {
            for (kind, sentence) in measurement::changes(record.detail(old), record.detail(now), now.status) {
                add(kind, Some(Evidence { sentence, runs: vec![record.run(old.run).id], ..Evidence::default() }));
            }
        }
    }

    fn status_change(
        &self,
        test: TestId,
        before: Option<Before>,
        now: Option<Seen>,
    ) -> Option<(Kind, Option<Evidence>)> {
        let record = self.record;
        let old = before.and_then(|before| before.seen);
        let alike = || old.zip(now).is_some_and(|(old, now)| record.shows(old, now));
        let kind = kind(old.map(|seen| seen.status), now.map(|seen| seen.status), self.exhaustive, alike);
        if matches!(kind, None | Some(Kind::Added))
            && let Some(evidence) = now.and_then(|now| self.failed_in_another_attempt(test, now))
        {
            return Some((Kind::NewFlaky, Some(evidence)));
        }
        match kind? {
            Kind::NewFail | Kind::NewXpass if self.first_on_trunk && record.incident(now?).is_none() => {
                Some((Kind::StillFailing, None))
            }
            kind @ (Kind::NewFail | Kind::NewXpass) => Some((kind, Some(record.explain(now?, before, self.strict)))),
            Kind::Fixed if !self.complete => None,
            Kind::Fixed => Some((Kind::Fixed, self.credit(before?))),
            Kind::Added if self.baseline.run().is_none() => None,
            Kind::NewFlaky => {
                let sentence = "It passed only on a retry within the run.".to_owned();
                Some((Kind::NewFlaky, Some(Evidence { cause: Some(Cause::Flaky), sentence, ..Evidence::default() })))
            }
            kind => Some((kind, None)),
        }
    }

    /// A retry erases nothing: a failure that passed on a retest stays listed.
    fn failed_in_another_attempt(&self, test: TestId, now: Seen) -> Option<Evidence> {
        let record = self.record;
        let mut others = record.entries[HEAD].attempts.iter().filter_map(|run| record.own(*run, test));
        let red = others
            .find(|seen| now.status.is_passing() && seen.status.is_failing() && record.incident(*seen).is_none())?;
        let reason = record.flaky(red, &Chance::Attempts)?;
        Some(Evidence {
            cause: Some(reason.cause),
            sentence: reason.sentence,
            signature: record.signature(red),
            runs: reason.runs.iter().map(|run| record.run(*run).id).collect(),
            shown_in: Some(record.run(red.run).id),
            ..Evidence::default()
        })
    }

    /// A fix with no change of code is the environment's.
    fn credit(&self, before: Before) -> Option<Evidence> {
        let (head, old) = (self.record.run(HEAD), self.record.run(before.run));
        let changes = head.environment.changes_since(&old.environment);
        (head.commit == old.commit && !changes.is_empty()).then(|| Evidence {
            cause: Some(Cause::Environment),
            sentence: format!("Fixed at the same commit by {}.", EnvironmentChange::list(&changes)),
            runs: vec![old.id],
            environment_changes: changes,
            ..Evidence::default()
        })
    }
}

/// The red result that a change is about.
fn shown(record: &Record<'_>, change: &Change) -> Option<Seen> {
    let run = change.evidence.as_ref()?.shown_in?;
    record.own(record.entries.iter().position(|entry| entry.run.id == run)?, change.test)
}

fn add_excerpts(record: &Record<'_>, changes: &mut [Change]) {
    let mut quoted = BTreeSet::new();
    for change in changes {
        if let Some((red, evidence)) = shown(record, change).zip(change.evidence.as_mut())
            && quoted.len() < 100
            && quoted.insert((change.kind, evidence.cause, evidence.signature.clone()))
        {
            evidence.excerpt = gist(&record.detail(red).message);
        }
    }
}

/// A harness that quietly stops early leaves a report that looks whole.
fn shrinkage(record: &Record<'_>, baseline: &Baseline<'_, '_>) -> Option<String> {
    let (now, before) = (record.executed(HEAD), record.executed(baseline.run()?));
    let shrank = !record.run(HEAD).is_filtered() && now * 2 < before && before - now >= 10;
    shrank.then(|| format!("only {now} tests were executed, against {before} in the baseline"))
}

fn incidents(record: &Record<'_>) -> Vec<Incident> {
    let head = record.run(HEAD);
    let found = record.incidents(HEAD).list.iter().filter(|found| !found.repeated || found.victims.len() > 1);
    let mut incidents: Vec<Incident> = found
        .map(|found| Incident {
            first_victim: found.victims.first().copied(),
            victims: found.victims.len(),
            reason: found.reason.clone(),
            runner: head.runner(Some(found.position)).map(str::to_owned),
        })
        .collect();
    if incidents.is_empty() {
        incidents.extend(head.parts.iter().filter_map(|part| {
            let reason = format!("the health check failed: {}", part.sickness.as_ref()?.message);
            Some(Incident { first_victim: None, victims: 0, reason, runner: part.runner.clone() })
        }));
    }
    incidents
}

fn notes(record: &Record<'_>, baseline: &Baseline<'_, '_>, changes: &[Change]) -> Vec<String> {
    let head = record.run(HEAD);
    let mut notes = BTreeSet::new();
    notes.extend(
        changes
            .iter()
            .filter_map(|change| shown(record, change))
            .take(100)
            .filter_map(|red| record.suspect_runner(red)),
    );
    if let (Mode::Proposal { base: Some(base) }, Some(old)) = (record.mode, baseline.run().map(|run| record.run(run)))
        && old.commit != *base
        && changes.iter().any(|change| change.kind == Kind::StillFailing)
    {
        let (old, base) = (old.commit.short(), base.short());
        notes.insert(format!("The base, {base}, has no run here: what already fails is known from {old} only."));
    }
    if baseline.bumps_environment {
        notes.insert(
            "This PR changes a file that decides the environment, so it answers for what the new one breaks."
                .to_owned(),
        );
    } else if let Mode::Proposal { base: Some(base) } = record.mode {
        let runs: Vec<_> = record.runs_of(base).into_iter().map(|run| record.run(run)).collect();
        let control = runs.iter().find(|run| matches!(run.role, Role::Control { .. }));
        if let Some(control) = control.filter(|_| runs.iter().all(|run| run.environment != head.environment)) {
            let (its, own) =
                (control.environment.contrast(&head.environment), head.environment.contrast(&control.environment));
            notes.insert(format!("The control run came back with {its}, so this PR probably brings {own} itself."));
        }
    }
    head.warnings.iter().cloned().chain(notes).collect()
}
