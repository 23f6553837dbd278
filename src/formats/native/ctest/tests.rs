use crate::formats::tests::{cases, fixture, message, read_text, statuses};

#[test]
fn a_green_log_is_complete_and_each_call_counts() {
    let green = fixture("field/ctest.log");
    let report = read_text(&green);
    assert_eq!(statuses(&report), ["scan_f32 pass", "sort_pairs pass", "reduce_f16 pass"]);
    assert!(report.is_complete() && !report.filtered);
    let calls = read_text(&format!("{green}Test project /b\nNo tests were found!!!\n+ make\n{green}"));
    assert_eq!((calls.len(), calls.is_complete()), (6, true));
    assert!(!read_text(&format!("Test project /b\n    Start 1: a\n{green}")).is_complete());
}

#[test]
fn every_ending_has_its_status_however_the_output_is_shown() {
    let sorted = |name: &str, wanted: fn(&String) -> bool| {
        let mut all = statuses(&read_text(&fixture(name)));
        all.retain(wanted);
        all.sort();
        all
    };
    let expected = [
        "abort error",
        "abort: Gemm.Tile error",
        "fail fail",
        "fail: Gemm.Tile fail",
        "fail: Small/Odd.Fits/0 fail",
        "fail: Small/Size (unnamed) error",
        "good pass",
        "hang timeout",
        "hang: Gemm.Tile timeout",
        "missing error",
        "off skip",
        "regex fail",
        "second try fail",
        "segv error",
        "segv: Gemm.Tile error",
        "skipped skip",
    ];
    assert_eq!(sorted("consoles/ctest-on-failure.log", |_| true), expected);
    let is_outer_or_red = |case: &String| !case.contains(": ") || !(case.ends_with("pass") || case.ends_with("skip"));
    assert_eq!(sorted("consoles/ctest-verbose-parallel.log", is_outer_or_red), expected);
    assert_eq!(sorted("consoles/ctest-verbose-parallel.log", |case| case.starts_with("good: ")).len(), 6);
}

#[test]
fn a_message_is_the_output_of_its_own_test() {
    for name in ["consoles/ctest-on-failure.log", "consoles/ctest-verbose-parallel.log"] {
        let report = read_text(&fixture(name));
        assert_eq!(message(&report, "second try"), "first try");
        assert_eq!(message(&report, "regex"), "Required regular expression not found. Regex=[right\n3: wrong");
        assert!(message(&report, "abort: Gemm.Tile").contains("tile does not fit"));
        assert!(message(&report, "segv: Gemm.Tile").contains("SIGSEGV"));
        assert!(!message(&report, "segv").contains("tile does not fit") && report.is_complete());
    }
}

#[test]
fn output_that_is_printed_twice_counts_once() {
    let report = read_text(&fixture("consoles/ctest-both.log"));
    assert_eq!(statuses(&report).iter().filter(|case| case.contains("Gemm.Tile")).count(), 1);
    assert!(report.is_complete());
}

#[test]
fn a_pass_after_a_failure_is_flaky() {
    let report = read_text(&fixture("consoles/ctest-repeat.log"));
    assert_eq!(statuses(&report), ["regex fail", "second try flaky"]);
    assert!(report.is_complete());
    let newer = read_text(&fixture("junit/ctest/ctest4.5-opencl.console.log"));
    assert_eq!((newer.len(), newer.is_complete()), (17, true));
}

#[test]
fn an_inner_harness_hides_no_test_and_makes_no_lane() {
    let report = read_text(&fixture("field/ctest-mixed-head.log"));
    let tanh = "test-backend-ops: SYCL0: TANH(type=f16,ne_a=[8,2,2,2],v=0) fail";
    assert_eq!(statuses(&report), ["test-alloc pass", "test-quantize-rows fail", "test-backend-ops fail", tanh]);
    assert!(report.is_complete() && !report.filtered && report.devices.keys().eq([&None]));
}

