//! A log's lines without what a terminal, a CI service or `ctest -V` put around them.

use super::Fault;
use super::input::Input;
use super::tidy::without_colour;
use crate::model::Report;
use std::io::BufRead;

/// Of a longer line, both ends are kept: a verdict can follow a flood of diagnostics.
const LONGEST: usize = 64 << 10;

patterns! {
    PREFIX = r"^(?:(?:[^\t]*\t[^\t]*\t)?\u{feff}?\d{4}-\d\d-\d\dT\d\d:\d\d:\d\d(?:\.\d+)?Z(?: |$))?(?:\d{1,6}:(?: |$))?";
}

/// A reader of one line-based format.
pub trait LineReader {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault>;
    fn finish(&mut self, report: &mut Report) -> Result<(), Fault>;
}

#[derive(Default)]
pub struct Lines {
    raw: Vec<u8>,
    text: String,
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
            self.text.starts_with(|c: char| c.is_ascii_digit() || c == '\u{feff}') || self.text.contains('\t');
        let start = if prefixed { PREFIX.find(&self.text).map_or(0, |prefix| prefix.end()) } else { 0 };
        Some(self.text[start..].trim_end())
    }
}
