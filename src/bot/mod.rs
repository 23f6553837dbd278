//! The service's work: load, let `judge` decide, act.

mod allowance;
mod artifacts;
mod authorize;
mod catch_up;
mod commands;
mod contain;
mod dead_jobs;
mod deliver;
mod follow;
mod ingest;
mod installations;
mod intake;
mod issues;
mod known_failures;
mod metrics;
mod names;
mod order;
mod patches;
mod permissions;
mod policy;
mod proof;
mod proposal;
mod pull;
mod readers;
mod rejudge;
mod requests;
mod research;
mod searches;
mod source;
mod states;
#[cfg(test)]
mod stories;
mod task;
mod upgrades;
mod upkeep;
mod verdicts;
mod webhook;
mod worker;
mod workflow_runs;

use crate::github::posts::Links;
use crate::github::{GitHub, Repository};
use crate::model::RepoId;
use crate::model::RepoName;
use crate::model::{Counts, RunId};
use crate::store::Queue;
use crate::store::{Repo, Store};
pub use authorize::Sender;
pub use catch_up::keep_up;
pub use ingest::Refusal;
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::{Mutex, RwLock};
use tokio::sync::{Semaphore, watch};
pub use upgrades::UpgradeShifts;
pub use worker::work;

/// How this server reaches GitHub, and how people reach it.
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

/// The state that routes and workers share.
pub struct Bot {
    pub store: Store,
    pub setup: Setup,
    pub metrics: metrics::Metrics,
    /// A report takes a core while it is read, and memory until it is stored.
    readers: Semaphore,
    allowance: allowance::Allowance,
    permissions: permissions::Permissions,
    /// Tells this process's workers of new jobs. Other replicas' workers poll.
    wake: watch::Sender<()>,
    /// The repository whose job each queue gave out last.
    last_served: Mutex<HashMap<Queue, RepoId>>,
    /// Held by each job that runs.
    running: RwLock<()>,
    red_counts: Mutex<HashMap<StackKey, Counts>>,
}

/// Each run of a stack, with how many of its tests ran and whether it has coverage.
type StackKey = Vec<(RunId, usize, bool)>;

/// How many cores this process may use, or 2 if that is unknown.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

impl Bot {
    /// Returns a bot with no workers yet: `work` and `keep_up` run them.
    pub fn new(store: Store, setup: Setup) -> Arc<Self> {
        let (metrics, allowance, permissions, wake, last_served, running, red_counts) = Default::default();
        Arc::new(Self {
            store,
            setup,
            metrics,
            allowance,
            permissions,
            readers: Semaphore::new(cores().min(8)),
            wake,
            last_served,
            running,
            red_counts,
        })
    }

    /// Whether this repository's posts are sent to GitHub, and not only computed.
    pub fn sends_posts(&self, repo: &Repo) -> bool {
        self.github_for_writing(repo).is_some()
    }

    /// A client for the repository, or `None` without credentials for it.
    fn github_for_reading(&self, repo: &Repo) -> Option<Repository> {
        self.setup.github.as_ref()?.repository(&repo.name, repo.installation)
    }

    /// The same client, but `None` in shadow mode too.
    fn github_for_writing(&self, repo: &Repo) -> Option<Repository> {
        self.github_for_reading(repo).filter(|_| !self.setup.shadow && !repo.shadow)
    }

    fn links(&self, repo: &Repo) -> Links {
        Links::new(&self.setup.public_url, self.setup.github_url.as_deref(), &repo.name)
    }
}
