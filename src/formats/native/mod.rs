//! Harnesses' own output, one file for each.

pub mod backend_ops;
pub mod backend_ops_table;
pub mod catch2;
pub mod ctest;
pub mod deqp;
pub mod deqp_console;
pub mod deqp_qpa;
pub mod gtest;
pub mod hecbench;
pub mod julia;
pub mod lit;
pub mod lit_setup;
pub mod meson;
pub mod opencl_cts;
pub mod pass_fail;
pub mod pytest;
pub mod table;
pub mod unittest;

use super::Fault;
use super::crash::{Crash, blame};
use super::tidy::tidy;
use crate::model::{Case, Report, Status, Unfinished};

/// The reason for a test that has no result, though the log goes on.
const ENDED_EARLY: &str = "the program ended early";

/// Adds a case, and returns its row.
pub(super) fn add(report: &mut Report, device: Option<&str>, case: Case) -> Result<usize, Fault> {
    Ok(report.push(device, tidy(case))?)
}

/// Changes a case that has been added.
pub(super) fn amend(
    report: &mut Report,
    device: Option<&str>,
    row: usize,
    change: impl FnOnce(&mut Case),
) -> Result<(), Fault> {
    let cases = report.cases(device)?;
    let mut case = cases.get(row);
    change(&mut case);
    cases.replace(row, tidy(case));
    Ok(())
}

/// Records that a run has no summary, and where it stopped.
pub(super) fn stop_short(
    report: &mut Report,
    problem: &str,
    test: Option<String>,
    output: String,
) -> Result<(), Fault> {
    // A report holds one such place, so an earlier run's is settled first.
    if report.unfinished.is_some() {
        blame(report, None)?;
    }
    report.problem(problem);
    report.unfinished = Some(Unfinished { device: None, test, output });
    Ok(())
}

/// Blames the place where a run stopped, when the log itself shows that the harness died there.
fn blame_stop(report: &mut Report, status: Status, reason: &str) -> Result<(), Fault> {
    Ok(blame(report, Some(&Crash { status, reason: reason.to_owned() }))?)
}

/// A count in a summary. One that is too large to hold matches nothing.
fn parse_count(digits: &str) -> usize {
    digits.parse().unwrap_or(usize::MAX)
}
