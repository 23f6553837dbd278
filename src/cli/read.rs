//! `kernelwatch read`

use super::options::{ReadOptions, exit_code, print_json};
use super::terminal::{self, BOLD, DIM, status_style};
use crate::formats::write_junit;
use crate::github::posts::report_summary;
use crate::model::text::{one_line, shorten};
use crate::model::{Cases, Measurement, Report, Status, Timing, full_statement};
use anyhow::{Context, Result};
use serde::{Serialize, Serializer};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Shows what reports say, with no server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch read results.xml results.json
  kernelwatch read backend-ops.log.gz --junit converted.xml

It exits with 1 if the run is incomplete. Failing tests alone do not change the exit code: see `kernelwatch diff`.")]
pub struct Read {
    /// The reports of one run, or one bundle
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    options: ReadOptions,
    /// Lists passing and skipped tests too
    #[arg(long)]
    all: bool,
    /// Prints every case as JSON
    #[arg(long, conflicts_with = "markdown")]
    json: bool,
    /// Prints Markdown, for a job summary
    #[arg(long)]
    markdown: bool,
    /// Also writes the cases as JUnit that keeps XFAIL and XPASS
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

impl Read {
    pub fn run(self) -> Result<ExitCode> {
        let report = self.options.read(&self.files)?.report;
        if let Some(path) = &self.junit {
            let same = |input: &PathBuf| {
                input.canonicalize().is_ok_and(|input| path.canonicalize().is_ok_and(|output| input == output))
            };
            anyhow::ensure!(
                !self.files.iter().any(same),
                "--junit would overwrite {}, which is being read",
                path.display()
            );
            let written = std::fs::File::create(path).and_then(|file| write_junit(&report, &mut BufWriter::new(file)));
            written.with_context(|| format!("cannot write {}", path.display()))?;
        }
        let mut out = terminal::stdout();
        if self.json {
            print_json(&Published {
                complete: report.is_complete(),
                problems: &report.problems,
                notes: &report.notes,
                filtered: report.filtered,
                cases: &report,
            })?;
        } else if self.markdown {
            writeln!(out, "{}", report_summary(&report)?)?;
        } else {
            show(&mut out, &report, self.all)?;
        }
        out.flush()?;
        Ok(exit_code(report.is_complete()))
    }
}

#[derive(Serialize)]
struct Published<'a> {
    complete: bool,
    problems: &'a [String],
    notes: &'a [String],
    filtered: bool,
    #[serde(serialize_with = "each_case")]
    cases: &'a Report,
}

#[derive(Serialize)]
struct PublishedCase<'a> {
    id: String,
    device: Option<&'a str>,
    status: Status,
    message: &'a str,
    measurements: &'a BTreeMap<String, Measurement>,
    seconds: Option<f32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timing: Option<&'a Timing>,
}

fn each_case<S: Serializer>(report: &&Report, json: S) -> Result<S::Ok, S::Error> {
    json.collect_seq(report.devices.iter().flat_map(|(device, cases)| {
        (0..cases.len()).map(|row| PublishedCase {
            id: cases.id(row),
            device: device.as_deref(),
            status: cases.status(row),
            message: &cases.detail(row).message,
            measurements: &cases.detail(row).measurements,
            seconds: cases.seconds(row),
            timing: cases.detail(row).timing.as_deref(),
        })
    }))
}

fn show(out: &mut impl Write, report: &Report, all: bool) -> io::Result<()> {
    for (device, cases) in &report.devices {
        device.iter().try_for_each(|device| writeln!(out, "{BOLD}{}{BOLD:#}", one_line(device)))?;
        table(out, cases, all)?;
        writeln!(out, "{}{}", cases.counts(), if report.filtered { " (not every test is listed)" } else { "" })?;
    }
    terminal::remarks(out, &report.problems, &report.notes)
}

fn table(out: &mut impl Write, cases: &Cases, all: bool) -> io::Result<()> {
    let is_notable =
        |row: usize| !matches!(cases.status(row), Status::Pass | Status::Skip) || cases.detail(row).timing.is_some();
    let rows = || (0..cases.len()).filter(|row| all || is_notable(*row));
    let width = rows().map(|row| cases.id(row).chars().count()).filter(|width| *width <= 80).max().unwrap_or(0);
    for row in rows() {
        let (status, id, detail) = (cases.status(row), one_line(&cases.id(row)), cases.detail(row));
        let said: String = detail.timing.as_deref().map_or_else(|| full_statement(&detail.message), Timing::to_string);
        let (style, word) = (status_style(status), status.to_string().to_uppercase());
        match said.as_str() {
            "" => writeln!(out, "{style}{word:7}{style:#} {id}")?,
            _ => writeln!(out, "{style}{word:7}{style:#} {id:width$}  {DIM}{}{DIM:#}", one_line(&shorten(&said, 100)))?,
        }
    }
    Ok(())
}
