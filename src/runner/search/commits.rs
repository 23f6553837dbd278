//! The commits between two, from a clone that may be shallow.

use crate::model::Sha;
use crate::runner::console::say;
use crate::runner::git::{self, git};
use anyhow::{Context, Result, ensure};
use std::path::Path;

fn resolve(revision: &str) -> Option<Sha> {
    git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])?.parse().ok()
}

fn is_shallow() -> bool {
    git(&["rev-parse", "--is-shallow-repository"]).as_deref() == Some("true")
}

fn fetch(depth: &str, commit: &str) -> Result<()> {
    let depth = is_shallow().then_some(depth);
    let arguments =
        Vec::from_iter(["fetch", "--quiet", "--no-tags"].into_iter().chain(depth).chain(["origin", commit]));
    git::run(Path::new("."), &arguments).map(drop)
}

/// Fetches a commit, if the clone lacks it.
pub fn obtain(commit: &Sha) -> Result<()> {
    if resolve(commit.as_str()).is_none() { fetch("--depth=1", commit.as_str()) } else { Ok(()) }
}

/// `good`, and then the first parents from it up to `bad`.
pub fn between(good: &str, bad: &str) -> Result<Vec<Sha>> {
    git::run(Path::new("."), &["rev-parse", "--git-dir"]).context("commits can be searched only in a git checkout")?;
    let is_ancestor =
        |good: &Sha, bad: &Sha| git(&["merge-base", "--is-ancestor", good.as_str(), bad.as_str()]).is_some();
    let ends = || resolve(good).zip(resolve(bad)).filter(|(good, bad)| is_ancestor(good, bad));
    for depth in ["--deepen=300", "--unshallow"] {
        if ends().is_none() && is_shallow() {
            say("the clone is shallow; fetching more of its history");
            let tip = resolve(bad).or_else(git::head).context("the checkout has no commit")?;
            fetch(depth, tip.as_str())
                .context("the clone is too shallow; in Actions, check out with `fetch-depth: 0`")?;
        }
    }
    let [good, bad] =
        [good, bad].map(|revision| resolve(revision).with_context(|| format!("git knows no commit {revision}")));
    let (good, bad) = (good?, bad?);
    ensure!(
        is_ancestor(&good, &bad),
        "{} is not an ancestor of {}; the good commit is the older one",
        good.short(),
        bad.short()
    );
    let listed =
        git::run(Path::new("."), &["rev-list", "--first-parent", "--reverse", &format!("{good}..{bad}"), "--"])?;
    // Where the good commit came in through a merge, the first parents before that merge do not have it.
    let mut line = Vec::from_iter(listed.lines().filter_map(|commit| commit.parse::<Sha>().ok()));
    line.drain(..line.partition_point(|commit| !is_ancestor(&good, commit)));
    Ok(std::iter::once(good).chain(line).collect())
}

/// A commit's subject and author.
pub fn describe(commit: &Sha) -> String {
    git(&["log", "-1", "--no-show-signature", "--format=%s (%an)", commit.as_str(), "--"]).unwrap_or_default()
}
