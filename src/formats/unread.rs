//! Consoles that we know and do not read. They print PASS and FAIL too, and must not be taken for a plain program's.

use super::file_report::FileReport;
use super::{Fault, Harness};
use crate::model::Status;
use regex::RegexSet;
use std::sync::LazyLock;

/// A line that gives a console away, and what the user is told.
type Signs = [(&'static str, &'static str)];

const CONSOLES: &Signs = &[
    (
        r"^@{0,2}[\w.~+-]*//\S*:\S+ +(?:\(cached\) )?(?:PASSED|FAILED|TIMEOUT|FLAKY|NO STATUS)|^Executed \d+ out of \d+ tests?:|^=+ Test output for \S*//|^(?:FAIL|TIMEOUT): \S*//\S*:",
        "Bazel's console output; use the test.xml files that it writes under bazel-testlogs",
    ),
    (
        r" is a Catch2? v\S+ host application|^Randomness seeded to: \d|^All tests passed \(\d+ assertion|^test cases: +\d+ \|",
        "Catch2's console output; run it with -r junit::out=FILE",
    ),
    (r"^Running tests under Python \d", "absltest's console output; run it with --xml_output_file=FILE"),
    (r"^Start testing: \w{3} \d\d ", "ctest's LastTest.log; keep its console, or run it with --output-junit FILE"),
    (r"^\[doctest\] ", "doctest's console output; run it with --reporters=junit --out=FILE"),
    (
        r"^Running \d+ test cases?\.\.\.$|^\*\*\* (?:No errors|\d+ failures? (?:is|are)) detected",
        "Boost.Test's console output; run it with --logger=JUNIT,all,FILE",
    ),
    (
        r"^Nextest run ID|^Starting \d+ tests? across \d+ binar|^(?:PASS|FAIL) \[ *[\d.]+s\] ",
        "nextest's console output; set `junit.path` in its profile",
    ),
    (
        r"^test result: (?:ok|FAILED)\. \d+ passed|^test \S+ \.\.\. (?:ok|FAILED)$",
        "`cargo test`'s console output; run cargo nextest, with `junit.path` in its profile",
    ),
    (
        r"^Full log written to |^\d+/\d+ .+ (?:OK|FAIL|SKIP|ERROR|TIMEOUT|EXPECTEDFAIL|UNEXPECTEDPASS) +\d+\.\d+s\b",
        "Meson's console output; use meson-logs/testlog.json",
    ),
    (r"^Running dEQP on ", "deqp-runner's console output; use its results.csv"),
    (r"^\[\d+/\d+\] (?:skip|pass|warn|fail|crash): \d+", "piglit's console output; run it with -b junit"),
    (
        r"^=== RUN +Test|^--- (?:PASS|FAIL): \S+ \([\d.]+s\)$",
        "`go test`'s console output; run it with gotestsum --junitfile FILE",
    ),
];

const FRAGMENTS: &Signs = &[
    (
        r"^\S+\.py::\S.* (?:PASSED|FAILED)\b|^(?:\[gw\d+\] .*)?(?:PASSED|FAILED) \S+\.py::",
        "a part of pytest's console output; keep all of it, or run pytest with --junitxml FILE",
    ),
    (r"^\d+/\d+ backends passed$", "the end of test-backend-ops' console output; keep all of it"),
    (r"^(?:PASSED|FAILED) (?:\d+ of \d+ )?sub-tests?\.$", "the end of OpenCL-CTS' console output; keep all of it"),
    (r"^The following tests FAILED:$", "the end of ctest's console output; keep all of it"),
    (r"^FAILED \((?:failures|errors)=\d", "the end of unittest's console output; keep all of it"),
];

fn compile(signs: &Signs) -> RegexSet {
    RegexSet::new(signs.iter().map(|(sign, _)| sign)).expect("fixed patterns")
}

fn advice(signs: &Signs, compiled: &RegexSet, line: &str) -> Option<&'static str> {
    compiled.is_match(line).then(|| compiled.matches(line).iter().next())?.map(|index| signs[index].1)
}

/// Whose console a line is from, and how to get a report instead.
fn console(line: &str) -> Option<&'static str> {
    static COMPILED: LazyLock<RegexSet> = LazyLock::new(|| compile(CONSOLES));
    advice(CONSOLES, &COMPILED, line)
}

