//! Picks, from the lines that a test reported, the few that say what went wrong.

use super::mask::{EQUALITY, VALUE};
use super::parts::is_gtest_place;
use crate::model::pattern::Pattern;

patterns! {
    STATES_FAILURE = concat!(
        r"(?i-u)error|fail|mismatch|assert|expected|exceed|differ|not equal|not close|exception|panic",
        r"|time[d ]*out|segmentation|abort|\blost\b|\bnan\b|\binf\b|!=| > |undefined (?:reference|symbol)",
        r"|^what\(\):|^Value of: |^Death test: |evaluates to false|^(?:Arrays|Items) are not "
    );
    /// What a program says as it dies. Any errors before it may be ones that the test asked for.
    LAST_WORDS = concat!(
        r"^what\(\):|^libc\+\+abi\S*: terminating |GGML_ASSERT\(|:\d+: fatal error|Exception caught at file|Assertion `.*' failed",
        r"|(?:ERROR|WARNING): \w+Sanitizer|: runtime error: |^=+ (?:Invalid|Uninitialized|Error: Race|Barrier error)",
        r"|^(?:double free|corrupted |(?:free|malloc|munmap_chunk)\(\): )|^Fatal Python error|^LLVM ERROR: "
    );
    /// A banner can have "error" in it too.
    SAYS_IT_FAILED = concat!(
        r"(?i)error(?:\W*:|$| *#?\[?[-\d])|^\W*error|exception\W*:|fail(?:ed|s|ure|\b)|mismatch|assert|expected|exceed|differ",
        r"|not (?:equal|close)|\bnan\b|!=| > |^Value of: |^Death test: |evaluates to false|^(?:Arrays|Items) are not "
    );
    /// Lines that are the same whatever went wrong.
    GENERIC = concat!(
        r"^(?:(?:\d+ warnings? and )?\d+ errors? (?:generated|detected in).*|terminate called .*",
        r"|(?:Subprocess|Child) aborted|Aborted(?: \(core dumped\))?|\[  FAILED  \].*|\d+ FAILED TESTS?",
        r"|Exit Code: .*|___ .* ___|.*exited with (?:error |exit )?code \d+|\S+: Failure|g?make.*: \*\*\* .*|ninja: build stopped.*|(?:\S+: )?warning: .*)$"
    );
    /// With no last words, what the program printed before says nothing of its death.
    SIGNAL = r"^(?:SIG[A-Z]+|Timeout)$";
    NUMPY_HEADING = r"^(?:AssertionError: )?(?:Not equal to tolerance|(?:Arrays|Items) are not )";
    NUMPY_VALUES = r"^(?:\(?[Mm]ismatch|Max (?:abs|rel)|ACTUAL|DESIRED|[xy]: )";
    PYTEST_ASSERT = r"^(?:AssertionError: )?assert ";
    BUILD_FAILED = r"(?i-u)build|built|compil|nvrtc|hiprtc";
    DIAGNOSTIC = r"(?:^|: |, line \d+; )(?:fatal |catastrophic )?error(?: #?[\w-]+)? *: ";
}

/// The statement, and then the lines that complete it.
pub fn claim<'a>(lines: &[&'a str]) -> Vec<&'a str> {
    let Some((statement, rest)) = lines[statement_at(lines)..].split_first() else { return Vec::new() };
    let statement = statement.strip_prefix("Failed: ").unwrap_or(statement);
    [vec![statement], completion(statement, rest)].concat()
}

fn statement_at(lines: &[&str]) -> usize {
    let first = |pattern: &Pattern| lines.iter().position(|line| pattern.is_match(line) && !GENERIC.is_match(line));
    // What a GoogleTest binary printed before its first failure may come from cases that passed.
    let gtest_failure = lines.iter().position(|line| is_gtest_place(line));
    (gtest_failure.map(|place| place + 1).filter(|at| *at < lines.len()))
        .or_else(|| first(&LAST_WORDS))
        .or_else(|| first(&SIGNAL))
        .or_else(|| first(&SAYS_IT_FAILED))
        .or_else(|| first(&STATES_FAILURE))
        .or_else(|| lines.iter().position(|line| STATES_FAILURE.is_match(line)))
        .unwrap_or(0)
}

/// What a heading leaves unsaid.
fn completion<'a>(statement: &str, rest: &[&'a str]) -> Vec<&'a str> {
    let following = rest.iter().copied();
    if statement.ends_with(EQUALITY) {
        gtest_operands(rest)
    } else if ["Value of: ", "Expected: ", "Death test: "].iter().any(|heading| statement.starts_with(heading)) {
        let openings = ["Expected: ", "Actual: true", "Actual: false", "Actual: it ", "Result: "];
        following.take(2).take_while(|line| openings.iter().any(|opening| line.starts_with(opening))).collect()
    } else if NUMPY_HEADING.is_match(statement) {
        following.take(2).take_while(|line| !NUMPY_VALUES.is_match(line)).collect()
    } else if PYTEST_ASSERT.is_match(statement) {
        following.take(1).filter_map(pytest_callee).collect()
    } else if let Some(diagnostic) = build_diagnostic(statement, rest) {
        vec![diagnostic]
    } else if statement.ends_with(':') {
        // A parent process announces its child's exception under several headings.
        let headings = rest.iter().take(3).take_while(|line| line.ends_with(':')).count();
        following.take(headings + 1).collect()
    } else if statement.ends_with("expected string not found in input") {
        following.take(1).collect()
    } else {
        Vec::new()
    }
}

/// The two expressions of an `EXPECT_EQ`, each with its value unless that is a literal.
fn gtest_operands<'a>(rest: &[&'a str]) -> Vec<&'a str> {
    let mut expressions = 0;
    let is_operand = |line: &&str| {
        expressions += usize::from(!line.starts_with(VALUE));
        expressions <= 2
    };
    rest.iter().copied().take(4).take_while(is_operand).collect()
}

/// `+  where False = allclose(tensor(…` up to the arguments.
fn pytest_callee(line: &str) -> Option<&str> {
    line.split('(').next().filter(|call| call.starts_with("+  where "))
}

/// The compiler's first error, under a line that says only that a build failed.
fn build_diagnostic<'a>(statement: &str, rest: &[&'a str]) -> Option<&'a str> {
    let only_says_so = BUILD_FAILED.is_match(statement) && !DIAGNOSTIC.is_match(statement);
    only_says_so.then(|| rest.iter().copied().find(|line| DIAGNOSTIC.is_match(line)))?
}
