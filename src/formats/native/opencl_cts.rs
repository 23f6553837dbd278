//! The console output and the results file of the OpenCL conformance tests.

use super::{add, amend};
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};

patterns! {
    DEVICE = r"^Compute Device Name = (.+?), Compute Device Vendor";
    OPENING = r"^([\w.+-]*\w)\.\.\.$";
    CLOSING = r"(?:^|\s)([\w.+-]+) (passed|FAILED|test not supported|test currently not implemented|skipped \(requires .*|tests is not supported in offline.*)$";
    TOTAL = r"^(PASSED|FAILED|SKIPPED) (?:(\d+) of \d+ tests|test)\.$";
    RESULT = r#""([^"]+)"\s*:\s*"(pass|fail|skip)""#;
}

/// Worker threads keep a few tests open at once, not thousands.
const OPEN_AT_ONCE: usize = 512;

pub fn opens(line: &str) -> bool {
    line.starts_with("Compute Device Name = ") || line.trim_start().starts_with("Initializing random seed to ")
}

#[derive(Default)]
pub struct Console {
    /// A binary has started, and its total has not come.
    running: bool,
    device: Option<String>,
    /// Each test that has started, with what was printed while it was the newest.
    open: Vec<(String, Excerpt)>,
    last_pass: Option<usize>,
    failures: usize,
}

impl Console {
    fn close(&mut self, name: &str, status: Status, last_line: &str, report: &mut Report) -> Result<(), Fault> {
        let mut said =
            self.open.iter().rposition(|(open, _)| open == name).map(|at| self.open.remove(at).1).unwrap_or_default();
        said.push(last_line);
        self.failures += usize::from(status.is_failing());
        let row = add(report, self.device.as_deref(), Case::new(name, status).with_message(said.finish()))?;
        self.last_pass = Some(row).filter(|_| status == Status::Pass);
        Ok(())
    }

    fn end_binary(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.running {
            report.problem("the log is cut short, or the test binary crashed: its total is missing");
            while let Some((name, _)) = self.open.last() {
                self.close(&name.clone(), Status::Error, "", report)?;
            }
        }
        *self = Self::default();
        Ok(())
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if opens(line) && (self.device.is_some() || !self.open.is_empty()) {
            self.end_binary(report)?;
        }
        self.running |= opens(line);
        let is_open = |name: &str| self.open.iter().any(|(open, _)| open == name);
        if let Some(device) = DEVICE.captures(line) {
            self.device = Some(device[1].trim().to_owned());
        } else if let Some(opening) = OPENING.captures(line).filter(|_| self.open.len() < OPEN_AT_ONCE) {
            self.running = true;
            self.open.push((opening[1].to_owned(), Excerpt::default()));
        } else if let Some(closing) = CLOSING
            .captures(line)
            .filter(|closing| is_open(&closing[1]) || (self.running && !matches!(&closing[2], "passed" | "FAILED")))
        {
            match &closing[2] {
                "passed" => self.close(&closing[1], Status::Pass, "", report)?,
                "FAILED" => self.close(&closing[1], Status::Fail, "", report)?,
                reason => self.close(&closing[1], Status::Skip, reason, report)?,
            }
        } else if let Some(row) = self.last_pass.filter(|_| line.starts_with("clFinish failed")) {
            (self.failures, self.last_pass) = (self.failures + 1, None);
            amend(report, self.device.as_deref(), row, |case| {
                (case.status, case.detail.message) = (Status::Fail, line.to_owned())
            })?;
        } else if let Some((name, _)) =
            self.open.last().filter(|_| line.starts_with("ERROR: Unable to create testing "))
        {
            self.close(&name.clone(), Status::Fail, line, report)?;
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
            self.end_binary(report)?;
        } else if let Some((_, said)) = self.open.last_mut() {
            said.push_line(line);
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.end_binary(report)
    }
}

/// The file looks like JSON, but its strings are not escaped, so a Windows path would stop a JSON parser.
#[derive(Default)]
pub struct ResultsFile {
    in_results: bool,
    closing_braces: usize,
}

impl LineReader for ResultsFile {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let results = match line.split_once("\"results\"") {
            Some((_, rest)) if !self.in_results => rest,
            _ if self.in_results => line,
            _ => return Ok(()),
        };
        self.in_results = true;
        for result in RESULT.captures_iter(results) {
            add(report, None, Case::new(&result[1], result[2].parse().unwrap_or(Status::Error)))?;
        }
        let rest = RESULT.replace_all(results, "");
        self.closing_braces += rest.matches('}').count();
        if rest.contains('"') && self.closing_braces == 0 {
            report.problem(format!("a result cannot be read: {}", results.trim()));
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.closing_braces < 2 {
            report.problem("the file is cut short, before its closing brace");
        }
        Ok(())
    }
}
