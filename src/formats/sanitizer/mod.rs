//! A report of compute-sanitizer, ASan, LSan, TSan or UBSan fails the test that was running, or else `(harness)`.
//! Several of them leave the exit code and the harness's verdict as they were.

mod reports;
mod scanner;
#[cfg(test)]
mod tests;
mod watch;

pub use scanner::{Scanner, may_be_in};
pub use watch::Watch;

use super::parts;
use super::tidy::{tidy, without_colour};
use crate::model::limits::Limit;
use crate::model::{Case, Report, Status};
use reports::Reports;

/// What sanitizers have found in one test, or outside any.
#[derive(Debug, Clone, Default)]
pub struct Findings(Reports);

fn is_in(report: &str, message: &str) -> bool {
    let first_line = report.lines().next().unwrap_or_default();
    message.contains(first_line) || (scanner::is_count(first_line) && !Findings::of(message).is_empty())
}

impl Findings {
    /// The reports in a test's captured output, or in its message.
    pub fn of(text: &str) -> Self {
        let mut scanner = Scanner::default();
        if may_be_in(text.as_bytes()) {
            without_colour(text).lines().for_each(|line| scanner.line(line.trim_end()));
        }
        Self::take_from(&mut scanner)
    }

    pub fn take_from(scanner: &mut Scanner) -> Self {
        Self(scanner.take())
    }

    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    pub fn append(&mut self, other: Self) {
        other.0.texts().for_each(|text| self.0.push(text));
    }

    pub fn text(&self) -> String {
        self.missing_from("")
    }

    fn missing_from(&self, message: &str) -> String {
        Vec::from_iter(self.0.texts().filter(|text| !is_in(text, message))).join("\n")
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
            self.0.retain(|text| !is_in(text, message));
        }
        if self.is_empty() {
            return Ok(());
        }
        let device = report.usual_device();
        let row = match report.cases(device.as_deref())?.find(Case::HARNESS) {
            Some(row) => row,
            None => report.push(device.as_deref(), Case::new(Case::HARNESS, Status::Fail))?,
        };
        self.fail_row(report, device.as_deref(), row)
    }
}
