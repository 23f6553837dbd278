//! Tables for spreadsheets.

use std::borrow::Cow;

/// The header is the first row.
pub type Table = Vec<Vec<String>>;

/// A spreadsheet runs a cell that starts like a formula, so such a cell gets an apostrophe.
fn inert(cell: &str) -> Cow<'_, str> {
    let starts_formula = cell.starts_with(['\t', '\r', '\n'])
        || cell.trim_start().starts_with(['=', '+', '-', '@', '＝', '＋', '－', '＠']);
    if starts_formula && !cell.parse().is_ok_and(f64::is_finite) { format!("'{cell}").into() } else { cell.into() }
}

pub fn write(table: &Table) -> anyhow::Result<Vec<u8>> {
    // Quoted throughout, for spreadsheets that would also split at a semicolon or a tab.
    let mut writer = csv::WriterBuilder::new().quote_style(csv::QuoteStyle::Always).from_writer(Vec::new());
    for row in table {
        writer.write_record(row.iter().map(|cell| inert(cell).into_owned()))?;
    }
    Ok(writer.into_inner()?)
}

pub fn table<const N: usize>(header: [&str; N], rows: impl IntoIterator<Item = [String; N]>) -> Table {
    std::iter::once(header.map(str::to_owned)).chain(rows).map(Vec::from).collect()
}

/// Empty for `None`.
pub fn cell(value: Option<impl ToString>) -> String {
    value.map(|value| value.to_string()).unwrap_or_default()
}
