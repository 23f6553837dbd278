//! Why a test is newly red: the code, the environment, the machine or chance.

use super::context::Mode;
use super::flake::Chance;
use super::record::{HEAD, Index, Record, Seen, contradicts};
use crate::model::text::count;
use crate::model::{Cause, Environment, EnvironmentChange, Evidence, Sha, Square, Status, TestId};

/// The run that a test is compared with, and its result there.
#[derive(Debug, Clone, Copy)]
pub struct Before {
    pub run: Index,
    pub seen: Option<Seen>,
}

impl Before {
    pub fn status(self) -> Option<Status> {
        self.seen.map(|seen| seen.status)
    }
}

pub struct Reason {
    pub cause: Cause,
    pub sentence: String,
    pub runs: Vec<Index>,
}

fn found(cause: Cause, sentence: impl Into<String>, runs: impl IntoIterator<Item = Index>) -> Reason {
    Reason { cause, sentence: sentence.into(), runs: runs.into_iter().collect() }
}

impl Record<'_> {
    /// The first of `runs` that says something of a test that can be relied on.
    pub fn first_reliable(&self, runs: impl IntoIterator<Item = Index>, test: TestId) -> Option<Before> {
        runs.into_iter().map(|run| Before { run, seen: self.seen(run, test) }).find(|before| match before.seen {
            Some(seen) => !self.is_doubtful(seen),
            None => self.is_exhaustive(before.run),
        })
    }

    /// `strict` is set where the environment is the author's to answer for.
    pub fn explain(&self, red: Seen, before: Option<Before>, strict: bool) -> Evidence {
        let chance = self.chance(red);
        let mut reason = self
            .machine(red)
            .or_else(|| self.flaky(red, &chance))
            .or_else(|| self.expectation(red, before?))
            .unwrap_or_else(|| self.code_or_environment(red, before));
        let blocks = match reason.cause {
            Cause::Code | Cause::Both | Cause::Unknown => true,
            Cause::Environment | Cause::Expectation => strict,
            Cause::Machine | Cause::Flaky => false,
        };
        let awaits_retest = blocks && matches!(chance, Chance::Undecided);
        if awaits_retest {
            let (flips, runs) = self.flips(red);
            reason.sentence = format!("It flipped in {flips} of the last {runs} trunk runs, so a retest decides.");
        }
        let compared = before.map(|before| self.run(before.run));
        let by_square = matches!(reason.cause, Cause::Code | Cause::Both | Cause::Unknown | Cause::Environment);
        Evidence {
            cause: Some(reason.cause),
            sentence: reason.sentence,
            signature: if red.status.is_failing() { self.signature(red) } else { String::new() },
            excerpt: String::new(),
            runs: reason.runs.iter().map(|run| self.run(*run).id).collect(),
            shown_in: Some(self.run(red.run).id),
            compared_with: compared.map(|run| (run.id, run.commit.clone())),
            environment_changes: compared
                .map(|run| self.run(HEAD).environment.changes_since(&run.environment))
                .unwrap_or_default(),
            square: before.filter(|_| by_square).and_then(|before| self.square(red, before)),
            blocks: blocks && !awaits_retest,
            awaits_retest,
        }
    }

    fn machine(&self, red: Seen) -> Option<Reason> {
        let incident = self.incident(red).filter(|_| self.mode != Mode::Local { commits: false })?;
        let victims = count(incident.victims.len(), "test");
        Some(found(Cause::Machine, format!("One incident took {victims}; {}", incident.reason), [red.run]))
    }

    pub fn flaky(&self, red: Seen, chance: &Chance) -> Option<Reason> {
        let (attempts, next) = match chance {
            Chance::Attempts => (self.attempts(red), None),
            Chance::PassedNext(next) => (self.attempts(red), Some(*next)),
            Chance::No | Chance::Undecided => return None,
        };
        let history = match self.flips(red) {
            (0, _) => "never seen on trunk".to_owned(),
            (flips, runs) => format!("and flipped in {flips} of the last {runs} trunk runs"),
        };
        let verb = if red.status == Status::Xpass { "passed" } else { "failed" };
        let sentence = match next {
            Some(_) => format!("It passed in the next run, {history}."),
            None => format!(
                "It {verb} {} of {} attempts, {history}.",
                attempts.red.len(),
                attempts.red.len() + attempts.clean.len()
            ),
        };
        Some(found(Cause::Flaky, sentence, attempts.red.into_iter().chain(attempts.clean).chain(next)))
    }

    fn expectation(&self, red: Seen, before: Before) -> Option<Reason> {
        let old = self.detail(before.seen.filter(|seen| seen.status == Status::Xfail)?).expected.as_ref()?;
        // An entry that was edited until it lapsed is a change of code.
        let now = self.detail(red).expected.as_ref().filter(|now| now.entry == old.entry)?;
        let sentence = format!("The expectation for {} no longer applies: {}.", now.entry, now.lapsed.as_ref()?);
        Some(found(Cause::Expectation, sentence, [before.run]))
    }

    fn old_commit(&self, before: Before) -> &Sha {
        match self.mode {
            Mode::Proposal { base: Some(base) } => base,
            _ => &self.run(before.run).commit,
        }
    }

    fn old_code_in(&self, environment: &Environment, test: TestId, before: Before) -> Option<Before> {
        let runs = std::iter::once(before.run).chain(self.runs_of(self.old_commit(before)));
        let wanted = |run: &Index| {
            self.run(*run).commit == *self.old_commit(before) && self.run(*run).environment == *environment
        };
        self.first_reliable(runs.filter(wanted), test)
    }

    /// The head's code in other environments, latest first.
    fn new_code_elsewhere(&self, test: TestId) -> Vec<Seen> {
        let head = self.run(HEAD);
        let elsewhere = |run: &Index| self.run(*run).same_code(head) && self.run(*run).environment != head.environment;
        let mut results: Vec<Seen> =
            (1..self.entries.len()).filter(elsewhere).filter_map(|run| self.own(run, test)).collect();
        results.retain(|seen| !self.is_doubtful(*seen));
        results.sort_by_key(|seen| std::cmp::Reverse(self.run(seen.run).turn()));
        results
    }

    fn code_or_environment(&self, red: Seen, before: Option<Before>) -> Reason {
        let head = self.run(HEAD);
        let (old_name, new_name) =
            if self.mode == Mode::Trunk { ("the earlier commit", "this commit") } else { ("the base", "this change") };
        let Some(before) = before else {
            let sentence =
                format!("No trunk run shows this test before. A run of {old_name} on this lane would settle it.");
            return found(Cause::Unknown, sentence, []);
        };
        if self.mode == (Mode::Local { commits: false }) {
            return found(
                Cause::Unknown,
                "Raw reports name no commit or environment. Compare two bundles to get a cause.",
                [],
            );
        }
        let (old, old_commit) = (self.run(before.run), self.old_commit(before).short());
        let changes = EnvironmentChange::list(&head.environment.changes_since(&old.environment));
        let settle = match head.environment.contrast(&old.environment) {
            own if own.is_empty() => format!("A run of {old_commit} in this environment would settle it."),
            own => format!("A run of {old_commit} with {own} would settle it."),
        };
        if old.commit == head.commit {
            return match changes.is_empty() {
                true => found(Cause::Unknown, "Both runs name the same commit and environment.", [before.run]),
                false => found(
                    Cause::Environment,
                    format!("The commit is the same; only the environment changed: {changes}."),
                    [before.run],
                ),
            };
        }
        if old.commit != *self.old_commit(before) || self.mode == (Mode::Proposal { base: None }) {
            let sentence = format!(
                "The baseline, {}, is behind the base, so trunk may have done this. {settle}",
                old.commit.short()
            );
            return found(Cause::Unknown, sentence, [before.run]);
        }
        let elsewhere = self.new_code_elsewhere(red.test);
        let clean_elsewhere = elsewhere.iter().find(|seen| contradicts(**seen, red));
        let shown_in_old =
            elsewhere.iter().find(|seen| self.run(seen.run).environment == old.environment && self.shows(**seen, red));
        match (self.old_code_in(&head.environment, red.test, before), clean_elsewhere, shown_in_old) {
            (Some(here), ..) if here.seen.is_some_and(|seen| self.shows(seen, red)) => {
                let sentence =
                    format!("The code before it, {old_commit}, does the same after the environment change: {changes}.");
                found(Cause::Environment, sentence, [before.run, here.run])
            }
            (Some(here), Some(clean), _) => {
                let other = &self.run(clean.run).environment;
                let (own, its) = (head.environment.contrast(other), other.contrast(&head.environment));
                let sentence = format!(
                    "It takes {new_name} and {own} together: {old_commit} is clean with {own}, and {new_name} is clean with {its}."
                );
                found(Cause::Both, sentence, [here.run, clean.run])
            }
            (Some(here), None, _) => {
                let was = match here.status() {
                    None => "does not have this test",
                    Some(Status::Skip) => "skips it",
                    Some(Status::Xfail) => "has it as XFAIL",
                    Some(status) if status.is_failing() && red.status.is_failing() => "fails in another way",
                    Some(status) if status.is_failing() => "fails",
                    Some(_) => "passes",
                };
                found(Cause::Code, format!("In the same environment, {old_name} ({old_commit}) {was}."), [here.run])
            }
            (None, _, Some(shown)) => found(
                Cause::Code,
                format!("It also shows in the old environment, where {old_commit} is clean."),
                [before.run, shown.run],
            ),
            (None, _, None) => found(
                Cause::Unknown,
                format!("Both the code and the environment changed: {changes}. {settle}"),
                [before.run],
            ),
        }
    }

    /// `None` unless two commits and two environments are in play.
    fn square(&self, red: Seen, before: Before) -> Option<Square> {
        let (head, old) = (self.run(HEAD), self.run(before.run));
        if old.commit == head.commit || matches!(self.mode, Mode::Local { commits: false }) {
            return None;
        }
        let elsewhere = self.new_code_elsewhere(red.test);
        let control_only = self.trunk.iter().all(|run| *run != before.run);
        let nearest = self.before(HEAD).next().filter(|_| control_only).map(|run| &self.run(run).environment);
        let clean = elsewhere.iter().find(|seen| contradicts(**seen, red)).map(|seen| &self.run(seen.run).environment);
        let other =
            [Some(&old.environment), clean, nearest].into_iter().flatten().find(|other| **other != head.environment)?;
        let old_cell = |environment: &Environment| {
            self.old_code_in(environment, red.test, before).map(|cell| (self.run(cell.run).id, cell.status()))
        };
        let new_cell = |seen: &Seen| (self.run(seen.run).id, Some(seen.status));
        Some(Square {
            old_environment: other.contrast(&head.environment),
            new_environment: head.environment.contrast(other),
            old_code: [old_cell(other), old_cell(&head.environment)],
            new_code: [
                elsewhere.iter().find(|seen| self.run(seen.run).environment == *other).map(new_cell),
                Some(new_cell(&red)),
            ],
        })
    }
}
