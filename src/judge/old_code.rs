//! Old code: whether a failure was there before the head, by any trusted run of an earlier commit.

use super::baseline::{Baseline, Earlier};
use super::context::Mode;
use super::environment::EnvironmentId;
use super::history::{HEAD, History, RunIndex, TestResult};
use crate::model::Sha;
use crate::model::{Role, Status};

/// What the code before the head does with a test that is red in it.
#[derive(Debug, Clone, Copy)]
pub enum OldCode {
    /// The failure is live at the base, as this result shows.
    Live(TestResult),
    /// This result shows it, but the base skipped the test, or it may have gone since, or may be another environment's.
    Doubtful(TestResult),
    /// This run does otherwise.
    Differs(Earlier),
    Unseen,
}

impl OldCode {
    /// The run that the test is compared with.
    pub fn earlier(self) -> Option<Earlier> {
        match self {
            Self::Live(result) | Self::Doubtful(result) => Some(result.into()),
            Self::Differs(earlier) => Some(earlier),
            Self::Unseen => None,
        }
    }
}

/// Answers for one red result.
struct Inquiry<'h, 'a> {
    history: &'h History<'a>,
    red: TestResult,
}

impl History<'_> {
    /// What the old code does with a red result's test.
    pub fn old_code(&self, red: TestResult, baseline: &Baseline<'_, '_>) -> OldCode {
        let inquiry = Inquiry { history: self, red };
        match baseline.push_before_own_environment {
            Some(push) => inquiry.as_pushes_see_it(self.runs[push].environment),
            None => match inquiry.old_code() {
                OldCode::Live(failure) if self.is_before_base(failure) && self.is_gone_at_base(red) => {
                    OldCode::Doubtful(failure)
                }
                OldCode::Live(failure) => OldCode::Live(failure),
                other => self.live_by_trunks_trials(red).map_or(other, OldCode::Live),
            },
        }
    }

    /// Whether a result is of older code than a proposal's base.
    pub fn is_before_base(&self, result: TestResult) -> bool {
        self.earlier.contains(&result.run) && self.base().is_some_and(|base| base != self.commit(result.run))
    }

    /// The environment that an earlier run had the test in.
    pub fn environment_of(&self, earlier: Earlier) -> EnvironmentId {
        earlier.result.map_or(self.runs[earlier.run].environment, |result| result.environment)
    }

    /// What trunk shows of a test after the head or its base, past flakes.
    pub fn later_evidence(&self, red: TestResult) -> impl Iterator<Item = TestResult> {
        self.later
            .clone()
            .filter_map(move |run| self.evidence(run, red.test))
            .filter(|result| self.is_reliable(*result))
    }

    /// What other PRs show of a test, on the head's base or on an earlier one. A base from before a run that is clean
    /// in the peer's environment tells nothing of the head's.
    pub fn peer_evidence(&self, red: TestResult) -> impl Iterator<Item = TestResult> {
        let is_outdated = move |peer: &TestResult| {
            let base = self.run(peer.run).role.base();
            let is_since = |run: &RunIndex| self.is_since(*run, base);
            let mut since = self.earlier.clone().filter(is_since).filter_map(|run| self.evidence(run, red.test));
            base != self.base() && since.any(|old| old.environment == peer.environment && old.contradicts(red))
        };
        let shown = self.peers.clone().filter_map(move |run| self.evidence(run, red.test));
        shown.filter(move |peer| self.is_reliable(*peer) && !is_outdated(peer))
    }

    /// Whether a run of old code is at one of the base's near ancestors, or after it.
    pub fn is_since(&self, run: RunIndex, ancestor: Option<&Sha>) -> bool {
        let distance = |commit: &Sha| self.ancestry.iter().position(|other| *other == commit);
        distance(self.commit(run)).is_some_and(|own| Some(own) <= ancestor.and_then(distance))
    }
}

impl Inquiry<'_, '_> {
    fn is_alike(&self, earlier: Earlier) -> Option<TestResult> {
        earlier.result.filter(|old| self.history.fails_alike(*old, self.red))
    }

    fn is_here(&self, earlier: Earlier) -> bool {
        self.history.environment_of(earlier) == self.red.environment
    }

    fn is_at_base(&self, run: RunIndex) -> bool {
        self.history.base() == Some(self.history.commit(run))
    }

    fn is_proposal(&self) -> bool {
        matches!(self.history.mode, Mode::Proposal { .. })
    }

    /// What the earlier runs show, nearest first. On trunk a failure is old only once it has been reported, at
    /// another commit of a tracked branch.
    fn shown(&self) -> impl Iterator<Item = Earlier> {
        let history = self.history;
        let is_unreported = |run: RunIndex| {
            history.mode == Mode::Trunk
                && (!history.runs[run].is_on_trunk || history.commit(run) == history.commit(HEAD))
        };
        let all = history.earlier.clone().rev().filter_map(|run| history.earlier_in(run, self.red.test));
        all.filter(move |earlier| {
            earlier.status() != Some(Status::Skip) && !(is_unreported(earlier.run) && self.is_alike(*earlier).is_some())
        })
    }

