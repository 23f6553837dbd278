//! Files named on the command line.

use crate::formats::{Budget, bundle};
use crate::model::limits::{self, Limit};
use anyhow::{Context, Result, bail};
use std::collections::HashSet;
use std::fs::File;
use std::path::{Path, PathBuf};

pub fn open(path: &Path) -> Result<File> {
    if path.is_dir() {
        bail!("{} is a folder; name the reports in it", path.display());
    }
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn is_bundle(path: &Path) -> Result<bool> {
    // A pipe can be read only once.
    Ok(path.is_file() && bundle::is_bundle(&mut open(path)?)?)
}

/// What messages and bundles call a file. It has no folder, so it is the same on every machine.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// Each file once, since globs overlap, and within the limits.
pub fn distinct(paths: &[PathBuf]) -> Result<Vec<&Path>> {
    let mut seen = HashSet::new();
    let paths: Vec<&Path> = paths
        .iter()
        .map(PathBuf::as_path)
        .filter(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_path_buf())))
        .collect();
    if paths.len() > limits::FILES {
        bail!("the reports are {}", Limit::Files);
    }
    let budget = Budget::default();
    for path in paths.iter().filter(|path| path.is_file()) {
        budget.weigh(open(path)?, path.metadata()?.len()).with_context(|| path.display().to_string())?;
    }
    Ok(paths)
}
