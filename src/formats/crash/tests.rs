use crate::formats::samples::{fixture, message, read, read_run, statuses};
use crate::model::{Manifest, signature};

const GGML: &str = "Testing 1 devices\n\nBackend 1/1: CUDA0\n  Device description: T10\n  A(n=1): OK\n";
const PYTEST: &str = "=== test session starts ===\ncollected 2 items\nt.py::a PASSED [ 50%]\nt.py::b ";
const GREEN: &str = "<testsuite><testcase name='a'/></testsuite>";
const RED: &str = "<testsuite><testcase name='a'><failure/></testcase></testsuite>";

fn exited(code: i32, log_tail: &str) -> Manifest {
    Manifest { exit_code: Some(code), log_tail: Some(log_tail.to_owned()), ..Manifest::default() }
}

#[test]
fn an_abort_in_backend_ops_goes_to_the_named_case_or_else_the_harness() {
    let (assertion, lost) = ("a.cu:8: GGML_ASSERT(rows > 0) failed", "vk::Queue::submit: ErrorDeviceLost");
    for (end, victim, said) in [
        (format!("  B(n=1): {assertion}"), "B(n=1)", assertion),
        (format!("{assertion}\n  B(n=1): "), "B(n=1)", assertion),
        ("  B(n=1): Aborted (core dumped)\nnext program OK".to_owned(), "B(n=1)", "Aborted (core dumped)"),
        ("  B(n=1): ".to_owned(), "B(n=1)", "the program ended early"),
        (assertion.to_owned(), "(harness)", assertion),
        (lost.to_owned(), "(harness)", lost),
    ] {
        let report = read(&format!("{GGML}{end}"));
        assert_eq!(statuses(&report), ["A(n=1) pass".to_owned(), format!("{victim} error")], "{end}");
        assert_eq!((message(&report, victim).as_str(), report.devices.len()), (said, 1));
        assert!(!report.is_complete());
    }
    assert_eq!(statuses(&read(GGML)), ["A(n=1) pass"]);
}

#[test]
fn each_crash_in_a_log_or_among_files_is_kept() {
    let crashed = format!("{GGML}  B(n=1): Segmentation fault\n");
    for report in [read(&crashed.repeat(2)), read_run(&Manifest::default(), &[&crashed, &crashed], None)] {
        assert_eq!(statuses(&report), ["A(n=1) pass", "B(n=1) error", "A(n=1) #2 pass", "B(n=1) #2 error"]);
    }
}

#[test]
fn the_signal_does_not_make_two_aborts_alike() {
    let said = |words: &str| message(&read_run(&exited(134, ""), &[&format!("{GGML}{words}")], None), "(harness)");
    assert_ne!(signature(&said("GGML_ASSERT(rows) failed")), signature(&said("GGML_ASSERT(columns) failed")));
}

#[test]
fn the_command_s_ending_is_the_reason_for_a_silent_stop() {
    let timed_out = Manifest { timed_out_after: Some(60.0), ..Manifest::default() };
    for (manifest, status, said) in [
        (exited(137, ""), "error", "SIGKILL (signal 9)"),
        (exited(0xC000_0005_u32.cast_signed(), ""), "error", "crashed with status 0xC0000005"),
        (exited(1, ""), "error", "exit code 1"),
        (exited(124, ""), "timeout", "timed out (exit code 124)"),
        (timed_out, "timeout", "timed out after 60 s"),
    ] {
        let report = read_run(&manifest, &[PYTEST], None);
        assert_eq!(statuses(&report), ["t.py::a pass".to_owned(), format!("t.py::b {status}")]);
        assert_eq!(message(&report, "t.py::b"), said);
    }
    assert_eq!(statuses(&read_run(&exited(130, ""), &[PYTEST], None)), ["t.py::a pass"]);
}

#[test]
fn the_console_names_the_victim_that_a_report_lacks() {
    let cut = "<testsuite><testcase name='a'/><testc";
    for (code, report) in [(139, cut), (1, cut), (139, GREEN)] {
        assert_eq!(statuses(&read_run(&exited(code, ""), &[report], Some(PYTEST))), ["a pass", "t.py::b error"]);
    }
}

#[test]
fn a_crash_after_the_last_test_goes_to_the_harness() {
    let report = read_run(&exited(139, "E  CUDA error: out of memory\n1 failed"), &[RED], None);
    assert_eq!(statuses(&report), ["a fail", "(harness) error"]);
    assert_eq!((message(&report, "(harness)").as_str(), report.is_complete()), ("SIGSEGV (signal 11)", false));
}

#[test]
fn an_ordinary_failure_is_no_crash() {
    let report = read_run(&exited(8, "test 1: Segmentation fault"), &[RED], Some(PYTEST));
    assert_eq!((statuses(&report), report.is_complete()), (vec!["a fail".to_owned()], true));
    assert_eq!(read_run(&exited(2, "a.c:1: error: expected ';'"), &[], None).len(), 0);
}

#[test]
fn a_crash_that_a_wrapper_hides_shows_in_the_last_words() {
    let report = read_run(&exited(2, "starting\nmake: *** [check] Segmentation fault"), &[], None);
    assert_eq!(message(&report, "(harness)"), "exit code 2\nmake: *** [check] Segmentation fault");
}

#[test]
fn a_crash_that_the_harness_recorded_is_not_counted_twice() {
    let xml = fixture("junit/catch2/catch3.16-segv.xml");
    assert_eq!(statuses(&read_run(&exited(139, ""), &[&xml], None)), statuses(&read(&xml)));
}

#[test]
fn a_table_has_one_device_whoever_skips_and_however_it_ends() {
    let row = |backend: &str, supported: u8| format!("\"{backend}\",\"A\",\"n=1\",\"test\",\"{supported}\",\"\"\n");
    let header = "\"backend_name\",\"op_name\",\"op_params\",\"test_mode\",\"supported\",\"error_message\"\n";
    let rows = [("CPU", 0), ("BLAS, BLAS, CPU", 0), ("BLAS", 1), ("CPU, CPU", 0)]
        .map(|(name, supported)| row(name, supported));
    let table = format!("{header}{}", rows.concat());
    let aborted = read(&format!("{table}a.c:1: GGML_ASSERT(x) failed\n"));
    for (report, cases) in [(read(&table), 4), (aborted, 5), (read_run(&exited(139, ""), &[&table], None), 5)] {
        assert_eq!(Vec::from_iter(report.devices.keys()), [&Some("BLAS".to_owned())]);
        assert_eq!((report.len(), report.is_complete()), (cases, cases == 4));
    }
    assert_eq!(read(&format!("{header}{}{}", row("CUDA0", 1), row("CUDA1, CUDA1", 0))).devices.len(), 2);
}
