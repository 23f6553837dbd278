//! Keeps an unfinished search, so that the same command goes on with it.

use super::space::Target;
use super::speed::Benchmark;
use crate::judge::search::Search;
use crate::judge::search::speed::SpeedSearch;
use crate::model::Selector;
use crate::runner::git::git;
use crate::runner::suite_run::replace_file;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::path::PathBuf;

/// A search whose ends have been checked. Its failures come first, and then its benchmarks.
#[derive(Serialize, Deserialize)]
pub struct Saved {
    pub targets: Vec<Target>,
    pub not_reached: Vec<String>,
    /// Where there are no targets, the tests that are red at both ends.
    pub red_at_both: Vec<String>,
    pub search: Search,
    pub benchmarks: Vec<Benchmark>,
    pub speed: SpeedSearch,
    pub selector: Option<Selector>,
    pub builds: usize,
}

impl Saved {
    pub fn count_trials(&self) -> usize {
        self.search.trials.len() + self.speed.trials.len()
    }
}

pub struct SavedAt(pub PathBuf);

impl SavedAt {
    /// `question` has all that decides what a trial shows. The file is in git's own folder, or else the temporary one.
    pub fn of(question: &str) -> Result<Self> {
        let digest = Sha256::digest(format!("{} {question}", std::env::current_dir()?.display()));
        let folder = git(&["rev-parse", "--absolute-git-dir"]).map_or_else(std::env::temp_dir, PathBuf::from);
        Ok(Self(folder.join(format!("kernelwatch-bisect-{}.json", hex::encode(&digest[..8])))))
    }

    /// A file that cannot be read is as none.
    pub fn load(&self) -> Option<Saved> {
        serde_json::from_slice(&std::fs::read(&self.0).ok()?).ok()
    }

    pub fn save(&self, saved: &Saved) -> Result<()> {
        replace_file(&self.0, |file| std::fs::write(file, serde_json::to_vec(saved)?))
    }

    pub fn forget(&self) {
        _ = std::fs::remove_file(&self.0);
    }
}
