//! The service's work: load, let `judge` decide, act.

mod artifacts;
mod catch_up;
mod commands;
mod deliver;
mod follow;
mod ingest;
mod installations;
mod intake;
mod issues;
mod metrics;
mod proposal;
mod pull;
mod requests;
mod task;
mod upkeep;
mod verdicts;
mod webhook;
mod worker;

use crate::github::posts::Links;
use crate::github::{GitHub, Repository};
use crate::store::{Repo, Store};
pub use catch_up::keep_up;
pub use ingest::Refusal;
use std::sync::Arc;
use tokio::sync::{Semaphore, watch};
pub use worker::work;

#[derive(Default)]
pub struct Setup {
    pub github: Option<Arc<GitHub>>,
    /// GitHub is read, and nothing is written to it.
    pub shadow: bool,
    /// Where people reach this server, with no trailing slash.
    pub public_url: String,
    /// Where GitHub shows repositories; `None` for one that is made up.
    pub github_url: Option<String>,
}

pub struct Bot {
    pub store: Store,
    pub setup: Setup,
    pub metrics: metrics::Metrics,
    /// Reading a report takes a core and up to the run's size in memory.
    readers: Semaphore,
    /// Tells this process's workers of new jobs. Other replicas' workers poll.
    wake: watch::Sender<()>,
}

pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

impl Bot {
    pub fn new(store: Store, setup: Setup) -> Arc<Self> {
        let (metrics, wake) = Default::default();
        Arc::new(Self { store, setup, metrics, readers: Semaphore::new(cores().min(8)), wake })
    }

    pub fn sends_posts(&self, repo: &Repo) -> bool {
        self.acting_on(repo).is_some()
    }

    /// For reading.
    fn on_github(&self, repo: &Repo) -> Option<Repository> {
        self.setup.github.as_ref()?.repository(&repo.name, repo.installation)
    }

    /// For writing.
    fn acting_on(&self, repo: &Repo) -> Option<Repository> {
        self.on_github(repo).filter(|_| !self.setup.shadow && !repo.shadow)
    }

    fn links(&self, repo: &Repo) -> Links {
        Links::new(&self.setup.public_url, self.setup.github_url.as_deref(), &repo.name)
    }
}
