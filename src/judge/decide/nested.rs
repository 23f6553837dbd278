//! The changes that pass between an outer test and its cases.

use crate::judge::observe::strays::strays_beside;
use crate::judge::observe::{HEAD, RunResults};
use crate::model::{Cause, Change, Evidence, Kind, Reason, Status};
use std::sync::Arc;

/// The case that a binary crashed in fares as the crash does, wherever the old code's crash struck.
pub fn add_victims(results: &RunResults<'_>, changes: &mut Vec<Change>) {
    for outer in &results.run(HEAD).nesting.outer_tests {
        let Some(victim) = outer.victim else { continue };
        let is_crash = |change: &&Change| change.test == outer.test && change.after.is_some_and(Status::is_failing);
        let Some(crash) = changes.iter().find(is_crash).cloned() else { continue };
        let evidence = crash.evidence.as_deref().map(|own| Arc::new(Evidence { is_echo: true, ..own.clone() }));
        let after = results.entries[HEAD].results.status(victim);
        changes.retain(|change| change.test != victim);
        changes.push(Change { test: victim, after, evidence, ..crash });
    }
}

/// On trunk, a binary whose cases fail by chance is one flaky test, and they are not.
pub fn add_flaky_binaries(results: &RunResults<'_>, changes: &mut Vec<Change>) {
    let mut flaky: Vec<Change> = Vec::new();
    for change in changes.iter_mut().filter(|change| change.kind == Kind::NewFail && !change.blocks()) {
        let (Some(outer), Some(evidence)) = (results.outer_of(change.test), &mut change.evidence) else { continue };
        let Some(flips) = results.reported(HEAD, change.test).and_then(|red| strays_beside(results, red)) else {
            continue;
        };
        Arc::make_mut(evidence).flaky = None;
        if evidence.cause == Some(Cause::Flaky)
            && flips.commits >= results.policy.flake_flips
            && flaky.iter().all(|known| known.test != outer)
        {
            let evidence =
                Evidence { flaky: Some(flips), reason: Reason::FlakyOnTrunk(flips), ..Evidence::clone(evidence) };
            let after = results.entries[HEAD].results.status(outer);
            flaky.push(Change {
                test: outer,
                kind: Kind::NewFlaky,
                after,
                evidence: Some(Arc::new(evidence)),
                ..*change
            });
        }
    }
    flaky.retain(|binary| !changes.iter().any(|own| own.test == binary.test && own.kind.is_newly_red()));
    changes.extend(flaky);
}
