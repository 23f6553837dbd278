//! Google Benchmark. Its JSON and its console have the same rows: a benchmark's repetitions, then their statistics.

pub mod console;
pub mod json;
mod statistics;

use crate::formats::Fault;
use crate::formats::native::add;
use crate::model::{Case, Report, Status, Timing, benchmark_id, median};
use std::collections::{HashMap, HashSet};

struct Row {
    /// The benchmark's full name. That of a statistic is without its `_mean`, once it is known to be one.
    name: String,
    /// Such as `mean`; `None` for a repetition.
    statistic: Option<String>,
    /// For a statistic, the number of repetitions.
    iterations: Option<u64>,
    outcome: Outcome,
}

enum Outcome {
    /// The real time in seconds, which is the manual time where there is one. The CPU's time leaves out the wait for
    /// a device.
    Ran(Option<f64>),
    Skipped(String),
    Failed(String),
}

impl Outcome {
    fn ran(time: Option<f64>, unit: &str) -> Self {
        let per_second: Option<f64> = match unit {
            "ns" => Some(1e9),
            "us" => Some(1e6),
            "ms" => Some(1e3),
            "s" => Some(1.0),
            _ => None,
        };
        Self::Ran(time.zip(per_second).map(|(time, per_second)| time / per_second))
    }
}

/// The rows of each benchmark. They are written together, even when the repetitions ran interleaved.
fn benchmarks(rows: &[Row]) -> impl DoubleEndedIterator<Item = &[Row]> {
    rows.chunk_by(|row, next| row.name == next.name && (row.statistic.is_none() || next.statistic.is_some()))
}

fn case(id: &str, rows: &[Row]) -> Case {
    let (mut repetitions, mut skip): (Vec<f64>, Option<&str>) = (Vec::new(), None);
    for row in rows {
        match &row.outcome {
            Outcome::Failed(message) => return Case::new(id, Status::Fail).with_message(message),
            Outcome::Skipped(message) => skip = Some(message),
            Outcome::Ran(seconds) if row.statistic.is_none() => repetitions.extend(seconds),
            Outcome::Ran(_) => {}
        }
    }
    if let Some(message) = skip {
        return Case::new(id, Status::Skip).with_message(message);
    }
    let statistic = |name: &str| match rows.iter().find(|row| row.statistic.as_deref() == Some(name))?.outcome {
        Outcome::Ran(seconds) => seconds,
        Outcome::Skipped(_) | Outcome::Failed(_) => None,
    };
    // The harness's own median is right even if other output has spoilt a repetition's line.
    let seconds: Option<f64> = statistic("median").or_else(|| median(repetitions)).or_else(|| statistic("mean"));
    Case::new(id, Status::Pass).with_timing(seconds.and_then(Timing::seconds))
}

/// Adds the benchmarks of one process.
fn add_cases(rows: &[Row], report: &mut Report) -> Result<(), Fault> {
    let mut full_names: HashMap<String, HashSet<&str>> = HashMap::new();
    for benchmark in benchmarks(rows) {
        full_names.entry(benchmark_id::of_google(&benchmark[0].name)).or_default().insert(&benchmark[0].name);
    }
    for benchmark in benchmarks(rows) {
        let (name, id): (&str, String) = (&benchmark[0].name, benchmark_id::of_google(&benchmark[0].name));
        // As twins they would trade timings whenever one failed, or they ran in another order.
        let is_shared: bool = full_names[&id].len() > 1;
        add(report, None, case(if is_shared { name } else { &id }, benchmark))?;
    }
    Ok(())
}
