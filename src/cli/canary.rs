//! `kernelwatch canary`

use super::options::{exit_code, settings};
use super::terminal::{self, BOLD, DIM, status_style};
use crate::canary::{self, Description, Suite};
use crate::formats::write_junit;
use crate::model::plain_command;
use crate::model::text::one_line;
use crate::model::{Api, Backend, Environment, Report, Status, statement};

use anyhow::{Context, Result};
use clap::builder::{PossibleValuesParser, TypedValueParser};
use std::collections::BTreeMap;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use strum::VariantNames;

/// Tests the arithmetic of a GPU, its driver and its compiler
#[derive(clap::Parser)]
#[command(after_help = "Examples:
  kernelwatch canary --junit canary.xml
  kernelwatch canary --api cuda --flags=--use_fast_math --only 'math/tanh(*' --junit tanh.xml

It exits with 1 if a test fails. What the API allows but the host does differently is an XFAIL.")]
pub struct Canary {
    /// The default is cuda where NVIDIA's driver is installed, else opencl
    #[arg(long, value_parser = PossibleValuesParser::new(Api::VARIANTS).try_map(|name| name.parse::<Api>()))]
    api: Option<Api>,
    /// Compiler flags, separated by spaces, instead of those in the settings
    #[arg(long, allow_hyphen_values = true)]
    flags: Option<String>,
    /// Where to write the report
    #[arg(long, value_name = "FILE", required_unless_present = "list")]
    junit: Option<PathBuf>,
    /// A device's number in --list, or a part of its name; the default is the first GPU
    #[arg(long)]
    device: Option<String>,
    /// Lists the API's devices, with their driver and compiler, and tests nothing
    #[arg(long, conflicts_with = "junit")]
    list: bool,
    /// Runs only these tests; * and ? are wildcards
    #[arg(long, value_name = "PATTERN")]
    only: Vec<String>,
    /// Chooses the random inputs
    #[arg(long, default_value_t = 1)]
    seed: u64,
    /// The NVRTC library to compile with, or its folder
    #[arg(long, value_name = "PATH", env = "KERNELWATCH_NVRTC")]
    nvrtc: Option<PathBuf>,
    /// A folder of kernel files that replace the built-in ones of the same name
    #[arg(long, value_name = "DIR")]
    kernels: Option<PathBuf>,
    /// The settings file, if it is not .github/kernelwatch.toml
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

/// What `kernelwatch run` need not be told about a command that is the canary.
pub struct Known {
    /// A pattern that matches its report alone.
    pub report: String,
    pub backend: Backend,
    pub environment: Environment,
}

pub fn recognise(command: &[String]) -> Option<Known> {
    let command = plain_command(command);
    let [program, subcommand, ..] = &command[..] else { return None };
    if Path::new(program).file_stem()? != "kernelwatch" || subcommand != "canary" {
        return None;
    }
    let canary = <Canary as clap::Parser>::try_parse_from(&command[1..]).ok()?;
    let mut environment = Environment::default();
    canary.flags.iter().filter(|flags| !flags.is_empty()).for_each(|flags| environment.set("flags", flags));
    let backend = match canary.api.unwrap_or_else(canary::default_api) {
        Api::OpenCl => Backend::Opencl,
        Api::Cuda => {
            // The nvcc that a probe finds may be of another toolkit than the NVRTC that compiles.
            canary::nvrtc_version(canary.nvrtc.as_deref())
                .iter()
                .for_each(|version| environment.set("toolkit", version));
            Backend::Cuda
        }
    };
    Some(Known { report: glob::Pattern::escape(canary.junit?.to_str()?), backend, environment })
}

impl Canary {
    pub fn run(self) -> Result<ExitCode> {
        for (name, value) in canary::NO_CACHE {
            // SAFETY: no driver is loaded yet, and the only other threads are the runtime's idle workers.
            #[allow(unsafe_code, reason = "drivers take this from the environment alone")]
            unsafe {
                std::env::set_var(name, value);
            }
        }
        let mut out = terminal::stdout();
        let Some(path) = &self.junit else {
            let devices = canary::list(self.api.unwrap_or_else(canary::default_api), self.nvrtc.as_deref())?;
            (0..).zip(devices).try_for_each(|(number, device)| writeln!(out, "{number}: {}", heading(&device)))?;
            out.flush()?;
            return Ok(ExitCode::SUCCESS);
        };
        // A driver can crash or hang at any call, so the file always says how far the run came.
        save_unfinished(path, &Report::default(), "the canary stopped before its first test")?;
        let report = self.test(path, &mut out).inspect_err(|error| {
            let _ = save_unfinished(path, &Report::default(), &format!("the canary could not run: {error:#}"));
        })?;
        save(path, &report)?;
        show(&mut out, &report)?;
        Ok(exit_code(report.is_complete() && report.counts().matching(Status::is_red) == 0))
    }

    fn test(&self, path: &Path, out: &mut impl Write) -> Result<Report> {
        let settings = settings(self.settings.as_deref(), |settings| settings.canary)?;
        let api = self.api.unwrap_or_else(canary::default_api);
        let device = canary::open(api, self.device.as_deref(), self.nvrtc.as_deref())?;
        let description = device.description();
        let flags = self.flags.as_deref().or(settings.flags(api, &description.name)).unwrap_or_default();
        writeln!(out, "{}\nflags: {}", heading(description), if flags.is_empty() { "none" } else { flags })?;
        out.flush()?;
        let suite = Suite {
            flags: flags.split_whitespace().map(str::to_owned).collect(),
            tolerances: settings.tolerances(api, &description.name),
            only: self.only.clone(),
            seed: self.seed,
            kernels: self.kernels.clone(),
        };
        suite.run(device.as_ref(), |test, report| {
            save_unfinished(path, report, &format!("the canary stopped in {test}"))
        })
    }
}

fn heading(device: &Description) -> String {
    let kind = if device.is_gpu { "" } else { ", not a GPU" };
    format!("{BOLD}{}{BOLD:#} ({}{kind}): {}", one_line(&device.name), device.api, one_line(&device.software))
}

fn save(path: &Path, report: &Report) -> Result<()> {
    let written = std::fs::File::create(path).and_then(|file| write_junit(report, &mut BufWriter::new(file)));
    written.with_context(|| format!("cannot write {}", path.display()))
}

fn save_unfinished(path: &Path, report: &Report, why: &str) -> Result<()> {
    let mut report = report.clone();
    report.problem(why);
    save(path, &report)
}

/// Each test that did not pass, in full, but skips only by their reason.
fn show(out: &mut impl Write, report: &Report) -> io::Result<()> {
    let mut skips: BTreeMap<String, usize> = BTreeMap::new();
    for case in report.devices.values().flat_map(|cases| cases.as_reported()) {
        let (style, word) = (status_style(case.status), case.status.to_string().to_uppercase());
        match case.status {
            Status::Pass => {}
            Status::Skip => *skips.entry(case.detail.message).or_default() += 1,
            _ => writeln!(out, "{style}{word:5}{style:#} {}  {}", case.id, one_line(statement(&case.detail.message)))?,
        }
    }
    skips.iter().try_for_each(|(reason, count)| writeln!(out, "{DIM}SKIP  {count}: {reason}{DIM:#}"))?;
    terminal::remarks(out, &report.problems, &report.notes)?;
    writeln!(out, "{}", report.counts())?;
    out.flush()
}
