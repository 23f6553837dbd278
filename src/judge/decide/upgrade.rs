//! An upgrade is safe when no failure is present, or more frequent, in the new environment, over all of its recent runs.

use super::recent::RecentRuns;
use crate::judge::infer::odds::is_improbable;
use crate::judge::infer::{Basis, Inference, Lately, Missing, Presence};
use crate::judge::observe::{Face, FailureId, Observer, ResultsByRun, TestResult};
use crate::judge::runs::context::Context;
use crate::judge::thresholds::{REPEATED, STEADY_FAILURES};
use crate::model::{Environment, Policy, Run, RunId, Status, TestId};
use hashbrown::{HashMap, HashSet};

/// How the new environment does worse than the old.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Setback {
    /// It has shown too often for chance.
    pub stands: bool,
    pub red: usize,
    pub of: usize,
}

/// What an upgrade does to one test.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub struct Shift {
    /// With the latest run that shows it.
    pub failure: Option<(Setback, RunId)>,
    /// It is skipped, absent, or marked as failing.
    pub loss: Option<Setback>,
    /// It is marked, and its passes show that it need not be.
    pub mark_can_go: bool,
}

/// One lane, before and after.
pub struct Upgrade<'a> {
    pub old: RecentRuns<'a>,
    pub new: RecentRuns<'a>,
    /// The runs of both, oldest first.
    pub all: Vec<&'a Run>,
    /// Those that lack coverage.
    pub cut_short: HashSet<RunId>,
    /// Those with a new failure.
    pub failed: HashSet<RunId>,
    pub is_new_version: &'a (dyn Fn(&Environment) -> bool + Sync),
    pub policy: &'a Policy,
}

fn setback(old: Lately, new: Lately, policy: &Policy) -> Option<Setback> {
    let stands = match (old.presence, new.presence) {
        (Presence::Present, _) | (_, Presence::Absent | Presence::Unknown(Missing::Run)) => return None,
        (Presence::Sometimes { .. }, _) => {
            let is_more_frequent = is_improbable(new.red, new.of, old.red as f64 / old.of as f64, policy);
            let has_never_gone = new.red == new.of;
            (is_more_frequent || has_never_gone).then_some(is_more_frequent)?
        }
        (Presence::Absent | Presence::Unknown(_), own) => own == Presence::Present || new.red >= REPEATED,
    };
    Some(Setback { stands, red: new.red, of: new.of })
}

impl Upgrade<'_> {
    /// Runs that lose the device, or lack coverage, count against it.
    pub fn lost_coverage(&self) -> Option<Setback> {
        let [old, new] = [&self.old, &self.new].map(|side| side.trouble(|run| Some(self.cut_short.contains(&run.id))));
        setback(old, new, self.policy)
    }

    /// A driver can break another test in each run, so that no one test shows it.
    pub fn scattered_failures(&self) -> Option<Setback> {
        let [old, new] = [&self.old, &self.new].map(|side| side.trouble(|run| Some(self.failed.contains(&run.id))));
        setback(old, new, self.policy).filter(|found| found.stands && found.red >= STEADY_FAILURES as usize)
    }

    /// The shift of each of `tests` that has one. `results` must have all the runs.
    pub fn shifts(&self, results: &ResultsByRun<'_>, tests: &[TestId]) -> HashMap<TestId, Shift> {
        let Some((head, earlier)) = self.all.split_last() else { return HashMap::new() };
        let observer = Observer::new(&Context::row(earlier.to_vec(), head), results, self.policy);
        let mut by_leader: HashMap<TestId, Shift> = HashMap::new();
        let mut shift = |test: TestId| {
            let leader = observer.sieve.leader(test);
            *by_leader.entry(leader).or_insert_with(|| Shift {
                failure: self.new_failure(&observer, leader),
                loss: self.loss(results, leader),
                mark_can_go: self.mark_can_go(results, leader),
            })
        };
        tests.iter().map(|test| (*test, shift(*test))).filter(|(_, shift)| *shift != Shift::default()).collect()
    }

    fn new_failure(&self, observer: &Observer<'_>, test: TestId) -> Option<(Setback, RunId)> {
        let (results, mut faces) = (observer.results(), HashSet::new());
        let shown = |side: &RecentRuns<'_>, is_new: bool| {
            let all = side.runs.iter().rev().filter_map(|run| observer.sieve.evidence(results.index_of(run.id)?, test));
            Vec::from_iter(all.filter(|one| (self.is_new_version)(results.exact_environment(one.run, test)) == is_new))
        };
        let there = shown(&self.old, false).first().map(|old| results.environment(old.run, test));
        let of_failure = |red: TestResult| {
            let history = observer.history(red);
            let inference = Inference::new(&history, FailureId::JUDGED, self.policy);
            let unseen = Lately { presence: Presence::Unknown(Missing::Run), red: 0, of: 0 };
            let old = there.map_or(unseen, |there| inference.presence_lately(there));
            let with_old_version = there.map(|there| inference.presence(inference.head().code, there));
            let is_the_codes = with_old_version.is_some_and(|own| own.basis == Basis::Own && own.presence.stands());
            let found = setback(old, inference.presence_lately(inference.head().environment), self.policy)?;
            (!is_the_codes).then_some((found, results.run(red.run).id))
        };
        let failures =
            shown(&self.new, true).into_iter().filter(|one| one.status.is_failing() || one.status == Status::Flaky);
        failures
            .filter(|red| faces.insert(Face::of(results, *red)))
            .filter_map(of_failure)
            .min_by_key(|(found, _)| !found.stands)
    }

    fn loss(&self, results: &ResultsByRun<'_>, test: TestId) -> Option<Setback> {
        let is_left_out = |run: &Run| match results[&run.id].status(test) {
            Some(status) if status.ran() => Some(status == Status::Xfail),
            _ => (run.is_whole() && !self.cut_short.contains(&run.id)).then_some(true),
        };
        if !self.new.runs.iter().any(|run| is_left_out(run) == Some(true)) {
            return None;
        }
        let [old, new] = [&self.old, &self.new].map(|side| side.trouble(is_left_out));
        let has_run_before = old.red < old.of;
        if has_run_before { setback(old, new, self.policy) } else { None }
    }

    fn mark_can_go(&self, results: &ResultsByRun<'_>, test: TestId) -> bool {
        if !self.all.iter().any(|run| matches!(results[&run.id].status(test), Some(Status::Xfail | Status::Xpass))) {
            return false;
        }
        let status =
            |run: &Run| results[&run.id].status(test).filter(|status| !(run.hides_xfail && *status == Status::Pass));
        let [old, new] = [&self.old, &self.new].map(|side| side.failure(status));
        // A test that passed now and then before needs more passes than chance would give.
        let pass_rate = 1.0 - old.red as f64 / old.of as f64;
        let is_luck =
            self.old.passes_by_chance(status) && !is_improbable(new.of - new.red, new.of, pass_rate, self.policy);
        !is_luck && new.presence == Presence::Absent
    }
}
