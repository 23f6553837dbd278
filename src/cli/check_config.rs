//! `kernelwatch check-config`

use super::options::{exit_code, print_json};
use crate::model::Settings;
use crate::model::text::{count, one_line};
use crate::runner::origin;
use anyhow::Result;
use jiff::Timestamp;
use jiff::tz::TimeZone;
use serde_json::json;
use std::path::{Path, PathBuf};
use std::process::ExitCode;

/// Checks the settings file
#[derive(clap::Args)]
#[command(after_help = "Example:
  kernelwatch check-config

It exits with 1 if the file has a mistake. An expired expectation is only a warning.")]
pub struct CheckConfig {
    /// The file [default: .github/kernelwatch.toml]
    file: Option<PathBuf>,
    /// Prints JSON
    #[arg(long)]
    json: bool,
}

impl CheckConfig {
    pub fn run(self) -> Result<ExitCode> {
        let path = self.file.or_else(origin::settings_path).unwrap_or(Path::new(Settings::PATH).to_owned());
        let settings = Settings::parse(&origin::settings_text(Some(&path))?.unwrap_or_default());
        let error = settings.first_error();
        let today = Timestamp::now().to_zoned_datetime(TimeZone::UTC).date();
        let entries = if error.is_some() { &[] } else { settings.expectations.as_deref().unwrap_or_default() };
        let expired = entries.iter().filter(|entry| entry.expires.is_some_and(|last_day| last_day < today));
        let warnings: Vec<String> = expired.map(|entry| format!("The expectation for {entry} has expired.")).collect();
        if self.json {
            let located = error.map(|error| json!({"line": error.line, "key": error.key, "message": error.message}));
            let entries: Vec<String> = entries.iter().map(ToString::to_string).collect();
            print_json(
                &json!({"valid": error.is_none(), "error": located, "expectations": entries, "warnings": warnings}),
            )?;
        } else if let Some(error) = error {
            anstream::eprintln!("{}", one_line(&format!("{}: {error}", path.display())));
        } else {
            warnings.iter().for_each(|warning| anstream::println!("warning: {}", one_line(warning)));
            anstream::println!("{} is valid, with {}.", path.display(), count(entries.len(), "expectation"));
        }
        Ok(exit_code(error.is_none()))
    }
}
