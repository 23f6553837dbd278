//! `llama-bench -o md`, `-o csv` and `-o sql`. Only Markdown has a last line.

use super::{Row, add_cases, hold};
use crate::formats::Fault;
use crate::formats::crash::last_words;
use crate::formats::lines::LineReader;
use crate::formats::native::stop_short;
use crate::model::Report;
use crate::model::text::Excerpt;

patterns! {
    MARKDOWN_HEADER = r"^\| model +\|.*\| +t/s \|$";
    MARKDOWN_RULE = r"^\|[ :|-]*$";
    MARKDOWN_END = r"^build: \S+ \(\d+\)$";
    ERROR = r"^\w+: error: failed to ";
}

const INSERT: &str = "INSERT INTO llama_bench (";

pub fn opens_markdown(line: &str) -> bool {
    line.starts_with("| model ") && MARKDOWN_HEADER.is_match(line)
}

pub fn opens_csv_or_sql(line: &str) -> bool {
    is_csv_header(line) || line.starts_with("CREATE TABLE IF NOT EXISTS llama_bench") || line.starts_with(INSERT)
}

fn is_csv_header(line: &str) -> bool {
    line.trim_start_matches('"').starts_with("build_commit") && line.contains("avg_ts")
}

/// A pattern of `-ot` can hold a bar, though not between spaces.
fn markdown_cells(line: &str) -> Option<Vec<String>> {
    Some(line.strip_prefix("| ")?.strip_suffix(" |")?.split(" | ").map(|cell| cell.trim().to_owned()).collect())
}

/// `None` if the line ends inside a quoted cell.
fn csv_cells(line: &str) -> Option<Vec<String>> {
    let record: csv::StringRecord =
        csv::ReaderBuilder::new().has_headers(false).from_reader(line.as_bytes()).records().next()?.ok()?;
    line.matches('"').count().is_multiple_of(2).then(|| record.iter().map(str::to_owned).collect())
}

/// The values are not escaped.
fn sql_cells(values: &str) -> Option<Vec<String>> {
    Some(values.strip_prefix("('")?.strip_suffix("');")?.split("', '").map(str::to_owned).collect())
}

#[derive(Default)]
pub struct Table {
    columns: Vec<String>,
    rows: Vec<Row>,
    /// A Markdown table has begun, and its last line has not come.
    is_in_markdown: bool,
    is_in_csv: bool,
    has_failed: bool,
    /// All that was printed since the last row.
    output: Excerpt,
}

impl Table {
    fn row(&mut self, cells: Option<Vec<String>>, report: &mut Report) -> Result<(), Fault> {
        self.output.finish();
        let cells: Option<Vec<String>> = cells.filter(|cells| cells.len() == self.columns.len());
        let row: Option<Row> = cells.and_then(|cells| Row::new(self.columns.iter().cloned().zip(cells).collect()));
        hold(&mut self.rows, row, report)
    }
}

impl LineReader for Table {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if opens_markdown(line) {
            self.finish(report)?;
            (self.columns, self.is_in_markdown) = (markdown_cells(line).unwrap_or_default(), true);
        } else if is_csv_header(line) {
            self.finish(report)?;
            (self.columns, self.is_in_csv) = (csv_cells(line).unwrap_or_default(), true);
        } else if self.is_in_markdown && MARKDOWN_END.is_match(line) {
            self.is_in_markdown = false;
            self.output.finish();
            self.finish(report)?;
        } else if self.is_in_markdown && line.starts_with('|') {
            if !MARKDOWN_RULE.is_match(line) {
                self.row(markdown_cells(line), report)?;
            }
        } else if self.is_in_csv && (line.starts_with('"') || line.matches(',').count() > self.columns.len() / 2) {
            self.row(csv_cells(line), report)?;
        } else if let Some(statement) = line.strip_prefix(INSERT) {
            let (columns, values) = statement.split_once(") VALUES ").unwrap_or_default();
            self.columns = columns.split(", ").map(str::to_owned).collect();
            self.row(sql_cells(values), report)?;
        } else if !line.is_empty() && INSERT.starts_with(line) {
            self.row(None, report)?;
        } else if !self.columns.is_empty() {
            self.has_failed |= ERROR.is_match(line);
            self.output.push_line(line);
        }
        Ok(())
    }

    fn is_between_runs(&self) -> bool {
        self.columns.is_empty()
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let mut table: Self = std::mem::take(self);
        add_cases(&table.rows, report)?;
        let output: String = table.output.finish();
        if table.is_in_markdown || table.has_failed || last_words::status(&output).is_some() {
            stop_short(report, "the log is cut short, or llama-bench stopped before its last test", None, output)?;
        }
        Ok(())
    }
}
