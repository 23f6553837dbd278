//! Questions to the git checkout that we are in. Every answer is `None` outside one.

use crate::model::{RepoName, Sha};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::io::{Seek, Write};
use std::path::{Path, PathBuf};
use std::process::Command;

/// Git sets these for aliases and hooks. They would send a command to another repository, index or work tree.
pub const REDIRECTING_VARIABLES: [&str; 16] = [
    "GIT_ALTERNATE_OBJECT_DIRECTORIES",
    "GIT_COMMON_DIR",
    "GIT_CONFIG",
    "GIT_DIR",
    "GIT_GLOB_PATHSPECS",
    "GIT_GRAFT_FILE",
    "GIT_ICASE_PATHSPECS",
    "GIT_IMPLICIT_WORK_TREE",
    "GIT_INDEX_FILE",
    "GIT_NAMESPACE",
    "GIT_NOGLOB_PATHSPECS",
    "GIT_OBJECT_DIRECTORY",
    "GIT_PREFIX",
    "GIT_QUARANTINE_PATH",
    "GIT_SHALLOW_FILE",
    "GIT_WORK_TREE",
];

/// Git, its credential manager and ssh then fail where they would ask.
const NO_PROMPTS: [(&str, &str); 5] = [
    ("GIT_TERMINAL_PROMPT", "0"),
    ("GIT_ASKPASS", ""),
    ("GCM_INTERACTIVE", "never"),
    ("SSH_ASKPASS", "false"),
    ("SSH_ASKPASS_REQUIRE", "force"),
];

/// Git as it is run in one folder.
#[derive(Clone, Copy)]
pub struct Git<'a> {
    pub folder: &'a Path,
    /// An index to use instead of the checkout's own.
    pub index: Option<&'a Path>,
}

impl<'a> Git<'a> {
    pub fn at(folder: &'a Path) -> Self {
        Self { folder, index: None }
    }

    /// What git prints when it is given `input`, or else its complaint.
    pub fn pipe(self, arguments: &[&str], input: &[u8]) -> Result<Vec<u8>> {
        let mut command = Command::new("git");
        REDIRECTING_VARIABLES.iter().for_each(|name| _ = command.env_remove(name));
        command.envs(NO_PROMPTS).envs(self.index.map(|index| ("GIT_INDEX_FILE", index)));
        trust_workspace(&mut command, self.folder);
        // Ctrl-C or a hang-up must not cut git off while it changes files. A fetch may hang, so it stays in reach.
        #[cfg(unix)]
        if arguments.first() != Some(&"fetch") {
            std::os::unix::process::CommandExt::process_group(&mut command, 0);
        }
        if input.is_empty() {
            command.stdin(std::process::Stdio::null());
        } else {
            // A pipe could fill while git waits for its output to be read.
            let mut file = tempfile::tempfile()?;
            file.write_all(input).and_then(|()| file.rewind())?;
            command.stdin(file);
        }
        let output = command.args(arguments).current_dir(self.folder).output().context("cannot start git")?;
        let complaint = String::from_utf8_lossy(&output.stderr);
        ensure!(output.status.success(), "git {}: {}", arguments.join(" "), complaint.trim());
        Ok(output.stdout)
    }

    pub fn run(self, arguments: &[&str]) -> Result<String> {
        Ok(String::from_utf8_lossy(&self.pipe(arguments, &[])?).trim_end().to_owned())
    }
}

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
    Git::at(folder).run(arguments)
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

/// The commit that a revision names, if the clone has it.
pub fn resolve(revision: &str) -> Option<Sha> {
    git(&["rev-parse", "--verify", "--quiet", "--end-of-options", &format!("{revision}^{{commit}}")])?.parse().ok()
}

/// The newest ancestor that a commit shares with any of `others`.
pub fn merge_base(commit: &Sha, others: &[&Sha]) -> Option<Sha> {
    let commits = [commit].into_iter().chain(others.iter().copied()).map(Sha::as_str);
    git(&Vec::from_iter(["merge-base"].into_iter().chain(commits)))?.parse().ok()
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
