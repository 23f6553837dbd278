//! Questions to the git checkout that we are in. Every answer is `None` outside one.

use crate::model::{RepoName, Sha};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::path::Path;
use std::path::PathBuf;
use std::process::{Command, Stdio};

/// In a container, the job's workspace has another owner, and git would refuse it.
fn trust_workspace(command: &mut Command, folder: &Path) -> Option<()> {
    let workspace = Path::new(&std::env::var_os("GITHUB_WORKSPACE")?).canonicalize().ok()?;
    let folder = folder.canonicalize().ok()?;
    let root = folder
        .ancestors()
        .take_while(|above| above.starts_with(&workspace))
        .find(|above| above.join(".git").exists())?;
    // Before 2.38, git ignores the setting on a command line, but takes any repository that is named.
    command.args(["-c", "safe.directory=*"]).env("GIT_DIR", root.join(".git")).env("GIT_WORK_TREE", root);
    Some(())
}

/// What git prints in a folder, or else its complaint.
pub fn run(folder: &Path, arguments: &[&str]) -> Result<String> {
    let mut command = Command::new("git");
    trust_workspace(&mut command, folder);
    let output =
        command.args(arguments).current_dir(folder).stdin(Stdio::null()).output().context("cannot start git")?;
    ensure!(output.status.success(), "git {}: {}", arguments.join(" "), String::from_utf8_lossy(&output.stderr).trim());
    Ok(String::from_utf8_lossy(&output.stdout).trim_end().to_owned())
}

pub fn git(arguments: &[&str]) -> Option<String> {
    run(Path::new("."), arguments).ok()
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

/// Where a commit left the `target` branch, or else the default one.
pub fn fork_point(commit: &Sha, target: Option<&str>) -> Option<Sha> {
    let names = target.map_or(vec!["HEAD", "main", "master"], |target| vec![target]);
    let branches = names
        .iter()
        .flat_map(|name| ["remotes/upstream", "remotes/origin", "heads"].map(|root| format!("refs/{root}/{name}")));
    branches.filter_map(|branch| git(&["merge-base", commit.as_str(), &branch])?.parse().ok()).next()
}

/// The paths that differ. A submodule that has moved is also listed as `.gitmodules`, since its path does not tell.
pub fn changed(from: &Sha, to: &Sha) -> Option<Vec<String>> {
    let listed =
        git(&["diff", "--raw", "--no-renames", "--ignore-submodules=none", "-z", from.as_str(), to.as_str(), "--"])?;
    let fields: Vec<&str> = listed.split_terminator('\0').collect();
    let (entries, _) = fields.as_chunks::<2>();
    let moves_submodule = entries.iter().any(|[modes, _]| modes.split(' ').nth(1) == Some("160000"));
    let paths = moves_submodule.then_some(".gitmodules").into_iter().chain(entries.iter().map(|[_, path]| *path));
    Some(paths.take(5000).map(str::to_owned).collect())
}
