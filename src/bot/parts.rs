//! Owns what the service's parts share, and lends each part what it uses.

use super::commands::carry_out::Commands;
use super::commands::patches::Patches;
use super::issues::proof::Proofs;
use super::issues::records::IssueRecords;
use super::issues::research::Research;
use super::issues::review::Issues;
use super::jobs::contain::Containment;
use super::jobs::metrics::Metrics;
use super::jobs::outbox::Outbox;
use super::judging::known_failures::TrunkFailures;
use super::judging::searches::Searches;
use super::judging::states::States;
use super::judging::states::{MOST_RED_COUNTS, RedCounts};
use super::judging::upgrades::Upgrades;
use super::judging::verdicts::Verdicts;
use super::pulls::proposal::Proposals;
use super::pulls::rejudge::Rejudging;
use super::pulls::review::PullReviews;
use super::requests::Requests;
use super::requests::progress::RequestLedger;
use super::setup::Setup;
use super::sync::catch_up::CatchUp;
use super::sync::deliver::Delivery;
use super::sync::follow::Follower;
use super::sync::installations::Installations;
use super::sync::readers::{MOST_PERMISSIONS, Permissions, Readers};
use super::sync::webhook::Webhooks;
use super::upkeep::Upkeep;
use super::uploads::allowance::Allowance;
use super::uploads::artifacts::Artifacts;
use super::uploads::dead_jobs::DeadJobs;
use super::uploads::ingest::Ingestion;
use super::uploads::intake::Intake;
use super::uploads::job_ids::JobIds;
use super::uploads::workflow_runs::WorkflowRuns;
use crate::model::RepoId;
use crate::store::{Job, Queue, Store};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::sync::{Mutex, RwLock, Semaphore, watch};

/// The state that routes and workers share.
pub struct Bot {
    pub store: Store,
    pub setup: Setup,
    pub metrics: Metrics,
    /// A report takes a core while it is read, and memory until it is stored.
    report_readers: Semaphore,
    allowance: Allowance,
    permissions: Permissions,
    /// Tells this process's workers of new jobs. Other replicas' workers poll.
    pub(super) wake: watch::Sender<()>,
    pub(super) last_jobs: Mutex<HashMap<Queue, LastJob>>,
    /// Held by each job that runs.
    pub(super) running: RwLock<()>,
    red_counts: RedCounts,
}

/// The job that a queue gave this process last.
#[derive(Default)]
pub(super) struct LastJob {
    pub repo: RepoId,
    /// It has ended, and the database could not be told.
    pub unrecorded: Option<Job>,
}

/// How many cores this process may use, or 2 if that is unknown.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(2, usize::from)
}

impl Bot {
    /// Returns a bot with no workers yet: `work` and `keep_up` run them.
    pub fn new(store: Store, setup: Setup) -> Arc<Self> {
        let (metrics, allowance, wake, last_jobs, running) = Default::default();
        Arc::new(Self {
            store,
            setup,
            metrics,
            allowance,
            permissions: Permissions::new(MOST_PERMISSIONS),
            report_readers: Semaphore::new(cores().min(8)),
            wake,
            last_jobs,
            running,
            red_counts: RedCounts::new(MOST_RED_COUNTS),
        })
    }

