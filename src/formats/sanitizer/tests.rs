use crate::formats::consoles::Consoles;
use crate::formats::samples::{fixture, message, read, read_run, statuses};
use crate::model::{Manifest, Report};

const UB: &str = "k.c:3:5: runtime error: shift exponent 32 is too large";
const RACE: &str =
    "========= Error: Race reported between Write access at k()+0xb0\n=========     and Read access\n=========";

fn recorded(name: &str) -> String {
    fixture(&format!("sanitizers/{name}.log"))
}

fn failed(report: &Report) -> Vec<String> {
    statuses(report).into_iter().filter(|case| !case.ends_with(" pass")).collect()
}

fn column_xml(in_slice: &str) -> String {
    format!(
        "<testsuites name='AllTests'><testsuite name='Column'><testcase classname='Column' name='Copy'/>\
         <testcase classname='Column' name='Slice'>{in_slice}</testcase></testsuite></testsuites>"
    )
}

#[test]
fn each_tool_s_report_is_a_failure_in_a_plain_program() {
    for (log, id, words) in [
        ("memcheck", "(harness)", "Invalid __global__ read"),
        ("racecheck", "(harness)", "and Read access"),
        ("initcheck", "before", "Uninitialized __global__ memory"),
        ("api", "#1", "cudaErrorInvalidDevice"),
        ("asan", "(harness)", "heap-buffer-overflow"),
        ("lsan", "(harness)", "Direct leak of 4 byte"),
        ("tsan", "#1", "Previous write of size 4"),
        ("ubsan", "#1", "signed integer overflow"),
    ] {
        let report = read(&recorded(log));
        assert_eq!(failed(&report), [format!("{id} fail")], "{log}");
        assert!(message(&report, id).contains(words), "{log}");
        assert_eq!(report.is_complete(), log != "asan", "{log}");
    }
}

#[test]
fn banners_warnings_and_look_alikes_are_no_failure() {
    let others = "========= Invalid input tests =========\npanic: runtime error: index\n\
                  ==7==WARNING: AddressSanitizer failed to allocate 0x10 bytes\nPASS\n";
    for log in [&recorded("clean"), &recorded("race-warning"), others] {
        let report = read(log);
        assert_eq!((failed(&report).len(), report.len(), report.is_complete()), (0, 1, true), "{log}");
    }
}

#[test]
fn a_report_that_we_do_not_know_shows_in_the_count() {
    let report = read("========= COMPUTE-SANITIZER\n========= Novel fault\nPASS\n========= ERROR SUMMARY: 1 error\n");
    assert_eq!(failed(&report), ["(harness) fail"]);
}

#[test]
fn every_console_reader_names_the_running_test() {
    for (log, id) in [
        (
            "[ RUN      ] A.B\n@\n[       OK ] A.B\n[ RUN      ] A.C\n[       OK ] A.C\n[==========] 2 tests from 1 test suite ran.\n[  PASSED  ] 2 tests.",
            "A.B",
        ),
        ("test_a (m.T) ... ok\ntest_b (m.T) ... @\nok\ntest_c (m.T) ... ok\nRan 3 tests in 0.1s\n\nOK", "m.T.test_b"),
        (
            "=== test session starts ===\nt.py::a PASSED\nt.py::b @\nPASSED\nt.py::c PASSED\n=== 3 passed in 1s ===",
            "t.py::b",
        ),
        ("Testing 1 devices\n  ABS(type=f32): OK\n@\n  EXP(type=f32): OK\n1/1 backends passed", "EXP(type=f32)"),
        ("Initializing random seed to 0.\nfma...\n@\nfma passed\nPASSED test.", "fma"),
        ("Test case 'a.b'..\n@\n  Pass (ok)\n  Warnings: 0/1 (0%)", "a.b"),
        ("-- Testing: 1 tests\nPASS: S :: a.c (1 of 1)\n@\nTesting Time: 1s\n  Passed: 1", "S :: a.c"),
        ("IGT-Version: 2\nStarting subtest: a\n@\nSubtest a: SUCCESS (0.1s)", "a"),
    ] {
        for (finding, words) in [(UB, "shift exponent"), (RACE, "and Read access")] {
            let report = read(&format!("{}\n========= ERROR SUMMARY: 0 errors\n", log.replace('@', finding)));
            assert_eq!(failed(&report), [format!("{id} fail")], "{log}");
            assert!(message(&report, id).contains(words) && report.is_complete() && !report.filtered, "{log}");
        }
    }
}

