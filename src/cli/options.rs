//! Options that several subcommands take.

use crate::model::RepoName;
use crate::runner::client::Client;
use crate::store::Store;
use anyhow::{Context, Result};
use secrecy::SecretString;
use std::path::PathBuf;
use url::Url;

#[derive(clap::Args)]
pub struct Database {
    /// sqlite://FILE, made if it is absent, or postgres://…
    #[arg(
        long,
        value_name = "URL",
        env = "KERNELWATCH_DATABASE",
        hide_env_values = true,
        default_value = "sqlite://kernelwatch.db"
    )]
    pub database: String,
}

impl Database {
    pub async fn open(&self) -> Result<Store> {
        Store::open(&self.database).await
    }
}

#[derive(clap::Args)]
pub struct Destination {
    /// The kernelwatch server; the token comes from KERNELWATCH_TOKEN
    #[arg(long, value_name = "URL", env = "KERNELWATCH_SERVER", value_parser = web_url)]
    pub server: Option<Url>,
    /// The repository, if it is not the checkout's
    #[arg(long, value_name = "OWNER/NAME")]
    pub repo: Option<RepoName>,
    /// The settings file, if it is not .github/kernelwatch.toml
    #[arg(long, value_name = "FILE")]
    pub settings: Option<PathBuf>,
}

impl Destination {
    pub fn client(&self) -> Result<Client> {
        let server = self.server.as_ref().context("name the server with --server or KERNELWATCH_SERVER")?;
        Client::new(
            server,
            secret("KERNELWATCH_TOKEN").context("set KERNELWATCH_TOKEN to the token from `kernelwatch repo add`")?,
        )
    }
}

pub fn web_url(text: &str) -> Result<Url, &'static str> {
    Url::parse(text)
        .ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
        .ok_or("write a URL that starts with http:// or https://")
}

/// Secrets come from variables only: anyone on the machine can read a command line.
pub fn secret(name: &str) -> Option<SecretString> {
    std::env::var(name).ok().filter(|value| !value.trim().is_empty()).map(SecretString::from)
}

pub fn print_json(value: &impl serde::Serialize) -> Result<()> {
    use std::io::Write;
    let mut out = std::io::BufWriter::new(std::io::stdout().lock());
    serde_json::to_writer(&mut out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}
