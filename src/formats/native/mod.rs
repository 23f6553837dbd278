//! Harnesses' own output, one file for each.

pub mod backend_ops;
pub mod backend_ops_table;
pub mod catch2;
pub mod deqp;
pub mod hecbench;
pub mod lit;
pub mod meson;
pub mod opencl_cts;
pub mod pass_fail;
pub mod pytest;

use super::Fault;
use super::tidy::tidy;
use crate::model::{Case, Report};

/// Adds a case, and returns its row.
fn add(report: &mut Report, device: Option<&str>, case: Case) -> Result<usize, Fault> {
    Ok(report.push(device, tidy(case))?)
}

/// Changes a case that has been added.
fn amend(report: &mut Report, device: Option<&str>, row: usize, change: impl FnOnce(&mut Case)) -> Result<(), Fault> {
    let cases = report.cases(device)?;
    let mut case = cases.get(row);
    change(&mut case);
    cases.replace(row, tidy(case));
    Ok(())
}
