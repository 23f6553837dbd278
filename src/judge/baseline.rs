//! The run that a verdict names as its baseline, and what a test that is not red is compared with.

use super::context::Mode;
use super::environment::{is_retired, owns_environment};
use super::history::{HEAD, History, RunIndex, TestResult};
use crate::model::{Role, Run, Status, TestId};

/// A run of old code, and a test's result in it. With no result, the test does not exist there.
#[derive(Debug, Clone, Copy)]
pub struct Earlier {
    pub run: RunIndex,
    pub result: Option<TestResult>,
}

impl Earlier {
    /// `None` where the test does not exist.
    pub fn status(self) -> Option<Status> {
        self.result.map(|result| result.status)
    }
}

impl From<TestResult> for Earlier {
    fn from(result: TestResult) -> Self {
        Self { run: result.run, result: Some(result) }
    }
}

/// The runs of old code, in the order that the head is compared with them.
pub struct Baseline<'h, 'a> {
    history: &'h History<'a>,
    /// Best first: the nearest in the head's environment, and then the nearest in any.
    candidates: Vec<RunIndex>,
    /// Trunk's last push, if the PR brings an environment of its own and so answers for the difference.
    pub push_before_own_environment: Option<RunIndex>,
}

impl<'h, 'a> Baseline<'h, 'a> {
    /// Orders the candidates for the head of `history`.
    pub fn pick(history: &'h History<'a>) -> Self {
        let nearest_first = || history.earlier.clone().rev();
        let pushes: Vec<RunIndex> =
            nearest_first().filter(|run| history.runs[*run].is_on_trunk && history.run(*run).is_push()).collect();
        let push_runs: Vec<&Run> = pushes.iter().map(|run| history.run(*run)).collect();
        let is_own = matches!(history.mode, Mode::Proposal { .. })
            && owns_environment(history.run(HEAD), &push_runs, history.policy);
        let push_before_own_environment = pushes.first().copied().filter(|_| is_own);

        let wanted = history.runs[push_before_own_environment.unwrap_or(HEAD)].environment;
        let is_attempt =
            |run: RunIndex| history.runs[HEAD].reruns.contains(&run) && history.runs[run].environment == wanted;
        let mut candidates: Vec<RunIndex> = nearest_first().filter(|run| !is_attempt(*run)).collect();
        candidates.sort_by_key(|run| history.runs[*run].environment != wanted || history.is_retired(*run));
        Self { history, candidates, push_before_own_environment }
    }

    /// The run that the verdict names: a control run only when no branch has run its commit.
    pub fn run(&self) -> Option<RunIndex> {
        let (history, best) = (self.history, *self.candidates.first()?);
        let is_own_run = |run: &RunIndex| {
            history.commit(*run) == history.commit(best) && !matches!(history.run(*run).role, Role::Control { .. })
        };
        self.candidates.iter().copied().find(is_own_run).or(Some(best))
    }

    /// The run that has the last word on each test that passed, was skipped or is absent there, if one has.
    pub fn conclusive_run(&self) -> Option<RunIndex> {
        self.candidates.first().copied().filter(|run| self.history.is_exhaustive(*run))
    }

    /// What a test was before, past flakes and incidents.
    pub fn earlier(&self, test: TestId) -> Option<Earlier> {
        self.candidates.iter().find_map(|run| self.history.earlier_in(*run, test))
    }

    /// The same, in runs with coverage. One without fixes nothing, so the next one gets the credit.
    pub fn earlier_with_coverage(&self, test: TestId) -> Option<Earlier> {
        let mut covered = self.candidates.iter().filter(|run| self.history.problems(**run).is_empty());
        covered.find_map(|run| self.history.earlier_in(*run, test))
    }
}

impl History<'_> {
    /// What one run says of a test, a skip included, unless chance or the machine may be behind it.
    pub fn earlier_in(&self, run: RunIndex, test: TestId) -> Option<Earlier> {
        match self.reported(run, test) {
            Some(result) => (self.fault(result).is_none() && self.is_reliable(result)).then_some(result.into()),
            None => self.is_exhaustive(run).then_some(Earlier { run, result: None }),
        }
    }

    /// Whether an earlier run is so much older than the latest that its environment may have gone.
    pub fn is_retired(&self, run: RunIndex) -> bool {
        let latest = self.earlier.clone().next_back().unwrap_or(HEAD);
        is_retired(self.run(run).started, self.run(latest).started, self.policy)
    }
}
