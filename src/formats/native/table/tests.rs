use crate::formats::Reading;
use crate::formats::samples::{assert_no_prefix_is_complete, fixture, message, read, statuses};
use crate::model::{Report, Settings};

fn sample(name: &str) -> String {
    fixture(&format!("harnesses/{name}.log"))
}

fn read_as(format: Option<&str>, settings: &str, log: &str) -> Report {
    let mut reading = Reading::new(format, &Settings::parse(settings).read.unwrap()).unwrap();
    reading.add("log", log.as_bytes()).unwrap();
    reading.finish().unwrap()
}

#[test]
fn each_harness_is_read_alone_by_format_after_another_and_inside_ctest() {
    let mut all = (String::new(), 0);
    for (name, cases, failure, words) in [
        ("benchdnn", 5, "--matmul --engine=gpu --dt=bf16:bf16:bf16 64x112:112x56", "rdiff:    1.25\nFAILED (errors:2"),
        ("clblast", 3, "DSCAL", "n=4096 incx=7"),
        ("magma", 4, "dgetrf_gpu 2750 2750", "7.93e-05   failed"),
        ("igt", 4, "map-twice", "first[0] == second[0]"),
        ("nccl-tests", 4, "16777216 float sum", "384"),
        ("julia", 5, "Overall: core/texture", "fetched == wanted"),
    ] {
        let log = sample(name);
        for report in [read(&log), read_as(Some(name), "", &log)] {
            assert_eq!((report.len(), &report.problems), (cases, &Vec::new()), "{name}");
            assert!(statuses(&report).contains(&format!("{failure} fail")), "{:?}", statuses(&report));
            assert!(message(&report, failure).contains(words), "{}", message(&report, failure));
        }
        let numbered: String = log.lines().map(|line| format!("1: {line}\n")).collect();
        let ctest = format!(
            "    Start 1: t\n{numbered}1/1 Test #1: t ...***Failed 1 sec\n0% tests passed, 1 tests failed out of 1\n"
        );
        assert!(statuses(&read(&ctest)).contains(&format!("t: {failure} fail")), "{name}");
        all = (all.0 + &log, all.1 + cases);
    }
    let together = read(&all.0);
    assert_eq!((together.len(), together.problems), (all.1, Vec::new()));
}

#[test]
fn a_cut_or_a_crash_is_never_complete() {
    // A log of `0:PASS` alone is a plain program's.
    assert_no_prefix_is_complete(&format!("[ 0][0] exp_f32: 1\n{}", sample("benchdnn")), "failed:1");
    assert_no_prefix_is_complete(&sample("nccl-tests"), "2 FAILED");
    for (name, cut_after, victim) in [
        ("benchdnn", "32x80:80x40", "(harness)"),
        ("clblast", "::::::::X", "DSCAL"),
        ("magma", "2.74e-18   ok", "(harness)"),
        ("igt", "subtest: map-twice", "map-twice"),
        ("nccl-tests", "524288     float     sum      -1", "2097152 float sum"),
    ] {
        let log = sample(name);
        let cut = &log[..log.find(cut_after).unwrap() + cut_after.len()];
        assert!(name == "magma" || !read(cut).is_complete(), "{name}");
        let report = read(&format!("{cut}\nSegmentation fault (core dumped)\n"));
        let red: Vec<_> = statuses(&report).into_iter().filter(|case| !case.ends_with(" pass")).collect();
        assert_eq!((red, report.is_complete()), (vec![format!("{victim} error")], false));
    }
}

#[test]
fn benchdnn_s_ids_have_no_index_time_or_implementation_and_its_recap_adds_nothing() {
    let results = "0:PASSED (12 ms) __REPRO: --engine=gpu --impl=jit:ir --conv ic1\n\
                   1:UNIMPLEMENTED (0 ms) __REPRO: --conv ic2\n2:MISTRUSTED __REPRO: --conv ic3\n\
                   3:SKIPPED (Invalid case) (1 ms) __REPRO: --conv ic4\n4:UNTESTED_FAILED __REPRO: --conv ic5\n\
                   = Failed cases summary (--summary=no-failures to disable) =\n1:UNIMPLEMENTED (0 ms) __REPRO: --conv ic2\n";
    let totals = |failed| format!("{results}tests:5 passed:1 skipped:1 invalid_arguments:0 failed:{failed} listed:0\n");
    let report = read(&totals(2));
    assert_eq!(
        statuses(&report),
        ["--engine=gpu --conv ic1 pass", "--conv ic2 fail", "--conv ic3 pass", "--conv ic4 skip", "--conv ic5 fail"]
    );
    assert_eq!((report.devices[&None].seconds(0), report.is_complete()), (Some(0.012), true));
    assert!(read(&totals(3)).problems[0].contains("counts 3 failed, but the log names 2"));
}

#[test]
fn clblast_skips_a_routine_only_if_nothing_in_it_passed_or_failed() {
    let routine = |name: &str, rest: &str| {
        format!("* Running on OpenCL device 'G'.\n* Starting tests for the '{name}' routine.\n{rest}\n")
    };
    let counts = |failed| format!("   0 test(s) passed\n   4 test(s) skipped\n   {failed} test(s) failed");
    let log = routine("HAXPY", "* All tests skipped: Unsupported precision") + &routine("SROT", &counts(0));
    assert_eq!(statuses(&read(&(log + &routine("DROT", &counts(3))))), ["HAXPY skip", "SROT skip", "DROT fail"]);
}

