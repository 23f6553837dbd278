//! The `--summary` file of HeCBench's autohecbench.py.

use super::add;
use crate::formats::input::Input;
use crate::formats::{Fault, json};
use crate::model::{Case, Report, Status};
use serde::Deserialize;

#[derive(Default, Deserialize)]
#[serde(default)]
struct Steps {
    compile: String,
    run: String,
    verification: String,
}

pub fn read(input: &mut Input<'_>) -> Result<Report, Fault> {
    json::each(input, None, |name, steps: Steps, report| {
        let (status, message) = match (steps.compile.as_str(), steps.run.as_str(), steps.verification.as_str()) {
            ("failed", ..) => (Status::Error, "it failed to compile"),
            (_, _, "failed") => (Status::Fail, "its verification failed"),
            (_, "failed", _) => (Status::Error, "it failed to run"),
            (_, _, "success") => (Status::Pass, ""),
            ("skipped", ..) | (_, "skipped", _) if steps.run != "success" => (Status::Skip, "it was skipped"),
            _ => {
                report.problem(format!("{name} was not verified"));
                (Status::Skip, "it was not verified")
            }
        };
        add(report, None, Case::new(name, status).with_message(message)).map(drop)
    })
}
