//! Whether a red trial of old code tested that code. After `pip install .` in an earlier step, it ran the head's again.

use super::context::Mode;
use super::history::{History, RunIndex, TestResult};
use super::search::{Shown, Tally, are_passes_beyond_chance};
use super::trials::Tried;
use crate::model::Sha;

/// How far the trials of earlier commits go toward a control.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum ControlEvidence {
    None,
    TooFewPasses,
    BeyondChance,
}

/// The result that began a job, and these trials of it.
fn tally<'t, 'a: 't>(trials: impl IntoIterator<Item = &'t Tried<'a>>) -> Tally {
    let mut tally = Tally::default();
    tally.add(Shown::Red);
    trials.into_iter().for_each(|trial| tally.add(if trial.is_red { Shown::Red } else { Shown::Clean }));
    tally
}

impl History<'_> {
    /// What a job that saw `old` fail as `red` does has seen of a clean commit before that.
    pub fn control(&self, red: TestResult, old: &Sha) -> ControlEvidence {
        let distance = |commit: &Sha| self.ancestry.iter().position(|other| *other == commit);
        let is_earlier = |commit: &Sha| {
            commit != old
                && commit != self.commit(red.run)
                && distance(commit).is_none_or(|own| Some(own) > distance(old))
        };
        let mut trials = self.trials_of(red);
        trials.sort_by_key(|trial| self.run(trial.run).role.tried());
        let of_job = |job: &[Tried<'_>]| {
            let has_failed_at = |commit: &Sha| job.iter().any(|trial| trial.is_red && trial.commit == commit);
            let is_candidate = |trial: &&Tried<'_>| is_earlier(trial.commit) && !has_failed_at(trial.commit);
            let (passes, others): (Vec<&Tried<'_>>, Vec<&Tried<'_>>) = job.iter().partition(is_candidate);
            // A test that fails only among the others passes alone at any commit.
            let fails_alone = others.iter().any(|trial| trial.is_red && self.ran_alone(trial.run, red));
            let passes =
                Vec::from_iter(passes.into_iter().filter(|pass| fails_alone || !self.ran_alone(pass.run, red)));
            let at_one_commit = |pass: &&Tried<'_>| passes.iter().filter(|other| other.commit == pass.commit).count();
            match passes.iter().map(at_one_commit).max().filter(|_| has_failed_at(old)) {
                Some(most) if are_passes_beyond_chance(most as u32, tally(others)) => ControlEvidence::BeyondChance,
                Some(_) => ControlEvidence::TooFewPasses,
                None => ControlEvidence::None,
            }
        };
        let jobs = trials.chunk_by(|a, b| self.run(a.run).role == self.run(b.run).role);
        jobs.map(of_job).max().unwrap_or(ControlEvidence::None)
    }

    /// A trial of trunk's next run that shows the failure at the base, or before it, and has a control.
    pub fn live_by_trunks_trials(&self, red: TestResult) -> Option<TestResult> {
        let next =
            self.later_evidence(red).next().filter(|next| self.base().is_some() && self.fails_alike(*next, red))?;
        let since_tested =
            self.ancestry.iter().take_while(|commit| self.earlier.clone().all(|run| self.commit(run) != **commit));
        let untested = Vec::from_iter(since_tested);
        let trials = self.trials_of(next).into_iter().filter(|_| next.environment == red.environment);
        let mut before_base = trials.filter(|trial| trial.is_red && untested.contains(&&trial.commit));
        self.reported(
            before_base.find(|trial| self.control(next, trial.commit) == ControlEvidence::BeyondChance)?.run,
            red.test,
        )
    }

    /// Whether trunk, a control run or another PR fails as `red` does in its environment, and nothing shows that
    /// failure gone before the base. On trunk, where no cause turns a run green, that is the run itself.
    pub fn has_witness(&self, red: TestResult) -> bool {
        if self.mode == Mode::Trunk {
            return true;
        }
        let is_here = |result: &TestResult| result.environment == red.environment;
        let earlier = || self.earlier.clone().filter_map(|run| self.evidence(run, red.test)).filter(is_here);
        let peers = || self.peers.clone().filter_map(|run| self.evidence(run, red.test)).filter(is_here);
        let is_alike = |result: &TestResult| self.fails_alike(*result, red);
        let next = self.later.clone().filter_map(|run| self.evidence(run, red.test)).find(is_here).filter(is_alike);

        let is_on_this_base = |run: RunIndex| self.run(run).role.base() == self.base();
        let is_base_or_later = |commit: &Sha| !self.ancestry.iter().skip(1).any(|older| *older == commit);
        let trunks_trials = next.iter().flat_map(|next| self.trials_of(*next));
        let passes_from_base_on = peers().filter(|peer| peer.contradicts(red) && is_on_this_base(peer.run)).count()
            + trunks_trials.filter(|trial| !trial.is_red && is_base_or_later(trial.commit)).count();
        let is_live = |is_after_witness: &dyn Fn(RunIndex) -> bool| {
            let passes = earlier().filter(|old| old.contradicts(red) && is_after_witness(old.run)).count();
            !self.is_gone(red, passes + passes_from_base_on)
        };
        earlier().rfind(is_alike).is_some_and(|witness| is_live(&|run| run > witness.run))
            || peers().filter(is_alike).any(|peer| is_live(&|run| self.is_since(run, self.run(peer.run).role.base())))
            || next.is_some_and(|_| is_live(&|run| Some(self.commit(run)) == self.base()))
    }

    /// One pass shows a steady failure gone. One that comes and goes needs more than chance would give.
    fn is_gone(&self, red: TestResult, passes: usize) -> bool {
        match self.attempts(red).clean.is_empty() {
            true => passes > 0,
            false => are_passes_beyond_chance(passes as u32, tally(&self.trials_of(red))),
        }
    }
}
