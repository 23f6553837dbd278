//! A report of compute-sanitizer, ASan, LSan, TSan or UBSan fails the test that was running, or else `(harness)`.
//! Several of them leave the exit code and the harness's verdict as they were.

mod scanner;
#[cfg(test)]
mod tests;
mod watch;

pub use scanner::{Scanner, may_be_in};
pub use watch::Watch;

use super::crash::usual_device;
use super::parts;
use super::tidy::{tidy, without_colour};
use crate::model::limits::Limit;
use crate::model::text::shorten;
use crate::model::{Case, Report, Status};

/// One test's reports fit into the end that is kept of a long message.
const KEPT_BYTES: usize = 7000;
const REPORT_BYTES: usize = 3400;

patterns! {
    NUMBER = r"0x[0-9a-f]+|\b\d+";
}

/// Reports that differ in more than numbers. A kernel's fault is reported once for each thread, in any order.
#[derive(Debug, Clone, Default)]
pub struct Findings(Vec<Finding>);

#[derive(Debug, Clone)]
struct Finding {
    text: String,
    without_numbers: String,
}

impl Finding {
    fn is_in(&self, message: &str) -> bool {
        let first_line = self.text.lines().next().unwrap_or_default();
        message.contains(first_line) || (scanner::is_count(first_line) && !Findings::of(message).is_empty())
    }
}

impl Findings {
    /// The reports in a test's captured output, or in its message.
    pub fn of(text: &str) -> Self {
        let mut scanner = Scanner::default();
        if may_be_in(text.as_bytes()) {
            without_colour(text).lines().for_each(|line| scanner.line(line.trim_end()));
        }
        scanner.take()
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn push(&mut self, text: &str) {
        let text = shorten(text.trim_end(), REPORT_BYTES);
        let held: usize = self.0.iter().map(|finding| finding.text.len()).sum();
        if held + text.len() > KEPT_BYTES {
            return;
        }
        let without_numbers = NUMBER.replace_all(&text, "").into_owned();
        if self.0.iter().all(|finding| finding.without_numbers != without_numbers) {
            self.0.push(Finding { text, without_numbers });
        }
    }

    pub fn append(&mut self, other: Self) {
        other.0.iter().for_each(|finding| self.push(&finding.text));
    }

    pub fn text(&self) -> String {
        self.missing_from("")
    }

    fn missing_from(&self, message: &str) -> String {
        let missing = self.0.iter().filter(|finding| !finding.is_in(message));
        missing.map(|finding| finding.text.as_str()).collect::<Vec<_>>().join("\n")
    }

    /// Makes a case a failure, with the reports in its message. A test that is expected to fail stays so.
    pub fn fail(&self, case: &mut Case) {
        if self.is_empty() {
            return;
        }
        if !case.status.is_failing() && case.status != Status::Xfail {
            case.status = Status::Fail;
            case.detail.message.clear();
        }
        let missing = self.missing_from(&case.detail.message);
        if !missing.is_empty() {
            parts::add(&mut case.detail.message, "sanitizer", &missing);
        }
    }

    pub fn fail_row(&self, report: &mut Report, device: Option<&str>, row: usize) -> Result<(), Limit> {
        let cases = report.cases(device)?;
        let mut case = cases.get(row);
        self.fail(&mut case);
        cases.replace(row, tidy(case));
        Ok(())
    }

    /// Gives `(harness)` the reports that no test has.
    pub fn fail_harness(mut self, report: &mut Report) -> Result<(), Limit> {
        if self.is_empty() {
            return Ok(());
        }
        let messages = report.devices.values().flat_map(|cases| (0..cases.len()).map(|row| &cases.detail(row).message));
        for message in messages.chain(report.unfinished.iter().map(|place| &place.output)) {
            self.0.retain(|finding| !finding.is_in(message));
        }
        if self.is_empty() {
            return Ok(());
        }
        let device = usual_device(report);
        let row = match report.cases(device.as_deref())?.find(Case::HARNESS) {
            Some(row) => row,
            None => report.push(device.as_deref(), Case::new(Case::HARNESS, Status::Fail))?,
        };
        self.fail_row(report, device.as_deref(), row)
    }
}
