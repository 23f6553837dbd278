//! The command line, one file for each subcommand.

mod bisect;
mod canary;
mod check_config;
mod completions;
mod delete_run;
mod demo;
mod diff;
mod doctor;
mod env;
mod export;
mod files;
mod github;
mod lane;
mod memory;
mod mend;
mod options;
mod prune;
mod read;
mod replay;
mod repo;
mod run;
mod serve;
mod service;
mod setup;
mod terminal;
mod test;
mod token;
mod upload;

use clap::{CommandFactory, Parser, Subcommand};
use std::process::ExitCode;
use std::time::Duration;

/// Tells whether a GPU test changed because of the code, the driver or toolkit, the machine, or chance.
#[derive(Parser)]
#[command(name = "kernelwatch", version, after_help = AFTER_HELP)]
struct Cli {
    #[command(subcommand)]
    command: Command,
}

const AFTER_HELP: &str = "Start with `kernelwatch demo`, or on your own repository with `kernelwatch replay`.

Exit codes: 0 success, 1 a failure or incomplete result, 2 could not do the job.";

#[derive(Subcommand)]
enum Command {
    Demo(demo::Demo),
    Replay(Box<replay::Replay>),
    Serve(Box<serve::Serve>),
    #[command(subcommand)]
    Repo(repo::Repo),
    #[command(subcommand)]
    Token(token::Token),
    Setup(setup::Setup),
    Doctor(doctor::Doctor),
    Run(Box<run::Run>),
    Upload(Box<upload::Upload>),
    Env(env::Env),
    Read(read::Read),
    Diff(diff::Diff),
    Bisect(Box<bisect::Bisect>),
    Mend(Box<mend::Mend>),
    CheckConfig(check_config::CheckConfig),
    Canary(canary::Canary),
    #[command(subcommand)]
    Lane(lane::Lane),
    #[command(subcommand)]
    Test(test::Test),
    DeleteRun(delete_run::DeleteRun),
    Prune(prune::Prune),
    #[command(visible_alias = "backup")]
    Export(export::Export),
    #[command(visible_alias = "restore")]
    Import(export::Import),
    Completions(completions::Completions),
    /// Names the devices that CUDA shows, for the probe
    #[command(hide = true)]
    CudaDevices,
}

/// Actions sets a variable to nothing where it has no value, as for `vars` in a fork's job.
fn forget_empty_variables() {
    for (name, value) in std::env::vars_os() {
        if name.to_string_lossy().starts_with("KERNELWATCH_") && value.to_string_lossy().trim().is_empty() {
            // SAFETY: no other thread has been started.
            #[allow(unsafe_code, reason = "clap reads the process's own variables")]
            unsafe {
                std::env::remove_var(name);
            }
        }
    }
}

/// Runs the `kernelwatch` command with this process's arguments.
pub fn main() -> ExitCode {
    forget_empty_variables();
    memory::limit_arenas();
    let command = Cli::parse().command;
    // It fails only if a provider is installed already.
    #[allow(deprecated, reason = "ring lacks post-quantum key exchange, but aws-lc-rs adds minutes to every build")]
    let _ = rustls::crypto::ring::default_provider().install_default();
    // An idle thread holds on to the memory that it last used.
    let runtime = tokio::runtime::Builder::new_multi_thread()
        .enable_all()
        .thread_keep_alive(Duration::from_millis(250))
        .on_thread_stop(memory::trim)
        .build();
    let outcome = runtime.map_err(anyhow::Error::from).and_then(|runtime| {
        let outcome = runtime.block_on(run(command));
        runtime.shutdown_background();
        outcome
    });
    outcome.unwrap_or_else(|error| {
        let closed_pipe =
            error.downcast_ref::<std::io::Error>().is_some_and(|error| error.kind() == std::io::ErrorKind::BrokenPipe);
        if !closed_pipe {
            // Some libraries' errors end in their cause already.
            let mut causes: Vec<String> = error.chain().map(ToString::to_string).collect();
            causes.dedup_by(|cause, error| error.ends_with(cause.as_str()));
            crate::runner::console::say(&causes.join(": "));
        }
        ExitCode::from(2)
    })
}

async fn run(command: Command) -> anyhow::Result<ExitCode> {
    match command {
        Command::Read(command) => return command.run(),
        Command::Diff(command) => return command.run(),
        Command::Replay(command) => return command.run().await,
        Command::Run(command) => return command.run().await,
        Command::Bisect(command) => return command.run().await,
        Command::Mend(command) => return command.run().await,
        Command::Env(command) => return command.run().await,
        Command::CheckConfig(command) => return command.run(),
        Command::Canary(command) => return command.run(),
        Command::Doctor(command) => return command.run().await,
        Command::Lane(command) => command.run().await?,
        Command::Test(command) => command.run().await?,
        Command::DeleteRun(command) => command.run().await?,
        Command::Prune(command) => command.run().await?,
        Command::Export(command) => command.run().await?,
        Command::Import(command) => command.run().await?,
        Command::Completions(command) => command.run(Cli::command())?,
        Command::CudaDevices => {
            crate::canary::cuda_device_names()?.iter().for_each(|name| anstream::println!("{name}"))
        }
        Command::Setup(command) => command.run().await?,
        Command::Token(command) => command.run().await?,
        Command::Demo(command) => command.run().await?,
        Command::Serve(command) => command.run().await?,
        Command::Repo(command) => command.run().await?,
        Command::Upload(command) => command.run().await?,
    }
    Ok(ExitCode::SUCCESS)
}
