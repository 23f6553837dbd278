//! How this server reaches GitHub, and how people reach it.

use crate::github::posts::Links;
use crate::github::{GitHub, Repository};
use crate::model::{IssueId, RepoName};
use crate::store::Repo;
use std::sync::Arc;

#[derive(Default)]
pub struct Setup {
    /// `None` when the server has no credentials.
    pub github: Option<Arc<GitHub>>,
    /// GitHub is read, and nothing is written to it.
    pub shadow: bool,
    /// Where people reach this server, with no trailing slash.
    pub public_url: String,
    /// Where GitHub shows repositories; `None` for one that is made up.
    pub github_url: Option<String>,
    /// What every page of a demo's repository says of where its results come from.
    pub captions: Vec<(RepoName, &'static str)>,
}

impl Setup {
    /// Whether this repository's posts are sent to GitHub, and not only computed.
    pub fn sends_posts(&self, repo: &Repo) -> bool {
        self.github_for_writing(repo).is_some()
    }

    /// What `mend --issue` takes: an issue's number on GitHub or, where nothing is sent, its id.
    pub fn number_to_mend(&self, repo: &Repo, id: IssueId, on_github: Option<u64>) -> Option<u64> {
        on_github.or((!self.sends_posts(repo)).then_some(id.0 as u64))
    }

    /// A client for the repository, or `None` without credentials for it.
    pub fn github_for_reading(&self, repo: &Repo) -> Option<Repository> {
        self.github.as_ref()?.repository(&repo.name, repo.installation)
    }

    /// The same client, but `None` in shadow mode too.
    pub fn github_for_writing(&self, repo: &Repo) -> Option<Repository> {
        if self.shadow || repo.shadow { None } else { self.github_for_reading(repo) }
    }

    pub fn links(&self, repo: &Repo) -> Links {
        Links::new(&self.public_url, self.github_url.as_deref(), &repo.name)
    }
}
