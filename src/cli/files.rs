//! Files named on the command line.

use crate::formats::{Budget, bundle};
use crate::model::limits::{self, Limit};
use anyhow::{Context, Result, bail};
use jiff::Timestamp;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::{Path, PathBuf};

pub fn open(path: &Path) -> Result<File> {
    File::open(path).with_context(|| format!("cannot read {}", path.display()))
}

pub fn last_written(path: &Path) -> Option<Timestamp> {
    path.metadata().ok()?.modified().ok()?.try_into().ok()
}

pub fn is_bundle(path: &Path) -> Result<bool> {
    // A pipe can be read only once.
    Ok(path.is_file() && bundle::is_bundle(&mut open(path)?)?)
}

/// What messages and bundles call a file. It has no folder, so it is the same on every machine.
pub fn name(path: &Path) -> String {
    path.file_name().unwrap_or(path.as_os_str()).to_string_lossy().into_owned()
}

/// The files among files and folders: each once, since globs overlap.
pub fn in_folders(given: &[PathBuf]) -> Vec<PathBuf> {
    let mut paths = Vec::new();
    for path in given {
        match path.read_dir() {
            Ok(folder) => paths.extend(
                folder.flatten().map(|entry| entry.path()).filter(|path| path.is_file()).collect::<BTreeSet<PathBuf>>(),
            ),
            Err(_) => paths.push(path.clone()),
        }
    }
    let mut seen = HashSet::new();
    paths.retain(|path| seen.insert(path.canonicalize().unwrap_or_else(|_| path.clone())));
    paths
}

/// The same, as one run's reports, which must be within the limits.
pub fn reports(given: &[PathBuf]) -> Result<Vec<PathBuf>> {
    let paths = in_folders(given);
    if paths.len() > limits::FILES {
        bail!("the reports are {}", Limit::Files);
    }
    let budget = Budget::default();
    for path in paths.iter().filter(|path| path.is_file()) {
        if is_bundle(path)? {
            bail!("{} is a zip; a bundle is a run by itself, so give it alone", path.display());
        }
        budget.weigh(open(path)?, path.metadata()?.len()).with_context(|| path.display().to_string())?;
    }
    Ok(paths)
}

/// A file that only its owner can read, in the folder of `path`.
pub fn beside(path: &Path) -> Result<tempfile::NamedTempFile> {
    let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
    tempfile::NamedTempFile::new_in(folder).with_context(|| format!("cannot write {}", path.display()))
}
