//! The file of pytest's `--benchmark-json` or `--benchmark-save`. It has timings, and no word of how a test ended.

use crate::formats::input::Input;
use crate::formats::native::add;
use crate::formats::{Fault, json};
use crate::model::{Case, Report, Status, Timing};
use serde::Deserialize;

pub const HIDES_FAILURES: &str =
    "pytest-benchmark's JSON does not show failures or skips; add the file from `--junitxml`";

#[derive(Deserialize)]
struct Benchmark {
    /// pytest's id of the test.
    fullname: String,
    stats: Seconds,
}

#[derive(Deserialize)]
struct Seconds {
    median: Option<f64>,
    mean: Option<f64>,
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    json::each(input, Some("benchmarks"), |_, Benchmark { fullname, stats }, report| {
        let timing: Option<Timing> = stats.median.or(stats.mean).and_then(Timing::seconds);
        add(report, None, Case::new(fullname, Status::Pass).with_timing(timing)).map(drop)
    })
}
