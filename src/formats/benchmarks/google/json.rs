//! The file of `--benchmark_out`, or the output of `--benchmark_format=json`.

use super::{Outcome, Row, add_cases, statistics};
use crate::formats::benchmarks::hold;
use crate::formats::input::Input;
use crate::formats::{Fault, json};
use crate::model::Report;
use serde::Deserialize;
use serde_json::Value;

#[derive(Deserialize)]
struct Entry {
    name: String,
    run_type: Option<String>,
    aggregate_name: Option<String>,
    real_time: Option<f64>,
    time_unit: Option<String>,
    error_message: Option<String>,
    skip_message: Option<String>,
    // A user's counters stand among these fields, and may have such names.
    error_occurred: Option<Value>,
    skipped: Option<Value>,
}

impl Entry {
    /// `None` for a fit of the complexity, which belongs to a whole family of benchmarks.
    fn row(self) -> Option<Row> {
        let outcome: Outcome = if self.error_occurred == Some(Value::Bool(true)) {
            Outcome::Failed(self.error_message.unwrap_or_default())
        } else if self.skipped == Some(Value::Bool(true)) {
            Outcome::Skipped(self.skip_message.unwrap_or_default())
        } else if self.real_time.is_none() && ["_BigO", "_RMS"].iter().any(|fit| self.name.ends_with(fit)) {
            return None;
        } else {
            Outcome::ran(self.real_time, self.time_unit.as_deref().unwrap_or("ns"))
        };
        let suffix: String = self.aggregate_name.as_ref().map(|name| format!("_{name}")).unwrap_or_default();
        let name: String = self.name.strip_suffix(&suffix).unwrap_or(&self.name).to_owned();
        Some(Row { name, statistic: self.aggregate_name, iterations: None, outcome })
    }
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    let (mut rows, mut marks_statistics): (Vec<Row>, bool) = (Vec::new(), false);
    let mut report: Report = json::each(input, Some("benchmarks"), |_, entry: Entry, _| {
        marks_statistics |= entry.run_type.is_some();
        Ok(entry.row().map_or(Ok(()), |row| hold(&mut rows, row))?)
    })?;
    if !marks_statistics {
        statistics::mark(&mut rows);
    }
    add_cases(&rows, &mut report)?;
    Ok(report)
}
