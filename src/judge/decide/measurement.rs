//! Changes in a test's numbers that its status does not show.

use crate::judge::observe::{RunResults, TestResult};
use crate::judge::thresholds::UNUSUAL;
use crate::model::{Change, Detail, Evidence, Kind, Measurement, MeasurementChange, Reason};
use std::sync::Arc;

/// A change of each kind that applies.
pub fn changes(results: &RunResults<'_>, old: TestResult, now: TestResult) -> Vec<Change> {
    if !may_differ(results, old, now) {
        return Vec::new();
    }
    let (before, after) = (results.detail(old), results.detail(now));
    let loosened = matching(before, after, is_loosened);
    let drifted = if now.status.is_passing() { matching(before, after, has_drifted) } else { Vec::new() };
    let change = |kind: Kind, reason: Reason| {
        let evidence = Some(Arc::new(Evidence { runs: vec![results.run(old.run).id], ..Evidence::new(reason) }));
        Change { test: now.test, kind, before: Some(old.status), after: Some(now.status), evidence }
    };
    let loosened = (!loosened.is_empty()).then(|| change(Kind::Loosened, Reason::Loosened(loosened)));
    loosened.into_iter().chain((!drifted.is_empty()).then(|| change(Kind::Drift, Reason::Drifted(drifted)))).collect()
}

/// Spares a red day the reading of its messages. A failure does not drift, so only its limits count.
fn may_differ(results: &RunResults<'_>, old: TestResult, now: TestResult) -> bool {
    let has_numbers = |result: TestResult| match results.likeness(result) {
        Some(likeness) => likeness.sizes.is_some(),
        None => !results.detail(result).measurements.is_empty(),
    };
    let has_same_limits =
        results.likeness(old).zip(results.likeness(now)).is_some_and(|(old, now)| old.rest == now.rest);
    !(has_same_limits && now.status.is_failing()) && has_numbers(now) && has_numbers(old)
}

fn matching(before: &Detail, after: &Detail, rule: fn(Measurement, Measurement) -> bool) -> Vec<MeasurementChange> {
    let change = |(name, after): (&String, &Measurement)| {
        let before = *before.measurements.get(name)?;
        rule(before, *after).then(|| MeasurementChange { name: name.clone(), before, after: *after })
    };
    after.measurements.iter().filter_map(change).collect()
}

fn is_loosened(before: Measurement, after: Measurement) -> bool {
    before.limit.zip(after.limit).is_some_and(|(from, to)| to > from)
}

fn has_drifted(before: Measurement, after: Measurement) -> bool {
    let (from, to, factor) = (before.value.abs(), after.value.abs(), f64::from(UNUSUAL));
    after.limit.is_some_and(|limit| to > from && to >= factor * from && to > limit / factor)
}
