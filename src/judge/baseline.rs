//! What the head is compared with, as a whole and test by test.

use super::cause::Before;
use super::context::Mode;
use super::record::{HEAD, Index, Record, Seen, contradicts};
use crate::model::{Role, TestId};

pub struct Baseline<'r, 'a> {
    record: &'r Record<'a>,
    /// The trunk run that the rules pick.
    nominal: Option<Index>,
    /// Where to look for a test's earlier result, best first.
    candidates: Vec<Index>,
    /// The PR brings its own environment, and so answers for it.
    pub bumps_environment: bool,
}

impl<'r, 'a> Baseline<'r, 'a> {
    pub fn pick(record: &'r Record<'a>) -> Self {
        let head = record.run(HEAD);
        let last_push = record.before(HEAD).find(|run| record.run(*run).is_push());
        let bumped =
            last_push.filter(|run| head.touches_environment && record.run(*run).environment != head.environment);
        let environment = &bumped.map_or(head, |run| record.run(run)).environment;
        let window = record.before(HEAD).take(record.policy.baseline_window);
        let alike = window.filter(|run| record.run(*run).environment == *environment);
        let trunk: Vec<Index> = bumped.into_iter().chain(alike).chain(record.before(HEAD)).collect();
        let mut candidates = match record.mode {
            Mode::Proposal { base: Some(base) } if bumped.is_none() => record.runs_of(base),
            _ => Vec::new(),
        };
        candidates.retain(|run| record.run(*run).environment == head.environment);
        let nominal = trunk.first().copied();
        for run in trunk {
            if !candidates.contains(&run) {
                candidates.push(run);
            }
        }
        Self { record, nominal, candidates, bumps_environment: bumped.is_some() }
    }

    /// The run that the verdict names: a control run only when trunk has none of the base.
    pub fn run(&self) -> Option<Index> {
        let best = *self.candidates.first()?;
        self.nominal.filter(|run| self.record.run(*run).commit == self.record.run(best).commit).or(Some(best))
    }

    pub fn before(&self, test: TestId, now: Option<Seen>) -> Option<Before> {
        let record = self.record;
        let best = record.first_reliable(self.candidates.iter().copied(), test)?;
        let Some((red, old)) = now.filter(|now| now.status.is_red()).zip(best.seen) else { return Some(best) };
        if !matches!(record.mode, Mode::Proposal { .. }) || !record.shows(old, red) {
            return Some(best);
        }
        Some(self.clean_in_another_environment(red, best).or_else(|| self.fixed_since(red, best)).unwrap_or(best))
    }

    /// The base fails in a control run only, so to trunk the failure is new, and the environment's.
    fn clean_in_another_environment(&self, red: Seen, control: Before) -> Option<Before> {
        let (record, nominal) = (self.record, self.nominal?);
        let (trunk, control) = (record.run(nominal), record.run(control.run));
        let applies = matches!(control.role, Role::Control { .. })
            && trunk.commit == control.commit
            && trunk.environment != control.environment;
        record
            .first_reliable([nominal], red.test)
            .filter(|old| applies && !old.seen.is_some_and(|seen| record.shows(seen, red)))
    }

    /// A trunk run nearer than the baseline, in another environment, in which the failure has gone.
    fn fixed_since(&self, red: Seen, old: Before) -> Option<Before> {
        let record = self.record;
        let behind = &record.run(old.run).commit;
        if record.mode == (Mode::Proposal { base: Some(behind) }) {
            return None;
        }
        let nearer = record.before(HEAD).take_while(|run| record.run(*run).commit != *behind);
        let fixed = record
            .first_reliable(nearer, red.test)
            .filter(|near| near.seen.is_some_and(|seen| contradicts(seen, red)))?;
        // Passing in an environment where it never failed fixes nothing.
        let then = record.before(HEAD).skip_while(|run| record.run(*run).commit != *behind);
        let there = then.filter(|run| record.run(*run).environment == record.run(fixed.run).environment);
        let passed_then = record
            .first_reliable(there, red.test)
            .and_then(|then| then.seen)
            .is_some_and(|seen| contradicts(seen, red));
        (!passed_then).then_some(fixed)
    }

    /// An incomplete run fixes nothing, so the next complete one gets the credit.
    pub fn before_incomplete_runs(&self, test: TestId) -> Option<Before> {
        let complete = self.candidates.iter().copied().filter(|run| self.record.entries[*run].problems.is_empty());
        self.record.first_reliable(complete, test)
    }
}
