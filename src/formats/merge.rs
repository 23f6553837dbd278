//! Merges two kinds of file that describe one run, such as lit's XML and its JSON.

use super::file_report::Source;
use super::{Harness, supplement};
use crate::model::limits::Limit;
use crate::model::{Case, Cases, Report, Status};
use std::cmp::Reverse;
use std::collections::HashMap;

/// The more exact status wins, except that a pass never hides a failure.
fn status(rough: Status, exact: Status, source: Source) -> Status {
    let says_less = match exact {
        Status::Pass => rough != Status::Skip,
        // A console's summary calls every kind of failure a failure.
        Status::Fail => source == Source::Console && rough.is_red(),
        _ => rough.is_red() && !exact.is_red(),
    };
    if says_less { rough } else { exact }
}

fn merge_cases(rough: &Cases, exact: &Cases, harness: Harness, source: Source) -> Result<Cases, Limit> {
    let mut others: Vec<Option<Case>> = exact.as_reported().map(Some).collect();
    let mut by_key: HashMap<String, Vec<(u8, usize)>> = HashMap::new();
    for (row, case) in others.iter().flatten().enumerate() {
        by_key.entry(harness.key(&case.id)).or_default().push((case.status.severity(), row));
    }
    by_key.values_mut().for_each(|rows| rows.sort_by_key(|(severity, row)| (*severity, Reverse(*row))));
    // Tests that share a name are paired worst with worst, since the files need not be in one order.
    let mut cases: Vec<Case> = rough.as_reported().collect();
    let mut worst_first: Vec<&mut Case> = cases.iter_mut().collect();
    worst_first.sort_by_key(|case| Reverse(case.status.severity()));
    for case in worst_first {
        let Some(mut other) =
            by_key.get_mut(&harness.key(&case.id)).and_then(Vec::pop).and_then(|(_, row)| others[row].take())
        else {
            continue;
        };
        case.detail.timing = other.detail.timing.take().or(case.detail.timing.take());
        if source == Source::Timings {
            continue;
        }
        (case.id, case.status, case.seconds) =
            (other.id, status(case.status, other.status, source), case.seconds.filter(|s| *s > 0.0).or(other.seconds));
        case.detail.measurements.append(&mut other.detail.measurements);
        if case.detail.message.is_empty() || other.detail.inner.is_some() {
            (case.detail.message, case.detail.inner) = (other.detail.message, other.detail.inner);
            case.detail.output = case.detail.output.take().or(other.detail.output);
        } else if other.status.is_failing() {
            supplement::case(case, &other.detail);
        }
    }
    let mut merged = Cases::default();
    cases
        .into_iter()
        .chain(others.into_iter().flatten())
        .try_for_each(|case| merged.push(super::tidy::tidy(case)).map(drop))?;
    Ok(merged)
}

/// `exact` comes from `source`, which can tell more than `rough`'s.
pub fn merge(mut rough: Report, mut exact: Report, harness: Harness, source: Source) -> Result<Report, Limit> {
    for (device, cases) in std::mem::take(&mut exact.devices) {
        // A results file may not name the device that the log does.
        let only =
            if device.is_none() && rough.devices.len() == 1 { rough.devices.keys().next().cloned() } else { None };
        let held = rough.cases(only.unwrap_or(device).as_deref())?;
        *held = merge_cases(held, &cases, harness, source)?;
    }
    // Timings name only the tests that were timed.
    let failures_only: bool = rough.failures_only && (exact.failures_only || source == Source::Timings);
    let hides_xfail: bool = rough.hides_xfail && exact.hides_xfail;
    rough.append(exact)?;
    Ok(Report { failures_only, hides_xfail, ..rough })
}
