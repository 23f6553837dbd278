//! What trials, and other runs inside a range, add to the case of a red result.

use super::baseline::Earlier;
use super::context::Mode;
use super::history::{HEAD, History, RunIndex, TestResult};
use super::odds::is_improbable;
use super::search::{Belief, CONFIDENCE, Shown, Tally};
use crate::model::{Narrowing, Role, Sha, Status};

/// One trial's result.
#[derive(Clone, Copy)]
pub struct Tried<'a> {
    pub run: RunIndex,
    pub commit: &'a Sha,
    pub is_red: bool,
}

/// What the trials of the old commit show.
pub enum OldTrials {
    Clean(Vec<RunIndex>),
    /// It failed in these, of so many.
    Red {
        failures: Vec<RunIndex>,
        trials: usize,
    },
}

impl<'a> History<'a> {
    /// Whether a result in a trial is red as `red` is, or clean. `None` if it shows neither.
    fn is_red_in(&self, trial: RunIndex, red: TestResult) -> Option<bool> {
        let result = self.reported(trial, red.test).filter(|result| result.status.ran())?;
        let is_first_victim = self.incidents(trial).is_first_to_lose(red.test);
        if self.fault(result).is_some() && !is_first_victim {
            return None;
        }
        // An expectation makes an XPASS only of a whole run's pass.
        let is_expected = red.status == Status::Xpass && self.detail(red).expected.is_some();
        match result.status {
            Status::Pass if is_expected => Some(true),
            _ if self.fails_alike(result, red) => Some(true),
            // Not at its own commit, where a milder failure would pass for a flake's pass.
            _ if self.commit(trial) != self.commit(red.run) && self.fails_less(result, red) => Some(false),
            status => (!status.is_failing() || (red.status == Status::Xpass && !is_first_victim)).then_some(false),
        }
    }

