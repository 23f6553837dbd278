use crate::formats::samples::{assert_no_prefix_is_complete, fixture, message, read, read_run, statuses};
use crate::model::{Manifest, Report, signature};

const HEADER: &str = "=== test session starts ===\ntimeout: 9.0s\ncollected 3 items\n\n";

fn recorded(name: &str) -> Report {
    read(&fixture(&format!("pytest-consoles/{name}.log")))
}

#[test]
fn pytorch_s_durations_are_read() {
    let log = fixture("field/timed.log");
    let report = read(&log);
    assert_eq!(
        statuses(&report),
        ["test_ops.py::test_add pass", "test_ops.py::test_mul fail", "test_ops.py::test_fp8 skip"]
    );
    assert!(report.is_complete() && !report.filtered);
    assert_eq!(report.devices[&None].seconds(1), Some(0.001));
    assert_no_prefix_is_complete(&log, "4.54s");
}

#[test]
fn an_exit_that_is_announced_after_the_totals_is_no_whole_run() {
    let log = "=== test session starts ===\ncollected 1 item\n\na.py::test_a PASSED\n\n=== 1 passed in 0.01s ===\n";
    assert!(read(log).is_complete());
    assert!(read(&format!("{log}!!!!! _pytest.outcomes.Exit: no GPU !!!!!\n")).problems[0].contains("no GPU"));
}

#[test]
fn reruns_subtests_and_native_tracebacks_are_read() {
    let report = recorded("pytorch-reruns");
    assert_eq!(
        statuses(&report),
        ["test_ops.py::test_add pass", "test_ops.py::test_mul fail", "test_ops.py::test_sub fail"]
    );
    assert!(report.is_complete());
    assert!(message(&report, "test_ops.py::test_mul").starts_with("AssertionError: assert 6 == 7\nTraceback"));
    assert!(message(&report, "test_ops.py::test_sub").contains(" ___\nAssertionError: assert ('fail' != 'fail' or 0)"));
}

#[test]
fn an_outcome_is_found_wherever_output_has_pushed_it() {
    let report = read(&format!(
        "{HEADER}t.py::T::a <- base.py ('RERUN', {{'yellow': True}}) [0.1s] [ 1%]\n\
         t.py::T::a <- base.py PASSED [0.1s] [ 1%]\n\
         t.py::b[x] y] PASSED [ 2%]\n\
         t.py::c[<Device 'a b'>] [W1 op.cpp:3] Warning: slow\n=== banner ===\nFAILED\nPASSED [0.2s] [ 3%]\nERROR\n\
         t.py::d no newlinePASSED\n\
         t.py::e SKIPPED [0.1s] (a reason that\nwraps) [ 5%]\n\
         t.py::f XFAIL (known) 12.5ms\n\
         === 4 passed, 1 skipped, 1 xfailed, 1 rerun in 1.0s ===\n"
    ));
    assert_eq!(
        statuses(&report),
        [
            "t.py::T::a flaky",
            "t.py::b[x] y] pass",
            "t.py::c[<Device 'a b'>] pass",
            "t.py::d pass",
            "t.py::e skip",
            "t.py::f xfail"
        ]
    );
    assert!(report.is_complete() && !report.filtered);
}

#[test]
fn a_failure_keeps_its_own_traceback() {
    let said = |name: &str| message(&read(&fixture(&format!("field/console-nan-{name}.log"))), "test_ops.py::test_exp");
    assert!(said("head").contains("Greatest absolute difference: nan"));
    assert_ne!(signature(&said("base")), signature(&said("head")));

    let quiet = message(&recorded("quiet"), "test_ops.py::TestGemm::test_tile[x.y]");
    assert!(
        quiet.starts_with("AssertionError: not close\n\nGreatest: x.y\n") && !quiet.contains("tile x.y"),
        "{quiet}"
    );

    let namesakes = read(&format!(
        "{HEADER}=== FAILURES ===\n_ t _\nE   first\n_ t _\nE   Failed: Timeout (>1.0s)\n\
         === short test summary info ===\nFAILED a.py::t\nFAILED b.py::t\n=== 2 failed in 1s ===\n"
    ));
    assert_eq!(statuses(&namesakes), ["a.py::t fail", "b.py::t timeout"]);
}