    fn as_pushes_see_it(&self, pushes: EnvironmentId) -> OldCode {
        match self.shown().find(|earlier| self.history.environment_of(*earlier) == pushes) {
            Some(earlier) => self.is_alike(earlier).map_or(OldCode::Differs(earlier), OldCode::Live),
            None => OldCode::Unseen,
        }
    }

    fn old_code(&self) -> OldCode {
        let Some(nearest) = self.shown().next() else { return self.never_shown() };
        let here = self
            .shown()
            .take_while(|earlier| earlier.run == nearest.run || !self.history.is_retired(earlier.run))
            .find(|earlier| self.is_here(*earlier));
        if let Some(failure) = here.and_then(|here| self.is_alike(here)) {
            return self.clean_elsewhere_at_commit(failure).map_or_else(|| self.unless_gone(failure), OldCode::Differs);
        }
        let nearer = self.shown().take_while(|earlier| here.is_none_or(|here| here.run != earlier.run));
        let mut environments = Vec::new();
        let mut latest_in_each = nearer.filter(|earlier| {
            let environment = self.history.environment_of(*earlier);
            let is_first = !environments.contains(&environment);
            environments.push(environment);
            is_first && (earlier.run == nearest.run || !self.history.is_retired(earlier.run))
        });
        let failure_elsewhere = latest_in_each.find_map(|earlier| self.is_alike(earlier));
        match (failure_elsewhere, here) {
            (Some(failure), None) => self.unless_gone(failure),
            (Some(failure), Some(here)) => self.in_another_environment(failure, here),
            (None, here) => self
                .vouched_by_peer(here.unwrap_or(nearest))
                .map_or(OldCode::Differs(here.unwrap_or(nearest)), OldCode::Live),
        }
    }

    /// With nothing else, an attempt of the lane's first commit, or a test that old code has always skipped.
    fn never_shown(&self) -> OldCode {
        let history = self.history;
        let reported = || history.earlier.clone().rev().filter_map(|run| history.evidence(run, self.red.test));
        let has_other_code = history.earlier.clone().any(|run| history.commit(run) != history.commit(HEAD));
        if let Some(failure) = reported().find(|old| history.fails_alike(*old, self.red)).filter(|_| !has_other_code) {
            return OldCode::Live(failure);
        }
        let mut covered = history.earlier.clone().rev().filter(|run| history.problems(*run).is_empty());
        let skipped =
            covered.find_map(|run| history.reported(run, self.red.test).filter(|result| !result.status.ran()));
        skipped.map_or(OldCode::Unseen, |skip| OldCode::Differs(skip.into()))
    }

    /// The base fails in a control run only, so to trunk the failure is new, and the environment's.
    fn clean_elsewhere_at_commit(&self, failure: TestResult) -> Option<Earlier> {
        let history = self.history;
        let at_commit = || self.shown().filter(|earlier| history.commit(earlier.run) == history.commit(failure.run));
        let mut on_branches =
            at_commit().filter(|earlier| !matches!(history.run(earlier.run).role, Role::Control { .. }));
        let is_control = matches!(history.run(failure.run).role, Role::Control { .. });
        let is_other_environment = |earlier: &Earlier| !self.is_here(*earlier) && self.is_alike(*earlier).is_none();
        (is_control && self.is_at_base(failure.run)).then(|| on_branches.next()).flatten().filter(is_other_environment)
    }

    /// The failures in a row, in one environment, that end with `last`, and the result before them.
    fn streak(&self, last: TestResult) -> (Vec<RunIndex>, Option<Earlier>) {
        let (history, mut failures) = (self.history, Vec::new());
        for earlier in self
            .shown()
            .filter(|earlier| earlier.run <= last.run && history.environment_of(*earlier) == last.environment)
        {
            match self.is_alike(earlier) {
                Some(failure) => failures.push(failure.run),
                None => return (failures, Some(earlier)),
            }
        }
        (failures, None)
    }

    /// Whether a run is of code from the time of a streak.
    fn is_during(&self, run: RunIndex, streak: &[RunIndex]) -> bool {
        let (last, first) = (streak[0], streak[streak.len() - 1]);
        (first..=last).contains(&run)
            || [first, last].iter().any(|end| self.history.commit(*end) == self.history.commit(run))
    }

    /// A failure that the code brought is taken to show in every environment, until runs show otherwise.
    fn in_another_environment(&self, failure: TestResult, here: Earlier) -> OldCode {
        let (streak, before) = self.streak(failure);
        let has_passed_since = here.run > streak[streak.len() - 1] || self.is_during(here.run, &streak);
        match before {
            _ if has_passed_since => OldCode::Differs(here),
            Some(_) => self.unless_gone(failure),
            None if self.is_proposal() => OldCode::Doubtful(failure),
            None => OldCode::Differs(here),
        }
    }

