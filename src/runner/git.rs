//! Questions to the git checkout that we are in. Every answer is `None` outside one.

use crate::model::{RepoName, Sha};
use jiff::Timestamp;
use std::path::PathBuf;
use std::process::{Command, Stdio};

fn git(arguments: &[&str]) -> Option<String> {
    let output = Command::new("git").args(arguments).stdin(Stdio::null()).stderr(Stdio::null()).output().ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

pub fn root() -> Option<PathBuf> {
    git(&["rev-parse", "--show-toplevel"]).map(PathBuf::from)
}

pub fn head() -> Option<Sha> {
    git(&["rev-parse", "HEAD"])?.parse().ok()
}

pub fn branch() -> Option<String> {
    git(&["symbolic-ref", "--short", "HEAD"])
}

pub fn repo() -> Option<RepoName> {
    let url = git(&["remote", "get-url", "origin"])?;
    let mut parts = url.trim_end_matches('/').trim_end_matches(".git").rsplit(['/', ':']);
    let (name, owner) = (parts.next()?, parts.next()?);
    format!("{owner}/{name}").parse().ok()
}

/// Read from the commit itself, which names its parents even where a shallow clone lacks them.
pub fn parents(commit: &Sha) -> Vec<Sha> {
    let text = git(&["cat-file", "commit", commit.as_str()]).unwrap_or_default();
    text.lines()
        .take_while(|line| !line.is_empty())
        .filter_map(|line| line.strip_prefix("parent ")?.parse().ok())
        .collect()
}

/// First parents, nearest first.
pub fn ancestors(commit: &Sha) -> Vec<Sha> {
    let listed = git(&["rev-list", "--first-parent", "--max-count=100", commit.as_str(), "--"]).unwrap_or_default();
    let mut line: Vec<Sha> = listed.lines().filter_map(|sha| sha.parse().ok()).collect();
    line.extend(line.last().and_then(|oldest| parents(oldest).into_iter().next()));
    line.into_iter().skip(1).collect()
}

pub fn time(commit: &Sha) -> Option<Timestamp> {
    Timestamp::from_second(
        git(&["log", "-1", "--no-show-signature", "--format=%ct", commit.as_str(), "--"])?.parse().ok()?,
    )
    .ok()
}

pub fn merge_base(a: &Sha, b: &Sha) -> Option<Sha> {
    git(&["merge-base", a.as_str(), b.as_str()])?.parse().ok()
}

pub fn changed(from: &Sha, to: &Sha) -> Option<Vec<String>> {
    let listed = git(&["diff", "--name-only", "--no-renames", "-z", from.as_str(), to.as_str(), "--"])?;
    Some(listed.split_terminator('\0').take(5000).map(str::to_owned).collect())
}
