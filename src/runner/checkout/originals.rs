//! Exact copies of the files that a switch replaces. Through git they would lose their permissions, their line ends
//! and whatever a filter strips, such as a notebook's outputs.

use super::repository::Repository;
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::fs;
use std::path::{Path, PathBuf};

pub struct Originals<'a> {
    root: &'a Path,
    folder: PathBuf,
}

impl<'a> Originals<'a> {
    pub fn of(repository: &'a Repository) -> Self {
        Self { root: &repository.root, folder: repository.own_folder().join("originals") }
    }

    fn folder_of(&self, path: &Path) -> PathBuf {
        self.folder.join(hex::encode(Sha256::digest(path.as_os_str().as_encoded_bytes())))
    }

    /// Copies a file, the first time only. `version` is what git makes of it.
    pub fn keep(&self, path: &Path, version: &str) -> Result<()> {
        let (file, folder) = (self.root.join(path), self.folder_of(path));
        // A sparse checkout has files that are not on disk.
        if folder.exists() || !file.exists() {
            return Ok(());
        }
        // Renamed once it is whole, so that half a copy is never brought back.
        let partial = folder.join("partial");
        let copied = fs::create_dir_all(&folder).and_then(|()| fs::copy(&file, &partial));
        copied
            .and_then(|_| fs::rename(&partial, folder.join(version)))
            .with_context(|| format!("cannot copy {}", file.display()))
    }

    /// Writes the copy over a file, if git has just put that version there.
    pub fn bring_back(&self, path: &Path, version: &str) -> Result<()> {
        let (file, copy) = (self.root.join(path), self.folder_of(path).join(version));
        let write = || {
            // Not `fs::copy`, which on some systems keeps the old time, so that a build would miss the change.
            let (mut from, mut to) = (fs::File::open(&copy)?, fs::File::create(&file)?);
            to.set_permissions(from.metadata()?.permissions())?;
            std::io::copy(&mut from, &mut to).map(drop)
        };
        if copy.exists() { write().with_context(|| format!("cannot write {}", file.display())) } else { Ok(()) }
    }

    pub fn forget(&self) {
        _ = fs::remove_dir_all(&self.folder);
    }
}
