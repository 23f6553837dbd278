//! The file that `CL_CONFORMANCE_RESULTS_FILENAME` asks for.

use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::formats::native::add;
use crate::model::{Case, Report, Status};

patterns! {
    RESULT = r#""([^"]+)"\s*:\s*"(pass|fail|skip)""#;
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
