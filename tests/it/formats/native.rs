//! The corners of each harness's own output that the fixtures do not reach.

use super::*;
use serde_json::json;

fn ggml(body: &str) -> Value {
    read(format!("Testing 1 devices\n\nBackend 1/1: CUDA0\n{body}\n0/1 backends passed\nFAIL\n"))
}

#[test]
fn ggml_errors_are_measurements_in_both_orders() {
    let report = ggml(
        "  A(n=1): [A] NMSE = 0.25 > 0.125 FAIL\n[B] ERR = 0,500000 > 0,125000 [B] ERR = 0.75 > 0.125   B(n=1): FAIL",
    );
    assert_eq!(report["cases"][0]["measurements"], json!({"NMSE": {"value": 0.25, "limit": 0.125}}));
    assert_eq!(report["cases"][1]["measurements"], json!({"ERR": {"value": 0.75, "limit": 0.125}}));
}

#[test]
fn ggml_cases_that_cannot_allocate_are_errors() {
    let old = ggml(
        "  A(n=1): failed to allocate tensors [CUDA0]   B(n=1): OK\n  C(n=1): failed to allocate tensors [CUDA0]   1/3 tests passed",
    );
    assert_eq!(
        (statuses(&old), &old["complete"]),
        (vec!["A(n=1) error".to_owned(), "B(n=1) pass".into(), "C(n=1) error".into()], &json!(true))
    );
    let new = ggml(
        "failed to allocate tensors [CUDA0]   B(n=1): OK\n  1/2 tests passed\n\nFailing tests:\n  A(n=1)\n  Backend CUDA0: FAIL",
    );
    assert_eq!(
        (statuses(&new), &new["complete"]),
        (vec!["B(n=1) pass".to_owned(), "A(n=1) error".into()], &json!(true))
    );
    assert_incomplete(&ggml("failed to allocate tensors [CUDA0]   B(n=1): OK\n  1/2 tests passed"), "counts 1 failed");
}

#[test]
fn ggml_survives_a_driver_talking_over_it() {
    let report = ggml(
        "  A(n=1): ggml_cuda: disabling graphs\nOK\n[B] NaN at index 4 (CUDA0=nan CPU=0.5) \n  C(n=1): OK\n  B(n=1): FAIL",
    );
    assert_eq!(statuses(&report), ["A(n=1) pass", "C(n=1) pass", "B(n=1) fail"]);
    assert_eq!(report["cases"][2]["message"], "[B] NaN at index 4 (CUDA0=nan CPU=0.5)");
}

#[test]
fn ggml_runs_that_check_nothing_are_incomplete() {
    assert_incomplete(
        &read("Testing 1 devices\n\nBackend 1/1: CUDA0\n  Skipping\n1/1 backends passed\nOK\n"),
        "no tests",
    );
    assert_incomplete(&ggml("  A(n=1): SUPPORTED\n  B(n=1): NOT SUPPORTED"), "verifies nothing");
    let header = r#""backend_name","op_name","op_params","test_mode","supported","error_message","backend_reg_name""#;
    assert_incomplete(
        &read(format!("{header}\n\"C\",\"A\",\"n=1\",\"support\",\"1\",\"yes\",\"\"\n")),
        "verifies nothing",
    );
    assert_incomplete(
        &read(format!("{header}\n\"C\",\"A\",\"n=1\",\"test\",\"1\",\"\",\"\"\n\"C\",\"B\",\"n=")),
        "cut short",
    );
}

#[test]
fn opencl_cts_has_every_way_to_end_a_test() {
    let header = "Compute Device Name = G, Compute Device Vendor = V\n";
    let report = read(format!(
        "{header}a...\nb...\nb passed\nclFinish failed: CL_OUT_OF_RESOURCES\ninner passed\na test currently not implemented\n\
         c...\nERROR: Unable to create testing context! (-2)\nd skipped (requires at least OpenCL version 2.0)\n\
         Subtest e tests is not supported in offline compiler execution path!\nPASSED sub-test.\nFAILED 2 of 2 tests.\n"
    ));
    assert_eq!(statuses(&report), ["b fail", "a skip", "c fail", "d skip", "e skip"]);
    assert_eq!(report["complete"], true);
    let crashed =
        read(format!("{header}a...\na passed\nb...\n{header}c...\nc passed\nPASSED sub-test.\nPASSED test.\n"));
    assert_eq!(statuses(&crashed), ["a pass", "b error", "c pass"]);
    assert_incomplete(&crashed, "crashed");
    assert_incomplete(
        &read(format!("{header}Test failed while initialization\nFAILED 9 of 9 tests.\n")),
        "initialised",
    );
    let windows = read("{\n\t\"cmd\": \"C:\\cts\\test_basic.exe\",\n\t\"results\": {\n\t\t\"a\": \"fail\"\n\t}\n}\n");
    assert_eq!((statuses(&windows), &windows["complete"]), (vec!["a fail".to_owned()], &json!(true)));
}

