//! The console output of one of the OpenCL conformance tests' binaries.

mod open_tests;
mod results_file;
pub mod run_conformance;
#[cfg(test)]
mod tests;

use super::{add, amend};
use crate::formats::Fault;
use crate::formats::crash::blame_earlier_run;
use crate::formats::lines::{LineReader, Speaker};
use crate::model::{Case, Report, Status};
use open_tests::OpenTests;
pub use results_file::ResultsFile;

patterns! {
    DEVICE = r"^Compute Device Name = (.+?), Compute Device Vendor";
    OPENING = r"^([\w.+-]*\w)\.\.\.$";
    CLOSING = r"([\w.+-]+) (passed|FAILED|test not supported|test currently not implemented|skipped \(requires .*|tests is not supported in offline.*)$";
    TOTAL = r"^(PASSED|FAILED|SKIPPED) (?:(\d+) of \d+ tests|test)\.$";
}

pub fn opens(line: &str) -> bool {
    line.starts_with("Compute Device Name = ") || line.trim_start().starts_with("Initializing random seed to ")
}

#[derive(Default)]
pub struct Console {
    /// A binary has started, and its total has not come.
    running: bool,
    device: Option<String>,
    open: OpenTests,
    last_pass: Option<usize>,
    failures: usize,
}

impl Console {
    fn close(&mut self, name: &str, status: Status, last_line: &str, report: &mut Report) -> Result<(), Fault> {
        let said = self.open.close(name) + "\n" + last_line;
        self.failures += usize::from(status.is_failing());
        let row = add(report, self.device.as_deref(), Case::new(name, status).with_message(said))?;
        self.last_pass = (status == Status::Pass).then_some(row);
        Ok(())
    }

    fn end_binary(&mut self, report: &mut Report) {
        let binary = std::mem::take(self);
        if binary.running {
            report.problem("the log is cut short, or the test binary crashed: its total is missing");
            report.unfinished = Some(binary.open.stop(binary.device));
        }
    }

    fn start_binary(&mut self, report: &mut Report) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.running, true) {
            blame_earlier_run(report)?;
        }
        Ok(())
    }

    /// The test that a line closes, and the verdict's words.
    fn closing(&self, line: &str) -> Option<(String, String)> {
        let found = CLOSING.captures(line)?;
        // Some skips come with no opening line.
        let is_skip = self.running && !matches!(&found[2], "passed" | "FAILED");
        let name = self.open.ending(&found[1]).or(is_skip.then_some(&found[1]))?;
        Some((name.to_owned(), found[2].to_owned()))
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        // Threads print dots for progress, and go on doing so after their test has failed.
        let line = line.trim_start_matches('.');
        if opens(line) {
            if self.device.is_some() || self.open.newest().is_some() {
                self.end_binary(report);
            }
            self.start_binary(report)?;
            self.device = DEVICE.captures(line).map(|device| device[1].trim().to_owned());
        } else if let Some(opening) = OPENING.captures(line) {
            self.start_binary(report)?;
            self.open.start(&opening[1]);
        } else if let Some((name, verdict)) = self.closing(line) {
            match verdict.as_str() {
                "passed" => self.close(&name, Status::Pass, "", report)?,
                "FAILED" => self.close(&name, Status::Fail, "", report)?,
                reason => self.close(&name, Status::Skip, reason, report)?,
            }
        } else if let Some(row) = self.last_pass
            && line.starts_with("clFinish failed")
        {
            (self.failures, self.last_pass) = (self.failures + 1, None);
            amend(report, self.device.as_deref(), row, |case| {
                (case.status, case.detail.message) = (Status::Fail, line.to_owned())
            })?;
        } else if let Some(name) = self.open.newest()
            && line.starts_with("ERROR: Unable to create testing ")
        {
            self.close(&name, Status::Fail, line, report)?;
        } else if line.starts_with("Test failed while initialization") {
            report.problem("the test binary failed while it initialised");
        } else if let Some(total) = TOTAL.captures(line) {
            let claimed = if &total[1] == "FAILED" {
                total.get(2).map_or(1, |count| count.as_str().parse().unwrap_or(usize::MAX))
            } else {
                0
            };
            if claimed > self.failures {
                report.problem(format!("the total counts {claimed} failed, but the log names {}", self.failures));
            }
            self.running = false;
            self.end_binary(report);
        } else if self.running {
            self.open.output(line);
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        Speaker::next_case_if(self.open.newest().is_some())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.end_binary(report);
        Ok(())
    }
}
