//! What a harness prints as it ends, and leaves out of a report that then looks whole.

use super::native::pytest;
use super::tidy::without_colour;
use crate::model::Report;

patterns! {
    /// Under `-x` or `--maxfail`.
    PYTEST_STOPPED = r"(?m)^!+ stopping after \d+ failures !+\r?$";
    GTEST_SUITE_FAILED = r"\[  FAILED  \] (?:\x1b\[m)?(\S+): SetUpTestSuite or TearDownTestSuite";
}

/// The problem with `report` that the end of the command's output gives away.
pub fn omission(log_tail: &str, report: &Report) -> Option<String> {
    if PYTEST_STOPPED.is_match(log_tail) {
        return Some("pytest stopped at its limit of failures; run it without -x or --maxfail".to_owned());
    }
    if let Some(problem) = log_tail.lines().find_map(|line| pytest::gave_up(&without_colour(line))) {
        return Some(problem);
    }
    let suite = &GTEST_SUITE_FAILED.captures(log_tail)?[1];
    // Later versions of GoogleTest write such a failure as a case without a name.
    let case = format!("{suite} (unnamed)");
    let is_reported = report.devices.values().any(|cases| (0..cases.len()).any(|row| cases.id(row).ends_with(&case)));
    (!is_reported).then(|| format!("the set-up or tear-down of {suite} failed, which GoogleTest's report leaves out"))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::model::{Case, Status};

    #[test]
    fn a_failed_suite_fixture_is_a_problem_unless_the_report_has_it() {
        let tail = "[  FAILED  ] Gemm: SetUpTestSuite or TearDownTestSuite\n\n 1 FAILED TEST SUITE";
        let mut report = Report::default();
        report.push(None, Case::new("Gemm.F16", Status::Pass)).unwrap();
        assert!(omission(tail, &report).unwrap().contains("of Gemm failed"));
        assert_eq!(omission("[  PASSED  ] 1 test.", &report), None);
        report.push(None, Case::new("Gemm (unnamed)", Status::Error)).unwrap();
        assert_eq!(omission(tail, &report), None);
    }
}
