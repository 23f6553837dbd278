//! `kernelwatch upload`

use super::files::{self, is_bundle, open};
use super::options::{Destination, print_json};
use crate::formats::bundle;
use crate::model::{Flags, Manifest, Settings};
use crate::runner::{origin, secrets};
use anyhow::{Context, Result};
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};
use tempfile::NamedTempFile;

/// Stores reports, or a bundle, as a run on the server
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch upload report.xml --server https://ci.example.org --suite kernels --device h100 --env toolkit=13.0
  kernelwatch upload kernelwatch-bundle.zip --server https://ci.example.org

In GitHub Actions or a git checkout, the repository, commit, branch and PR are found without flags.")]
pub struct Upload {
    /// The reports of one run, or one bundle
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    #[command(flatten)]
    destination: Destination,
    /// Prints {"run": ID, "url": …}
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    flags: Flags,
}

impl Upload {
    pub async fn run(self) -> Result<()> {
        let client = self.destination.client()?;
        let settings = origin::settings_text(self.destination.settings.as_deref())?;
        let mut packed = NamedTempFile::new()?;
        let manifest = match &self.files[..] {
            [file] if is_bundle(file)? => self.repack(file, packed.as_file_mut())?,
            _ => self.pack(settings.as_deref(), packed.as_file_mut())?,
        };
        let masker = secrets::masker(&Settings::parse(settings.as_deref().unwrap_or_default()), &manifest)?;
        if let Some(mut masked) = masker.upload(&files::name(&self.files[0]), packed.as_file_mut())? {
            packed = NamedTempFile::new()?;
            std::io::copy(&mut masked, &mut packed)?;
        }
        let repo = self.destination.repo.or(manifest.repo).context("name the repository with --repo")?;
        let stored = client.upload(&repo, packed.path()).await?;
        if self.json {
            return print_json(&stored);
        }
        stored.runs.iter().zip(stored.urls()).for_each(|(run, url)| anstream::println!("Stored as run {run}: {url}"));
        Ok(())
    }

    /// A bundle says where it comes from, so only flags change that, and not the place it is sent from.
    fn repack(&self, path: &Path, into: &mut File) -> Result<Manifest> {
        let name = path.display().to_string();
        let mut manifest = bundle::manifest(&name, open(path)?)?;
        self.flags.apply(&mut manifest)?;
        bundle::with_manifest(&name, open(path)?, &manifest, into)?;
        Ok(manifest)
    }

    fn pack(&self, settings: Option<&str>, into: &mut File) -> Result<Manifest> {
        let manifest = origin::discover(&self.flags)?;
        manifest.commit().and(manifest.role())?;
        origin::warn_of_ancestry(&manifest);
        let mut writer = bundle::Writer::new(into, &manifest, settings)?;
        for path in files::reports(&self.files)? {
            std::io::copy(&mut open(&path)?, writer.report(&files::name(&path))?)?;
        }
        writer.finish()?.flush()?;
        Ok(manifest)
    }
}
