//! `test-backend-ops --output csv` and `--output sql`. Values are quoted and never escaped, and a
//! failing row has its diagnostic stuck to its front, so neither is what a CSV or SQL parser takes.

use super::add;
use super::backend_ops::{VERIFIES_NOTHING, case};
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::{Report, Status};

const INSERT: &str = "INSERT INTO test_backend_ops (";

pub fn opens(line: &str) -> bool {
    is_csv_header(line) || line.starts_with("CREATE TABLE IF NOT EXISTS test_backend_ops") || line.contains(INSERT)
}

fn is_csv_header(line: &str) -> bool {
    line.starts_with('"') && line.contains("\"backend_name\",\"op_name\"")
}

#[derive(Default)]
pub struct Table {
    columns: Vec<String>,
}

impl Table {
    fn row(&self, diagnostic: &str, values: Option<Vec<&str>>, report: &mut Report) -> Result<(), Fault> {
        let Some(values) = values.filter(|values| values.len() == self.columns.len()) else {
            report.problem("a row is cut short or damaged");
            return Ok(());
        };
        let field = |name: &str| self.columns.iter().position(|column| column == name).map(|at| values[at]);
        let text = |name: &str| field(name).unwrap_or_default();
        let passed = field("passed").map_or(text("error_message").is_empty(), |passed| passed == "1");
        let status = match (text("test_mode"), text("supported")) {
            ("support" | "perf", _) => {
                report.problem(VERIFIES_NOTHING);
                Status::Skip
            }
            (_, "0") => Status::Skip,
            _ if passed => Status::Pass,
            _ => Status::Fail,
        };
        if diagnostic.contains("failed to allocate tensors") {
            report.problem("a case could not allocate its tensors, and this format does not name it");
        }
        let said = if diagnostic.is_empty() || status == Status::Skip { text("error_message") } else { diagnostic };
        add(report, field("backend_name"), case(&format!("{}({})", text("op_name"), text("op_params")), status, said))
            .map(drop)
    }
}

impl LineReader for Table {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if is_csv_header(line) {
            self.columns = line.trim_matches('"').split("\",\"").map(str::to_owned).collect();
        } else if let Some((diagnostic, statement)) = line.split_once(INSERT) {
            let (columns, values) = statement.split_once(") VALUES ('").unwrap_or_default();
            self.columns = columns.split(", ").map(str::to_owned).collect();
            self.row(
                diagnostic.trim(),
                values.strip_suffix("');").map(|values| values.split("', '").collect()),
                report,
            )?;
        } else if let Some((diagnostic, row)) =
            line.split_once('"').filter(|(before, row)| before.is_empty() || row.contains("\",\""))
        {
            self.row(diagnostic.trim(), row.strip_suffix('"').map(|row| row.split("\",\"").collect()), report)?;
        } else if ["GGML_ASSERT", "failed to allocate", "] ERR = ", "] NMSE = ", "] NaN at", "mismatch"]
            .iter()
            .any(|words| line.contains(words))
        {
            report.problem(format!("a failure has no row: {}", line.trim()));
        } else if !line.is_empty() && INSERT.starts_with(line) {
            report.problem("a row is cut short or damaged");
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        report.note("test-backend-ops' CSV and SQL have no last line, so an abort does not show; use the console output, or `kernelwatch run`, which sees the exit code");
        Ok(())
    }
}