    fn trials_where(&self, red: TestResult, is_wanted: impl Fn(RunIndex) -> bool) -> Vec<Tried<'a>> {
        let tried = |run: RunIndex| Some(Tried { run, commit: self.commit(run), is_red: self.is_red_in(run, red)? });
        let trials = Vec::from_iter(self.trials.clone().filter(|trial| is_wanted(*trial)).filter_map(tried));
        self.without_doubtful_passes(red, trials)
    }

    fn is_trial_of(&self, trial: RunIndex, run: RunIndex) -> bool {
        let mut attempts = self.runs[run].reruns.iter().copied().chain([run]);
        attempts.any(|attempt| self.run(trial).role == Role::Trial { of: self.run(attempt).id })
    }

    /// The trials that were made for a result's run or its other attempts, in its environment.
    pub fn trials_of(&self, red: TestResult) -> Vec<Tried<'a>> {
        let is_wanted = |trial| self.is_trial_of(trial, red.run) && self.runs[trial].environment == red.environment;
        self.without_doubtful_failures(red, self.trials_where(red, is_wanted))
    }

    /// Whether trials show a failure gone at a proposal's base: the test passes there, fails otherwise or is absent.
    pub fn is_gone_at_base(&self, red: TestResult) -> bool {
        let Some(base) = self.base() else { return false };
        let shard = |run: RunIndex| self.part(run, red.test).map(|part| part.shard);
        let does_otherwise = |trial: RunIndex| match self.reported(trial, red.test) {
            Some(result) => self.fault(result).is_none() && !self.fails_alike(result, red),
            None => {
                !self.ran_alone(trial, red) && shard(trial) == shard(red.run) && self.run(trial).problems().is_empty()
            }
        };
        let mut at_base =
            self.trials.clone().filter(|trial| self.is_trial_of(*trial, red.run) && self.commit(*trial) == base);
        match self.trials_of_old_code(red, base) {
            Some(shown) => matches!(shown, OldTrials::Clean(_)),
            None => {
                let has_failed = at_base.clone().any(|trial| self.is_red_in(trial, red) == Some(true));
                !has_failed
                    && at_base.any(|trial| self.runs[trial].environment == red.environment && does_otherwise(trial))
            }
        }
    }

    /// `None` if the trials of `old` settle nothing.
    pub fn trials_of_old_code(&self, red: TestResult, old: &Sha) -> Option<OldTrials> {
        let trials = self.trials_of(red);
        let runs = |is_red: bool| {
            trials.iter().filter(move |trial| trial.commit == old && trial.is_red == is_red).map(|trial| trial.run)
        };
        let (failures, passes) = (Vec::from_iter(runs(true)), Vec::from_iter(runs(false)));
        let (trials, new) = (failures.len() + passes.len(), self.attempts(red));
        let fails_far_more_now = || {
            let old_rate = failures.len() as f64 / trials as f64;
            is_improbable(new.red.len(), new.red.len() + new.clean.len(), old_rate, self.policy)
        };
        if passes.is_empty() {
            (trials > 0).then_some(OldTrials::Red { trials, failures })
        } else if failures.is_empty() || fails_far_more_now() {
            Some(OldTrials::Clean(passes))
        } else {
            // A failure that comes and goes in the old code is no excuse for one that has never gone.
            (!new.clean.is_empty()).then_some(OldTrials::Red { trials, failures })
        }
    }

    /// The commits since `before`, oldest first and with that one, if the ancestry is known.
    fn range_since(&self, before: Earlier) -> Option<Vec<&'a Sha>> {
        let good = self.ancestry.iter().position(|commit| *commit == self.commit(before.run))?;
        (self.mode == Mode::Trunk && good > 0).then(|| self.ancestry[..=good].iter().rev().copied().collect())
    }

    /// The part of a trunk failure's range that holds its culprit. `None` if nothing inside the range has run.
    pub fn narrowing(&self, red: TestResult, before: Earlier) -> Option<Narrowing> {
        let since_before = before.run + 1..self.earlier.end;
        if self.trials.is_empty() && since_before.is_empty() {
            return None;
        }
        let range = self.range_since(before)?;
        let place = |commit: &Sha| range.iter().position(|other| *other == commit);
        let is_failure_here =
            |result: &TestResult| result.environment == red.environment && self.fails_alike(*result, red);
        let inside = since_before.filter_map(|run| self.evidence(run, red.test)).filter(is_failure_here);
        let last = inside.filter_map(|failure| place(self.commit(failure.run))).min().unwrap_or(range.len() - 1).max(1);

        let mut tallies = vec![Tally::default(); range.len()];
        tallies[last].add(Shown::Red);
        if before.result.is_some_and(|result| result.environment == red.environment && result.contradicts(red)) {
            tallies[0].add(Shown::Clean);
        }
        let trials = self.trials_that_reproduce(red);
        for (at, trial) in trials.iter().filter_map(|trial| Some((place(trial.commit)?, trial))) {
            tallies[at].add(if trial.is_red { Shown::Red } else { Shown::Clean });
        }
        // Without trials the failure is taken to show always, as it is between any two runs.
        let suspects = if trials.is_empty() { 1..=last } else { Belief::new(&tallies).suspects(CONFIDENCE) };
        // One that comes and goes may be older than the range, until the good end has passed often enough.
        if *suspects.start() == 0 && tallies[last].clean > 0 {
            return None;
        }
        let (first, last) = (*suspects.start().max(&1), *suspects.end());
        let narrowing =
            || Narrowing { last_good: range[first - 1].clone(), first_bad: range[last].clone(), trials: trials.len() };
        (last > 0 && (first > 1 || last + 1 < range.len() || (first == last && !trials.is_empty()))).then(narrowing)
    }

    /// A dispatched search can land in another environment. Its passes count only if the failure shows there.
    fn trials_that_reproduce(&self, red: TestResult) -> Vec<Tried<'a>> {
        let mut trials = self.trials_where(red, |trial| self.is_trial_of(trial, red.run));
        let environment = |trial: &Tried<'_>| self.runs[trial.run].environment;
        let showing = Vec::from_iter(trials.iter().filter(|trial| trial.is_red).map(environment));
        trials.retain(|trial| showing.contains(&environment(trial)));
        trials
    }

    /// The one commit that a trunk failure can have come with.
    pub fn culprit(&self, before: Earlier, narrowing: Option<&Narrowing>) -> Option<&'a Sha> {
        let (good, bad) =
            narrowing.map_or((self.commit(before.run), self.commit(HEAD)), |part| (&part.last_good, &part.first_bad));
        let pair = self.ancestry.windows(2).find(|pair| pair[0] == bad).filter(|_| self.mode == Mode::Trunk)?;
        (pair[1] == good).then_some(pair[0])
    }
}
