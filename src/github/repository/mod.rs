//! One repository on GitHub: its people, PRs and commits.

pub mod actions;
pub mod checks;
pub mod commits;
pub mod contents;
pub mod issues;
mod jobs;
pub mod pulls;

use super::GitHub;
use super::client::{Client, Error, encoded, found};
use super::webhook::User;
use super::webhook::{Identified, Named};
use crate::model::{RepoName, Sha};
use serde::Deserialize;
use std::collections::HashMap;
use std::sync::Arc;

pub struct Repository {
    pub(super) github: Arc<GitHub>,
    pub(super) client: Arc<Client>,
    /// `/repos/OWNER/NAME`.
    pub(super) root: String,
}

#[derive(Debug, Clone, Deserialize)]
pub struct PullRequest {
    pub number: u64,
    pub state: String,
    pub head: Side,
    pub base: Side,
    pub user: Option<User>,
}

impl PullRequest {
    pub fn is_from_fork(&self) -> bool {
        self.head.repo.as_ref().zip(self.base.repo.as_ref()).is_none_or(|(head, base)| head.id != base.id)
    }

    pub fn author(&self) -> &str {
        self.user.as_ref().map_or("", |user| &user.login)
    }
}

#[derive(Debug, Clone, Deserialize)]
pub struct Side {
    pub sha: Sha,
    #[serde(rename = "ref", default)]
    pub branch: String,
    /// `None` once a fork is deleted.
    pub repo: Option<Identified>,
}

#[derive(Deserialize)]
struct Level {
    permission: String,
    user: Option<User>,
}

#[derive(Deserialize)]
struct Comparison {
    status: String,
    #[serde(default)]
    files: Vec<File>,
}

#[derive(Deserialize)]
struct File {
    filename: String,
    patch: Option<String>,
}

impl File {
    fn is_submodule(&self) -> bool {
        self.patch.as_deref().is_some_and(|patch| patch.lines().any(|line| line.starts_with("+Subproject commit ")))
    }
}

#[derive(Deserialize)]
struct Commit {
    sha: Sha,
    #[serde(default)]
    parents: Vec<Commit>,
}

impl GitHub {
    /// `None` where an App is not installed.
    pub fn repository(self: &Arc<Self>, name: &RepoName, installation: Option<u64>) -> Option<Repository> {
        let client = if self.app_id.is_some() { self.installation(installation?)? } else { self.client.clone() };
        Some(Repository { github: self.clone(), client, root: format!("/repos/{name}") })
    }
}

impl Repository {
    pub async fn describe(&self) -> Result<Named, Error> {
        self.client.get(&self.root).await
    }

    async fn level(&self, login: &str) -> Result<Option<Level>, Error> {
        found(self.client.get(&format!("{}/collaborators/{}/permission", self.root, encoded(login))).await)
    }

    /// `author_association` in a webhook is no permission, so GitHub is asked.
    pub async fn can_write(&self, login: &str) -> Result<bool, Error> {
        Ok(self.level(login).await?.is_some_and(|level| matches!(level.permission.as_str(), "admin" | "write")))
    }

    /// The login must still be that of the person with this id.
    pub async fn can_read(&self, login: &str, id: u64) -> Result<bool, Error> {
        let level = self.level(login).await?.filter(|level| level.user.as_ref().is_some_and(|user| user.id == id));
        Ok(level.is_some_and(|level| matches!(level.permission.as_str(), "admin" | "write" | "read")))
    }

    pub async fn pull(&self, number: u64) -> Result<Option<PullRequest>, Error> {
        found(self.client.get(&format!("{}/pulls/{number}", self.root)).await)
    }

    /// The PRs from a branch. A workflow run does not name those of forks.
    pub async fn pulls_from(&self, owner: &str, branch: &str) -> Result<Vec<PullRequest>, Error> {
        self.client
            .list(&format!("{}/pulls?state=all&head={}", self.root, encoded(&format!("{owner}:{branch}"))), None)
            .await
    }

    async fn compare(&self, base: &Sha, head: &str) -> Result<Option<Comparison>, Error> {
        found(self.client.get(&format!("{}/compare/{base}...{}?per_page=1", self.root, encoded(head))).await)
    }

    /// A fork's commits can be named in this repository too, so that one exists proves nothing.
    pub async fn is_on_branch(&self, commit: &Sha, branch: &str) -> Result<bool, Error> {
        Ok(self
            .compare(commit, branch)
            .await?
            .is_some_and(|found| matches!(found.status.as_str(), "ahead" | "identical")))
    }

    /// GitHub lists the first 300. A submodule that has moved is also listed as `.gitmodules`.
    pub async fn changed_files(&self, base: &Sha, head: &Sha) -> Result<Vec<String>, Error> {
        let files = self.compare(base, head.as_str()).await?.map(|found| found.files).unwrap_or_default();
        let submodules = files.iter().any(File::is_submodule).then(|| ".gitmodules".to_owned());
        Ok(files.into_iter().map(|file| file.filename).chain(submodules).collect())
    }

    /// A commit and its first parents, newest first, as far as a hundred commits show them.
    pub async fn line(&self, commit: &Sha) -> Result<Vec<Sha>, Error> {
        let path = format!("{}/commits?sha={commit}", self.root);
        let listed: Vec<Commit> =
            found(self.client.list_until(&path, None, |got| got.len() >= 100).await)?.unwrap_or_default();
        let mut parents: HashMap<Sha, Sha> = listed
            .into_iter()
            .filter_map(|commit| Some((commit.sha, commit.parents.into_iter().next()?.sha)))
            .collect();
        Ok(std::iter::successors(Some(commit.clone()), |sha| parents.remove(sha)).collect())
    }
}
