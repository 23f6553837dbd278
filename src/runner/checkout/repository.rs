//! A checkout's HEAD, refs and index, and the folder in which we keep our own files.

use crate::runner::git::Git;
use crate::runner::suite_run::replace_file;
use anyhow::{Context, Result};
use serde::{Deserialize, Serialize};
use std::path::{Path, PathBuf};

pub struct Repository {
    pub root: PathBuf,
    /// A linked worktree has its own.
    git_folder: PathBuf,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Head {
    /// A whole ref's name. `None` where HEAD is detached.
    pub branch: Option<String>,
    pub commit: String,
}

impl Repository {
    /// The checkout that has a folder.
    pub fn find(folder: &Path) -> Result<Self> {
        let path = |question: &str| Git::at(folder).run(&["rev-parse", question]).map(PathBuf::from);
        Ok(Self { root: path("--show-toplevel")?, git_folder: path("--absolute-git-dir")? })
    }

    pub fn git(&self) -> Git<'_> {
        Git::at(&self.root)
    }

    pub fn own_folder(&self) -> PathBuf {
        self.git_folder.join("kernelwatch")
    }

    pub fn index(&self) -> PathBuf {
        self.git_folder.join("index")
    }

    pub fn resolve(&self, revision: &str) -> Result<String> {
        self.git().run(&["rev-parse", "--verify", revision])
    }

    pub fn head(&self) -> Result<Head> {
        Ok(Head { branch: self.git().run(&["symbolic-ref", "HEAD"]).ok(), commit: self.resolve("HEAD")? })
    }

    /// Changes no file and no branch.
    pub fn set_head(&self, head: &Head) -> Result<()> {
        match &head.branch {
            Some(branch) => self.git().run(&["symbolic-ref", "HEAD", branch]),
            None => self.git().run(&["update-ref", "--no-deref", "HEAD", &head.commit]),
        }
        .map(drop)
    }

    pub fn set_ref(&self, name: &str, commit: &str) -> Result<()> {
        self.git().run(&["update-ref", name, commit]).map(drop)
    }

    pub fn delete_ref(&self, name: &str) -> Result<()> {
        self.git().run(&["update-ref", "-d", name]).map(drop)
    }

    /// A commit that no ref has yet. It needs no identity or key of the user's.
    pub fn commit(&self, tree: &str, parent: &str, subject: &str) -> Result<String> {
        let identity = ["-c", "user.name=kernelwatch", "-c", "user.email=kernelwatch@localhost"];
        self.git().run(&[&identity[..], &["commit-tree", "--no-gpg-sign", "-p", parent, "-m", subject, tree]].concat())
    }
}

/// Replaces an index in one step. It keeps its time, by which git knows whether to trust the times in it.
pub fn copy_index(from: &Path, to: &Path) -> Result<()> {
    let copied = replace_file(to, |file| {
        std::fs::copy(from, file)?;
        file.as_file().set_modified(from.metadata()?.modified()?)
    });
    copied.with_context(|| format!("cannot copy {}", from.display()))
}
