//! The file of nvbench's `--json`. A benchmark has a state for each device and each combination of its axes.

use crate::formats::input::Input;
use crate::formats::native::add;
use crate::formats::{Fault, json};
use crate::model::{Case, Report, Status, Timing, benchmark_id};
use serde::Deserialize;
use serde_json::Value;

/// The summaries that hold a time in seconds, best first. Isolated launches are nvbench's main result.
const TIMES: [&str; 5] = [
    "nv/cold/time/gpu/median",
    "nv/cold/time/gpu/mean",
    "nv/batch/time/gpu/mean",
    "nv/cpu_only/time/cpu/median",
    "nv/cpu_only/time/cpu/mean",
];
/// nvbench records an exception as a skip, and only this start of its reason tells them apart.
const EXCEPTION: &str = "Unexpected error: ";
const STOPPED: &str = "requested the runner loop to stop";

/// nvbench writes `null` for an empty list.
type List<T> = Option<Vec<T>>;

#[derive(Deserialize)]
struct Benchmark {
    name: String,
    states: List<State>,
}

#[derive(Deserialize)]
struct State {
    /// Such as `Device=0 T=F32 Elements=2^20`.
    name: String,
    device: Option<i64>,
    summaries: List<Summary>,
    #[serde(default)]
    is_skipped: bool,
    skip_reason: Option<String>,
}

#[derive(Deserialize)]
struct Summary {
    tag: String,
    data: List<Datum>,
}

#[derive(Deserialize)]
struct Datum {
    name: String,
    value: Value,
}

impl State {
    fn axes(&self) -> &str {
        let device: Option<String> = self.device.map(|id| format!("Device={id}"));
        device.and_then(|device| self.name.strip_prefix(&device)).unwrap_or(&self.name).trim_start()
    }

    fn summary(&self, tag: &str) -> Option<f64> {
        let summary: &Summary = self.summaries.iter().flatten().find(|summary| summary.tag == tag)?;
        let value: &Value = &summary.data.iter().flatten().find(|datum| datum.name == "value")?.value;
        // Numbers are written as strings.
        value.as_str().map_or(value.as_f64(), |text| text.parse().ok())
    }

    fn case(&self, benchmark: &str) -> Case {
        let id: String = benchmark_id::of_nvbench_state(benchmark, self.axes());
        let reason: &str = self.skip_reason.as_deref().unwrap_or_default();
        if !self.is_skipped {
            let seconds: Option<f64> = TIMES.iter().find_map(|tag| self.summary(tag));
            return Case::new(id, Status::Pass).with_timing(seconds.and_then(Timing::seconds));
        }
        Case::new(id, if reason.starts_with(EXCEPTION) { Status::Fail } else { Status::Skip }).with_message(reason)
    }
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    json::each(input, Some("benchmarks"), |_, benchmark: Benchmark, report| {
        for state in benchmark.states.iter().flatten() {
            if state.skip_reason.as_ref().is_some_and(|reason| reason.contains(STOPPED)) {
                report.problem("nvbench was stopped before its last benchmark");
            }
            // By number, as ggml names them, since two cards can have one name.
            let device: Option<String> = state.device.map(|id| format!("CUDA{id}"));
            add(report, device.as_deref(), state.case(&benchmark.name))?;
        }
        Ok(())
    })
}