#[test]
fn a_crash_or_a_hang_names_the_test_that_had_started() {
    let segfault = "Fatal Python error: Segmentation fault";
    for (log, id, status, words) in [
        ("field/torch-abort", "test_ops.py::test_op[gather-f16]", "error", "Fatal Python error: Aborted"),
        ("pytest-consoles/segv", "test_ops.py::test_mul", "error", segfault),
        ("pytest-consoles/segv-uncaptured", "test_ops.py::test_mul", "error", "launching\nFatal Python error"),
        ("pytest-consoles/segv-in-teardown", "test_ops.py::test_add", "error", segfault),
        ("pytest-consoles/timeout-thread", "test_ops.py::test_mul", "timeout", "+++"),
        ("junit/pytest/pytest9-segv-no-xml.console", "(harness)", "error", segfault),
    ] {
        let report = read(&fixture(&format!("{log}.log")));
        assert_eq!(statuses(&report).last(), Some(&format!("{id} {status}")), "{log}");
        assert!(message(&report, id).starts_with(words) && !report.is_complete(), "{log}: {}", message(&report, id));
    }
}

#[test]
fn a_crashed_worker_s_test_is_an_error() {
    let report = recorded("segv-xdist");
    assert!(statuses(&report).contains(&"test_ops.py::test_mul error".to_owned()) && report.is_complete());
    assert!(message(&report, "test_ops.py::test_mul").contains("Segmentation fault"));
}

#[test]
fn of_tests_that_ran_at_once_none_is_blamed() {
    let log = format!("{HEADER}scheduling tests via LoadScheduling\nt.py::a\nt.py::b\n");
    assert_eq!(statuses(&read(&format!("{log}Killed\n"))), ["(harness) error"]);
    assert_eq!(
        statuses(&read(&format!("{log}[gw1] [ 50%] PASSED t.py::b\nKilled\n"))),
        ["t.py::b pass", "t.py::a error"]
    );
}

#[test]
fn a_session_after_a_crash_stands_by_itself() {
    let report = read(&format!(
        "{HEADER}t.py::a Fatal Python error: Aborted\nGot exit code -6 (SIGIOT)\nRetrying\n\
         {HEADER}t.py::a FAILED [ 9%]\n=== short test summary info ===\nFAILED t.py::a - nan\n=== 1 failed in 1s ===\n"
    ));
    assert_eq!(statuses(&report), ["t.py::a error", "t.py::a #2 fail"]);
    assert_eq!(message(&report, "t.py::a"), "Fatal Python error: Aborted\nGot exit code -6 (SIGIOT)");
    assert!(!report.is_complete());
}

#[test]
fn a_log_that_is_merely_cut_blames_nobody() {
    assert_eq!(statuses(&read(&format!("{HEADER}t.py::a PASSED [ 1%]\nt.py::b "))), ["t.py::a pass"]);
    let in_traceback = format!("{HEADER}t.py::a FAILED [ 1%]\n=== FAILURES ===\n_ a _\nE   CUDA error: out of memory");
    assert_eq!(statuses(&read(&in_traceback)), ["t.py::a fail"]);
}

fn headings(message: &str) -> Vec<&str> {
    message.lines().filter_map(|line| line.strip_prefix("___ ")?.strip_suffix(" ___")).collect()
}

#[test]
fn every_failed_subtest_is_a_part_of_the_message() {
    for log in ["subtests-9", "subtests-plugin", "subtests-plugin-dots", "subtests-plugin-xdist"] {
        let report = recorded(log);
        assert_eq!(statuses(&report), ["tests/test_s.py::test_sub fail", "tests/test_s.py::T::test_u fail"], "{log}");
        let said = message(&report, "tests/test_s.py::test_sub");
        assert_eq!(headings(&said), ["test_sub [msg] (i=1)", "test_sub [msg] (i=2)", "test_sub (<subtest>)"], "{log}");
        assert!(!said.contains("failed subtests") && report.is_complete(), "{log}");
    }
    let said = message(&read(&fixture("pytest-consoles/subtests-9.xml")), "tests/test_s.py::test_sub");
    assert!(said.contains("___ failure ___\nassert 2 == 0\n") && !said.contains("failed subtests"), "{said}");
}

#[test]
fn a_teardown_s_error_stands_beside_the_failure() {
    for file in ["passes.log", "passes.xml", "sugar.log", "sugar-verbose.log", "sugar-xdist.log"] {
        let report = read(&fixture(&format!("pytest-consoles/{file}")));
        let said = message(&report, "tests/test_a.py::test_both");
        assert_eq!(headings(&said), ["ERROR at teardown of test_both"], "{file}");
        assert!(said.starts_with("ValueError: both") && said.ends_with("RuntimeError: leaked"), "{file}: {said}");
        for case in ["test_both fail", "test_late error", "test_early error", "TestK::test_bad[a.b c] fail"] {
            assert!(statuses(&report).contains(&format!("tests/test_a.py::{case}")), "{file}: {case}");
        }
        assert!(report.is_complete(), "{file}");
    }
}

