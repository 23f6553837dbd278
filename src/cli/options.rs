//! Options that several subcommands take.

use super::files;
use crate::formats::bundle::{self, SettingsFile, Upload};
use crate::formats::secrets::Masker;
use crate::formats::{Format, Reading};
use crate::model::Backend;
use crate::model::{Manifest, RepoName, Settings, SettingsError};
use crate::runner::client::NO_CREDENTIALS;
use crate::runner::client::{Client, Credential};
use crate::runner::origin;
use crate::store::{Repo, Store};
use anyhow::{Context, Result, bail};
use clap::builder::PossibleValuesParser;
use regex::Regex;
use secrecy::SecretString;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::time::Duration;
use strum::VariantNames;
use url::Url;

#[derive(clap::Args)]
pub struct Database {
    /// sqlite://FILE or postgres://USER:PASSWORD@HOST/NAME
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

    /// Its URL, for commands that have nothing to do in an empty one.
    pub fn existing(&self) -> Result<&str> {
        if let Some(path) = Store::sqlite_file(&self.database).filter(|path| !path.exists()) {
            bail!("there is no database {}; run this where the server runs, or give --database", path.display());
        }
        Ok(&self.database)
    }

    /// What another command needs to name it too. A password is masked.
    pub fn flag(&self) -> String {
        if std::env::var("KERNELWATCH_DATABASE").is_ok_and(|url| url == self.database) {
            return String::new();
        }
        let url = Masker::default().text(self.database.split("password=").next().unwrap_or_default());
        format!(" --database {}", shlex::try_quote(&url).unwrap_or_default())
    }

    pub async fn open_existing(&self) -> Result<Store> {
        Store::open_existing(self.existing()?).await
    }
}

#[derive(clap::Args)]
pub struct Target {
    #[arg(value_name = "OWNER/NAME")]
    pub name: RepoName,
    #[command(flatten)]
    pub database: Database,
}

impl Target {
    pub async fn open(&self) -> Result<(Store, Repo)> {
        let store = self.database.open_existing().await?;
        let repo = store.repo_named(&self.name).await?;
        Ok((
            store,
            repo.with_context(|| {
                format!("{} is not registered; `kernelwatch repo list` shows those that are", self.name)
            })?,
        ))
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
    /// For how long to try a server that is away
    #[arg(long, value_name = "SECONDS", env = "KERNELWATCH_RETRY", default_value_t = 60)]
    pub retry: u64,
}

impl Destination {
    pub fn client(&self) -> Result<Client> {
        Some(self.any_client()?).filter(Client::has_credentials).context(NO_CREDENTIALS)
    }

    /// With whatever credentials there are.
    pub fn any_client(&self) -> Result<Client> {
        let server = self.server.as_ref().context("name the server with --server or KERNELWATCH_SERVER")?;
        let of_job = || {
            Some(Credential::Job(
                std::env::var("ACTIONS_ID_TOKEN_REQUEST_URL").ok()?.parse().ok()?,
                secret("ACTIONS_ID_TOKEN_REQUEST_TOKEN")?,
            ))
        };
        let credential = secret("KERNELWATCH_TOKEN").map(Credential::Token).or_else(of_job);
        Client::new(server, credential.unwrap_or(Credential::Nobody), Duration::from_secs(self.retry))
    }
}

#[derive(clap::Args)]
pub struct ReadOptions {
    /// The format, if it is not to be recognised from content
    #[arg(long, value_parser = PossibleValuesParser::new(Format::VARIANTS))]
    format: Option<String>,
    /// What marks a pass in a PASS or FAIL log
    #[arg(long, value_name = "REGEX")]
    pass: Option<Regex>,
    /// What marks a failure in one
    #[arg(long, value_name = "REGEX")]
    fail: Option<Regex>,
    /// The settings file, if it is not .github/kernelwatch.toml; `diff` applies this one's expectations too
    #[arg(long, value_name = "FILE")]
    settings: Option<PathBuf>,
}

impl ReadOptions {
    /// Without any option but the settings file.
    pub fn by_settings(settings: Option<&Path>) -> Self {
        Self { format: None, pass: None, fail: None, settings: settings.map(Path::to_owned) }
    }

    /// Reads one bundle, or the reports of one run.
    pub fn read(&self, paths: &[PathBuf]) -> Result<Upload> {
        if let [path] = paths
            && files::is_bundle(path)?
        {
            return bundle::read(&path.display().to_string(), files::open(path)?, |manifest| {
                manifest.format = self.format.clone().or(manifest.format.take());
                Ok(())
            });
        }
        let mut read = settings(self.settings.as_deref(), |settings| settings.read)?;
        read.pass = self.pass.clone().or(read.pass);
        read.fail = self.fail.clone().or(read.fail);
        let mut reading = Reading::new(self.format.as_deref(), &read)?;
        let settings = settings(self.settings.as_deref(), |settings| {
            // The checkout's expectations belong to one commit, and a raw report does not say to which.
            let expectations = if self.settings.is_some() { settings.expectations? } else { Vec::new() };
            Ok(Settings { expectations: Ok(expectations), ..settings })
        })?;
        for path in files::reports(paths)? {
            reading.add(&files::name(&path), files::open(&path)?)?;
        }
        Ok(Upload {
            manifest: Manifest::default(),
            settings_file: SettingsFile::Unknown,
            settings,
            report: reading.finish()?,
            reports_hash: sha2::Sha256::default(),
        })
    }
}

#[derive(clap::Args)]
pub struct Probing {
    /// How the suite reaches the device, which decides whose driver is recorded
    #[arg(long)]
    pub backend: Option<Backend>,
    /// How long a probe may take before it is cut off
    #[arg(long, value_name = "SECONDS", env = "KERNELWATCH_PROBE_TIMEOUT", default_value_t = 15)]
    probe_timeout: u64,
}

impl Probing {
    pub fn limit(&self) -> Duration {
        Duration::from_secs(self.probe_timeout)
    }
}

/// One part of the settings in the file given, or else in the checkout.
pub fn settings<T>(given: Option<&Path>, part: impl FnOnce(Settings) -> Result<T, SettingsError>) -> Result<T> {
    let text = origin::settings_text(given)?.unwrap_or_default();
    part(Settings::parse(&text)).context(given.unwrap_or(Path::new(Settings::PATH)).display().to_string())
}

pub fn exit_code(success: bool) -> ExitCode {
    ExitCode::from(u8::from(!success))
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
    let mut out = crate::runner::console::Inert::json(std::io::BufWriter::new(std::io::stdout().lock()));
    serde_json::to_writer(&mut out, value).map_err(std::io::Error::from)?;
    Ok(writeln!(out).and_then(|()| out.flush())?)
}

pub fn seconds(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse().ok().and_then(|seconds| Duration::try_from_secs_f64(seconds).ok());
    limit.filter(|limit| !limit.is_zero()).ok_or("write a number of seconds above 0")
}

pub fn minutes(text: &str) -> Result<Duration, &'static str> {
    let limit = text.parse::<f64>().ok().and_then(|minutes| Duration::try_from_secs_f64(60.0 * minutes).ok());
    limit.ok_or("write a number of minutes")
}
