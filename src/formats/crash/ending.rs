//! What the end of a command under `kernelwatch run` adds to its reports.

use super::{Crash, blame, last_words};
use crate::model::limits::Limit;
use crate::model::{Manifest, Report, Status, Unfinished};

/// The exit code of coreutils' `timeout`.
const TIMEOUT_CODE: i32 = 124;
const WINDOWS_CTRL_C: i32 = 0xC000_013A_u32.cast_signed();

/// A command that did not succeed, and was not cancelled.
#[derive(Debug, Clone)]
pub struct Ending {
    /// The reason to give to a console that stops short.
    pub crash: Crash,
    /// No harness ends so just because tests failed.
    is_fatal: bool,
}

impl Ending {
    pub fn of(manifest: &Manifest) -> Option<Self> {
        let ending = |status, reason, is_fatal| Some(Self { crash: Crash { status, reason }, is_fatal });
        if let Some(seconds) = manifest.timed_out_after {
            return ending(Status::Timeout, format!("timed out after {seconds} s"), true);
        }
        match manifest.exit_code? {
            // SIGHUP and SIGINT come from a person, not from a test.
            0 | 129 | 130 | WINDOWS_CTRL_C => None,
            code @ (131..=139 | 143) => {
                Some(Self { crash: Crash::of_signal(code.unsigned_abs() - 128), is_fatal: true })
            }
            code @ ..=-0x1000_0000 => ending(Status::Error, format!("crashed with status {code:#X}"), true),
            TIMEOUT_CODE => ending(Status::Timeout, format!("timed out (exit code {TIMEOUT_CODE})"), false),
            code => ending(Status::Error, format!("exit code {code}"), false),
        }
    }

    /// Whether the reports already tell why the command ended so.
    pub fn is_explained_by(&self, report: &Report, manifest: &Manifest) -> bool {
        if report.is_complete() {
            let has_red = report.counts().matching(Status::is_red) > 0;
            return has_red && !self.is_fatal && manifest.problems.is_empty();
        }
        // Catch2, for one, records a fatal signal against its test before it stops.
        let mut last_cases = report.devices.values().filter_map(|cases| Some(cases.get(cases.len().checked_sub(1)?)));
        last_cases.any(|case| case.status == self.crash.status && last_words::status(&case.detail.message).is_some())
    }

    /// Blames the place where the console stopped, or else `(harness)` with what `log_tail` says.
    pub fn blame(&self, report: &mut Report, place: Option<Unfinished>, log_tail: &str) -> Result<(), Limit> {
        let place = match place {
            Some(place) => Unfinished {
                device: place.device.filter(|name| report.devices.contains_key(&Some(name.clone()))),
                ..place
            },
            None => {
                // With whole reports, the tail is their summary, and any crash that it quotes is a test's.
                let is_whole = report.is_complete() && report.len() > 0;
                let last_line = || log_tail.lines().next_back().unwrap_or_default();
                let words = last_words::in_tail(if is_whole { last_line() } else { log_tail });
                if !self.is_fatal && self.crash.status != Status::Timeout && (words.is_none() || report.len() > 0) {
                    return Ok(());
                }
                let output = words.or_else(|| (!is_whole).then(|| last_line().to_owned())).unwrap_or_default();
                Unfinished { output, ..Unfinished::default() }
            }
        };
        report.unfinished = Some(place);
        blame(report, Some(&self.crash))
    }
}
