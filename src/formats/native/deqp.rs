//! deqp-runner's results.csv and failures.csv. Names are not quoted and may have commas.

use super::add;
use crate::formats::lines::LineReader;
use crate::formats::{Fault, number};
use crate::model::{Case, Report, Status};

patterns! {
    ROW = r#"^"?(.+?)"? *[,;\t] *"?(Pass|Fail|Skip|Crash|Flake|KnownFlake|Warn|Missing|ExpectedFail|Timeout|UnexpectedPass|UnexpectedImprovement\(\w+\))"? *(?:[,;\t] *"?([\d.,eE+-]*?)"?)?[,;\t ]*$"#;
    /// A first row that is damaged must be reported, and not skipped as build output.
    KHRONOS_TEST = r#"^"?(?:dEQP|KHR)-[\w.-]+"? *[,;\t]"#;
}

pub fn opens(line: &str) -> bool {
    KHRONOS_TEST.is_match(line) || (line.contains([',', ';']) && !line.contains(", ") && ROW.is_match(line))
}

/// `None` for a word that is not deqp-runner's, and `Some(None)` for a test with no result.
pub fn status(word: &str, report: &mut Report) -> Option<Option<Status>> {
    Some(Some(match word {
        "Pass" | "Warn" => Status::Pass,
        "Fail" | "UnexpectedImprovement(Fail)" => Status::Fail,
        "Skip" | "UnexpectedImprovement(Skip)" => Status::Skip,
        "Crash" => Status::Error,
        "Timeout" => Status::Timeout,
        "Flake" | "KnownFlake" => Status::Flaky,
        "ExpectedFail" => Status::Xfail,
        "UnexpectedPass" | "UnexpectedImprovement(Pass)" | "UnexpectedImprovement(Warn)" => Status::Xpass,
        "Missing" => {
            report.problem("deqp-runner got no result for some tests (Missing)");
            return Some(None);
        }
        _ => return None,
    }))
}

#[derive(Default)]
pub struct Csv {
    /// results.csv has seconds on every row, and failures.csv on none.
    timed: bool,
}

impl LineReader for Csv {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if line.trim_matches([',', ';', ' ']).is_empty() || line.starts_with('#') {
            return Ok(());
        }
        let row = ROW.captures(line);
        let seconds = row.as_ref().and_then(|row| row.get(3)).filter(|seconds| !seconds.is_empty());
        match row.as_ref().and_then(|row| Some((row, status(&row[2], report)?))) {
            Some((row, Some(status))) => {
                _ = add(
                    report,
                    None,
                    Case {
                        seconds: seconds.and_then(|text| number::seconds(text.as_str())),
                        ..Case::new(&row[1], status)
                    },
                )?
            }
            Some((_, None)) => {}
            None => report.problem(format!("a row is cut short, or is not `name,Status,seconds`: {line}")),
        }
        if self.timed && row.is_some() && seconds.is_none() {
            report.problem(format!("a row is cut short: {line}"));
        }
        self.timed |= seconds.is_some();
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        report.failures_only = !self.timed;
        Ok(())
    }
}
