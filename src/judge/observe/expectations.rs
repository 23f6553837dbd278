//! Applies the settings' expectations to a run's results.

use super::matcher::Matcher;
use crate::model::{
    Expectation, Expected, Lane, LapsedExpectation, Outcomes, Results, Run, Settings, Status, Statuses, TestId, Warning,
};
use jiff::tz::TimeZone;

/// Turns expected failures into XFAIL and outgrown entries into XPASS, and notes on the run what
/// is wrong with the entries. Safe to repeat when another shard arrives.
///
/// `names` gives the name of every test in `results`; it is walked only if an entry covers the lane.
pub fn apply_expectations<E>(
    run: &mut Run,
    results: &mut Results,
    lane: &Lane,
    settings: &Settings,
    names: impl FnOnce(&mut dyn FnMut(TestId, &str)) -> Result<(), E>,
) -> Result<(), E> {
    if !run.expectations.is_empty() {
        withdraw(results);
    }
    let entries: Vec<&Expectation> =
        settings.expectations.iter().flatten().filter(|entry| entry.covers(lane)).collect();
    run.expectations = entries.iter().map(ToString::to_string).collect();
    let broken = settings.server_errors().into_iter();
    run.warnings = broken.map(|(part, error)| Warning::BrokenSettings { part, error: error.clone() }).collect();
    if entries.is_empty() {
        return Ok(());
    }
    let mut matched: Vec<Vec<(TestId, Status)>> = vec![Vec::new(); entries.len()];
    let matcher = Matcher::new(entries.iter().map(|entry| &entry.tests).collect());
    names(&mut |test, name| {
        let Some(status) = results.status(test) else { return };
        matcher.matching(name).into_iter().for_each(|entry| matched[entry].push((test, status)));
    })?;

    let today = run.started.to_zoned_datetime(TimeZone::UTC).date();
    let whole = run.is_whole();
    for (entry, tests) in entries.into_iter().zip(matched) {
        let lapsed = entry.lapse(&run.environment, today);
        let ran = || tests.iter().filter(|(_, status)| status.ran());
        // A test that was cut off or filtered out might still fail.
        let outgrown = whole
            && !entry.flaky
            && !entry.slower
            && lapsed.is_none()
            && ran().all(|(_, status)| matches!(status, Status::Pass | Status::Xpass));
        for &(test, reported) in ran() {
            let detail = results.detail(test);
            let status = match (&lapsed, reported.is_failing() && entry.describes(&detail.message)) {
                (None, true) => Status::Xfail,
                (None, false) if entry.slower && detail.timing.is_some() && reported == Status::Pass => reported,
                (None, false) if entry.flaky && !entry.slower && reported == Status::Xpass => Status::Pass,
                (None, false) if outgrown => Status::Xpass,
                (Some(_), true) if detail.expected.is_none() => reported,
                _ => continue,
            };
            let (is_specific, lapsed) = (entry.message.is_some(), lapsed.clone());
            results.expect(test, status, Some(Expected { entry: entry.to_string(), reported, is_specific, lapsed }));
        }
        match lapsed {
            _ if tests.is_empty() && !whole => {}
            _ if tests.is_empty() => {
                run.warnings.push(Warning::UnmatchedExpectation { entry: entry.to_string(), lane: lane.clone() })
            }
            Some(lapse) => {
                run.warnings.push(Warning::LapsedExpectation(LapsedExpectation { entry: entry.to_string(), lapse }))
            }
            None => {}
        }
    }
    Ok(())
}

fn withdraw(results: &mut Results) {
    for test in (0..results.span()).map(TestId::at) {
        if let Some(reported) = results.detail(test).expected.as_ref().map(|expected| expected.reported) {
            results.expect(test, reported, None);
        }
    }
}
