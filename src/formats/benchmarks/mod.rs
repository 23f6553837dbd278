//! Benchmark harnesses' output. One process is one sample, so a benchmark is one case, however often it was repeated.

pub mod declared;
pub mod google;
pub mod llama_bench;
pub mod nvbench;
pub mod pytest_benchmark;
#[cfg(test)]
mod tests;

use super::file_report::Format;
use crate::model::limits::{self, Limit};

patterns! {
    /// How the harnesses that can print their JSON begin it.
    JSON_START = r#"^\{\s*"context": \{\s*"date"|^\{\s*"meta": \{\s*"argv"|^\[?\s*\{\s*"build_commit""#;
}

/// Enough to hold `JSON_START`.
pub const JSON_START_BYTES: usize = 64;

/// Whether a harness's JSON begins here, after lines that a driver or the program itself has printed.
pub fn begins_json(ahead: &[u8]) -> bool {
    matches!(ahead.first(), Some(b'{' | b'['))
        && JSON_START.is_match(&String::from_utf8_lossy(&ahead[..ahead.len().min(JSON_START_BYTES)]))
}

/// The harness whose JSON starts with `head`. A second set of keys is for a file in which they have been sorted.
pub fn json_format(head: &str) -> Option<Format> {
    let has = |keys: &[&str]| keys.iter().all(|key| head.contains(&format!("\"{key}\":")));
    if head.strip_prefix('[').is_some_and(|list| list.trim_start().starts_with('{')) {
        has(&["build_commit"]).then_some(Format::LlamaBench)
    } else if !head.starts_with('{') {
        None
    } else if has(&["machine_info", "commit_info"]) || has(&["benchmarks", "fullname", "stats"]) {
        Some(Format::PytestBenchmark)
    } else if has(&["meta", "nvbench"]) || has(&["benchmarks", "states", "axis_values"]) {
        Some(Format::Nvbench)
    } else if has(&["context", "num_cpus"]) || has(&["benchmarks", "real_time"]) {
        Some(Format::GoogleBenchmark)
    } else {
        has(&["build_commit", "model_type"]).then_some(Format::LlamaBench)
    }
}

/// Keeps a row until its run has ended, since an id can depend on the other rows.
fn hold<T>(rows: &mut Vec<T>, row: T) -> Result<(), Limit> {
    if rows.len() >= limits::CASES {
        return Err(Limit::Cases);
    }
    rows.push(row);
    Ok(())
}
