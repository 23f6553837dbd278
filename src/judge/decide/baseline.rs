//! The run that a verdict names as its baseline, and what a test that is not red is compared with.

use crate::judge::infer::Inference;
use crate::judge::observe::{FailureId, HEAD, Observer, RunIndex, TestResult};
use crate::judge::runs::environment::is_retired;
use crate::judge::runs::in_use::replaced_by;
use crate::model::{Role, Status, TestId};

/// A run of old code, and a test's status in it. With none, the test does not exist there.
#[derive(Debug, Clone, Copy)]
pub struct Earlier {
    pub run: RunIndex,
    pub status: Option<Status>,
}

/// The runs of old code, in the order that the head is compared with them.
pub struct Baseline<'o, 'a> {
    observer: &'o Observer<'a>,
    /// Best first: the nearest in the head's environment, and then the nearest in any.
    candidates: Vec<RunIndex>,
    /// A run in trunk's environment, if the PR brings one of its own and so answers for the difference.
    pub replaced: Option<RunIndex>,
}

impl<'o, 'a> Baseline<'o, 'a> {
    pub fn pick(observer: &'o Observer<'a>, is_proposed: bool) -> Self {
        let results = observer.results();
        let (entries, head) = (&results.entries, results.run(HEAD));
        let on_trunk = results.earlier.clone().filter(|run| is_proposed && entries[*run].is_on_trunk);
        let replaced = replaced_by(head, &Vec::from_iter(on_trunk.map(|run| results.run(run))), results.policy);
        let replaced = replaced.and_then(|run| results.index_of(run.id));

        let is_here = |run: &RunIndex| entries[*run].environment == entries[replaced.unwrap_or(HEAD)].environment;
        let latest = results.run(results.earlier.clone().next_back().unwrap_or(HEAD)).time;
        let mut candidates = Vec::from_iter(results.earlier.clone().rev());
        candidates.retain(|run| !(entries[HEAD].reruns.contains(run) && is_here(run)));
        candidates.sort_by_key(|run| !is_here(run) || is_retired(results.run(*run).time, latest, results.policy));
        Self { observer, candidates, replaced }
    }

    /// The run that the verdict names: a control run only when no branch has run its commit.
    pub fn run(&self) -> Option<RunIndex> {
        let (results, best) = (self.observer.results(), *self.candidates.first()?);
        let is_own_run = |run: &RunIndex| {
            results.run(*run).commit == results.run(best).commit
                && !matches!(results.run(*run).role, Role::Control { .. })
        };
        self.candidates.iter().copied().find(is_own_run).or(Some(best))
    }

    /// The run that has the last word on each test that passed, was skipped or is absent there, if one has.
    pub fn conclusive_run(&self) -> Option<RunIndex> {
        self.candidates.first().copied().filter(|run| self.observer.sieve.is_exhaustive(*run))
    }

    /// What a test was before, past flakes and incidents.
    pub fn earlier(&self, test: TestId) -> Option<Earlier> {
        self.candidates.iter().find_map(|run| self.earlier_in(*run, test))
    }

    /// The same, in runs with coverage. One without fixes nothing, so the next one gets the credit.
    pub fn earlier_with_coverage(&self, test: TestId) -> Option<Earlier> {
        let mut covered = self.candidates.iter().filter(|run| self.observer.sieve.problems(**run).is_empty());
        covered.find_map(|run| self.earlier_in(*run, test))
    }

    /// What one run says of a test, a skip included, unless chance or the machine may be behind it.
    fn earlier_in(&self, run: RunIndex, test: TestId) -> Option<Earlier> {
        let (sieve, result) = (&self.observer.sieve, self.observer.results().reported(run, test));
        let counts = match result {
            Some(result) => sieve.fault(result).is_none() && (!result.status.is_red() || self.stands(result)),
            None => sieve.would_report(run, test),
        };
        counts.then_some(Earlier { run, status: result.map(|result| result.status) })
    }

    fn stands(&self, red: TestResult) -> bool {
        let history = self.observer.history(red);
        Inference::new(&history, FailureId::JUDGED, self.observer.results().policy).own_presence().presence.stands()
    }
}
