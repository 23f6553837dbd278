//! What is learnt from real failures' messages: whether two are one fault, and by how much a check missed.

use super::*;
use serde_json::json;

/// Each change between two reports, as "KIND TEST".
fn changes(base: &str, head: &str) -> Vec<String> {
    let verdict = run(kernelwatch(&fixture("field")).args(["diff", base, head, "--json"])).json();
    let told = |change: &Value| format!("{} {}", text(&change["kind"]), text(&change["test"]));
    items(&verdict["changes"]).iter().map(told).collect()
}

#[test]
fn a_new_fault_is_told_from_an_old_one_in_other_words() {
    for (pair, kind, test) in [
        ("gtest-*.xml", "new-fail", "Gemm.Tile"),
        ("gtest-*.xml", "still-failing", "Gemm.Edge"),
        ("lit-*.log", "new-fail", "launch.cpp"),
        ("lit-*.log", "still-failing", "steady.cpp"),
        ("numpy-shape-*.xml", "new-fail", "test_pool"),
        ("nan-in-source-*.xml", "new-fail", "test_norm"),
        ("relative-inf-*.xml", "still-failing", "test_dropout"),
        ("oom-*.xml", "still-failing", "test_big"),
        ("ggml-label-*.log", "still-failing", "NORM("),
        ("ggml-name-*.log", "still-failing", "MUL("),
    ] {
        let changes = changes(&pair.replace('*', "base"), &pair.replace('*', "head"));
        assert!(changes.iter().any(|change| change.starts_with(kind) && change.contains(test)), "{pair}: {changes:?}");
    }
}

#[test]
fn torch_numpy_and_gtest_state_their_measurements() {
    for (file, test, value, limit) in [
        ("close.xml", "test_torch", 0.25, 0.01),
        ("close.xml", "test_numpy", 0.5, 0.002),
        ("gtest-base.xml", "Gemm.Near", 0.25, 0.125),
    ] {
        let report = read_paths(&[&fixture("field").join(file)]);
        let case = items(&report["cases"]).iter().find(|case| text(&case["id"]).ends_with(test)).unwrap();
        assert_eq!(case["measurements"]["absolute_difference"], json!({"value": value, "limit": limit}));
    }
}
