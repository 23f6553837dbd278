//! Failures that a lost or sick device brought about.

use super::record::{Index, Record, Seen};
use crate::model::TestId;
use std::collections::HashMap;

#[derive(Debug, Default)]
pub struct Incidents {
    pub list: Vec<Found>,
    /// Each victim's incident, by its place in `list`.
    victims: HashMap<TestId, usize>,
}

#[derive(Debug)]
pub struct Found {
    /// In the order they ran.
    pub victims: Vec<TestId>,
    pub position: u64,
    pub reason: String,
    /// Another run lost the device at the same test, so that test is judged like any other.
    pub repeated: bool,
}

impl Record<'_> {
    pub fn incidents(&self, run: Index) -> &Incidents {
        self.entries[run].incidents.get_or_init(|| {
            let entry = &self.entries[run];
            let baseline = entry.previous.or_else(|| self.before(run).next());
            let mut list = self.find_incidents(run, baseline);
            for found in &mut list {
                // A device that is dead from the first test on stays dead in the next run, whatever the code.
                let next = entry.next.filter(|_| found.position as u32 > 1);
                let again = |other: Index| {
                    self.find_incidents(other, baseline).iter().any(|its| its.victims[0] == found.victims[0])
                };
                found.repeated = entry.attempts.iter().copied().chain(next).any(again);
            }
            let victims =
                list.iter().enumerate().flat_map(|(at, found)| found.victims.iter().map(move |test| (*test, at)));
            Incidents { victims: victims.collect(), list }
        })
    }

    /// The incident that a failure is down to.
    pub fn incident(&self, seen: Seen) -> Option<&Found> {
        let incidents = self.incidents(seen.run);
        let found = &incidents.list[*incidents.victims.get(&seen.test)?];
        (!found.repeated || found.victims[0] != seen.test).then_some(found)
    }

    /// Whether a failure says nothing of the test, because the machine may be well next time.
    pub fn is_mishap(&self, seen: Seen) -> bool {
        seen.status.is_failing() && self.incident(seen).is_some_and(|found| !found.repeated)
    }

    fn lost_device(&self, seen: Seen) -> bool {
        self.policy.means_lost_device(&self.detail(seen).message)
    }

    fn find_incidents(&self, run: Index, baseline: Option<Index>) -> Vec<Found> {
        let entry = &self.entries[run];
        // This saves reading every failure of every run in the window.
        if entry.run.is_calm(self.policy) {
            return Vec::new();
        }
        let tests = (0..entry.results.span()).filter_map(|test| self.own(run, TestId::at(test)));
        let mut failures: Vec<(u64, Seen)> = tests
            .filter(|seen| seen.status.is_failing())
            .filter_map(|seen| Some((self.detail(seen).position?, seen)))
            .collect();
        failures.sort_by_key(|(position, _)| *position);
        let failed_before = |seen: Seen, alike: &dyn Fn(Seen) -> bool| {
            let old = baseline.and_then(|baseline| self.seen(baseline, seen.test));
            old.is_some_and(|old| old.status.is_failing() && alike(old) && !self.is_mishap(old))
        };
        let is_new = |seen: Seen| !failed_before(seen, &|old| self.shows(old, seen));
        let incident = |row: &[(u64, Seen)]| {
            let mut sicknesses = entry.run.parts.iter().filter_map(|part| part.sickness.as_ref());
            let sickness = sicknesses.find(|sickness| sickness.after == row[row.len() - 1].0);
            let lost = row
                .iter()
                .position(|(_, seen)| self.lost_device(*seen) && !failed_before(*seen, &|old| self.lost_device(old)));
            let (start, reason) = match (lost, sickness) {
                (Some(start), _) => (start, format!("the device was lost: {}", self.signature(row[start].1))),
                (None, Some(sickness)) => (
                    row.iter().position(|(_, seen)| is_new(*seen))?,
                    format!("the health check failed: {}", sickness.message),
                ),
                (None, None) => return None,
            };
            let followers = row[start + 1..].iter().map(|(_, seen)| *seen).filter(|seen| is_new(*seen));
            let victims = std::iter::once(row[start].1).chain(followers).map(|seen| seen.test).collect();
            Some(Found { victims, position: row[start].0, reason, repeated: false })
        };
        failures.chunk_by(|a, b| a.0 + 1 == b.0).filter_map(incident).collect()
    }
}
