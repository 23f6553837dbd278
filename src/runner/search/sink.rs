//! Where a job's trials go.

use super::trials::Made;
use crate::model::{Manifest, limits};
use crate::runner::client::Client;
use crate::runner::console::say;
use anyhow::{Context, Result};
use tempfile::TempPath;

pub enum Sink<'a> {
    Server(&'a Client),
    /// They wait to be put into the run's bundle.
    Bundle(&'a mut Vec<TempPath>),
}

impl Sink<'_> {
    /// How many trials one more search may make.
    pub fn room(&self) -> usize {
        match self {
            Self::Server(_) => limits::TRIALS / 2,
            Self::Bundle(kept) => limits::INNER_TRIALS.saturating_sub(kept.len()),
        }
    }

    /// Says whether the search may go on.
    pub async fn take(&mut self, made: Made, manifest: &Manifest) -> Result<bool> {
        match (made, self) {
            (Made::Stopped, _) => {
                say("settling was cut short; the trials so far count, and --settle gives more time");
                return Ok(false);
            }
            (Made::Unbuilt, _) => {}
            (Made::Ran { bundle, .. }, Self::Server(client)) => {
                let repo = manifest.repo.as_ref().context("name the repository with --repo")?;
                client.upload(repo, bundle.path()).await?;
            }
            (Made::Ran { bundle, .. }, Self::Bundle(kept)) => kept.push(bundle.into_temp_path()),
        }
        Ok(true)
    }
}
