//! Keeps what has been fetched of each workflow run, so that a replay can stop and go on.

use super::past_run::PastRun;
use crate::github::actions::WorkflowRun;
use crate::runner::suite_run::replace_file;
use anyhow::{Context, Result};
use sha2::{Digest, Sha256};
use std::fs::DirBuilder;
use std::path::{Path, PathBuf};

const INDEX: &str = "index.json";

pub struct Cache {
    pub root: PathBuf,
    /// All else that decides what is made of a workflow run.
    scope: String,
}

/// A private repository's logs are in it.
fn create_private(folder: &Path) -> Result<()> {
    let mut builder = DirBuilder::new();
    #[cfg(unix)]
    std::os::unix::fs::DirBuilderExt::mode(&mut builder, 0o700);
    builder.recursive(true).create(folder).with_context(|| {
        format!("cannot write {}; XDG_CACHE_HOME names another folder for the cache", folder.display())
    })
}

impl Cache {
    pub fn open(scope: String) -> Result<Self> {
        let given = std::env::var_os("XDG_CACHE_HOME").map(PathBuf::from).filter(|folder| folder.is_absolute());
        let caches = given.or_else(|| Some(std::env::home_dir()?.join(".cache")));
        let root = caches.context("set XDG_CACHE_HOME to a folder for the cache")?.join("kernelwatch").join("replay");
        create_private(&root).map(|()| Self { root, scope })
    }

    /// Where a workflow run's bundles go. A later attempt has another.
    pub fn folder(&self, run: &WorkflowRun) -> Result<PathBuf> {
        let key =
            serde_json::json!([env!("CARGO_PKG_VERSION"), self.scope, run.attempt(), run.head_sha, run.created_at]);
        let folder = self.root.join(format!("{}-{}", run.id, hex::encode(&Sha256::digest(key.to_string())[..8])));
        create_private(&folder).map(|()| folder)
    }
}

/// What a folder holds, unless its fetch was cut off or a part of it has been removed.
pub fn load(folder: &Path) -> Option<PastRun> {
    let run: PastRun = serde_json::from_slice(&std::fs::read(folder.join(INDEX)).ok()?).ok()?;
    run.uploads.iter().all(|upload| upload.bundle.exists()).then_some(run)
}

pub fn save(folder: &Path, run: &PastRun) -> Result<()> {
    let index = serde_json::to_vec(run)?;
    replace_file(&folder.join(INDEX), |file| std::fs::write(file, index))
}
