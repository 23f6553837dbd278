//! Applies the settings' expectations to a run's results.

use crate::model::{Expectation, Expected, Lane, Outcomes, Results, Run, Settings, SettingsError, Status, TestId};
use jiff::tz::TimeZone;

/// Turns expected failures into XFAIL and outgrown entries into XPASS, and notes on the run what
/// is wrong with the entries. Safe to repeat when another shard arrives.
///
/// `names` gives the name of every test in `results`; it is walked only if an entry covers the lane.
pub fn apply_expectations<E>(
    run: &mut Run,
    results: &mut Results,
    lane: &Lane,
    settings: &Result<Settings, SettingsError>,
    names: impl FnOnce(&mut dyn FnMut(TestId, &str)) -> Result<(), E>,
) -> Result<(), E> {
    if !run.expectations.is_empty() {
        withdraw(results);
    }
    let entries: Vec<&Expectation> =
        settings.iter().flat_map(|settings| &settings.expect).filter(|entry| entry.covers(lane)).collect();
    run.expectations = entries.iter().map(ToString::to_string).collect();
    run.warnings.clear();
    run.warnings.extend(
        settings
            .as_ref()
            .err()
            .map(|error| format!("{} is broken, so no expectation applies: {error}", Settings::PATH)),
    );
    if entries.is_empty() {
        return Ok(());
    }
    let mut matched: Vec<Vec<(TestId, Status)>> = vec![Vec::new(); entries.len()];
    names(&mut |test, name| {
        let Some(status) = results.status(test) else { return };
        entries
            .iter()
            .zip(&mut matched)
            .filter(|(entry, _)| entry.tests.matches(name))
            .for_each(|(_, tests)| tests.push((test, status)));
    })?;

    let today = run.started.to_zoned_datetime(TimeZone::UTC).date();
    let whole = run.is_complete() && !run.is_filtered();
    for (entry, tests) in entries.into_iter().zip(matched) {
        let lapsed = entry.lapse(&run.environment, today);
        let ran = || tests.iter().filter(|(_, status)| status.ran());
        // A test that was cut off or filtered out might still fail.
        let outgrown =
            whole && lapsed.is_none() && ran().all(|(_, status)| matches!(status, Status::Pass | Status::Xpass));
        for &(test, reported) in ran() {
            let mut detail = results.detail(test).clone();
            let status = match (&lapsed, reported.is_failing() && entry.describes(&detail.message)) {
                (None, true) => Status::Xfail,
                (None, false) if outgrown => Status::Xpass,
                (Some(_), true) if detail.expected.is_none() => reported,
                _ => continue,
            };
            detail.expected = Some(Box::new(Expected { entry: entry.to_string(), reported, lapsed: lapsed.clone() }));
            results.set(test, status, &detail);
        }
        match lapsed {
            _ if tests.is_empty() && !whole => {}
            _ if tests.is_empty() => {
                run.warnings.push(format!("The expectation for {entry} matches no test on {lane}."))
            }
            Some(reason) => run.warnings.push(format!("The expectation for {entry} does not apply: {reason}.")),
            None => {}
        }
    }
    Ok(())
}

fn withdraw(results: &mut Results) {
    for test in (0..results.span()).map(TestId::at) {
        if let Some(reported) = results.detail(test).expected.as_ref().map(|expected| expected.reported) {
            let detail = crate::model::Detail { expected: None, ..results.detail(test).clone() };
            results.set(test, reported, &detail);
        }
    }
}