#[test]
fn pytest_sugar_names_every_test_only_when_verbose() {
    let (verbose, plain) = (recorded("sugar-verbose"), recorded("sugar"));
    for case in ["test_ok pass", "test_skip skip", "test_xf xfail", "test_xp xpass"] {
        assert!(statuses(&verbose).contains(&format!("tests/test_a.py::{case}")), "{case}");
    }
    assert_eq!((verbose.len(), verbose.filtered, plain.len(), plain.filtered), (9, false, 4, true));
    assert_no_prefix_is_complete(&fixture("pytest-consoles/sugar-verbose.log"), "3 passed");
}

#[test]
fn a_worker_s_dump_goes_to_the_test_that_it_names() {
    let (xml, log) = (fixture("pytest-consoles/two-crashes.xml"), fixture("pytest-consoles/two-crashes.log"));
    let swapped =
        log.replace("in test_abort", "in @").replace("in test_segv", "in test_abort").replace('@', "test_segv");
    assert!(message(&read(&swapped), "tests/test_c.py::test_segv").contains("error: Aborted"));
    let manifest = Manifest::default();
    for report in [read(&log), read_run(&manifest, &[&xml], Some(&log)), read_run(&manifest, &[&xml, &log], None)] {
        let said = message(&report, "tests/test_c.py::test_segv");
        assert!(said.contains("Segmentation fault\nCurrent thread") && !said.contains("Aborted"), "{said}");
    }
}

#[test]
fn a_line_that_two_workers_share_is_parted() {
    let report = recorded("glued-crash");
    assert_eq!(statuses(&report), ["tests/test_topk.py::test_small_k pass", "tests/test_topk.py::test_large_k error"]);
    assert!(message(&report, "tests/test_topk.py::test_large_k").contains("Segmentation fault"));

    let log = fixture("pytest-consoles/glued-progress.log").replace("\nPASSED tests/test_conv.py::test_depthwise", "");
    let report = read(&log);
    assert!(!message(&report, "tests/test_conv.py::test_winograd").contains("gw1"));
    assert_eq!(statuses(&report)[2], "tests/test_conv.py::test_depthwise pass");
}

#[test]
fn a_run_that_xdist_gave_up_is_incomplete() {
    let log = fixture("pytest-consoles/xdist-gives-up.log");
    assert!(read(&log).problems[0].contains("maximum crashed workers"));
    assert!(crate::formats::omission(&log, &Report::default()).unwrap().contains("xdist gave up"));
}

#[test]
fn a_crash_after_the_totals_goes_to_the_harness() {
    let dump = "Fatal Python error: Aborted\n\nCurrent thread 0x7f (most recent call first):\n  <no Python frame>";
    for words in ["ci.sh: line 1: 162 Segmentation fault      pytest -v", dump] {
        let report = read(&format!("{HEADER}t.py::a PASSED\n=== 1 passed in 1s ===\n{words}\nuploading\n"));
        assert_eq!((statuses(&report)[1].as_str(), report.is_complete()), ("(harness) error", false));
        assert!(message(&report, "(harness)").ends_with(words.lines().last().unwrap()));
    }
}

#[test]
fn a_child_s_output_belongs_to_an_exception_that_says_only_its_exit_code() {
    let said = |exception: &str| {
        let log = format!(
            "=== test session starts ===\nt.py::test_a FAILED [100%]\n=== FAILURES ===\n___ test_a ___\n>   run()\n\
             E   {exception}\n--- Captured stderr call ---\nImportError: no torch\n=== 1 failed in 0.1s ===\n"
        );
        message(&read(&log), "t.py::test_a")
    };
    assert!(said("subprocess.CalledProcessError: Command 'x' returned non-zero exit status 1.").ends_with("no torch"));
    assert!(!said("ValueError: off").contains("no torch"));
}

#[test]
fn a_subtest_or_a_teardown_that_fails_as_expected_makes_no_xpass() {
    let lines = ["sub XPASS", "sub SUBXFAIL(i=2)", "sub XPASS", "leak XPASS", "leak XFAIL", "fixed XPASS"];
    let progress = lines.map(|line| format!("a.py::test_{line} (why) [100%]\n")).concat();
    let report = read(&format!(
        "=== test session starts ===\ncollected 3 items\n\n{progress}\n=== 2 xfailed, 4 xpassed in 0.6s ===\n"
    ));
    assert_eq!(statuses(&report), ["a.py::test_sub xfail", "a.py::test_leak xfail", "a.py::test_fixed xpass"]);
    assert!(report.is_complete() && !report.failures_only);
}
