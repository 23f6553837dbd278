//! Timings from the properties that the settings declare to be times or rates.

use crate::formats::tidy::tidy;
use crate::model::limits::{self, Limit};
use crate::model::{Case, Cases, Detail, ReadSettings, Report, Status, Timing};

pub fn add_timings(report: &mut Report, settings: &ReadSettings) -> Result<(), Limit> {
    if settings.timed_properties().next().is_none() {
        return Ok(());
    }
    let mut room: usize = limits::CASES.saturating_sub(report.len());
    for cases in report.devices.values_mut() {
        for row in 0..cases.len() {
            for case in time_test(cases, row, settings) {
                room = room.checked_sub(1).ok_or(Limit::Cases)?;
                cases.push(tidy(case))?;
            }
        }
    }
    Ok(())
}

/// Gives a passing test its first timing, and returns a case for each further one.
fn time_test(cases: &mut Cases, row: usize, settings: &ReadSettings) -> Vec<Case> {
    let detail: &Detail = cases.detail(row);
    let is_stated = |name: &str| detail.measurements.contains_key(name) || detail.non_finite.contains_key(name);
    let stated: Vec<(&str, bool)> = settings.timed_properties().filter(|(name, _)| is_stated(name)).collect();
    if stated.is_empty() || cases.status(row) != Status::Pass {
        return Vec::new();
    }
    let (mut test, mut further): (Case, Vec<Case>) = (cases.get(row), Vec::new());
    for (at, (name, is_rate)) in stated.into_iter().enumerate() {
        let timing = test.detail.measurements.get(name).and_then(|stated| Timing::new(stated.value, name, is_rate));
        let id: String = Case::id_timed_by(&test.id, name);
        // A harness's own timing keeps its place. JUnit that we wrote has these timings already.
        if at == 0 && test.detail.timing.as_ref().is_none_or(|own| own.unit == name) {
            test = test.with_timing(timing);
        } else if cases.find(&id).is_none() {
            further.push(Case::new(id, Status::Pass).with_timing(timing));
        }
    }
    cases.replace(row, tidy(test));
    further
}
