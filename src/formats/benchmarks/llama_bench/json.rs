//! `llama-bench -o json` and `-o jsonl`, which also have each repetition's rate.

use super::{Columns, Row, add_cases, hold};
use crate::formats::input::Input;
use crate::formats::{Fault, json};
use crate::model::{Report, median};
use serde_json::{Map, Value};

type Entry = Map<String, Value>;

/// A value as the tables write it.
fn text(value: Value) -> String {
    match value {
        Value::String(text) => text,
        Value::Bool(is_on) => u8::from(is_on).to_string(),
        other => other.to_string(),
    }
}

fn row(entry: Entry) -> Option<Row> {
    let samples = entry.get("samples_ts").and_then(Value::as_array).into_iter().flatten();
    let rate: Option<f64> = median(samples.filter_map(Value::as_f64));
    let row: Row = Row::new(Columns::from_iter(entry.into_iter().map(|(name, value)| (name, text(value)))))?;
    Some(Row { tokens_per_second: rate.or(row.tokens_per_second), ..row })
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    let mut rows: Vec<Row> = Vec::new();
    let mut take = |entry: Entry, report: &mut Report| hold(&mut rows, row(entry), report);
    let mut report: Report = if input.peek(1).trim_ascii_start().starts_with(b"[") {
        json::each(input, None, |_, entry, report| take(entry, report))?
    } else {
        json::each_document(input, take)?
    };
    add_cases(&rows, &mut report)?;
    Ok(report)
}