#[test]
fn magma_s_ids_have_the_options_and_repeats_stay_apart() {
    let report = read(
        "% MAGMA 2.9.0 svn\n% Usage: ./testing_sgemm [options]\n% transA = Transpose, transB = No transpose\n\
         \x20  10    20    30      0.50 (   0.02)     ---   (  ---  )    1.1e-08        ---    ok\n\
         \x20  10    20    30       inf (   0.00)     ---   (  ---  )        nan        ---    failed\n\
         % MAGMA 2.9.0 svn\n% Usage: ./testing_sgesvd [options]\n\
         \x20  NS        5     7      ---     0.0100     1.0e-07   yes   ok       4 min\n\
         \x20   9     9      0.50 (   0.02)     ---   (  ---  )       ---\n",
    );
    let gemm = "sgemm transA = Transpose, transB = No transpose 10 20 30";
    assert_eq!(
        statuses(&report),
        [&format!("{gemm} pass"), &format!("{gemm} #2 fail"), "sgesvd NS 5 7 pass", "sgesvd 9 9 skip"]
    );
}

#[test]
fn igt_has_dynamic_subtests_crashes_and_programs_without_subtests() {
    let report = read(
        "IGT-Version: 2.0\nStarting subtest: flip\nStarting dynamic subtest: pipe-A\n\
         Dynamic subtest pipe-A: SUCCESS (0.1s)\nStarting dynamic subtest: pipe-B\nReceived signal SIGSEGV.\n\
         Dynamic subtest pipe-B: CRASH (0.2s)\nSubtest flip: FAIL (0.3s)\nSubtest old: SKIP\n\
         Starting subtest: hang\nSubtest hang: TIMEOUT (9.0s)\nIGT-Version: 2.0\nTest gem_x failed.\nFAIL (0.1s)\n",
    );
    let expected = ["flip: pipe-A pass", "flip: pipe-B error", "flip fail", "old skip", "hang timeout", "igt fail"];
    assert_eq!((statuses(&report), report.is_complete()), (expected.map(String::from).to_vec(), true));
    let in_fixture = read("IGT-Version: 2.0\nSubtest a: SUCCESS (0.1s)\nTest gem_x failed.\n");
    assert_eq!(statuses(&in_fixture), ["a pass", "(harness) error"]);
}

#[test]
fn nccl_tests_rows_are_read_in_every_layout() {
    let run = |rows: &str, verdict: &str| {
        read(&format!(
            "# Collective test starting: p\n# nThread 1 nGpus 2\n{rows}\n# Out of bounds values : {verdict}\n"
        ))
    };
    for (row, case) in [
        ("8 2 float none -1  9.1 0.00 0.00 0  9.2 0.00 0.00 N/A", "p 8 float none pass"),
        ("8 2 float none -1  9.1 0.00 0.00 N/A  9.2 0.00 0.00 N/A", "p 8 float none skip"),
        ("8 2 int8 sum 0  12345 0.00 0.00 0  12345 0.00 0.00 0", "p 8 int8 sum 0 pass"),
        ("8 2 half sum 1  9.1 0.00 0.00 0  9.2 0.00 0.00 1.04858e+06", "p 8 half sum 1 fail"),
        ("8 2 half sum -1  9.1 0.00 0.00 3  9.2 0.00 0.00 N/A", "p 8 half sum fail"),
        ("8 2 float  9.1 0.00 0.00 0e+00  9.2 0.00 0.00 2e-07", "p 8 float pass"),
        ("8 2 float sum -1  9.1 0.0 0.0 0 1.0 2.0 2.0 0.5  9.2 0.0 0.0 7 1.0 2.0 2.0 0.5", "p 8 float sum fail"),
        ("8 2 float sum -1node:7:7 [0] NCCL INFO Connected\n  9.1 0.00 0.00 0  9.2 0.00 0.00 0", "p 8 float sum pass"),
    ] {
        assert_eq!(statuses(&run(row, "0 OK")), [case], "{row}");
    }
    let small_error = "8 2 float sum  9.1 0.00 0.00 4e-02  9.2 0.00 0.00 4e-02";
    assert!(!run(small_error, "2 FAILED").is_complete());
    assert_eq!(statuses(&run(small_error, "0 OK\n# Avg bus bandwidth    : 1.5 FAILED"))[1], "p Avg bus bandwidth fail");
}

#[test]
fn the_settings_describe_another_harness() {
    let settings = r"[[read.harness]]
        name = 'kcheck'
        first = '^kcheck v\d'
        start = '^-> (\S+)'
        pass = '^good in (?<ms>\d+) ms'
        fail = '^bad'
        end = '^(?<failed>\d+) bad of (?<total>\d+)'";
    let log = "kcheck v2\n-> scan\ngood in 5 ms\n-> sort\nkey 7 is out of order\nbad\n1 bad of 2\n";
    for format in [None, Some("custom")] {
        let report = read_as(format, settings, log);
        assert_eq!(statuses(&report), ["scan pass", "sort fail"]);
        assert_eq!((message(&report, "sort").as_str(), report.is_complete()), ("key 7 is out of order\nbad", true));
    }
    assert!(!read_as(None, settings, &log.replace("of 2", "of 3")).is_complete());
}
