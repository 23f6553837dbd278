mod declared;
mod ggml;
mod google;
mod llama_bench;

use crate::formats::samples::{assert_no_prefix_is_complete, message, read, read_run};
use crate::formats::tests::cases;
use crate::formats::{Reading, write_junit};
use crate::model::{Manifest, ReadSettings, Report, Selector};

fn fixture(name: &str) -> String {
    crate::formats::samples::fixture(&format!("benchmarks/{name}"))
}

fn read_together(names: &[&str]) -> Report {
    let files: Vec<String> = names.iter().map(|name| fixture(name)).collect();
    read_run(&Manifest::default(), &Vec::from_iter(files.iter().map(String::as_str)), None)
}

/// Each case as "ID: TIMING", or else as "ID: STATUS".
fn results(report: &Report) -> Vec<String> {
    let results = cases(report).into_iter().map(|(_, case)| match case.detail.timing {
        Some(timing) => format!("{}: {timing}", case.id),
        None => format!("{}: {}", case.id, case.status),
    });
    results.collect()
}

fn ids(report: &Report) -> Vec<String> {
    cases(report).into_iter().map(|(_, case)| case.id).collect()
}

fn as_junit(report: &Report) -> String {
    let mut xml: Vec<u8> = Vec::new();
    write_junit(report, &mut xml).unwrap();
    String::from_utf8(xml).unwrap()
}

const FORMATS: [(&str, &str); 12] = [
    ("google-1.9.json", "google-benchmark"),
    ("google-1.9.log", "google-benchmark"),
    ("pytest-benchmark.json", "pytest-benchmark"),
    ("nvbench.json", "nvbench"),
    ("nvbench-h100.json", "nvbench"),
    ("ggml-perf.log", "backend-ops"),
    ("ggml-perf.sql", "backend-ops"),
    ("llama-bench.md", "llama-bench"),
    ("llama-bench.json", "llama-bench"),
    ("llama-bench.jsonl", "llama-bench"),
    ("llama-bench.csv", "llama-bench"),
    ("llama-bench.sql", "llama-bench"),
];

#[test]
fn every_format_has_a_name_and_keeps_its_timings_as_junit() {
    for (file, format) in FORMATS {
        let report: Report = read(&fixture(file));
        assert!(report.is_complete() && cases(&report)[0].1.detail.timing.is_some(), "{file}");
        assert_eq!(cases(&read(&as_junit(&report))), cases(&report), "{file}");
        let mut named: Reading = Reading::new(Some(format), &ReadSettings::default()).unwrap();
        named.add(file, fixture(file).as_bytes()).unwrap();
        assert_eq!(cases(&named.finish().unwrap()), cases(&report), "{file}");
    }
}

#[test]
fn a_drivers_lines_before_the_results_change_nothing() {
    for (file, _) in FORMATS.iter().filter(|(file, _)| !file.starts_with("pytest")) {
        let report: Report = read(&format!("ggml_cuda_init: found 1 CUDA devices:\n{}", fixture(file)));
        assert_eq!((cases(&report), report.is_complete()), (cases(&read(&fixture(file))), true), "{file}");
    }
}

#[test]
fn a_programs_failure_is_not_lost_to_the_json_after_it() {
    assert_eq!(results(&read(&format!("FAIL\n{}", fixture("google-1.9.json"))))[0], "#1: fail");
}

#[test]
fn no_cut_document_is_complete() {
    for file in ["google-1.9.json", "pytest-benchmark.json", "nvbench.json", "llama-bench.json"] {
        let whole: String = fixture(file);
        for cut in (1500..whole.trim_end().len()).rev().step_by(97) {
            assert!(!read(&whole[..cut]).is_complete(), "{file} cut at {cut}");
        }
    }
}

#[test]
fn benchmarks_and_other_harnesses_share_a_log() {
    let tests: String = crate::formats::samples::fixture("field/gtest.log");
    for file in ["google-1.9.log", "llama-bench.md", "ggml-perf.log"] {
        let apart: usize = read(&tests).len() + read(&fixture(file)).len();
        for log in [tests.clone() + &fixture(file), fixture(file) + &tests] {
            assert_eq!((read(&log).len(), read(&log).is_complete()), (apart, true), "{file}");
        }
    }
}

#[test]
fn pytest_says_how_a_test_ended_and_its_plugin_how_fast_it_was() {
    let report: Report = read_together(&["pytest-benchmark.json", "pytest.xml"]);
    assert_eq!(
        results(&report),
        [
            "tests/test_ops.py::test_sum[f16]: 8.332 µs",
            "tests/test_ops.py::test_sum[f32]: 8.243 µs",
            "tests/test_ops.py::TestGemm::test_wrong: fail",
            "tests/test_ops.py::test_raises: fail",
            "tests/test_ops.py::test_fp8: skip",
            "tests/test_ops.py::test_plain: pass",
        ]
    );
    assert_eq!(report.selector, Some(Selector::Pytest));
    assert!(read(&fixture("pytest-benchmark.json")).notes[0].contains("does not show failures"));
}

#[test]
fn nvbench_has_a_case_for_each_state_and_calls_an_exception_a_skip() {
    let report: Report = read(&fixture("nvbench.json"));
    assert_eq!(
        results(&report),
        [
            "scan [T=F32 Elements=2^20]: 65 µs",
            "scan [T=F8 Elements=2^20]: skip",
            "plan: 250 ms",
            "scan [T=F32 Elements=2^20]: 2 ms",
            "scan [T=F8 Elements=2^20]: fail",
        ]
    );
    assert_eq!(Vec::from_iter(report.devices.keys().flatten()), ["CUDA0", "CUDA1"]);
    assert_eq!(message(&report, "scan [T=F8 Elements=2^20]"), "needs sm_100");
    let real = results(&read(&fixture("nvbench-h100.json")));
    assert_eq!(
        real[..3],
        [
            "iterate [T=F32 Elements=2^22]: 90.59 µs",
            "iterate [T=F32 Elements=2^24]: 348.3 µs",
            "iterate [T=F64 Elements=2^22]: skip"
        ]
    );
    assert_eq!(real[4..], ["launch: 3.168 µs", "broken: fail"]);
}
