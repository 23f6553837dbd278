//! Reads and writes the files of the checkout that is being mended.

use crate::cli::files;
use crate::mend::{Files, Proof, Sources, TestedOn, Wanted};
use crate::runner::git::{self, Git};
use anyhow::{Context, Result};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use std::io::Write;
use std::path::Path;

fn listed(root: &Path, arguments: &[&str]) -> Result<BTreeSet<String>> {
    Ok(git::run(root, arguments)?.split_terminator('\0').map(str::to_owned).collect())
}

/// The files that git knows or would take, or outside a repository all that are here.
pub fn paths(root: &Path) -> Result<BTreeSet<String>> {
    listed(root, &["ls-files", "-z", "--cached", "--others", "--exclude-standard"])
        .or_else(|_| Ok(glob::glob("**/*")?.flatten().map(|path| path.to_string_lossy().replace('\\', "/")).collect()))
}

/// The last commit that was made before a time, or else the first that the checkout has.
fn commit_before(root: &Path, time: Timestamp) -> Option<String> {
    let find = |filter: &str| git::run(root, &["rev-list", "-1", "--first-parent", filter, "HEAD"]).ok();
    let before = find(&format!("--min-age={}", time.as_second() - 1)).filter(|commit| !commit.is_empty());
    before.or_else(|| find("--max-parents=0"))
}

/// The files that were otherwise when a place ran. With no commit to go by, one that was not written since is the same.
fn older_versions(
    root: &Path,
    place: &TestedOn,
    files: &Files,
    marked: &BTreeSet<String>,
) -> BTreeMap<String, Option<Vec<u8>>> {
    let is_here = |commit: &String| git::run(root, &["cat-file", "-e", &format!("{commit}^{{commit}}")]).is_ok();
    let tested = place.commit.as_ref().map(ToString::to_string).filter(is_here);
    let commit = tested.clone().or_else(|| commit_before(root, place.time?));
    let (differing, tracked) = commit
        .as_deref()
        .and_then(|commit| {
            let differing = listed(root, &["diff", "--name-only", "--no-renames", "-z", commit, "--"]).ok()?;
            Some((differing, listed(root, &["ls-tree", "-r", "--name-only", "-z", commit]).ok()?))
        })
        .unwrap_or_default();
    let is_written_since =
        |path: &str| files::last_written(&root.join(path)).zip(place.time).is_none_or(|(written, ran)| written > ran);
    let has_changed = |path: &&String| match tracked.contains(*path) {
        true => differing.contains(*path) && (tested.is_some() || is_written_since(path)),
        false => is_written_since(path),
    };
    let older = |path: &String| {
        let commit = if marked.contains(path) { commit.as_ref() } else { None };
        commit.and_then(|commit| Git::at(root).pipe(&["cat-file", "blob", &format!("{commit}:{path}")], &[]).ok())
    };
    files.keys().filter(has_changed).map(|path| (path.clone(), older(path))).collect()
}

/// Those of the wanted paths that are files, and that no link leads to.
pub fn read(root: &Path, proof: &Proof, Wanted { marked, evidence }: &Wanted) -> Result<Sources> {
    let is_own =
        |path: &&String| root.join(path).canonicalize().is_ok_and(|real| real == root.join(path) && real.is_file());
    let read = |path: &String| {
        Ok((path.clone(), std::fs::read(root.join(path)).with_context(|| format!("cannot read {path}"))?))
    };
    let files = marked.iter().chain(evidence).filter(is_own).map(read).collect::<Result<Files>>()?;
    let tested = proof.live().map(|(index, place)| (index, older_versions(root, place, &files, marked))).collect();
    Ok(Sources { files, tested })
}

pub fn write(root: &Path, edited: &Files) -> Result<()> {
    for (path, bytes) in edited {
        let (path, mut new) = (root.join(path), files::beside(&root.join(path))?);
        new.write_all(bytes)?;
        new.as_file().set_permissions(path.metadata()?.permissions())?;
        new.persist(&path).with_context(|| format!("cannot write {}", path.display()))?;
    }
    Ok(())
}
