//! Separates what a test reported from the harness's framing and from quoted source.

use super::parts::is_heading;
use crate::model::text::{GAP, telling_lines, telling_pieces};

/// What Python prints between an exception and the one that it led to.
pub const CHAINED: [&str; 2] = [
    "The above exception was the direct cause of the following exception:",
    "During handling of the above exception, another exception occurred:",
];

patterns! {
    FRAME = concat!(
        r"^(?:-+|=+|(?i:fail|failed|failure|error):?|AssertionError:?|unknown file|(?:at )?\S+:\d+:?|\[stopped after .*\]",
        // lit
        r"|Script:|Exit Code: \d\d?|Command Output.*|(?:# |: ')?RUN: .*|# executed command.*|# [.`]-.*",
        r"|# (?:note|error): command .*|\$ .*|error: command failed.*",
        // Rust, Python and piglit
        r"|thread '.*' .*panicked at [^' ]\S*|note: run with .*|Traceback .*|pid: \[.*|(?:start|end) time: .*",
        r"|(?:Current t|T)hread 0x\w+ .*\(most recent call first\):|Extension modules: .*",
        // GoogleTest, and the cases of test-backend-ops that did not fail
        r"|\[(?: RUN      |       OK |  PASSED  |  FAILED  |  SKIPPED | DISABLED |-{10}|={10})\].*|\d+ FAILED TESTS?",
        r"|.*\): (?:not supported|skipping).*",
        // Stack frames and shadow memory, as debuggers and sanitizers print them
        r"|#\d+ +\S.*|=+ +Host Frame: ?.*|(?:=>)?0x[0-9a-f]+:(?:[ \[\]]+[0-9a-f]{2})+\]?",
        // A compiler's warnings, and its quotation of the source
        r"|\S+:\d+(?::\d+)?: (?:warning|note): .*|\d+ warnings? generated\.|[~^ ]+|\d* *\|[^|]*)$"
    );
    /// A check that held can name its error too.
    PASSED = r"(?:\bPASS(?:ED)?\]?|[:.] +(?:OK|ok))$|^ok \d+ ";
    /// ggml has gdb print the stack of an abort.
    DEBUGGER_STARTS = r"^(?:\[New LWP \d+\]|\[Thread debugging using |This GDB supports )";
    /// torch.distributed puts it before each line of a traceback.
    RANK = r"^\[rank\d+\]: ?";
    PYTEST_STATEMENT = r"(?m)^> {3,}(.*)$";
    UNITTEST_STATEMENT = r#"(?m)^  File ".*", line \d+, in test\w*\n    (.*)$"#;
    TEST_DEFINITION = r"(?m)^\s*(?:@pytest\.|(?:async )?def test\w*\()";
}

/// All of a message's own lines, trimmed.
pub fn reported_lines(message: &str) -> Vec<&str> {
    reported_pieces(message).concat()
}

/// The same, in as many pieces as cuts have left. pytest's explanations are one, since a cut takes mostly source.
pub fn reported_pieces(message: &str) -> Vec<Vec<&str>> {
    let pieces = match before_unfinished_listing(message) {
        Some(copy) => vec![own_lines(telling_lines(copy))],
        None if has_pytest_explanation(message) => vec![own_lines(explanations(message).into_iter())],
        None => {
            // A shell's trace of its commands
            let is_command = |line: &&str| line.starts_with("+ ") && !line.starts_with("+  ");
            let (mut pieces, cuts) = (Vec::new(), message.matches(GAP).count());
            for piece in telling_pieces(message) {
                let mut printed = Vec::from_iter(piece.filter(|line| !is_command(line)));
                // A cut can take the verdict of the GoogleTest case that it falls in.
                let last = printed.iter().rposition(|line| line.starts_with("[ RUN ") || line.contains("Failure"));
                if let Some(last) = last.filter(|last| pieces.len() < cuts && printed[*last].starts_with("[ RUN ")) {
                    printed.truncate(last);
                }
                pieces.push(own_lines(printed.into_iter()));
            }
            pieces
        }
    };
    if pieces.iter().all(Vec::is_empty) { vec![Vec::from_iter(bare_assertion(message))] } else { pieces }
}

/// The statement of a Python test that failed. Two assertions can fail in the same words.
pub fn failed_statements(message: &str) -> Vec<&str> {
    message.split("\n___ ").filter_map(failed_statement).collect()
}

fn failed_statement(part: &str) -> Option<&str> {
    let pattern = if part.contains("\nE   ") { &PYTEST_STATEMENT } else { &UNITTEST_STATEMENT };
    Some(pattern.captures(part)?.get(1)?.as_str())
}

