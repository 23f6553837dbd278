//! Separates what a test reported from the harness's framing and from quoted source.

use crate::model::text::{GAP, telling_lines};

/// What Python prints between an exception and the one that it led to.
pub const CHAINED: [&str; 2] = [
    "The above exception was the direct cause of the following exception:",
    "During handling of the above exception, another exception occurred:",
];

patterns! {
    FRAME = concat!(
        r"^(?:-+|=+|(?i:fail|failed|failure|error):?|AssertionError:?|unknown file|\S+:\d+:?",
        // lit
        r"|Script:|Exit Code: .*|Command Output.*|(?:# |: ')?RUN: .*|# executed command.*|# [.`]-.*",
        r"|# (?:note|error): command .*|\+ \S.*|\$ .*|error: command failed.*",
        // Rust, Python and piglit
        r"|thread '.*' .*panicked at .*|note: run with .*|Traceback .*|pid: \[.*|(?:start|end) time: .*",
        // GoogleTest, and the cases of test-backend-ops that did not fail
        r"|\[(?: RUN      |       OK |  PASSED  |  SKIPPED |-{10}|={10})\].*|.*\): (?:OK|not supported.*)",
        // A compiler's quotation of the source
        r"|[~^ ]+|\d* *\|[^|]*)$"
    );
    /// torch.distributed puts it before each line of a traceback.
    RANK = r"^\[rank\d+\]: ?";
    TEST_DEFINITION = r"(?m)^\s*(?:@pytest\.|(?:async )?def test\w*\()";
    /// In libstdc++'s words and in libc++'s.
    UNCAUGHT = r"^(?:what\(\):|libc\+\+abi\S*: terminating )";
    FATAL_EXIT = r"(?m)^Exit Code: (?:-\d+|1[3-9]\d)\r?$";
}

/// A message's own lines, trimmed.
#[derive(Default)]
pub struct Reported<'a> {
    /// Of chained Python exceptions, those of the last.
    pub lines: Vec<&'a str>,
    /// Those of the first exception in a chain.
    pub root_cause: Vec<&'a str>,
    /// lit's line for a command that a signal ended.
    pub fatal_exit: Option<&'a str>,
}

impl<'a> Reported<'a> {
    pub fn of(message: &'a str) -> Self {
        let fatal_exit = FATAL_EXIT.find(message).map(|line| line.as_str().trim());
        let first = CHAINED.iter().filter_map(|link| message.find(link)).min();
        let last = first.and_then(|_| CHAINED.iter().filter_map(|link| Some(message.rfind(link)? + link.len())).max());
        match first.zip(last).map(|(first, last)| (own_lines(&message[..first]), own_lines(&message[last..]))) {
            Some((root_cause, lines)) if !lines.is_empty() => Self { lines, root_cause, fatal_exit },
            _ => Self { lines: own_lines(message), root_cause: Vec::new(), fatal_exit },
        }
    }

    pub fn all_lines(&self) -> impl Iterator<Item = &'a str> {
        self.root_cause.iter().chain(&self.lines).copied().chain(self.fatal_exit)
    }

    /// What the C++ exception that ended the program said.
    pub fn uncaught_exception(&self) -> Option<&'a str> {
        self.lines.iter().copied().find(|line| UNCAUGHT.is_match(line))
    }
}

fn own_lines(text: &str) -> Vec<&str> {
    let lines = match before_unfinished_listing(text) {
        Some(copy) => without_quotations(telling_lines(copy)),
        None if has_pytest_explanation(text) => without_quotations(telling_lines(text).filter_map(pytest_explanation)),
        None => without_quotations(telling_lines(text)),
    };
    let own: Vec<&str> = lines.into_iter().filter(|line| !line.is_empty() && !FRAME.is_match(line)).collect();
    if own.is_empty() { Vec::from_iter(bare_assertion(text)) } else { own }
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
