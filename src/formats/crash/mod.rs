//! Gives a crash or a timeout to the test that had started, or else to `(harness)`.

mod ending;
pub mod last_words;
#[cfg(test)]
mod tests;

use super::sanitizer::Findings;
use super::tidy::tidy;
use crate::model::limits::Limit;
use crate::model::{Case, Report, Status};
pub use ending::Ending;

/// How a harness ended, by the word of whoever ran it.
#[derive(Debug, Clone, PartialEq)]
pub struct Crash {
    /// `Error` or `Timeout`.
    pub status: Status,
    /// Such as "SIGSEGV".
    pub reason: String,
}

impl Crash {
    /// All that is known when a test has no result and its program is gone.
    pub fn unexplained() -> Self {
        Self { status: Status::Error, reason: "the program ended early".to_owned() }
    }

    /// From a shell's exit code of 128 + n, or a negative one as Python reports it.
    pub fn of_signal(number: u32) -> Self {
        let name = match number {
            3 => "SIGQUIT",
            4 => "SIGILL",
            5 => "SIGTRAP",
            6 => "SIGABRT",
            7 => "SIGBUS",
            8 => "SIGFPE",
            9 => "SIGKILL",
            11 => "SIGSEGV",
            15 => "SIGTERM",
            _ => "killed",
        };
        Self { status: Status::Error, reason: format!("{name} (signal {number})") }
    }
}

/// Turns `report.unfinished` into a case, if `known` or the last words say that the harness crashed. A log that is
/// merely cut blames nobody.
pub fn blame(report: &mut Report, known: Option<&Crash>) -> Result<(), Limit> {
    let unfinished = report.unfinished.take().unwrap_or_default();
    let words = last_words::without_sequel(&unfinished.output);
    let (status, reason) = match (known, last_words::status(words)) {
        (None, None) if Findings::of(words).is_empty() => return Ok(()),
        (None, None) => (Status::Fail, ""),
        (None, Some(told)) => (told, ""),
        (Some(crash), Some(told)) if *crash == Crash::unexplained() => (told, ""),
        // A watchdog ends the process by a signal or an exit code like any other.
        (Some(crash), Some(Status::Timeout)) => (Status::Timeout, crash.reason.as_str()),
        (Some(crash), _) => (crash.status, crash.reason.as_str()),
    };
    let victim = unfinished.test.as_deref().unwrap_or(Case::HARNESS);
    if report.is_complete() {
        report.problem(format!("the run stopped in {victim}"));
    }
    let device = unfinished.device.or_else(|| report.usual_device());
    let case = Case::new(victim, status).with_message(format!("{reason}\n{words}"));
    report.push(device.as_deref(), tidy(case)).map(drop)
}

/// Blames the place where a run stopped, when another run follows it and so the log was not cut there.
pub fn blame_earlier_run(report: &mut Report) -> Result<(), Limit> {
    let Some(place) = &report.unfinished else { return Ok(()) };
    let known = place.test.is_some().then(Crash::unexplained);
    blame(report, known.as_ref())
}
