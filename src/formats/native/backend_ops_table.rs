//! `test-backend-ops --output csv` and `--output sql`. Values are quoted and never escaped, and a
//! failing row has its diagnostic stuck to its front, so neither is what a CSV or SQL parser takes.

use super::add;
use super::backend_ops::{VERIFIES_NOTHING, case, timing, unnamed_perf_failure};
use crate::formats::Fault;
use crate::formats::crash::last_words;
use crate::formats::lines::LineReader;
use crate::model::benchmark_id::GGML_PERF;
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status, Unfinished};

const INSERT: &str = "INSERT INTO test_backend_ops (";
/// The backend that every other is compared with.
const REFERENCE: &str = "CPU";
/// So many skips in a row by the reference mean that it is the one under test.
const UNPLACED_SKIPS: usize = 100_000;

pub fn opens(line: &str) -> bool {
    is_csv_header(line) || line.starts_with("CREATE TABLE IF NOT EXISTS test_backend_ops") || line.contains(INSERT)
}

fn is_csv_header(line: &str) -> bool {
    line.starts_with('"') && line.contains("\"backend_name\",\"op_name\"")
}

#[derive(Default)]
pub struct Table {
    columns: Vec<String>,
    /// The backend under test, as of the last row.
    device: Option<String>,
    /// Skips that came before any row named the backend under test.
    unplaced: Vec<Case>,
    /// All that was printed since the last row.
    output: Excerpt,
}

impl Table {
    fn row(&mut self, diagnostic: &str, values: Option<Vec<&str>>, report: &mut Report) -> Result<(), Fault> {
        let Some(values) = values.filter(|values| values.len() == self.columns.len()) else {
            report.problem("a row is cut short or damaged");
            return Ok(());
        };
        let field = |name: &str| self.columns.iter().position(|column| column == name).map(|at| values[at]);
        let text = |name: &str| field(name).unwrap_or_default();
        let passed = field("passed").map_or(text("error_message").is_empty(), |passed| passed == "1");
        let status = match (text("test_mode"), text("supported")) {
            ("perf", _) if field("time_us").is_none() => {
                report.problem("this CSV of test-backend-ops has no times; use the console output, or `--output sql`");
                Status::Skip
            }
            ("support", _) => {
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
        let mut case = case(&format!("{}({})", text("op_name"), text("op_params")), status, said);
        if text("test_mode") == "perf" {
            case.id.push_str(GGML_PERF);
            case = case.with_timing(timing(text("time_us")));
        }
        // A skip lists a backend for each tensor that it does not support, the one under test first.
        let backend = text("backend_name").split(", ").next().unwrap_or_default();
        if backend != REFERENCE || status != Status::Skip {
            self.device = Some(backend.to_owned());
        }
        self.output.finish();
        self.unplaced.push(case);
        if self.device.is_some() || self.unplaced.len() >= UNPLACED_SKIPS { self.place(report) } else { Ok(()) }
    }

    fn place(&mut self, report: &mut Report) -> Result<(), Fault> {
        let device = self.device.as_deref().unwrap_or(REFERENCE);
        self.unplaced.drain(..).try_for_each(|case| add(report, Some(device), case).map(drop))
    }
}

impl LineReader for Table {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        self.output.push_line(line);
        if is_csv_header(line) {
            self.output.finish();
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
        } else if let Some(problem) = unnamed_perf_failure(line) {
            report.problem(problem);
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
        self.place(report)?;
        let output = self.output.finish();
        // A failing row starts with its diagnostic, such as `[EXP] inf mismatch`.
        if output.lines().next_back().is_some_and(|line| line.starts_with('[')) {
            report.problem("a row is cut short or damaged");
        }
        if last_words::status(last_words::without_sequel(&output)).is_some() {
            report.unfinished = Some(Unfinished { device: self.device.take(), test: None, output });
        }
        report.note("test-backend-ops' CSV and SQL have no last line, so an abort does not show; use the console output, or `kernelwatch run`, which sees the exit code");
        Ok(())
    }
}
