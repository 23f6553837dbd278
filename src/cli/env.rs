//! `kernelwatch env`

use super::files;
use super::options::{Probing, exit_code, print_json, settings};
use super::terminal::{self, BOLD, DIM};
use crate::formats::{bundle::read_text, probe};
use crate::model::text::one_line;
use crate::model::{Environment, Listed, Machine};
use crate::runner::{facts, probe as live};
use anyhow::Result;
use serde::Serialize;
use std::io::{self, Write};
use std::path::PathBuf;
use std::process::ExitCode;

/// Shows the devices, drivers and toolkits here, and the environment that a run would record
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch env
  kernelwatch env --device arc-a750 --backend opencl
  kernelwatch env --from nvidia-smi.txt --from nvcc.txt --json

It exits with 1 if a probe failed.")]
pub struct Env {
    /// Reads a tool's saved output instead of this machine; repeat it for each
    #[arg(long, value_name = "FILE", num_args = 1..)]
    from: Vec<PathBuf>,
    /// The lane's device, where there are several
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    probing: Probing,
    /// The settings file, if it is not .github/kernelwatch.toml
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
    /// Exits with 1 unless the probes list this many GPUs; for a runner's health check
    #[arg(long, value_name = "N")]
    expect_gpus: Option<usize>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct Published {
    devices: Vec<Listed>,
    /// The default for `--device`.
    device: Option<String>,
    environment: Environment,
    problems: Vec<String>,
    notes: Vec<String>,
}

impl Env {
    pub async fn run(self) -> Result<ExitCode> {
        let settings = settings(self.settings.as_deref(), |settings| settings.environment)?;
        let mut machine = Machine::default();
        for path in &self.from {
            let name = path.display().to_string();
            machine.absorb(probe::read(&name, read_text(&name, files::open(path)?)?.as_bytes()));
        }
        if self.from.is_empty() {
            machine = live::probe(|_| true, self.probing.limit()).await.machine;
        }
        let mut choice =
            machine.choose(crate::runner::probe::wanted(self.probing.backend, self.device.as_deref(), None, &settings));
        // Saved output is another machine's, so nothing of this one belongs beside it.
        if self.from.is_empty() {
            machine.problems.extend(facts::add(&mut choice.environment, &settings, self.probing.limit()).await);
        }
        let healthy = match (self.expect_gpus, choice.devices.iter().filter(|device| device.is_gpu).count()) {
            (Some(expected), found) if found < expected => {
                machine.problems.push(format!("the probes list {found} of the {expected} GPUs expected"));
                false
            }
            // A tool for another vendor fails on every day.
            (Some(_), _) => true,
            (None, _) => machine.problems.is_empty(),
        };
        let published = Published {
            devices: machine.listed(),
            device: choice.name,
            environment: choice.environment,
            problems: machine.problems,
            notes: choice.doubt.into_iter().collect(),
        };
        if self.json {
            print_json(&published)?
        } else {
            show(&published)?
        }
        Ok(exit_code(healthy))
    }
}

fn show(found: &Published) -> io::Result<()> {
    let mut out = terminal::stdout();
    for device in &found.devices {
        let backends: Vec<String> = device.backends.iter().map(ToString::to_string).collect();
        let driver = device.driver.as_ref().map(|driver| format!("driver {driver}"));
        let facts: Vec<String> = device.arch.clone().into_iter().chain(driver).chain(backends).collect();
        writeln!(out, "{BOLD}{}{BOLD:#}  {DIM}{}{DIM:#}", one_line(&device.name), one_line(&facts.join(", ")))?;
    }
    let device = found.device.as_ref().map(|name| format!(" on --device {name}")).unwrap_or_default();
    writeln!(out, "{}A run{device} records:", if found.devices.is_empty() { "" } else { "\n" })?;
    let width = found.environment.0.keys().map(String::len).max().unwrap_or(0);
    for (key, value) in &found.environment.0 {
        writeln!(out, "  {:width$}  {}", one_line(key), one_line(value))?;
    }
    terminal::remarks(&mut out, &found.problems, &found.notes)?;
    out.flush()
}
