//! What fails inside one test: its assertions, its subtests, or the cases of the binary that it is.

use crate::model::text::{GAP, count, shorten, telling_lines};
use std::collections::BTreeSet;

const NAMES_SOME: &str = r"FAIL|ERROR[: ]|not ok |tests passed|[A-Z0-9_]\([^ =]+=";

patterns! {
    /// Spares most messages the search of each line.
    MAY_HAVE_ANY = NAMES_SOME;
MAY_HAVE_PARTS = &format!(r"{NAMES_SOME}|___ |\nE   |: runtime error: |\.(?:cc|cpp|cxx|cuh?|h|hpp|hip):[0-9]+(?:[:\r\n]|$)");
    GTEST_FAILED = r"^\[  FAILED  \] ([^\s,]+\.[^\s,]+)";
    GTEST_TOTAL = r"^(\d+) FAILED TESTS?$";
    GTEST_PLACE = r"^(?:\S+:\d+|unknown file): Failure$";
    /// The diagnostic stands before the name or after it, by version.
    OP_FAILED = r"(?:^|\s)([A-Z][A-Z0-9_]*\(\S*\)): (?:.* )?FAIL$";
    /// A line of the recap under "Failing tests:".
    OP_ALONE = r"^([A-Z][A-Z0-9_]*\(\w+=\S*\))$";
    OP_TOTAL = r"^(\d+)/(\d+) tests passed$";
    PYTEST_FAILED = r"^(?:FAILED|ERROR) (\S+::\S+)";
    UNITTEST_FAILED = r"^(?:FAIL|ERROR): (\w+ \([\w.]+\))";
    /// A harness of a project's own.
    PLAIN_FAILED = concat!(
        r"^(?:((?i:(?:test|case|check|subtest) #?)?[\w./-]+)(?::| -+)? +\[?FAIL(?:ED)?\]?$",
        r"|(\S.*?) ?\.{3,} *\[?FAIL(?:ED)?\]?$|not ok \d+ (?:- )?(.+))"
    );
    /// Where an assertion of GoogleTest or Catch2 stands.
    PLACE = r"(?m)^(?:at )?\S+\.(?:cc|cpp|cxx|cuh?|h|hpp|hip):\d+(?:: Failure)?\r?$";
    /// UBSan reports each place once.
    UNDEFINED = r"\S+:\d+(?::\d+)?: runtime error: ";
    STOPPED = r"(?m)^\[stopped after (\d+) cases?(?:, in .*)?\]$";
}

/// The line of a crash's message that says how far its binary got.
pub fn stopped_line(cases: usize, running: Option<&str>) -> String {
    let place = running.map(|case| format!(", in {}", shorten(case, 500))).unwrap_or_default();
    format!("[stopped after {}{place}]", count(cases, "case"))
}

/// The same, read back.
pub fn cases_reached(message: &str) -> Option<usize> {
    message.contains("[stopped after ").then(|| STOPPED.captures(message)?[1].parse().ok())?
}

/// Readers put such a line before each subtest, and before an error in teardown.
pub fn is_heading(line: &str) -> bool {
    line.starts_with("___ ") && line.ends_with(" ___")
}

/// GoogleTest puts such a line before each failed assertion.
pub fn is_gtest_place(line: &str) -> bool {
    line.ends_with("Failure") && GTEST_PLACE.is_match(line)
}

/// How many things fail in a message. Zero where nothing marks them off. An assertion in a loop is one.
pub fn count_parts(message: &str) -> usize {
    if !MAY_HAVE_PARTS.is_match(message) {
        return 0;
    }
    let undefined = BTreeSet::from_iter(UNDEFINED.find_iter(message).map(|place| place.as_str()));
    count_assertions(message) + undefined.len()
}

fn count_assertions(message: &str) -> usize {
    let headings = if message.contains("___ ") { message.lines().filter(|line| is_heading(line)).count() } else { 0 };
    if headings > 0 || message.contains("\nE   ") {
        return (headings + usize::from(!message.starts_with("___ "))).max(failed_inner_count(message));
    }
    // A cut loses another number of them in each run.
    let places = PLACE.find_iter(message).map(|place| place.as_str());
    failed_inner_count(message).max(if message.contains(GAP) { 0 } else { BTreeSet::from_iter(places).len() })
}

/// The names that a test's output gives as failed. None where a cut has lost some.
pub fn failed_inner_cases(message: &str) -> BTreeSet<&str> {
    let (names, totalled) = names_and_total(message);
    if message.contains(GAP) && names.len() < totalled { BTreeSet::new() } else { names }
}

/// How many inner cases failed. The harness's closing totals survive a cut that loses names.
fn failed_inner_count(message: &str) -> usize {
    let (names, totalled) = names_and_total(message);
    totalled.max(names.len())
}

fn names_and_total(message: &str) -> (BTreeSet<&str>, usize) {
    let patterns = [&GTEST_FAILED, &OP_FAILED, &OP_ALONE, &PYTEST_FAILED, &UNITTEST_FAILED, &PLAIN_FAILED];
    let (mut names, mut totalled) = (BTreeSet::new(), 0_usize);
    let lines = telling_lines(if MAY_HAVE_ANY.is_match(message) { message } else { "" });
    for line in lines.map(str::trim).filter(|line| !line.ends_with(['K', ']']) || line.contains("FAIL")) {
        let found = patterns.iter().find(|pattern| pattern.is_match(line)).and_then(|pattern| pattern.captures(line));
        names.extend(found.and_then(|found| found.iter().skip(1).flatten().next()).map(|name| name.as_str()));
        totalled = totalled.saturating_add(stated_total(line).unwrap_or(0));
    }
    (names, totalled)
}

fn stated_total(line: &str) -> Option<usize> {
    if let Some(failed) = GTEST_TOTAL.captures(line) {
        return failed[1].parse().ok();
    }
    let [passed, all] = OP_TOTAL.captures(line)?.extract().1.map(|count| count.parse::<usize>().ok());
    all?.checked_sub(passed?)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::text::excerpt;

    #[test]
    fn each_failed_case_is_named_once() {
        let gtest = "[       OK ] Gemm.A (3 ms)\n[  FAILED  ] Gemm.B (3 ms)\n[  FAILED  ] 2 tests, listed below:\n\
                     [  FAILED  ] Gemm.B\n[  FAILED  ] Cuda/Exp.Ulp/1, where GetParam() = 4\n\n 2 FAILED TESTS";
        assert_eq!(failed_inner_cases(gtest), ["Gemm.B", "Cuda/Exp.Ulp/1"].into());
        let ops = "  ABS(type=f32): OK\n  SQR(type=f32,ne=[9,5]): [SQR] NMSE = 0.3 > 0.1 FAIL\n\
                   [EXP] NaN at index 4 (CUDA0=nan CPU=0.5)   EXP(type=f16): FAIL\n  1/3 tests passed\n\
                   Failing tests:\n  EXP(type=f16)\n  Backend CUDA0: FAIL";
        assert_eq!(failed_inner_cases(ops), ["SQR(type=f32,ne=[9,5])", "EXP(type=f16)"].into());
        assert_eq!([gtest, ops, "max error 7 FAIL"].map(failed_inner_count), [2, 2, 0]);
    }

    #[test]
    fn a_cut_loses_names_but_not_the_count() {
        let failures: String = (0..2000).map(|case| format!("[  FAILED  ] Gemm.Case{case}End\n")).collect();
        let message = excerpt(&format!("{failures}\n2000 FAILED TESTS"));
        assert!(failed_inner_cases(&message).is_empty());
        assert_eq!(failed_inner_count(&message), 2000);
    }
}
