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
    /// A harness's results.
    Tests,
    /// Lines that say PASS or FAIL, which a build or a linter may print too.
    Verdicts,
    /// A harness's console that we do not read, with the way to a report.
    Unread(&'static str),
    Other,
}

pub fn content(file: impl Read, settings: &ReadSettings) -> Content {
    match recognise::read(&mut Input::new(file, &Budget::default()), None, settings) {
        Ok(read) if read.harness == Harness::PassFail => Content::Verdicts,
        Ok(read) if read.report.len() > 0 || read.report.failures_only => Content::Tests,
        // A harness that died in its first test.
        Ok(read) if read.report.unfinished.as_ref().is_some_and(|place| place.test.is_some()) => Content::Tests,
        Err(Fault::UnreadConsole(advice)) => Content::Unread(advice),
        Ok(_) | Err(_) => Content::Other,
    }
}

/// How far a console's harnesses reach.
pub struct Extent<'a> {
    /// What was printed before the first began.
    pub preamble: &'a str,
    /// How many times one ran to its summary.
    pub summaries: usize,
}

/// `console` has neither colours nor timestamps.
pub fn extent<'a>(console: &'a str, settings: &ReadSettings) -> Extent<'a> {
    let mut consoles = Consoles::new(None, &CTEST).looking_for(Harnesses::new(None, settings));
    let (mut preamble_bytes, mut summaries) = (0, 0);
    for line in console.split_inclusive('\n') {
        let was_running = !consoles.is_between_runs();
        if consoles.line(line.trim_end()).is_err() {
            break;
        }
        summaries += usize::from(was_running && consoles.is_between_runs());
        preamble_bytes += if consoles.has_begun() { 0 } else { line.len() };
    }
    Extent { preamble: &console[..preamble_bytes], summaries }
}
