//! What a verdict says of the run as a whole: its incidents, and notes that change no conclusion.

use super::baseline::Baseline;
use crate::judge::observe::incident::Row;
use crate::judge::observe::{HEAD, Observer, RunIndex, TestResult};
use crate::model::{Change, Ending, Incident, IncidentTrigger, Kind, Note, Problem, Role, Sha, TestId};
use std::collections::BTreeSet;

const MOST_NOT_REACHED: usize = 20;

/// The head's incidents that cut a test off, or else its failed health checks.
pub fn incidents(observer: &Observer<'_>) -> Vec<Incident> {
    let results = observer.results();
    let head = results.run(HEAD);
    let cuts_off = |row: &&Row| row.victims.iter().any(|test| observer.sieve.evidence(HEAD, *test).is_none());
    let incident = |row: &Row| Incident {
        first_victim: row.victims.first().copied(),
        victims: row.victims.len(),
        trigger: row.trigger.clone(),
        runner: head.runner(Some(row.position)).map(str::to_owned),
    };
    let mut incidents: Vec<Incident> = results.incidents(HEAD).rows.iter().filter(cuts_off).map(incident).collect();
    if incidents.is_empty() {
        incidents.extend(head.parts.iter().filter_map(|part| {
            let trigger = IncidentTrigger::HealthCheck(part.health_failure.as_ref()?.message.clone());
            Some(Incident { first_victim: None, victims: 0, trigger, runner: part.runner.clone() })
        }));
    }
    incidents
}

/// The tests that are judged, and at which the head lost its coverage.
pub fn first_victims(observer: &Observer<'_>) -> Vec<TestId> {
    let results = observer.results();
    if observer.sieve.problems(HEAD).is_empty() {
        return Vec::new();
    }
    let head = results.run(HEAD);
    let failure = |test: TestId| observer.sieve.evidence(HEAD, test).filter(|result| result.status.is_failing());
    let search = || {
        let mut last: Option<(u64, TestResult)> = None;
        results.entries[HEAD].results.each_failure(&mut |test, position, _| {
            if last.is_none_or(|(latest, _)| position > latest) {
                last = failure(test).map(|failure| (position, failure)).or(last);
            }
        });
        last.map(|(_, failure)| failure)
    };
    let last = head.ends_in_failure.then(|| head.last_failure.and_then(failure).or_else(search)).flatten();
    let in_incidents = results.incidents(HEAD).rows.iter().filter_map(|row| failure(row.victims[0]));
    in_incidents.chain(last).map(|victim| victim.test).chain(head.harness_case).collect()
}

/// The notes on a verdict with these changes.
pub fn notes(
    observer: &Observer<'_>,
    baseline: &Baseline<'_, '_>,
    base: Option<&Sha>,
    changes: &[Change],
    suspect_runners: &BTreeSet<String>,
) -> Vec<Note> {
    let results = observer.results();
    let mut notes: Vec<Note> = results.run(HEAD).warnings.iter().cloned().map(Note::Warning).collect();
    notes.extend(suspect_runners.iter().cloned().map(Note::SuspectRunner));
    let stopped = results.run(HEAD).nesting.outer_tests.iter().filter_map(|outer| match outer.ending {
        Ending::Stopped { after } => Some(Note::NotReached { outer: outer.name.clone(), after }),
        Ending::CasesFailed | Ending::OwnFailure => None,
    });
    notes.extend(stopped.take(MOST_NOT_REACHED));
    let Some(base) = base else { return notes };

    let of_base: Vec<RunIndex> =
        results.earlier.clone().rev().filter(|run| results.run(*run).commit == *base).collect();
    let has_old_failures = changes.iter().any(|change| change.kind == Kind::StillFailing);
    if let Some(old) = baseline.run()
        && of_base.is_empty()
        && has_old_failures
    {
        notes.push(Note::BaseNotRun { base: base.clone(), baseline: results.run(old).commit.clone() });
    }
    let has_base_here =
        of_base.iter().any(|run| results.entries[*run].environment == results.entries[HEAD].environment);
    let control = of_base.iter().map(|run| results.run(*run)).find(|run| matches!(run.role, Role::Control { .. }));
    if baseline.replaced.is_some() {
        notes.push(Note::PrOwnsEnvironment);
    } else if let Some(control) = control
        && !has_base_here
        && results.earlier.clone().all(|old| results.entries[old].environment != results.entries[HEAD].environment)
    {
        notes.push(Note::ControlRanElsewhere(results.run(HEAD).environment.changes_since(&control.environment)));
    }
    notes.extend(broken_trunk_run(observer, changes).map(|run| Note::TrunkLacksCoverage(results.run(run).id)));
    notes
}

/// The trunk run from which the head inherits its lack of coverage.
fn broken_trunk_run(observer: &Observer<'_>, changes: &[Change]) -> Option<RunIndex> {
    let results = observer.results();
    // These say nothing about the next run.
    let is_passing_trouble = |problem: &Problem| {
        matches!(problem, Problem::MissingShards(_) | Problem::FilteredRetry | Problem::BadRunner(_))
    };
    let is_broken = |run: RunIndex| !observer.sieve.problems(run).iter().all(is_passing_trouble);
    if !is_broken(HEAD) {
        return None;
    }
    let mut trunk = results
        .earlier
        .clone()
        .rev()
        .filter(|run| results.entries[*run].is_on_trunk && !results.run(*run).is_filtered());
    let latest = trunk.next().filter(|run| is_broken(*run))?;
    let ends_at_old_failure =
        results.run(HEAD).ends_in_failure && changes.iter().any(|change| change.kind == Kind::StillFailing);
    let has_same_shortfall =
        observer.sieve.problems(HEAD) == observer.sieve.problems(latest) && results.run(HEAD).is_complete();
    (trunk.next().is_some_and(is_broken) || ends_at_old_failure || has_same_shortfall).then_some(latest)
}
