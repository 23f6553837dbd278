//! A folder in which commits can be switched, and which is put back afterwards.

use super::relocation::Relocation;
use crate::model::Sha;
use crate::runner::console::say;
use crate::runner::git;
use anyhow::{Context, Result};
use std::path::{Path, PathBuf};
use tempfile::TempDir;

pub struct Checkout {
    /// The user's.
    root: PathBuf,
    /// The current folder, within that.
    prefix: String,
    kind: Kind,
}

enum Kind {
    /// The user's own, whose builds are warm. It was at this branch or commit.
    InPlace {
        original: String,
        has_moved: bool,
    },
    Worktree(TempDir),
}

fn is_ci() -> bool {
    ["CI", "GITHUB_ACTIONS"]
        .into_iter()
        .any(|name| std::env::var(name).is_ok_and(|value| !["", "false", "0"].contains(&value.as_str())))
}

impl Checkout {
    /// In CI the job's own checkout, unless it has changes that a switch would lose. Elsewhere a new worktree.
    pub fn open() -> Result<Self> {
        let here = |arguments: &[&str]| git::run(Path::new("."), arguments);
        let (root, prefix) =
            (PathBuf::from(here(&["rev-parse", "--show-toplevel"])?), here(&["rev-parse", "--show-prefix"])?);
        if is_ci()
            && here(&["status", "--porcelain", "--untracked-files=no", "--ignore-submodules=untracked"])?.is_empty()
        {
            let original =
                git::branch().or_else(|| Some(git::head()?.to_string())).context("the checkout has no commit")?;
            return Ok(Self { root, prefix, kind: Kind::InPlace { original, has_moved: false } });
        }
        let folder = tempfile::Builder::new().prefix("kernelwatch-worktree-").tempdir()?;
        here(&["worktree", "add", "--quiet", "--detach", "--no-checkout", &folder.path().to_string_lossy()])?;
        Ok(Self { root, prefix, kind: Kind::Worktree(folder) })
    }

    pub fn is_in_place(&self) -> bool {
        matches!(self.kind, Kind::InPlace { .. })
    }

    fn top(&self) -> &Path {
        match &self.kind {
            Kind::InPlace { .. } => &self.root,
            Kind::Worktree(folder) => folder.path(),
        }
    }

    /// Where commands run.
    pub fn folder(&self) -> PathBuf {
        self.top().join(&self.prefix)
    }

    pub fn relocation(&self) -> Option<Relocation> {
        (!self.is_in_place()).then(|| Relocation { from: self.root.clone(), to: self.top().to_owned() })
    }

    pub fn switch(&mut self, commit: &Sha) -> Result<()> {
        if let Kind::InPlace { has_moved, .. } = &mut self.kind {
            *has_moved = true;
            // Without force, git refuses to write over a file of the user's that the commit happens to track.
            git::run(&self.root, &["reset", "--quiet", "--hard"])?;
            git::run(&self.root, &["checkout", "--quiet", "--detach", commit.as_str()])?;
        } else {
            git::run(self.top(), &["checkout", "--quiet", "--force", "--detach", commit.as_str()])?;
        }
        std::fs::create_dir_all(self.folder())?;
        self.update_submodules()
    }

    /// Goes back to where the user's own checkout was, if it has moved.
    pub fn put_back(&mut self) -> Result<()> {
        if let Kind::InPlace { original, has_moved } = &mut self.kind
            && std::mem::take(has_moved)
        {
            git::run(&self.root, &["checkout", "--quiet", "--force", original, "--"])?;
            self.update_submodules()?;
        }
        Ok(())
    }

    /// Only those that the user's checkout has are wanted, and they are cloned from there, with no network.
    fn update_submodules(&self) -> Result<()> {
        let listed = git::run(
            self.top(),
            &["config", "--file", ".gitmodules", "--null", "--get-regexp", r"^submodule\..*\.path$"],
        );
        for (key, path) in listed.unwrap_or_default().split('\0').filter_map(|entry| entry.split_once('\n')) {
            let update = ["submodule", "update", "--quiet", "--init", "--force", "--recursive", "--", path];
            let own = self.root.join(path);
            let url = format!("{}.url={}", key.trim_end_matches(".path"), own.display());
            let from_own = || {
                git::run(
                    self.top(),
                    &[&["-c", "protocol.file.allow=always", "-c", &url], &update[..5], &update[6..]].concat(),
                )
            };
            if own.join(".git").exists() && !self.is_in_place() {
                _ = from_own();
            }
            let is_left_out = own.is_dir() && !own.join(".git").exists();
            if !is_left_out {
                git::run(self.top(), &update)?;
            }
        }
        Ok(())
    }
}

impl Drop for Checkout {
    fn drop(&mut self) {
        let tidied = match &self.kind {
            Kind::InPlace { .. } => self.put_back(),
            Kind::Worktree(folder) => {
                git::run(&self.root, &["worktree", "remove", "--force", &folder.path().to_string_lossy()]).map(drop)
            }
        };
        tidied.err().into_iter().for_each(|error| say(&format!("cannot put the checkout back: {error:#}")));
    }
}
