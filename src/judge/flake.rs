//! Failures that are down to chance, by the evidence of attempts and of trunk's history.

use super::context::Mode;
use super::record::{HEAD, Index, Record, Seen, contradicts};
use crate::model::Status;
use std::collections::HashSet;

/// What the attempts of one run say of a red result.
pub struct Attempts {
    /// Those in which the test was red.
    pub red: Vec<Index>,
    /// Those in which it was the opposite.
    pub clean: Vec<Index>,
}

pub enum Chance {
    /// Nothing points to chance.
    No,
    /// Attempts disagree.
    Attempts,
    /// It has a flaky history, and passed in this later trunk run.
    PassedNext(Index),
    /// It has a flaky history, and has not run again.
    Undecided,
}

impl Record<'_> {
    pub fn attempts(&self, red: Seen) -> Attempts {
        let mut found = Attempts { red: vec![red.run], clean: Vec::new() };
        for other in self.entries[red.run].attempts.iter().filter_map(|run| self.own(*run, red.test)) {
            if contradicts(other, red) {
                found.clean.push(other.run);
            } else if other.status.is_red() && !self.is_mishap(other) {
                found.red.push(other.run);
            }
        }
        found
    }

    /// In how many commits the test flipped with a failure like `red`, and over how many runs.
    pub fn flips(&self, red: Seen) -> (usize, usize) {
        let window: Vec<Index> = self.before(red.run).take(self.policy.flake_window).collect();
        let passed = |run: Option<Index>| {
            let seen = run.filter(|run| window.contains(run)).and_then(|run| self.seen(run, red.test));
            seen.is_some_and(|seen| seen.status.is_passing())
        };
        let flipped = |seen: &Seen| match seen.status {
            // Most harnesses keep nothing of the try that failed.
            Status::Flaky => self.detail(*seen).message.is_empty() || self.signature(*seen) == self.signature(red),
            status if status.is_failing() => {
                let (attempts, entry) = (self.attempts(*seen), &self.entries[seen.run]);
                let alone = attempts.red.len() == 1 && passed(entry.previous) && passed(entry.next);
                (alone || !attempts.clean.is_empty()) && self.shows(*seen, red) && !self.is_mishap(*seen)
            }
            _ => false,
        };
        let results = window.iter().filter_map(|run| self.own(*run, red.test));
        let commits: HashSet<_> = results.filter(flipped).map(|seen| &self.run(seen.run).commit).collect();
        (commits.len(), window.len())
    }

    pub fn chance(&self, red: Seen) -> Chance {
        let (attempts, entry) = (self.attempts(red), &self.entries[red.run]);
        if !attempts.clean.is_empty() {
            return Chance::Attempts;
        }
        let on_trunk =
            self.mode == Mode::Trunk || !entry.run.same_code(self.run(HEAD)) || entry.run.role != self.run(HEAD).role;
        let failed_before = on_trunk
            && entry
                .previous
                .and_then(|run| self.seen(run, red.test))
                .is_some_and(|old| self.shows(old, red) && !self.is_mishap(old));
        if !red.status.is_failing()
            || attempts.red.len() > 1
            || failed_before
            || self.flips(red).0 < self.policy.flake_flips
        {
            return Chance::No;
        }
        match entry.next.filter(|_| on_trunk).and_then(|run| self.seen(run, red.test)) {
            Some(next) if next.status.is_passing() => Chance::PassedNext(next.run),
            Some(next) if !self.is_mishap(next) => Chance::No,
            _ => Chance::Undecided,
        }
    }

    /// Whether a result is one to look past for a baseline.
    pub fn is_doubtful(&self, seen: Seen) -> bool {
        seen.status.is_red()
            && self.first != Some(self.run(seen.run).id)
            && (self.is_mishap(seen) || !matches!(self.chance(seen), Chance::No))
    }

    /// Names a runner on which the test always fails, while it passes on others that are set up alike.
    pub fn suspect_runner(&self, red: Seen) -> Option<String> {
        let run = self.run(red.run);
        let suspect = run.runner(self.detail(red).position)?;
        let alike = (0..self.entries.len()).filter(|other| self.run(*other).environment == run.environment);
        let (mut failures, mut passes, mut witnessed) = (Vec::new(), Vec::new(), false);
        for seen in alike.filter_map(|other| self.own(other, red.test)) {
            match (self.run(seen.run).runner(self.detail(seen).position) == Some(suspect), seen.status) {
                (true, status) if status.is_failing() => failures.push(seen.run),
                (false, status) if status.is_failing() => return None,
                (false, status) if status.is_passing() && self.run(seen.run).runner(None).is_some() => {
                    passes.push(seen.run)
                }
                _ => {}
            }
        }
        let since = failures.iter().map(|run| self.run(*run).started).min()?;
        for other in (0..self.entries.len()).filter(|other| self.run(*other).started >= since) {
            let passed = self.own(other, red.test).is_some_and(|seen| seen.status.is_passing());
            if passed && self.run(other).environment == run.environment && self.run(other).runner(None) == Some(suspect)
            {
                return None;
            }
            // A pass elsewhere counts only if the code that fails here was already in it.
            witnessed |= passes.contains(&other) && self.entries[other].place <= self.entries[red.run].place;
        }
        witnessed |= passes.iter().any(|other| self.run(*other).same_code(run));
        witnessed.then(|| {
            format!("Runner {suspect} fails tests that pass on other runners with the same device and environment.")
        })
    }
}