/// Of chained Python exceptions, the lines of the last. Otherwise all.
pub fn last_exception(message: &str) -> Vec<&str> {
    let last = CHAINED.iter().filter_map(|link| Some(message.rfind(link)? + link.len())).max();
    let lines = last.map(|last| reported_lines(&message[last..])).filter(|lines| !lines.is_empty());
    lines.unwrap_or_else(|| reported_lines(message))
}

fn own_lines<'a>(printed: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let has_passed = |line: &str| PASSED.is_match(line) && !line.contains("FAIL");
    let mut lines = without_bystanders(without_quotations(printed));
    lines.retain(|line| !line.is_empty() && !FRAME.is_match(line) && !has_passed(line));
    lines
}

/// Without what GoogleTest's passing cases printed, and what a debugger did.
fn without_bystanders(lines: Vec<&str>) -> Vec<&str> {
    let (mut kept, mut case_start, mut debugger_start) = (Vec::new(), 0, None);
    for line in lines {
        if line.contains("[       OK ] ") || line.contains("[  SKIPPED ] ") {
            kept.truncate(case_start);
        } else if line.starts_with("[Inferior ") {
            kept.truncate(debugger_start.take().unwrap_or(kept.len()));
        } else {
            debugger_start = debugger_start.or_else(|| DEBUGGER_STARTS.is_match(line).then_some(kept.len()));
            kept.push(line);
        }
        if line.contains("[ RUN      ] ") || line.contains("[  FAILED  ] ") {
            case_start = kept.len();
        }
    }
    kept
}

/// The lines that pytest has marked, under their headings. A part with none, such as a crash, is kept whole.
fn explanations(message: &str) -> Vec<&str> {
    let lines = Vec::from_iter(telling_lines(message));
    let of_part = |part: &[&'_ str]| {
        let is_explained = part.iter().any(|line| pytest_explanation(line).is_some());
        Vec::from_iter(part.iter().map(|line| !is_explained || is_heading(line) || pytest_explanation(line).is_some()))
    };
    let is_kept = lines.chunk_by(|_, next| !is_heading(next)).flat_map(of_part);
    lines.iter().zip(is_kept).filter_map(|(line, is_kept)| is_kept.then_some(*line)).collect()
}

/// pytest marks the exception's lines. The others are source, locals and captured output.
fn pytest_explanation(line: &str) -> Option<&str> {
    line.strip_prefix("E   ")
}

/// False too where the explanation's start was cut out, since the text then opens with a copy of it.
fn has_pytest_explanation(text: &str) -> bool {
    let Some(at) = (if text.starts_with("E   ") { Some(0) } else { text.find("\nE   ") }) else { return false };
    text[..at].rsplit_once(GAP).is_none_or(|(_, since_cut)| since_cut.contains('\n'))
}

/// pytest's JUnit opens with a copy of the exception, which serves when a message was shortened before the end of
/// the explanation.
fn before_unfinished_listing(text: &str) -> Option<&str> {
    let last_line = text.strip_suffix('…')?.lines().next_back()?;
    let is_unfinished = last_line.starts_with('E') || !has_pytest_explanation(text);
    let listing = TEST_DEFINITION.find(text).filter(|listing| is_unfinished && listing.start() > 0)?;
    Some(&text[..listing.start()])
}

fn without_quotations<'a>(printed: impl Iterator<Item = &'a str>) -> Vec<&'a str> {
    let indent = |line: &str| line.len() - line.trim_start().len();
    let (mut after_run_line, mut frame_indent) = (false, None);
    let mut lines = Vec::new();
    for line in printed {
        // lit repeats each command under its RUN line.
        let is_echo = std::mem::replace(&mut after_run_line, line.trim_start().starts_with("# RUN: at line"));
        let line = pytest_explanation(line).unwrap_or(line);
        let line = line.trim_start().strip_prefix("# |").or_else(|| pytest_explanation(line)).unwrap_or(line);
        let line = &line[RANK.find(line).map_or(0, |rank| rank.end())..];
        // Python indents a frame's source under its place.
        frame_indent = match line.trim_start().starts_with("File \"") {
            true => Some(indent(line)),
            false => frame_indent.filter(|frame| indent(line) > *frame),
        };
        if !is_echo && frame_indent.is_none() {
            lines.push(line.trim());
        }
    }
    lines
}

/// A Python `assert` with no message reports nothing but its own source.
fn bare_assertion(text: &str) -> Option<&str> {
    text.lines().rev().map(|line| line.trim_start_matches(['>', ' '])).find(|line| line.starts_with("assert "))
}