    /// Whether another PR on this base passes in the head's environment, where the base itself has not run.
    fn is_spared_here(&self, failure: TestResult) -> bool {
        let (history, here) = (self.history, self.red.environment);
        let peers = || {
            history
                .peer_evidence(self.red)
                .filter(|peer| peer.environment == here && history.run(peer.run).role.base() == history.base())
        };
        failure.environment != here
            && peers().any(|peer| peer.contradicts(self.red))
            && !peers().any(|peer| history.fails_alike(peer, self.red))
    }

    /// A failure is live if the base's own run shows it, or else if nothing shows it gone.
    fn unless_gone(&self, failure: TestResult) -> OldCode {
        let history = self.history;
        if self.is_at_base(failure.run) && self.is_spared_here(failure) {
            return OldCode::Doubtful(failure);
        }
        if self.is_at_base(failure.run) || matches!(history.mode, Mode::Local { .. }) {
            return OldCode::Live(failure);
        }
        let mut passes: Vec<TestResult> =
            self.shown().take_while(|earlier| earlier.run > failure.run).filter_map(|earlier| earlier.result).collect();
        passes.retain(|result| result.contradicts(self.red));
        if !self.is_proposal() {
            let fix = passes.into_iter().find(|pass| self.had_failed_in(pass.environment, failure));
            return fix.map_or(OldCode::Live(failure), |fix| OldCode::Differs(fix.into()));
        }
        let is_relevant = |result: &TestResult| {
            result.environment == failure.environment || !self.was_spared(result.environment, failure)
        };
        let next = history.later_evidence(self.red).find(is_relevant);
        // If it fails here on both sides of the base, only an environment where it has failed can show it gone.
        let has_failed_there = |result: &TestResult| self.had_failed_in(result.environment, failure);
        let next_where_it_failed = history.later_evidence(self.red).find(has_failed_there);
        let fails_next_too = next_where_it_failed.is_some_and(|next| history.fails_alike(next, self.red));
        let is_fix = |pass: &TestResult| has_failed_there(pass) || (is_relevant(pass) && !fails_next_too);
        let on_this_base =
            || history.peer_evidence(self.red).filter(|peer| history.run(peer.run).role.base() == history.base());
        // Another PR that fails alike puts the fix that trunk shows next after the base.
        let next = next.filter(|_| !on_this_base().any(|peer| history.fails_alike(peer, self.red)));
        let mut since = passes.into_iter().chain(on_this_base()).chain(next);
        let may_have_gone = since.any(|result| result.contradicts(self.red) && is_fix(&result));
        if may_have_gone || self.base_skipped() { OldCode::Doubtful(failure) } else { OldCode::Live(failure) }
    }

    /// Whether an environment showed the failure too. Passes where a test never failed do not fix it.
    fn had_failed_in(&self, environment: EnvironmentId, failure: TestResult) -> bool {
        let (streak, _) = self.streak(failure);
        let mut since = self
            .shown()
            .filter(|earlier| earlier.run >= streak[streak.len() - 1] || self.is_during(earlier.run, &streak));
        since.any(|earlier| self.history.environment_of(earlier) == environment && self.is_alike(earlier).is_some())
    }

    /// Whether an environment passed while the failure's own was failing, and so says nothing of a fix.
    fn was_spared(&self, environment: EnvironmentId, failure: TestResult) -> bool {
        let (streak, _) = self.streak(failure);
        let mut during =
            self.shown().filter(|earlier| self.is_during(earlier.run, &streak)).filter_map(|earlier| earlier.result);
        during.any(|result| result.environment == environment && result.contradicts(self.red))
            && !self.had_failed_in(environment, failure)
    }

    fn base_skipped(&self) -> bool {
        let at_base = self.history.earlier.clone().rev().take_while(|run| self.is_at_base(*run));
        at_base.filter_map(|run| self.history.reported(run, self.red.test)).any(|result| !result.status.ran())
    }

    /// The next trunk run failing alike may be this very PR, merged. It excuses only if another PR fails alike too.
    fn vouched_by_peer(&self, before: Earlier) -> Option<TestResult> {
        let history = self.history;
        if history.peers.is_empty() || (self.is_at_base(before.run) && self.is_here(before)) {
            return None;
        }
        let is_alike = |result: &TestResult| history.fails_alike(*result, self.red);
        let next_here = history.later_evidence(self.red).find(|next| next.environment == self.red.environment);
        let next = history
            .later_evidence(self.red)
            .next()
            .filter(|_| !self.is_at_base(before.run))
            .filter(is_alike)
            .or(next_here.filter(is_alike))?;
        let passes_on_this_base = |peer: TestResult| {
            history.run(peer.run).role.base() == history.base()
                && peer.environment == self.red.environment
                && peer.contradicts(self.red)
        };
        // A peer from before the last clean run can only speak for an environment that trunk had not used.
        let speaks_for_base = |peer: &TestResult| {
            let base = history.run(peer.run).role.base();
            base == history.base() || !history.is_since(before.run, base) || peer.environment == self.red.environment
        };
        let is_vouched = history.peer_evidence(self.red).any(|peer| is_alike(&peer) && speaks_for_base(&peer))
            && !history.peer_evidence(self.red).any(passes_on_this_base);
        is_vouched.then_some(next)
    }
}