/// The same for a console that we do read, but only from its first line.
fn fragment(line: &str) -> Option<&'static str> {
    static COMPILED: LazyLock<RegexSet> = LazyLock::new(|| compile(FRAGMENTS));
    advice(FRAGMENTS, &COMPILED, line)
}

/// The advice for each such console that a log has.
#[derive(Default)]
pub struct Unread {
    /// It comes first, so a harness that follows may be one of its tests.
    outer: Option<&'static str>,
    later: Option<&'static str>,
    fragment: Option<&'static str>,
    /// A line outside any harness says only that something failed, as a plain program's verdict does.
    has_stray_failure: bool,
}

impl Unread {
    pub fn line_before_harness(&mut self, line: &str) {
        self.outer = self.outer.or_else(|| console(line));
        self.fragment = self.fragment.or_else(|| fragment(line));
    }

    pub fn line_after_harness(&mut self, line: &str) {
        self.later = self.later.or_else(|| console(line));
    }

    pub fn line_outside_harness(&mut self, line: &str) {
        self.has_stray_failure |= matches!(line, "FAIL" | "FAILED");
    }

    /// For a log with no harness that we read.
    pub fn refusal(&self) -> Option<Fault> {
        self.outer.or(self.fragment).map(Fault::UnreadConsole)
    }

    /// Keeps a harness that was read from speaking for the rest of the log.
    pub fn vet(&self, mut read: FileReport) -> Result<FileReport, Fault> {
        let may_be_inner = self.outer.is_some() && read.harness != Harness::CTest;
        if may_be_inner && let Some(refusal) = self.refusal() {
            return Err(refusal);
        }
        if let Some(advice) = self.outer.or(self.later) {
            read.report.problem(format!("a part of the log was not read, since it is {advice}"));
        }
        // Beside a red case it may well be a script's summary.
        if self.has_stray_failure && read.report.counts().matching(Status::is_red) == 0 {
            read.report.problem("a line outside the harness's output says FAIL; give each program a log of its own");
        }
        Ok(read)
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{fixture, read_text, refusal};

    #[test]
    fn a_console_that_we_do_not_read_is_refused_with_the_way_to_a_report() {
        for (log, advice) in [
            (fixture("junit/catch2/catch3.16-math.console.log"), "-r junit"),
            (fixture("junit/meson/meson1.0-mesa.console.log"), "testlog.json"),
            (fixture("junit/nextest/nextest0.9.143-plain.console.log"), "junit.path"),
            (fixture("junit/piglit/piglit2022-cl.console.log"), "-b junit"),
            (fixture("junit/deqp-runner/deqp-runner0.24-vk.console.log"), "results.csv"),
            ("PASS\n//xla/gpu:dot_test     (cached) PASSED in 0.3s\n".to_owned(), "bazel-testlogs"),
            ("--- PASS: TestAdd (0.00s)\nPASS\n".to_owned(), "gotestsum"),
            (format!("=== Test output for //gpu:gemm_test:\n{}", fixture("field/gtest.log")), "bazel-testlogs"),
            (format!("Start testing: Mar 04 10:15 UTC\n{}", fixture("field/gtest.log")), "--output-junit"),
            ("Running tests under Python 3.12.1: /bin/python\n[ RUN      ] T.test_a\n".to_owned(), "--xml_output_file"),
            ("  Backend CUDA0: OK\n1/2 backends passed\nFAIL\n".to_owned(), "test-backend-ops"),
            ("tanh FAILED\nFAILED 1 of 2 sub-tests.\n".to_owned(), "OpenCL-CTS"),
        ] {
            assert!(refusal(&log).contains(advice), "{}", refusal(&log));
        }
    }

    #[test]
    fn a_passing_harness_does_not_speak_for_a_program_that_failed_beside_it() {
        let passing = "test_a (m.T) ... ok\n\nRan 1 test in 0.1s\n\nOK\n";
        assert!(read_text(passing).is_complete());
        for log in [format!("{passing}FAIL\n"), format!("FAILED\n{passing}")] {
            assert!(read_text(&log).problems[0].contains("says FAIL"), "{log}");
        }
        assert!(read_text(&format!("{}FAIL\n", fixture("field/unittest.log"))).is_complete());
    }

    #[test]
    fn a_harness_inside_bazel_does_not_speak_for_the_other_targets() {
        let report = read_text(&format!("{}//gpu:scan_test   TIMEOUT in 300.0s\n", fixture("field/gtest.log")));
        assert!(report.problems[0].contains("Bazel"), "{:?}", report.problems);
    }
}
