use super::*;

const HEADER: &str = "Benchmark        Time             CPU   Iterations\n";

#[test]
fn json_and_console_give_the_same_cases() {
    let expected: [&str; 13] = [
        "copy/8: 8 µs",
        "copy/64: 64 µs",
        "uneven: 2 ms",
        "reduce_mean: 2.5 s",
        "gemm<unsigned int, 4>/threads:1: 40 ns",
        "twin/iterations:1/manual_time: 100 µs",
        "twin/iterations:3/manual_time: 300 µs",
        "spin: 291.6 ns",
        "spin_median: 291.6 ns",
        "idle: pass",
        "broken: fail",
        "fp8: skip",
        "lines: fail",
    ];
    assert_eq!(results(&read(&fixture("google-1.9.json"))), expected);
    assert_eq!(results(&read_together(&["google-1.9.log", "google-1.9.json"])), expected);
    let console: Report = read(&fixture("google-1.9.log"));
    assert_eq!(results(&console), expected.map(|result| result.replace("291.6", "292")));
    assert_eq!(message(&console, "broken"), "launch failed: 'too many resources'");
    assert_eq!(message(&console, "lines"), "nvrtc failed\nline 3: no such type");
    for older in ["google-1.7.json", "google-1.7.log"] {
        assert_eq!(ids(&read(&fixture(older))), ids(&console)[..11], "{older}");
    }
}

#[test]
fn a_benchmark_may_be_named_like_a_statistic() {
    let rows: &str =
        "sum  1 us  1 us  70\nsum_mean  2 us  2 us  35\nsum_median  7 us  7 us  10\nsum_stddev  5 us  5 us  14\n";
    assert_eq!(ids(&read(&format!("{HEADER}{rows}"))), ["sum", "sum_mean", "sum_median", "sum_stddev"]);
}

/// Model-written, in the manner of versions before 1.5.
#[test]
fn old_json_marks_no_statistics_and_has_the_nan_of_c() {
    let json: &str = r#"{"context": {"num_cpus": 2}, "benchmarks": [
        {"name": "a_mean", "real_time": 5, "time_unit": "ms", "skipped": 3.0, "ratio": -nan},
        {"name": "a_stddev", "real_time": 1, "time_unit": "ms"}, {"name": "b", "real_time": inf, "time_unit": "ns"}]}"#;
    assert_eq!(results(&read(json)), ["a: 5 ms", "b: pass"]);
}

#[test]
fn a_cut_shows_unless_it_is_between_two_benchmarks() {
    let log: String = fixture("google-h200.log");
    assert_eq!(results(&read(&log)), ["saxpy/f32: 68 µs", "launch: 5.27 µs"]);
    assert_no_prefix_is_complete(&log[..log.find("manual_time_stddev").unwrap() + 50], " us");
    let second: usize = log.find("launch").unwrap();
    for cut in second + 1..log.rfind("_stddev").unwrap() {
        assert!(!read(&log[..cut]).is_complete(), "cut at {cut}");
    }
    assert!(!read(&format!("{HEADER}a  1 us  1 us  70\nb     12.5 us   1\n")).is_complete());
}

#[test]
fn a_crash_goes_to_the_harness_with_its_last_words() {
    let words: &str = "terminate called after throwing an instance of 'thrust::system_error'\nAborted (core dumped)";
    let report: Report = read(&format!("{}{words}\n", fixture("google-h200.log")));
    assert_eq!(results(&report)[2..], ["(harness): error"]);
    assert_eq!((message(&report, "(harness)").as_str(), report.is_complete()), (words, false));
}

#[test]
fn two_processes_are_never_one_median() {
    let log: String = format!("{HEADER}a  1 us  1 us  70\n{HEADER}a  3 us  3 us  70\n");
    assert_eq!(results(&read(&log)), ["a: 1 µs", "a #2: 3 µs"]);
}

#[test]
fn new_columns_of_counters_are_no_new_process() {
    let log: String =
        format!("{HEADER}a/real_time  1 us  1 us  70\n{} flops\na  3 us  3 us  70  9G\n", HEADER.trim_end());
    assert_eq!(results(&read(&log)), ["a/real_time: 1 µs", "a: 3 µs"]);
}

#[test]
fn a_script_that_writes_several_files_is_not_filtered() {
    assert_eq!(read_together(&["google-1.9.json", "google-1.9.log"]).selector, Some(Selector::GoogleBenchmark));
    assert_eq!(read_together(&["google-1.9.json", "google-1.7.json"]).selector, None);
}
