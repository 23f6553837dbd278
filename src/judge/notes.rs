//! What a verdict says of the run as a whole: its incidents, and notes that change no conclusion.

use super::baseline::Baseline;
use super::history::{HEAD, History, RunIndex, TestResult};
use super::incident::Row;
use crate::model::{Change, Incident, IncidentTrigger, Kind, Note, Problem, Role, TestId};
use std::collections::BTreeSet;

/// The red result that a change is about.
pub fn red_result(history: &History<'_>, change: &Change) -> Option<TestResult> {
    let run = change.evidence.as_ref()?.shown_in?;
    history.reported(history.runs.iter().position(|entry| entry.run.id == run)?, change.test)
}

/// The head's incidents that cut a test off, or else its failed health checks.
pub fn incidents(history: &History<'_>) -> Vec<Incident> {
    let head = history.run(HEAD);
    let cuts_off = |row: &&Row| row.victims.iter().any(|test| history.evidence(HEAD, *test).is_none());
    let incident = |row: &Row| Incident {
        first_victim: row.victims.first().copied(),
        victims: row.victims.len(),
        trigger: row.trigger.clone(),
        runner: head.runner(Some(row.position)).map(str::to_owned),
    };
    let mut incidents: Vec<Incident> = history.incidents(HEAD).rows.iter().filter(cuts_off).map(incident).collect();
    if incidents.is_empty() {
        incidents.extend(head.parts.iter().filter_map(|part| {
            let trigger = IncidentTrigger::HealthCheck(part.health_failure.as_ref()?.message.clone());
            Some(Incident { first_victim: None, victims: 0, trigger, runner: part.runner.clone() })
        }));
    }
    incidents
}

/// The tests that are judged, and at which the head lost its coverage.
pub fn first_victims(history: &History<'_>) -> Vec<TestId> {
    if history.problems(HEAD).is_empty() {
        return Vec::new();
    }
    let head = history.run(HEAD);
    let failure = |test: TestId| history.evidence(HEAD, test).filter(|result| result.status.is_failing());
    let search = || {
        let mut last: Option<(u64, TestResult)> = None;
        history.runs[HEAD].results.each_failure(&mut |test, position, _| {
            if last.is_none_or(|(latest, _)| position > latest) {
                last = failure(test).map(|failure| (position, failure)).or(last);
            }
        });
        last.map(|(_, failure)| failure)
    };
    let last = head.ends_in_failure.then(|| head.last_failure.and_then(failure).or_else(search)).flatten();
    let in_incidents = history.incidents(HEAD).rows.iter().filter_map(|row| failure(row.victims[0]));
    in_incidents.chain(last).map(|victim| victim.test).chain(head.harness_case).collect()
}

/// The notes on a verdict with these changes.
pub fn notes(history: &History<'_>, baseline: &Baseline<'_, '_>, changes: &[Change]) -> Vec<Note> {
    let mut notes: Vec<Note> = history.run(HEAD).warnings.iter().cloned().map(Note::Warning).collect();
    let red_results = changes.iter().filter_map(|change| red_result(history, change)).take(100);
    let suspects: BTreeSet<&str> = red_results.filter_map(|red| history.suspect_runner(red)).collect();
    notes.extend(suspects.into_iter().map(|runner| Note::SuspectRunner(runner.to_owned())));
    let Some(base) = history.base() else { return notes };

    let of_base: Vec<RunIndex> = history.earlier.clone().rev().filter(|run| history.commit(*run) == base).collect();
    let has_old_failures = changes.iter().any(|change| change.kind == Kind::StillFailing);
    if let Some(old) = baseline.run().filter(|_| of_base.is_empty() && has_old_failures) {
        notes.push(Note::BaseNotRun { base: base.clone(), baseline: history.commit(old).clone() });
    }
    let has_base_here = of_base.iter().any(|run| history.runs[*run].environment == history.runs[HEAD].environment);
    let control = of_base.iter().map(|run| history.run(*run)).find(|run| matches!(run.role, Role::Control { .. }));
    if baseline.push_before_own_environment.is_some() {
        notes.push(Note::PrOwnsEnvironment);
    } else if let Some(control) = control.filter(|_| !has_base_here) {
        notes.push(Note::ControlRanElsewhere(history.run(HEAD).environment.changes_since(&control.environment)));
    }
    notes.extend(broken_trunk_run(history, changes).map(|run| Note::TrunkLacksCoverage(history.run(run).id)));
    notes
}

/// The trunk run from which the head inherits its lack of coverage.
fn broken_trunk_run(history: &History<'_>, changes: &[Change]) -> Option<RunIndex> {
    // These say nothing about the next run.
    let is_passing_trouble = |problem: &Problem| {
        matches!(problem, Problem::MissingShards(_) | Problem::FilteredRetry | Problem::BadRunner(_))
    };
    let is_broken = |run: RunIndex| !history.problems(run).iter().all(is_passing_trouble);
    if !is_broken(HEAD) {
        return None;
    }
    let mut trunk =
        history.earlier.clone().rev().filter(|run| history.runs[*run].is_on_trunk && !history.run(*run).is_filtered());
    let latest = trunk.next().filter(|run| is_broken(*run))?;
    let ends_at_old_failure =
        history.run(HEAD).ends_in_failure && changes.iter().any(|change| change.kind == Kind::StillFailing);
    let has_same_shortfall = history.problems(HEAD) == history.problems(latest) && history.run(HEAD).is_complete();
    (trunk.next().is_some_and(is_broken) || ends_at_old_failure || has_same_shortfall).then_some(latest)
}