#[test]
fn deqp_improvements_are_not_all_xpass() {
    let report = read(
        "a,b,UnexpectedImprovement(Fail),1\nc,UnexpectedImprovement(Skip),0\nd,UnexpectedImprovement(Warn),1\ne,Missing,0\nf,KnownFlake,1\n",
    );
    assert_eq!(statuses(&report), ["a,b fail", "c skip", "d xpass", "f flaky"]);
    assert_incomplete(&report, "Missing");
    assert_incomplete(&read("a,Pass,1\nb,Fa"), "cut short");
}

#[test]
fn lit_metrics_and_quiet_logs() {
    let json = read(
        r#"{"tests": [{"name": "S :: a", "code": "PASS", "output": "\udc80", "metrics": {"ulp": 2.5, "ulp.limit": 4, "bad": NaN, "hash": "x"}}]}"#,
    );
    assert_eq!(
        (&json["cases"][0]["measurements"], &json["complete"]),
        (&json!({"ulp": {"value": 2.5, "limit": 4.0}}), &json!(true))
    );
    let console = read_paths(&[&fixture("junit/lit/lit23-sycl-night2.console.log")]);
    assert!(items(&console["cases"]).iter().any(|case| case["measurements"]["max_ulp"]["value"] == 2.5));

    let succinct = |failed: usize| {
        read(format!(
            "-- Testing: 9 tests, 2 workers --\nFailed Tests (1):\n  S :: a\n\nTesting Time: 1s\n  Passed: {}\n  Failed: {failed}\n",
            9 - failed
        ))
    };
    assert_eq!(
        (statuses(&succinct(1)), &succinct(1)["complete"], &succinct(1)["filtered"]),
        (vec!["S :: a fail".to_owned()], &json!(true), &json!(true))
    );
    assert_incomplete(&succinct(2), "counts 2 fail");
}

#[test]
fn pytest_summary_alone_shows_a_lenient_xpass() {
    let report = read_paths(&[&fixture("junit/pytest/pytest9-xunit2-night2.console.log")]);
    assert_has(
        &statuses(&report).join("\n"),
        &["::test_fma xpass", "::test_alloc error", "::test_free fail", "::test_grid_sync xfail"],
    );
    assert_incomplete(&read_paths(&[&fixture("junit/pytest/pytest9-segv-no-xml.console.log")]), "crashed");
    let summary = |rest: &str| {
        read(format!(
            "=== short test summary info ===\nFAILED t.py::a[x - y] - boom\nRERUN t.py::b\nPASSED t.py::b\n{rest}\n"
        ))
    };
    assert_eq!(statuses(&summary("1 failed, 1 passed, 1 rerun in 0.1s")), ["t.py::a[x - y] fail", "t.py::b flaky"]);
    assert_incomplete(
        &summary("!!!!! stopping after 1 failures !!!!!\n== 1 failed, 1 passed in 0.1s =="),
        "stopped early",
    );
}

#[test]
fn pass_and_fail_are_whole_words_and_can_be_set() {
    with_files(&[("log", "BYPASS mode, FAILSAFE on\nRMSE: 0.1\n")], &["read", "log"]).refused(&["no PASS or FAIL"]);
    assert_incomplete(
        &with_files(&[("log", "RMSE: 0.1\n")], &["read", "log", "--json", "--format=pass-fail"]).json(),
        "nothing was verified",
    );
    let custom = with_files(
        &[("log", "0 errors\n12 errors\n")],
        &["read", "log", "--json", "--pass=^0 errors", "--fail=^[1-9]\\d* errors"],
    );
    assert_eq!(statuses(&custom.json()), ["#1 pass", "#2 fail"]);
    let programs = with_files(&[("blur.log", "PASS"), ("scan.log", "FAIL")], &["read", ".", "--json"]);
    assert_eq!(statuses(&programs.json()), ["blur: #1 pass", "scan: #1 fail"]);
    assert_incomplete(&read("Input type is FP16\nPASS\nInput type is BF16\n"), "has no verdict");
    assert_incomplete(&read("PASS\nSegmentation fault (core dumped)\n"), "crashed");
    assert_incomplete(
        &read(r#"{"a": {"compile": "success", "run": "success", "verification": "not_evaluated"}}"#),
        "a was not verified",
    );
}
