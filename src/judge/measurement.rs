//! Changes in a test's numbers that its status does not show.

use crate::model::{Detail, Kind, Measurement, MeasurementChange, Reason, Status};

/// Each kind of change that applies, with its reason.
pub fn changes(before: &Detail, after: &Detail, status: Status) -> Vec<(Kind, Reason)> {
    let mut changes = Vec::new();
    let loosened = matching(before, after, is_loosened);
    if !loosened.is_empty() {
        changes.push((Kind::Loosened, Reason::Loosened(loosened)));
    }
    let drifted = matching(before, after, has_drifted);
    if status.is_passing() && !drifted.is_empty() {
        changes.push((Kind::Drift, Reason::Drifted(drifted)));
    }
    changes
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
    let (from, to) = (before.value.abs(), after.value.abs());
    after.limit.is_some_and(|limit| to > from && to >= 2.0 * from && to > limit / 2.0)
}
