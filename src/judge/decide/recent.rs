//! One environment's recent runs, and what they say by statuses alone.

use crate::judge::infer::{Inference, Lately, Missing, Presence};
use crate::judge::observe::by_status::StatusObserver;
use crate::judge::observe::{FailureId, Sample, TestHistory};
use crate::judge::runs::code::Code;
use crate::model::{Policy, Run, Status};

pub struct RecentRuns<'a> {
    /// Oldest first.
    pub runs: Vec<&'a Run>,
    observer: StatusObserver,
    policy: &'a Policy,
}

impl<'a> RecentRuns<'a> {
    /// The latest of `runs`, which are oldest first.
    pub fn new(runs: &[&'a Run], policy: &'a Policy) -> Self {
        let runs = runs[runs.len().saturating_sub(policy.baseline_window)..].to_vec();
        Self { observer: StatusObserver::in_one_environment(&runs, policy), runs, policy }
    }

    /// A test's failure, marked or not, given its status in each run.
    pub fn failure(&self, status: impl Fn(&Run) -> Option<Status>) -> Lately {
        self.infer(self.observer.samples(self.runs.iter().map(|run| status(run))))
    }

    fn infer(&self, samples: Vec<Sample>) -> Lately {
        let Some(&head) = samples.last() else {
            return Lately { presence: Presence::Unknown(Missing::Run), red: 0, of: 0 };
        };
        Inference::new(&TestHistory::new(head, samples), FailureId::JUDGED, self.policy)
            .presence_lately(head.environment)
    }

    /// Any other trouble, given whether each run has it. `None` is a run that does not tell.
    /// No commit is taken to have fixed it.
    pub fn trouble(&self, has_it: impl Fn(&Run) -> Option<bool>) -> Lately {
        let statuses = self.runs.iter().map(|run| Some(if has_it(run)? { Status::Fail } else { Status::Pass }));
        let of_any_code = |sample: Sample| Sample { code: Code::commit(0), ..sample };
        self.infer(self.observer.samples(statuses).into_iter().map(of_any_code).collect())
    }

    /// Whether a test passes only by chance, so that its mark is still needed.
    pub fn passes_by_chance(&self, status: impl Fn(&Run) -> Option<Status>) -> bool {
        matches!(self.failure(status).presence, Presence::Sometimes { .. })
    }
}