#[test]
fn a_silent_crash_does_not_take_later_output() {
    let [base, head] = ["base", "head"].map(|side| read_text(&fixture(&format!("field/ctest-crash-{side}.log"))));
    let pad = "test-backend-ops: SYCL0: PAD(type=f32,ne_a=[16,16,1,1])";
    assert_eq!(message(&base, pad), message(&head, pad));
    assert!(statuses(&base).contains(&format!("{pad} error")) && base.is_complete());
}

#[test]
fn a_discovered_gtest_is_one_case() {
    let report = read_text(
        "1/1 Test #1: A.B ...***Exception: SegFault  0.01 sec\nNote: Google Test filter = A.B\n\
         [ RUN      ] A.B\n\n0% tests passed, 1 tests failed out of 1\n",
    );
    assert_eq!((statuses(&report), report.is_complete()), (vec!["A.B error".to_owned()], true));
}

#[test]
fn missing_results_make_the_run_incomplete() {
    assert!(read_text(&fixture("consoles/ctest-stop-on-failure.log")).problems[0].contains("had 10 tests"));
    let tail =
        read_text("50% tests passed, 1 tests failed out of 2\nThe following tests FAILED:\n\t 2 - b (Timeout)  gpu\n");
    assert_eq!((statuses(&tail), tail.is_complete()), (vec!["b timeout".to_owned()], false));
}

#[test]
fn a_windows_crash_takes_one_line_or_two() {
    for line_break in ["", "\n"] {
        let report = read_text(&format!(
            "1/1 Test #1: a ...Exit code 0xc0000409{line_break}***Exception:   0.03 sec\nboom\n\
             0% tests passed, 1 tests failed out of 1\n"
        ));
        assert_eq!((statuses(&report), report.is_complete()), (vec!["a error".to_owned()], true));
        assert_eq!(message(&report, "a"), "Exit code 0xc0000409\nboom");
    }
}

#[test]
fn neither_a_pass_nor_a_skip_hides_an_inner_failure() {
    let inner: String = fixture("field/gtest.log").lines().map(|line| format!("1: {line}\n")).collect();
    for result in ["   Passed", "***Skipped"] {
        let report = read_text(&format!(
            "    Start 1: a\n{inner}1/1 Test #1: a ...{result}  0.1 sec\n100% tests passed, 0 tests failed out of 1\n"
        ));
        assert!(statuses(&report).contains(&"a: Gemm.Tile fail".to_owned()), "{result}");
    }
}

#[test]
fn a_ctest_that_is_killed_blames_only_a_test_that_ran_alone() {
    let victims = |running: &str| statuses(&read_text(&format!("Test project /b\n{running}Segmentation fault\n")));
    assert_eq!(victims("    Start 1: a\n"), ["a error"]);
    assert_eq!(victims("    Start 1: a\n1: [ RUN      ] A.B\n"), ["a: A.B error"]);
    assert_eq!(victims("    Start 1: a\n    Start 2: b\n"), ["(harness) error"]);
}

#[test]
fn what_ctest_says_before_a_test_is_no_part_of_its_message() {
    let log = "Test project /b\ntest 1\n    Start 1: a\n\n1: Test command: /b/a --fail-fast\n1: Working Directory: /b\n\
               1: Test timeout computed to be: 10\n1: mismatch\n1/1 Test #1: a ....***Failed    0.00 sec\n";
    assert_eq!(message(&read_text(log), "a"), "mismatch");
}

#[test]
fn what_ctest_says_on_stderr_changes_nothing_wherever_it_lands() {
    let stderr = "Errors while running CTest\n\
                  Output from these tests are in: /b/Testing/Temporary/LastTest.log\n\
                  Use \"--rerun-failed --output-on-failure\" to re-run the failed cases verbosely.\n";
    for name in ["ctest-on-failure.log", "ctest-verbose-parallel.log"] {
        let log = fixture(&format!("consoles/{name}"));
        let expected = cases(&read_text(&log));
        assert!(expected.iter().any(|(_, case)| !case.detail.message.is_empty()));
        for (end, _) in log.match_indices('\n') {
            let (before, after) = log.split_at(end + 1);
            assert_eq!(cases(&read_text(&format!("{before}{stderr}{after}"))), expected, "{name}, after {before}");
        }
    }
}
