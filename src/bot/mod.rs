//! The service's work: load, let `judge` decide, act.

mod deliver;
mod ingest;
mod issues;
mod pull;
mod retest;
mod task;
mod verdicts;
mod webhook;
mod worker;

pub use ingest::Refusal;
pub use worker::work;

use crate::github::posts::Links;
use crate::github::{GitHub, Repository};
use crate::store::{Repo, Store};
use std::sync::Arc;
use tokio::sync::watch;

pub struct Bot {
    pub store: Store,
    /// `None` when posts are only computed and shown.
    github: Option<Arc<GitHub>>,
    /// Where people reach this server, with no trailing slash.
    pub public_url: String,
    /// Where GitHub shows repositories; `None` for one that is made up.
    github_url: Option<String>,
    /// Tells this process's workers of new jobs. Other replicas' workers poll.
    wake: watch::Sender<()>,
}

impl Bot {
    pub fn new(store: Store, github: Option<Arc<GitHub>>, public_url: String, github_url: Option<String>) -> Arc<Self> {
        Arc::new(Self { store, github, public_url, github_url, wake: watch::Sender::default() })
    }

    pub fn sends_posts(&self) -> bool {
        self.github.is_some()
    }

    fn on_github(&self, repo: &Repo) -> Option<Repository> {
        Some(Repository::new(self.github.clone()?, &repo.name))
    }

    fn links(&self, repo: &Repo) -> Links {
        Links::new(&self.public_url, self.github_url.as_deref(), &repo.name)
    }
}