    pub fn commands(&self) -> Commands<'_> {
        Commands {
            store: &self.store,
            setup: &self.setup,
            follower: self.follower(),
            issue_records: self.issue_records(),
            outbox: self.outbox(),
            patches: self.patches(),
            proposals: self.proposals(),
            ledger: self.ledger(),
        }
    }

    fn patches(&self) -> Patches<'_> {
        Patches {
            store: &self.store,
            setup: &self.setup,
            issues: self.issues(),
            outbox: self.outbox(),
            proofs: self.proofs(),
        }
    }

    pub fn proofs(&self) -> Proofs<'_> {
        Proofs { store: &self.store, verdicts: self.verdicts() }
    }

    pub fn research(&self) -> Research<'_> {
        Research {
            store: &self.store,
            setup: &self.setup,
            issues: self.issues(),
            outbox: self.outbox(),
            proofs: self.proofs(),
        }
    }

    pub fn issues(&self) -> Issues<'_> {
        Issues {
            store: &self.store,
            setup: &self.setup,
            outbox: self.outbox(),
            ledger: self.ledger(),
            issue_records: self.issue_records(),
            verdicts: self.verdicts(),
        }
    }

    pub fn issue_records(&self) -> IssueRecords<'_> {
        IssueRecords { store: &self.store, setup: &self.setup, outbox: self.outbox() }
    }

    pub fn containment(&self) -> Containment<'_> {
        Containment { store: &self.store, setup: &self.setup, artifacts: self.artifacts(), outbox: self.outbox() }
    }

    pub fn outbox(&self) -> Outbox<'_> {
        Outbox { store: &self.store, setup: &self.setup, wake: &self.wake }
    }

    pub fn trunk_failures(&self) -> TrunkFailures<'_> {
        TrunkFailures { store: &self.store, searches: self.searches(), verdicts: self.verdicts() }
    }

    pub fn searches(&self) -> Searches<'_> {
        Searches { store: &self.store, verdicts: self.verdicts() }
    }

    pub fn states(&self) -> States<'_> {
        States { store: &self.store, red_counts: &self.red_counts, verdicts: self.verdicts() }
    }

    pub fn upgrades(&self) -> Upgrades<'_> {
        Upgrades { store: &self.store, verdicts: self.verdicts() }
    }

    pub fn verdicts(&self) -> Verdicts<'_> {
        Verdicts { store: &self.store }
    }

    pub fn proposals(&self) -> Proposals<'_> {
        Proposals { store: &self.store, setup: &self.setup, verdicts: self.verdicts() }
    }

    pub fn rejudging(&self) -> Rejudging<'_> {
        Rejudging { store: &self.store, outbox: self.outbox() }
    }

    pub fn pull_reviews(&self) -> PullReviews<'_> {
        PullReviews {
            store: &self.store,
            setup: &self.setup,
            outbox: self.outbox(),
            proposals: self.proposals(),
            ledger: self.ledger(),
        }
    }

    pub fn requests(&self) -> Requests<'_> {
        Requests {
            store: &self.store,
            setup: &self.setup,
            artifacts: self.artifacts(),
            follower: self.follower(),
            ledger: self.ledger(),
        }
    }

    fn ledger(&self) -> RequestLedger<'_> {
        RequestLedger { store: &self.store, setup: &self.setup, outbox: self.outbox() }
    }

    pub fn catch_up(&self) -> CatchUp<'_> {
        CatchUp {
            store: &self.store,
            setup: &self.setup,
            installations: self.installations(),
            outbox: self.outbox(),
            webhooks: self.webhooks(),
            workflow_runs: self.workflow_runs(),
        }
    }

    pub fn delivery(&self) -> Delivery<'_> {
        Delivery {
            store: &self.store,
            setup: &self.setup,
            follower: self.follower(),
            issue_records: self.issue_records(),
            outbox: self.outbox(),
        }
    }

    pub fn follower(&self) -> Follower<'_> {
        Follower { store: &self.store, setup: &self.setup, issue_records: self.issue_records(), outbox: self.outbox() }
    }

    pub fn installations(&self) -> Installations<'_> {
        Installations { store: &self.store, setup: &self.setup, outbox: self.outbox() }
    }

    pub fn readers(&self) -> Readers<'_> {
        Readers { store: &self.store, setup: &self.setup, permissions: &self.permissions }
    }

    pub fn webhooks(&self) -> Webhooks<'_> {
        Webhooks {
            store: &self.store,
            readers: self.readers(),
            installations: self.installations(),
            outbox: self.outbox(),
            workflow_runs: self.workflow_runs(),
        }
    }

    pub fn upkeep(&self) -> Upkeep<'_> {
        Upkeep { store: &self.store, outbox: self.outbox(), verdicts: self.verdicts() }
    }

    pub fn artifacts(&self) -> Artifacts<'_> {
        Artifacts {
            store: &self.store,
            setup: &self.setup,
            allowance: &self.allowance,
            follower: self.follower(),
            intake: self.intake(),
            outbox: self.outbox(),
        }
    }

    pub fn dead_jobs(&self) -> DeadJobs<'_> {
        DeadJobs {
            store: &self.store,
            setup: &self.setup,
            artifacts: self.artifacts(),
            follower: self.follower(),
            outbox: self.outbox(),
        }
    }

    pub fn job_ids(&self) -> JobIds<'_> {
        JobIds { store: &self.store, setup: &self.setup, outbox: self.outbox() }
    }

    fn ingestion(&self) -> Ingestion<'_> {
        Ingestion {
            store: &self.store,
            setup: &self.setup,
            metrics: &self.metrics,
            outbox: self.outbox(),
            ledger: self.ledger(),
        }
    }

    pub fn intake(&self) -> Intake<'_> {
        Intake { store: &self.store, readers: &self.report_readers, ingestion: self.ingestion() }
    }

    pub fn workflow_runs(&self) -> WorkflowRuns<'_> {
        WorkflowRuns { store: &self.store, setup: &self.setup, dead_jobs: self.dead_jobs(), outbox: self.outbox() }
    }
}
