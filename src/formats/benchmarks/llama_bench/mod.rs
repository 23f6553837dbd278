//! llama.cpp's `llama-bench`. Each of its five formats gives a row of named columns for each test.

mod ids;
pub mod json;
pub mod table;

use crate::formats::Fault;
use crate::formats::native::add;
use crate::model::{Case, Report, Status, Timing};
use std::collections::BTreeMap;

type Columns = BTreeMap<String, String>;

struct Row {
    /// Such as `llama 7B Q4_0 pp512`.
    test: String,
    backend: String,
    parameters: Columns,
    tokens_per_second: Option<f64>,
}

impl Row {
    /// `None` if it does not name its model and its test.
    fn new(columns: Columns) -> Option<Self> {
        let first_of = |names: [&str; 2]| names.into_iter().find_map(|name| columns.get(name));
        let test: String = columns.get("test").cloned().or_else(|| test_name(&columns))?;
        Some(Self {
            test: format!("{} {test}", first_of(["model", "model_type"])?),
            backend: first_of(["backend", "backends"]).cloned().unwrap_or_default(),
            // Markdown has the deviation after the mean.
            tokens_per_second: first_of(["t/s", "avg_ts"])?.split(' ').next()?.parse().ok(),
            parameters: ids::parameters(columns),
        })
    }
}

/// As Markdown has it: `pp512`, `tg128`, or `pp512+tg128 @ d4096`.
fn test_name(columns: &Columns) -> Option<String> {
    let count = |name: &str| columns.get(name).filter(|count| *count != "0");
    let tokens: String = match (count("n_prompt"), count("n_gen")) {
        (Some(prompt), Some(generated)) => format!("pp{prompt}+tg{generated}"),
        (Some(prompt), None) => format!("pp{prompt}"),
        (None, Some(generated)) => format!("tg{generated}"),
        (None, None) => return None,
    };
    Some(tokens + &count("n_depth").map(|depth| format!(" @ d{depth}")).unwrap_or_default())
}

fn hold(rows: &mut Vec<Row>, row: Option<Row>, report: &mut Report) -> Result<(), Fault> {
    match row {
        Some(row) => super::hold(rows, row)?,
        None => report.problem("a row is cut short or damaged"),
    }
    Ok(())
}

/// Adds the tests of one process.
fn add_cases(rows: &[Row], report: &mut Report) -> Result<(), Fault> {
    for (row, id) in rows.iter().zip(ids::of(rows)) {
        let timing: Option<Timing> = row.tokens_per_second.and_then(|rate| Timing::new(rate, "tokens/s", true));
        add(report, Some(&row.backend), Case::new(id, Status::Pass).with_timing(timing))?;
    }
    Ok(())
}
