//! A log's lines without what a terminal, a CI service, a paste or `ctest -V` put around them.

use super::Fault;
use super::input::Input;
use super::patterned::Harnesses;
use super::tidy::without_colour;
use crate::model::Report;
use std::io::BufRead;

/// Of a longer line, both ends are kept: a verdict can follow a flood of diagnostics.
const LONGEST: usize = 64 << 10;

patterns! {
    TIMESTAMP = r"(?x)^(?:
        # Actions', also after the job and step that `gh run view --log` adds, and GitLab's
        (?:[^\t]*\t[^\t]*\t|\s+)? \u{feff}? \d{4}-\d\d-\d\dT[\d:.]{8,}Z (?:\x20\d\d[OE])?
        # Jenkins', in a pipeline and in a freestyle job
        | \s* \[\d{4}-\d\d-\d\d[T\x20][\d:.]{8,}(?:Z|[+-][\d:]+)?\]
        | \[\d\d:\d\d:\d\d\] | \d\d:\d\d:\d\d(?:\.\d{3})?
    )(?:\x20|$)";
}

/// A reader of one line-based format.
pub trait LineReader {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault>;
    fn finish(&mut self, report: &mut Report) -> Result<(), Fault>;

    /// Tells it that the file ended inside the last line.
    fn end_mid_line(&mut self) {}

    /// A run's summary has come and no other run has begun, so another harness's output may follow.
    fn is_between_runs(&self) -> bool {
        false
    }

    /// Whose output a line is that is not the harness's own.
    fn speaker(&self) -> Speaker {
        Speaker::Harness
    }

    /// Tells a new reader which harnesses patterns describe.
    fn look_for(&mut self, _: &Harnesses) {}
}

#[derive(PartialEq)]
pub enum Speaker {
    /// No test is running, or several are.
    Harness,
    /// The test whose case the reader will add next.
    NextCase,
    /// A test's id, or pytest's heading for it.
    Named(String),
    /// The harness is quoting a test, and its reader sees to all that is in the text.
    Nested,
}

impl Speaker {
    pub fn next_case_if(is_running: bool) -> Self {
        if is_running { Self::NextCase } else { Self::Harness }
    }
}

/// The number that `ctest -V` puts before each line of a test's output, and that output.
pub fn split_test_number(line: &str) -> Option<(u32, &str)> {
    let digits = line.bytes().take_while(u8::is_ascii_digit).count();
    if digits > 6 {
        return None;
    }
    let rest = line[digits..].strip_prefix(':')?;
    Some((line[..digits].parse().ok()?, if rest.is_empty() { rest } else { rest.strip_prefix(' ')? }))
}

pub fn without_test_number(line: &str) -> &str {
    split_test_number(line).map_or(line, |(_, text)| text)
}

/// The indentation of a whole console, as opposed to what its harness indents.
#[derive(Clone, Copy)]
pub enum Margin {
    /// That of a first line which the harness does not indent.
    Known(usize),
    /// The least so far.
    AtMost(usize),
}

impl Default for Margin {
    fn default() -> Self {
        Self::AtMost(usize::MAX)
    }
}

impl Margin {
    pub fn of(line: &str) -> Self {
        Self::Known(indentation(line))
    }

    pub fn strip<'a>(&mut self, line: &'a str) -> &'a str {
        let indented = indentation(line);
        if let Self::AtMost(width) = self
            && !line.is_empty()
        {
            *width = indented.min(*width);
        }
        let (Self::Known(width) | Self::AtMost(width)) = *self;
        &line[indented.min(width)..]
    }
}

fn indentation(line: &str) -> usize {
    line.bytes().take_while(|byte| matches!(byte, b' ' | b'\t')).count()
}

#[derive(Default)]
pub struct Lines {
    raw: Vec<u8>,
    text: String,
    /// The last line had no line break.
    pub is_unterminated: bool,
}

impl Lines {
    pub fn next(&mut self, input: &mut Input<'_>) -> Option<&str> {
        self.raw.clear();
        loop {
            let ahead = input.peek(3);
            if ahead.is_empty() && self.raw.is_empty() {
                return None;
            }
            // A bare carriage return starts a line anew, as a progress bar's does.
            let end = memchr::memchr2(b'\n', b'\r', ahead);
            let length = end.unwrap_or(ahead.len());
            self.raw.extend_from_slice(&ahead[..length]);
            input.consume(length);
            if self.raw.len() > 2 * LONGEST {
                self.raw.drain(LONGEST / 2..self.raw.len() - LONGEST / 2);
            }
            if end.is_some() || length == 0 {
                self.is_unterminated = end.is_none();
                let ahead = input.peek(3);
                let ending = [&b"\r\r\n"[..], b"\r\n"]
                    .iter()
                    .find(|ending| ahead.starts_with(ending))
                    .map_or(1, |ending| ending.len());
                input.consume(ending);
                break;
            }
        }
        self.text.clear();
        self.text.push_str(&without_colour(&String::from_utf8_lossy(&self.raw)));
        let prefixed =
            self.text.trim_start().starts_with(|c: char| c.is_ascii_digit() || matches!(c, '[' | '\u{feff}'))
                || self.text.contains('\t');
        let start = if prefixed { TIMESTAMP.find(&self.text).map_or(0, |prefix| prefix.end()) } else { 0 };
        Some(self.text[start..].trim_end())
    }
}