#[test]
fn the_same_fault_in_many_threads_is_one_report_and_a_failing_test_has_it_once() {
    let log = recorded("gtest-memcheck");
    for log in [log.replace("[       OK ] Column.Slice", "k.cc:3: Failure\n[  FAILED  ] Column.Slice"), log] {
        let report = read(&log);
        assert_eq!(failed(&report), ["Column.Slice fail"]);
        assert_eq!(message(&report, "Column.Slice").matches("Invalid __global__").count(), 1);
    }
}

#[test]
fn a_report_before_a_crash_or_a_cut_goes_to_the_test_that_had_started() {
    for (finding, status) in [(recorded("asan").as_str(), "error"), (RACE, "fail")] {
        for (start, id) in [("[ RUN      ] A.B\n", "A.B"), ("=== test session starts ===\nt.py::a ", "t.py::a")] {
            assert_eq!(statuses(&read(&format!("{start}{finding}\n"))), [format!("{id} {status}")]);
        }
    }
}

#[test]
fn a_leak_at_exit_is_not_hidden_by_a_failing_test() {
    let leak = recorded("lsan").replace("PASS", "");
    let report = read(&format!("{}{leak}", fixture("field/gtest.log")));
    assert!(message(&report, "(harness)").contains("LeakSanitizer"));
}

#[test]
fn captured_output_counts() {
    for file in ["passes.log", "passes.xml"] {
        let report = read(&fixture(&format!("pytest-consoles/{file}")));
        assert!(failed(&report).contains(&"tests/test_a.py::test_ub fail".to_owned()), "{file}");
        assert_eq!(message(&report, "tests/test_a.py::test_ub"), "k.c:3:5: runtime error: signed integer overflow");
    }
    let meson = format!(r#"{{"name": "scan", "result": "OK", "stdout": "", "stderr": "{UB}"}}"#);
    assert_eq!(statuses(&read(&meson)), ["scan fail"]);
    let of_suite = column_xml("").replace("</testsuite>", &format!("<system-err>{UB}</system-err></testsuite>"));
    assert_eq!(failed(&read(&of_suite)), ["(harness) fail"]);
    let flood = "chatter\n".repeat(20_000);
    assert_eq!(
        failed(&read(&column_xml(&format!("<system-out>{flood}{UB}\n{flood}</system-out>")))),
        ["Column.Slice fail"]
    );
}

#[test]
fn the_console_speaks_beside_a_report() {
    let (manifest, console) = (Manifest::default(), recorded("gtest-memcheck"));
    for xml in [column_xml(""), column_xml("<failure message='wrong sum'/>")] {
        for report in [read_run(&manifest, &[&xml], Some(&console)), read_run(&manifest, &[&xml, &console], None)] {
            assert_eq!(failed(&report), ["Column.Slice fail"]);
            assert!(message(&report, "Column.Slice").contains("slice_rows"));
        }
    }
    for unread in ["", "[doctest] run\n", "PASS\n"] {
        let console = format!("{unread}{}", recorded("racecheck"));
        assert_eq!(failed(&read_run(&manifest, &[&column_xml("")], Some(&console))), ["(harness) fail"]);
    }
}

#[test]
fn a_sanitizer_s_own_log_adds_only_what_it_found() {
    let beside = |log: &str| read_run(&Manifest::default(), &[&column_xml(""), log], None);
    let clean = beside("========= COMPUTE-SANITIZER\n========= ERROR SUMMARY: 0 errors\n");
    assert_eq!((clean.len(), clean.is_complete(), clean.selector.is_some()), (2, true, true));
    assert_eq!(failed(&beside(&recorded("racecheck"))), ["(harness) fail"]);
    assert!(!beside("========= COMPUTE-SANITIZER\n").is_complete());
}

#[test]
fn inside_ctest_a_report_needs_no_harness() {
    let mut consoles = Consoles::inside_ctest();
    recorded("racecheck").lines().for_each(|line| consoles.line(line).unwrap());
    assert_eq!(statuses(&consoles.finish().unwrap().unwrap().report), ["(harness) fail"]);
}
