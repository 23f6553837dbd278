//! Benchmarks' ids, which the readers make and the filters take apart again.

use std::collections::{BTreeMap, BTreeSet};

/// What follows the id of a ggml case that was timed. It was not verified, so it must not pass for the test.
pub const GGML_PERF: &str = " perf";

/// The parts of a Google Benchmark name that only say how it was measured, as both Rust and POSIX read it.
const METHOD: &str = "(/(min_time|min_warmup_time|iterations|repeats):[0-9.]+|/(process|manual|real)_time)*";

patterns! {
    GOOGLE_ENDING = format!("{METHOD}(?<threads>/threads:[0-9]+)?$");
    /// POSIX allows a backslash before these alone.
    POSIX_SPECIAL = r"[.\[\\()*+?{|^$]";
}

/// What stands before the method in a name, and what after it.
fn around_method(name: &str) -> (&str, &str) {
    let Some(ending) = GOOGLE_ENDING.captures(name) else { return (name, "") };
    (&name[..name.len() - ending[0].len()], ending.name("threads").map_or("", |threads| threads.as_str()))
}

/// `gemm/64/threads:2`, for `gemm/64/iterations:25/manual_time/threads:2`.
pub fn of_google(name: &str) -> String {
    let (function, threads) = around_method(name);
    [function, threads].concat()
}

/// A POSIX extended pattern for the full names of these Google Benchmark ids.
pub fn google_pattern(ids: &[&str]) -> String {
    let mut by_threads: BTreeMap<&str, BTreeSet<String>> = BTreeMap::new();
    for (function, threads) in ids.iter().map(|id| around_method(id)) {
        by_threads.entry(threads).or_default().insert(POSIX_SPECIAL.replace_all(function, r"\$0").into_owned());
    }
    let pattern = |(threads, functions): (&str, BTreeSet<String>)| {
        format!("^({}){METHOD}{threads}$", Vec::from_iter(functions).join("|"))
    };
    Vec::from_iter(by_threads.into_iter().map(pattern)).join("|")
}

/// `copy [T=F32 Elements=2^20]`.
pub fn of_nvbench_state(benchmark: &str, axes: &str) -> String {
    if axes.is_empty() { benchmark.to_owned() } else { format!("{benchmark} [{axes}]") }
}

/// The name that nvbench's `-b` takes for a state. `None` if it would be taken for an index, or is in doubt.
pub fn nvbench_benchmark(id: &str) -> Option<&str> {
    let (benchmark, axes) = id.split_once(" [").unwrap_or((id, ""));
    let are_axes: bool = axes.is_empty() || (axes.contains('=') && !axes.contains(" ["));
    (are_axes && benchmark.starts_with(|c: char| c.is_alphabetic() || c == '_')).then_some(benchmark)
}
