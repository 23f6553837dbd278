//! The commits that a search needs, from a clone that may be shallow.

use crate::model::Sha;
use crate::runner::console::say;
use crate::runner::git::{self, git, resolve};
use anyhow::{Context, Result, ensure};
use std::path::Path;

const CANNOT_FETCH: &str = "the clone lacks history and cannot fetch it; give actions/checkout `fetch-depth: 0`, or \
                            leave its `persist-credentials` on";

fn is_shallow() -> bool {
    git(&["rev-parse", "--is-shallow-repository"]).as_deref() == Some("true")
}

fn is_ancestor(older: &Sha, newer: &Sha) -> bool {
    git(&["merge-base", "--is-ancestor", older.as_str(), newer.as_str()]).is_some()
}

fn fetch(depth: &str, commit: &Sha) -> Result<()> {
    let options = ["fetch", "--quiet", "--no-tags", "--no-recurse-submodules"].into_iter();
    let arguments = Vec::from_iter(options.chain(is_shallow().then_some(depth)).chain(["origin", commit.as_str()]));
    git::run(Path::new("."), &arguments).map(drop).context(CANNOT_FETCH)
}

fn first_parents(arguments: &[&str]) -> Result<Vec<Sha>> {
    let listed = git::run(Path::new("."), &[&["rev-list", "--first-parent"], arguments, &["--"]].concat())?;
    Ok(listed.lines().filter_map(|commit| commit.parse().ok()).collect())
}

/// Fetches a commit, if the clone lacks it.
pub fn obtain(commit: &Sha) -> Result<()> {
    if resolve(commit.as_str()).is_none() { fetch("--depth=1", commit) } else { Ok(()) }
}

/// Fetches ever more of the history behind some commits, until it gives an answer.
pub fn deepen_until<T>(tips: &[&Sha], answer: impl Fn() -> Option<T>) -> Option<T> {
    for depth in ["--depth=300", "--unshallow"] {
        tips.iter().try_for_each(|tip| fetch(depth, tip)).ok()?;
        if let Some(found) = answer() {
            return Some(found);
        }
    }
    None
}

/// Up to `most` first parents before a commit, nearest first: as many as the clone has or can fetch.
pub fn before(commit: &Sha, most: usize) -> Vec<Sha> {
    let known = || first_parents(&["--skip=1", &format!("--max-count={most}"), commit.as_str()]).unwrap_or_default();
    if known().len() < most
        && is_shallow()
        && let Err(error) = fetch(&format!("--depth={}", most + 1), commit)
    {
        say(&format!("{error:#}"));
    }
    known()
}

/// Two revisions as commits, with the history between them, so that one is the other's ancestor if it is anywhere.
fn ends(first: &str, second: &str) -> Result<[Sha; 2]> {
    git::run(Path::new("."), &["rev-parse", "--git-dir"]).context("commits can be searched only in a git checkout")?;
    let are_related =
        || resolve(first).zip(resolve(second)).is_some_and(|(a, b)| is_ancestor(&a, &b) || is_ancestor(&b, &a));
    for depth in ["--deepen=300", "--unshallow"] {
        if !are_related() && is_shallow() {
            say("the clone is shallow; fetching more of its history");
            let tip = resolve(second).or_else(|| resolve(first)).or_else(git::head);
            fetch(depth, &tip.context("the checkout has no commit")?)?;
        }
    }
    let commit = |revision: &str| resolve(revision).with_context(|| format!("git knows no commit {revision}"));
    Ok([commit(first)?, commit(second)?])
}

/// `older`, and then the first parents from it up to `newer`.
fn line(older: Sha, newer: &Sha) -> Result<Vec<Sha>> {
    let mut line = first_parents(&["--reverse", &format!("{older}..{newer}")])?;
    // Where the older commit came in through a merge, the first parents before that merge do not have it.
    line.drain(..line.partition_point(|commit| !is_ancestor(&older, commit)));
    Ok(std::iter::once(older).chain(line).collect())
}

/// `good`, and then the first parents from it up to `bad`.
pub fn between(good: &str, bad: &str) -> Result<Vec<Sha>> {
    let [good, bad] = ends(good, bad)?;
    ensure!(
        is_ancestor(&good, &bad),
        "{} is not an ancestor of {}; the good commit is the older one, unless --fixed is given",
        good.short(),
        bad.short()
    );
    line(good, &bad)
}

/// The same for two ends in either order, oldest first.
pub fn between_either_way(first: &str, second: &str) -> Result<Vec<Sha>> {
    match ends(first, second)? {
        [older, newer] | [newer, older] if is_ancestor(&older, &newer) => line(older, &newer),
        [a, b] => anyhow::bail!("neither {} nor {} is an ancestor of the other", a.short(), b.short()),
    }
}

/// A commit's subject and author.
pub fn describe(commit: &Sha) -> String {
    git(&["log", "-1", "--no-show-signature", "--format=%s (%an)", commit.as_str(), "--"]).unwrap_or_default()
}
