//! Timings, as the commands show them.

use super::*;
use serde_json::json;

const CONSOLE: &str = include_str!("../../fixtures/benchmarks/google-1.9.log");

#[test]
fn a_benchmark_is_listed_with_its_timing() {
    let shown: Ran = with_files(&[("log", CONSOLE)], &["read", "log"]);
    assert_has(&shown.out, &["PASS    copy/64  ", "  64 µs\n", "FAIL    broken"]);
    assert_lacks(&shown.out, &["idle", "fp8"]);
    let report: Value = read(CONSOLE);
    assert_eq!(report["cases"][3]["timing"], json!({"value": 2.5, "unit": "s", "is_rate": false}));
    assert_eq!(report["cases"][10].get("timing"), None);
}

#[cfg(unix)]
#[test]
fn standard_error_does_not_spoil_the_json_on_standard_output() {
    let json: &str = include_str!("../../fixtures/benchmarks/llama-bench.json");
    let script: &str = "echo loading >&2; head -n 70 r; sleep 0.1; echo warming up >&2; sleep 0.1; tail -n +71 r";
    let dir = tempfile::tempdir().unwrap();
    std::fs::write(dir.path().join("r"), json).unwrap();
    let flags = ["run", "--suite", "speed", "--device", "cpu", "--settle", "0", "--bundle", "run.zip"];
    let ran: Ran = run(kernelwatch(dir.path()).args(flags).args(["--", "sh", "-c", script]));
    assert_eq!(ran.code, 0, "{ran:?}");
    let report: Value = read_paths(&[&dir.path().join("run.zip")]);
    assert_eq!((&report["cases"], &report["complete"]), (&read(json)["cases"], &json!(true)));
}
