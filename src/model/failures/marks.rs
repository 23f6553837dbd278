//! Words that make a failure another failure, wherever the test reported them.

use regex::Match;

patterns! {
MARK = concat!(
    r"(?-u)\b(?:(?i:nan|inf)|SIG(?:SEGV|ABRT|BUS|FPE|ILL|KILL)|Segmentation fault|SEGFAULT|Subprocess aborted",
    r"|(?:cuda|hip)Error[A-Z]\w+|[A-Z_]+_ERROR_[A-Z_]+|CL_(?:INVALID|OUT_OF)_[A-Z_]+|Exit Code: (?:-\d+|1[3-9]\d)",
    r"|returncode=-\d+)\b"
);
/// It means only that an expected value was zero.
pub RELATIVE_INFINITY = r"(?i-u)(?<keep>(?:\b|_)rel(?:ative)?[ ._]*(?:diff|err)\w*(?: among violations| is| of)?[ :=]*)inf\b";
}

pub fn marks(line: &str) -> impl Iterator<Item = &str> {
    occurrences(line).map(|found| match found.as_str() {
        word if word.eq_ignore_ascii_case("nan") => "nan",
        word if word.eq_ignore_ascii_case("inf") => "inf",
        word => word,
    })
}

fn occurrences(line: &str) -> impl Iterator<Item = Match<'_>> {
    MARK.find_iter(line).filter(|found| !is_source(line, found) && !is_relative_infinity(line, found))
}

/// `np.nan`, `std::nan("")` and `float("inf")` are what a test is written with, not what it got.
fn is_source(line: &str, found: &Match<'_>) -> bool {
    let before = &line[..found.start()];
    found.len() == 3 && [".", "::", "(\"", "('", "(\"-", "('-"].iter().any(|opening| before.ends_with(opening))
}

fn is_relative_infinity(line: &str, found: &Match<'_>) -> bool {
    let nearby = &line[line.floor_char_boundary(found.start().saturating_sub(60))..found.end()];
    RELATIVE_INFINITY.find_iter(nearby).any(|relative| relative.end() == nearby.len())
}
