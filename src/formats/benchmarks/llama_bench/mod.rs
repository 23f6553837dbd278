//! llama.cpp's `llama-bench`. Each of its five formats gives a row of named columns for each test.

pub mod json;
mod row;
pub mod table;

use crate::formats::Fault;
use crate::formats::native::add;
use crate::model::{Case, Report, Status, Timing};
use row::{Columns, Row};

fn hold(rows: &mut Vec<Row>, row: Option<Row>, report: &mut Report) -> Result<(), Fault> {
    match row {
        Some(row) => super::hold(rows, row)?,
        None => report.problem("a row is cut short or damaged"),
    }
    Ok(())
}

/// Adds the tests of one process.
fn add_cases(rows: &[Row], report: &mut Report) -> Result<(), Fault> {
    for (row, id) in rows.iter().zip(row::ids(rows)) {
        let timing: Option<Timing> = row.tokens_per_second.and_then(|rate| Timing::new(rate, "tokens/s", true));
        add(report, Some(&row.backend), Case::new(id, Status::Pass).with_timing(timing))?;
    }
    Ok(())
}
