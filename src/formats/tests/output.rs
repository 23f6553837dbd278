//! What a failing test printed, and what else only the console tells of a report's tests.

use crate::formats::samples::{read, read_run, statuses};
use crate::model::{Manifest, Report};

fn outputs(report: &Report) -> Vec<Option<&str>> {
    let cases = &report.devices[&None];
    (0..cases.len()).map(|row| cases.detail(row).output.as_deref()).collect()
}

const XML: &str = r#"<testsuites name="pytest tests"><testsuite name="pytest">
<testcase classname="t" name="test_a"><failure message="assert 0"/></testcase><testcase classname="t" name="test_b"/>
</testsuite></testsuites>"#;

fn session(progress: &str, captured: &str) -> String {
    format!(
        "=== test session starts ===\ncollected 2 items\n\nt.py::test_a {progress}FAILED\nt.py::test_b XPASS (why)\n\n\
         === FAILURES ===\n___ test_a ___\nE   assert 0\n{captured}=== 1 failed, 1 xpassed in 0.1s ===\n"
    )
}

#[test]
fn junit_keeps_the_output_of_failures_that_their_message_lacks() {
    let case = |result: &str| format!("<testcase name='t'>{result}<system-out>tile \x1b[1m64</system-out></testcase>");
    let cases = ["<failure message='7 ulp'/>", "", "<skipped/>", "<failure message='exit code 1'/>"].map(case).concat();
    let report = read(&format!("<testsuite>{}</testsuite>", cases.replace('\x1b', "&#27;")));
    assert_eq!(outputs(&report), [Some("tile 64"), None, None, None]);
}

#[test]
fn the_console_adds_output_and_a_lenient_xpass_to_pytests_junit() {
    for (console, printed) in [
        (session("", "--- Captured stdout call ---\ntile 64\n"), "[Captured stdout call]\ntile 64"),
        (session("tile 64\n", ""), "tile 64"),
    ] {
        let with_junit = read_run(&Manifest::default(), &[XML], Some(&console));
        for report in [read(&console), read_run(&Manifest::default(), &[XML, &console], None), with_junit] {
            assert_eq!(statuses(&report), ["t.py::test_a fail", "t.py::test_b xpass"]);
            assert_eq!((outputs(&report), &report.notes[..]), (vec![Some(printed), None], &[][..]));
        }
    }
}

#[test]
fn lits_features_count_only_where_one_list_is_shown() {
    let features = |before: &str| {
        let lit = read(&format!("{before}\n-- Testing: 1 tests, 1 workers --\nPASS: S :: a.c (1 of 1)\n")).lit;
        (Vec::from_iter(lit.features).join(" "), lit.has_all_features)
    };
    let arc = "lit: x.py:1: note: Architectures for level_zero:gpu: acm\n";
    assert_eq!(features("    Available Features: gpu linux"), ("gpu linux".into(), true));
    assert_eq!(features(arc), ("arch-acm gpu level_zero".into(), false));
    assert_eq!(features(&format!("{arc}lit: x.py:2: note: \tlevel_zero:gpu: gpu sg-16")), ("gpu sg-16".into(), true));
    assert_eq!(features(&format!("{arc}{}", arc.replace("gpu", "cpu"))), (String::new(), false));
    assert_eq!(features("    Available Features: a\n    Available Features: b"), (String::new(), false));
}
