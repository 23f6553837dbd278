//! `kernelwatch doctor`

mod checks;
mod runner;
mod server;

use super::github::Connection;
use super::options::{Database, Destination, Probing, exit_code};
use anyhow::Result;
use checks::Checks;
use std::process::ExitCode;

/// Checks a server or a runner, and says how to mend what is wrong
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch doctor --public-url https://ci.example.org
  kernelwatch doctor --runner --server https://ci.example.org

Run it with the server's or the job's own folder, options and variables. It exits with 1 if something needs mending.")]
pub struct Doctor {
    /// Checks the server's address, the credentials, git's ancestry and the probe [default: with --server and no database]
    #[arg(long)]
    runner: bool,
    /// The lane's device, where the runner has several
    #[arg(long)]
    device: Option<String>,
    #[command(flatten)]
    destination: Destination,
    #[command(flatten)]
    probing: Probing,
    #[command(flatten)]
    database: Database,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    connection: Connection,
}

impl Doctor {
    pub async fn run(self) -> Result<ExitCode> {
        let mut checks = Checks::default();
        if self.runner || (self.destination.server.is_some() && self.database.existing().is_err()) {
            runner::check(
                &mut checks,
                Destination { retry: 0, ..self.destination },
                &self.probing,
                self.device.as_deref(),
            )
            .await?;
        } else {
            server::check(&mut checks, &self.database, &self.connection).await?;
        }
        checks.show(self.json).map(exit_code)
    }
}
