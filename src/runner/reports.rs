//! Finds the reports that a command wrote, as opposed to those that an earlier run left.

use anyhow::{Context, Result};
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};
use tempfile::NamedTempFile;

/// Some file systems round times to this.
const TICK: Duration = Duration::from_secs(2);

/// Among the report patterns, it stands for the command's output.
pub const OUTPUT: &str = "-";

type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct Watch {
    started: SystemTime,
    /// Each pattern with what it matched before the command.
    patterns: Vec<(String, Stamps)>,
}

fn matches(pattern: &str) -> Result<Stamps> {
    // A path such as `results[1].xml` is also a pattern that misses it.
    let found: Vec<PathBuf> = match Path::new(pattern) {
        folder if folder.is_dir() => folder.read_dir()?.flatten().map(|entry| entry.path()).collect(),
        file if file.exists() => vec![file.to_owned()],
        _ => glob::glob(pattern).with_context(|| format!("--report {pattern}"))?.flatten().collect(),
    };
    let stamped = found.into_iter().filter_map(|path| {
        let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
        Some((path.canonicalize().ok()?, (facts.modified().ok()?, facts.len())))
    });
    Ok(stamped.collect())
}

impl Watch {
    pub fn start(patterns: &[String]) -> Result<Self> {
        let files = patterns.iter().filter(|pattern| *pattern != OUTPUT);
        let patterns = files.map(|pattern| Ok((pattern.clone(), matches(pattern)?))).collect::<Result<_>>()?;
        Ok(Self { started: SystemTime::now(), patterns })
    }

    /// The new reports, and a problem for each pattern that has none.
    pub fn finish(self) -> Result<(Vec<PathBuf>, Vec<String>)> {
        let (mut reports, mut problems) = (Stamps::new(), Vec::new());
        for (pattern, before) in self.patterns {
            let mut now = matches(&pattern)?;
            let stale = if now.is_empty() { "" } else { "; what is there is older than the run" };
            now.retain(|path, stamp| before.get(path) != Some(stamp) && stamp.0 + TICK >= self.started);
            problems.extend(now.is_empty().then(|| format!("the command wrote no report at {pattern}{stale}")));
            reports.append(&mut now);
        }
        Ok((reports.into_keys().collect(), problems))
    }
}

/// Copies of the reports that are there before a search. Trials write over them, and later steps may want them.
pub struct KeptReports {
    copies: BTreeMap<PathBuf, NamedTempFile>,
    written_by_trials: BTreeSet<PathBuf>,
}

impl KeptReports {
    pub fn of(patterns: &[String]) -> Result<Self> {
        let mut copies = BTreeMap::new();
        for path in Watch::start(patterns)?.patterns.into_iter().flat_map(|(_, found)| found.into_keys()) {
            let copy = NamedTempFile::new()?;
            std::fs::copy(&path, &copy)?;
            copies.insert(path, copy);
        }
        Ok(Self { copies, written_by_trials: BTreeSet::new() })
    }

    pub fn note_written(&mut self, reports: &[PathBuf]) {
        self.written_by_trials.extend(reports.iter().cloned());
    }
}

impl Drop for KeptReports {
    fn drop(&mut self) {
        for (path, copy) in &self.copies {
            // Another file that the pattern matches may have been edited meanwhile.
            if self.written_by_trials.remove(path) || !path.exists() {
                _ = path.parent().map(std::fs::create_dir_all);
                _ = std::fs::copy(copy, path);
            }
        }
        self.written_by_trials.iter().for_each(|path| _ = std::fs::remove_file(path));
    }
}
