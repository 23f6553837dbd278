//! `kernelwatch read` and `kernelwatch diff`.

mod benchmarks;
mod corpus;
mod diff;
mod junit;
mod limits;
mod messages;
mod native;
mod saved;

use crate::support::*;
use serde_json::Value;
use std::path::Path;

/// Runs the binary in a folder with these files.
fn with_files<C: AsRef<[u8]>>(files: &[(&str, C)], arguments: &[&str]) -> Ran {
    let dir = tempfile::tempdir().unwrap();
    files.iter().for_each(|(name, content)| std::fs::write(dir.path().join(name), content).unwrap());
    run(kernelwatch(dir.path()).args(arguments))
}

#[track_caller]
fn read(content: impl AsRef<[u8]>) -> Value {
    let ran = with_files(&[("report", content)], &["read", "report", "--json"]);
    assert_eq!(ran.code, i32::from(ran.json()["complete"] == false), "{ran:?}");
    ran.json()
}

#[track_caller]
fn read_paths(paths: &[&Path]) -> Value {
    let dir = tempfile::tempdir().unwrap();
    run(kernelwatch(dir.path()).args(["read", "--json"]).args(paths)).json()
}

/// Each case as "ID STATUS".
fn statuses(report: &Value) -> Vec<String> {
    items(&report["cases"]).iter().map(|case| format!("{} {}", text(&case["id"]), text(&case["status"]))).collect()
}

#[track_caller]
fn assert_incomplete(report: &Value, reason: &str) {
    assert_eq!(report["complete"], false, "{report}");
    assert_has(&report["problems"].to_string(), &[reason]);
}
