//! Keeps quarantined failures from holding proposed code back. It changes no cause, and gives no run coverage.

use crate::judge::observe::alike::leaves_steady_numbers;
use crate::judge::observe::{FailureId, HEAD, Observer, ResultsByRun, Source, TestResult, are_alike};
use crate::model::{Cause, Change, Extent, Note, Outcomes, QuarantineTerm, QuarantinedTests, TestId};
use std::collections::BTreeMap;
use std::sync::Arc;

/// Whether a result is the failure that the issue holds, and no more of it.
fn is_the_issues(
    observer: &Observer<'_>,
    red: TestResult,
    quarantine: &QuarantinedTests,
    shown: &dyn Outcomes,
) -> bool {
    let results = observer.results();
    let (own, sample) = (results.detail(red), shown.detail(red.test));
    let is_like_sample = shown.status(red.test).is_some_and(|status| {
        are_alike([(red.status, &own.message), (status, &sample.message)])
            && !Extent::of(own).exceeds(&Extent::of(sample))
    });
    // Trunk's repeats teach what is noise, and which other faces a race has.
    let is_like_a_repeat = || {
        observer.history(red).samples.iter().any(|sample| {
            let run = results.run(sample.run);
            let is_known = run.id >= quarantine.shown_in && run.time <= quarantine.since;
            sample.source == Source::Trunk && is_known && sample.shows(FailureId::JUDGED)
        })
    };
    (is_like_sample && !leaves_steady_numbers(results, red)) || is_like_a_repeat()
}

/// Whether a quarantine covers a test's failure in every attempt.
fn covers(observer: &Observer<'_>, test: TestId, quarantine: &QuarantinedTests, all: &ResultsByRun<'_>) -> bool {
    let results = observer.results();
    let attempts = [HEAD].into_iter().chain(results.entries[HEAD].reruns.iter().copied());
    let here = attempts.filter(|run| results.environment(*run, test) == results.environment(HEAD, test));
    let mut red = here.filter_map(|run| results.reported(run, test)).filter(|result| result.status.is_red());
    let shown = all.get(&quarantine.shown_in);
    shown.is_some_and(|shown| red.all(|red| is_the_issues(observer, red, quarantine, *shown)))
}

/// Returns a note for each quarantine that covers some change.
pub fn apply(
    observer: &Observer<'_>,
    quarantines: &[&QuarantinedTests],
    results: &ResultsByRun<'_>,
    changes: &mut [Change],
) -> Vec<Note> {
    if quarantines.is_empty() {
        return Vec::new();
    }
    let mut covered = BTreeMap::<&QuarantineTerm, usize>::new();
    for change in changes.iter_mut().filter(|change| change.after.is_some_and(|status| status.is_red())) {
        let test = change.test;
        let mut listing = quarantines.iter().filter(|quarantine| quarantine.tests.contains(&test));
        if change.cause() == Some(Cause::Machine) {
            continue;
        }
        let Some(quarantine) = listing.find(|quarantine| covers(observer, test, quarantine, results)) else { continue };
        *covered.entry(&quarantine.term).or_default() += 1;
        if let Some(evidence) = change.evidence.as_mut().filter(|evidence| evidence.blocks || evidence.awaits_retest) {
            let evidence = Arc::make_mut(evidence);
            (evidence.blocks, evidence.awaits_retest) = (false, false);
            evidence.quarantine = Some(quarantine.term.clone());
        }
    }
    covered.into_iter().map(|(term, tests)| Note::Quarantine { term: term.clone(), tests }).collect()
}
