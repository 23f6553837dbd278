//! Finds the reports that a command wrote, as opposed to those that an earlier run left.

use anyhow::{Context, Result};
use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

/// Some file systems round times to this.
const TICK: Duration = Duration::from_secs(2);

/// Among the report patterns, it stands for the command's output.
pub const OUTPUT: &str = "-";

type Stamps = BTreeMap<PathBuf, (SystemTime, u64)>;

pub struct Watch {
    started: SystemTime,
    folder: PathBuf,
    /// Each pattern with what it matched before the command.
    patterns: Vec<(String, Stamps)>,
}

fn matches(folder: &Path, pattern: &str) -> Result<Stamps> {
    let in_folder = Path::new(&glob::Pattern::escape(&folder.to_string_lossy())).join(pattern);
    // A path such as `results[1].xml` is also a pattern that misses it.
    let found: Vec<PathBuf> = match folder.join(pattern) {
        folder if folder.is_dir() => folder.read_dir()?.flatten().map(|entry| entry.path()).collect(),
        file if file.exists() => vec![file],
        _ => {
            glob::glob(&in_folder.to_string_lossy()).with_context(|| format!("--report {pattern}"))?.flatten().collect()
        }
    };
    let stamped = found.into_iter().filter_map(|path| {
        let facts = path.metadata().ok().filter(|facts| facts.is_file())?;
        Some((path.canonicalize().ok()?, (facts.modified().ok()?, facts.len())))
    });
    Ok(stamped.collect())
}

impl Watch {
    pub fn start(folder: &Path, patterns: &[String]) -> Result<Self> {
        let files = patterns.iter().filter(|pattern| *pattern != OUTPUT);
        let patterns = files.map(|pattern| Ok((pattern.clone(), matches(folder, pattern)?))).collect::<Result<_>>()?;
        Ok(Self { started: SystemTime::now(), folder: folder.to_owned(), patterns })
    }

    /// The reports that were there at the start.
    pub fn earlier_reports(&self) -> impl Iterator<Item = &PathBuf> {
        self.patterns.iter().flat_map(|(_, before)| before.keys())
    }

    /// The new reports, and a problem for each pattern that has none.
    pub fn finish(self) -> Result<(Vec<PathBuf>, Vec<String>)> {
        let (mut reports, mut problems) = (Stamps::new(), Vec::new());
        for (pattern, before) in self.patterns {
            let mut now = matches(&self.folder, &pattern)?;
            let stale = if now.is_empty() { "" } else { "; what is there is older than the run" };
            now.retain(|path, stamp| before.get(path) != Some(stamp) && stamp.0 + TICK >= self.started);
            problems.extend(now.is_empty().then(|| format!("the command wrote no report at {pattern}{stale}")));
            reports.append(&mut now);
        }
        Ok((reports.into_keys().collect(), problems))
    }
}
