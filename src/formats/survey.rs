//! Whether a file that nobody has called a report holds tests at all.

use super::consoles::Consoles;
use super::input::{Budget, Input};
use super::patterned::Harnesses;
use super::recognise::{self, CTEST};
use super::{Fault, Harness};
use crate::model::ReadSettings;
use std::io::Read;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Content {
    /// A harness's output. It `is_empty` if it names no test, as a console of dots does not.
    Tests {
        harness: Harness,
        is_empty: bool,
    },
    /// Lines that say PASS or FAIL, which a build or a linter may print too.
    Verdicts,
    /// A harness's console that we do not read, with the way to a report.
    Unread(&'static str),
    Other,
}

pub fn content(file: impl Read, settings: &ReadSettings) -> Content {
    match recognise::read(&mut Input::new(file, &Budget::default()), None, settings) {
        Ok(read) if read.harness == Harness::PassFail => Content::Verdicts,
        Ok(read) if read.harness == Harness::Sanitizer => Content::Other,
        Ok(read) => Content::Tests { harness: read.harness, is_empty: read.report.len() == 0 },
        Err(Fault::UnreadConsole(advice)) => Content::Unread(advice),
        Err(_) => Content::Other,
    }
}

/// What was printed before any harness began. `console` has neither colours nor timestamps.
pub fn preamble<'a>(console: &'a str, settings: &ReadSettings) -> &'a str {
    let mut consoles = Consoles::new(None, &CTEST).looking_for(Harnesses::new(None, settings));
    let lines = console.split_inclusive('\n');
    let before = lines.take_while(|line| consoles.line(line.trim_end()).is_ok() && !consoles.has_begun());
    &console[..before.map(str::len).sum()]
}
