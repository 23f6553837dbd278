//! A made-up suite on made-up devices, for what the recordings lack: a long history, a flake, a lost
//! device, lost coverage and a stale expectation.

use super::story::{COMMITS, Staged, on_pr, on_trunk};
use crate::formats::write_junit;
use crate::model::{Case, Manifest, Report, Status};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

const SUITE: &str = "generated";

pub const SETTINGS: &str = r#"
[[expect]]
tests = "ARGSORT(type=bf16*"
lanes = "generated/made-up-b"
expires = 2026-01-01

[[expect]]
tests = "QUANTIZE(type=bf16*"
lanes = "generated/made-up-c"

[[expect]]
tests = "TOP_K(type=f16)"
lanes = "nightly"
"#;

const OPERATIONS: [&str; 9] =
    ["ADD", "ARGSORT", "EXP", "FLASH_ATTN", "MUL_MAT", "NORM", "QUANTIZE", "ROPE", "SOFT_MAX"];
const DEVICES: [&str; 3] = ["made-up-a", "made-up-b", "made-up-c"];
/// The commit from which the first device has a new toolkit.
const UPGRADE: u32 = 27;
/// The commit at which the last device is lost.
const LOSS: u32 = 33;

pub fn loses_its_device(run: &Staged) -> bool {
    run.manifest.device.as_deref() == Some(DEVICES[2])
        && on_trunk(LOSS).is_ok_and(|lost| lost.commit == run.manifest.commit)
}

fn outcome(device: usize, commit: u32, toolkit: &str, operation: &str, dtype: &str) -> (Status, &'static str) {
    match (device, operation, dtype) {
        (2, "ROPE" | "SOFT_MAX", _) if commit == LOSS => (Status::Error, "VK_ERROR_DEVICE_LOST"),
        (_, "EXP", "f16") if toolkit == "2.0" => (Status::Fail, "[EXP] inf mismatch: GPU=inf CPU=65376.0"),
        (1, "FLASH_ATTN", "f16") if commit % 8 == 3 => (Status::Flaky, "barrier timed out"),
        (1, "QUANTIZE", "f16") | (2, "QUANTIZE", "bf16") => (Status::Fail, "[QUANTIZE] NMSE = 0.000812 > 0.000500"),
        (2, "NORM", "bf16") if commit >= 31 => (Status::Skip, "not supported"),
        (_, "MUL_MAT", "q4_0") if (14..17).contains(&commit) => (Status::Fail, "[MUL_MAT] NMSE = 0.0316 > 0.000500"),
        _ => (Status::Pass, ""),
    }
}

fn staged(template: Manifest, device: usize, commit: u32, toolkit: &str) -> Result<Staged> {
    let mut report = Report::default();
    for (operation, dtype) in
        OPERATIONS.into_iter().flat_map(|operation| ["f32", "f16", "bf16", "q4_0"].map(|dtype| (operation, dtype)))
    {
        let (status, message) = outcome(device, commit, toolkit, operation, dtype);
        let seconds = if (operation, dtype, toolkit) == ("MUL_MAT", "bf16", "2.0") { 1.9 } else { 0.4 };
        for size in [128, 256, 1024, 4096] {
            let case = Case::new(format!("{operation}(type={dtype},n={size})"), status).with_message(message);
            report.push(None, Case { seconds: Some(seconds + (commit * 7 % 5) as f32 / 50.0), ..case })?;
        }
    }
    let started = Timestamp::now() - SignedDuration::from_hours(12 * i64::from(COMMITS - commit) + 2);
    let mut manifest = Manifest {
        suite: Some(SUITE.to_owned()),
        device: Some(DEVICES[device].to_owned()),
        started: Some(started),
        ..template
    };
    [("gpu", "generated, not measured"), ("toolkit", toolkit)]
        .iter()
        .for_each(|(key, value)| manifest.environment.set(key, value));
    let mut bytes = Vec::new();
    write_junit(&report, &mut bytes)?;
    Ok(Staged { manifest, report: bytes })
}

pub fn runs() -> Result<Vec<Staged>> {
    let mut runs = Vec::new();
    for (commit, device) in (1..=COMMITS).flat_map(|commit| (0..DEVICES.len()).map(move |device| (commit, device))) {
        runs.push(staged(
            on_trunk(commit)?,
            device,
            commit,
            if device == 0 && commit >= UPGRADE { "2.0" } else { "1.0" },
        )?);
        if (device, commit + 1) == (0, UPGRADE) {
            runs.push(staged(on_trunk(commit)?, device, commit, "2.0")?);
        }
    }
    // A PR that meets a toolkit which trunk has not run on this lane.
    runs.push(staged(on_pr(43)?, 1, COMMITS, "2.0")?);
    Ok(runs)
}
