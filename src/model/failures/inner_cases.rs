//! The cases that fail inside one test, as when CTest runs a GoogleTest binary or test-backend-ops.

use crate::model::text::telling_lines;
use std::collections::BTreeSet;

patterns! {
    /// Spares most messages the search of each line.
    MAY_HAVE_ANY = r"FAIL|ERROR[: ]|tests passed|[A-Z0-9_]\([^ =]+=";
    GTEST_FAILED = r"^\[  FAILED  \] ([^\s,]+\.[^\s,]+)";
    GTEST_TOTAL = r"^(\d+) FAILED TESTS?$";
    /// The diagnostic stands before the name or after it, by version.
    OP_FAILED = r"(?:^|\s)([A-Z][A-Z0-9_]*\(\S*\)): (?:.* )?FAIL$";
    /// A line of the recap under "Failing tests:".
    OP_ALONE = r"^([A-Z][A-Z0-9_]*\(\w+=\S*\))$";
    OP_TOTAL = r"^(\d+)/(\d+) tests passed$";
    PYTEST_FAILED = r"^(?:FAILED|ERROR) (\S+::\S+)";
    UNITTEST_FAILED = r"^(?:FAIL|ERROR): (\w+ \([\w.]+\))";
}

/// The names that a test's output gives as failed. A message that was cut may lack some.
pub fn failed_inner_cases(message: &str) -> BTreeSet<&str> {
    let patterns = [&GTEST_FAILED, &OP_FAILED, &OP_ALONE, &PYTEST_FAILED, &UNITTEST_FAILED];
    telling_lines(message)
        .map(str::trim)
        .filter_map(|line| Some(patterns.iter().find_map(|pattern| pattern.captures(line))?.get(1)?.as_str()))
        .collect()
}

/// How many inner cases failed. The harness's closing totals survive a cut that loses names.
pub fn failed_inner_count(message: &str) -> usize {
    if !MAY_HAVE_ANY.is_match(message) {
        return 0;
    }
    let totalled = telling_lines(message).map(str::trim).filter_map(stated_total).fold(0, usize::saturating_add);
    totalled.max(failed_inner_cases(message).len())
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
        let names = failed_inner_cases(&message);
        assert!((1..2000).contains(&names.len()) && names.iter().all(|name| name.ends_with("End")));
        assert_eq!(failed_inner_count(&message), 2000);
    }
}
