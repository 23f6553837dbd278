//! A cohort: tests that did the same in every run, so that what the rules make of one holds for all.
//!
//! On the day that a driver breaks 200,000 tests, they are a handful of cohorts.

use crate::model::{FAR_WORSE, Likeness, Sizes, Status, TestId};
use hashbrown::{HashMap, HashSet};

/// Where each message has its test's name in it, no reader is helped by more.
const MOST_SIGNATURES: usize = 1000;
const MOST_COHORTS: usize = 10_000;

/// What the rules can learn of a test from one run.
#[derive(Clone, Copy, Default)]
pub struct Trace {
    pub status: Option<Status>,
    pub likeness: Option<Likeness>,
    /// The position of the incident that it is a victim of, whether it is the first, and whether it is blamed.
    pub incident: Option<(u64, bool, bool)>,
    /// It has a number far from one that the old code holds steady.
    pub is_far: bool,
    /// The outer test that runs it.
    pub outer: Option<TestId>,
    /// A verdict can quote this run's signature.
    pub is_quoted: bool,
}

/// A trace, with only so much of its failure as the rules use.
#[derive(Clone, PartialEq, Eq, Hash)]
struct Key {
    status: Option<Status>,
    failure: Option<u64>,
    is_far: bool,
    outer: Option<TestId>,
    rest: Option<u64>,
    incident: Option<(u64, bool, bool)>,
}

#[derive(Default)]
pub struct Cohorts {
    leaders: HashMap<Vec<Key>, TestId>,
    /// By test.
    leader_of: Vec<Option<TestId>>,
    signatures: HashSet<u64>,
}

impl Cohorts {
    /// Whether a verdict has room for a signature.
    pub fn quotes(&mut self, likeness: Likeness) -> bool {
        if self.signatures.len() < MOST_SIGNATURES {
            self.signatures.insert(likeness.failure);
        }
        self.signatures.contains(&likeness.failure)
    }

    pub fn known_leader(&self, test: TestId) -> Option<TestId> {
        *self.leader_of.get(test.index())?
    }

    /// Puts a test into its cohort, and returns the first member of that.
    pub fn enrol(&mut self, test: TestId, traces: &[Trace]) -> TestId {
        let leader = self.keys(traces).map_or(test, |keys| match self.leaders.get(&keys) {
            Some(leader) => *leader,
            None if self.leaders.len() < MOST_COHORTS => *self.leaders.entry(keys).or_insert(test),
            None => test,
        });
        self.leader_of.resize(self.leader_of.len().max(test.index() + 1), None);
        self.leader_of[test.index()] = Some(leader);
        leader
    }

    /// `None` for a test whose details must be read.
    fn keys(&mut self, traces: &[Trace]) -> Option<Vec<Key>> {
        let is_plain = |trace: &Trace| matches!(trace.status, None | Some(Status::Pass | Status::Skip));
        let sizes = traces.iter().filter_map(|trace| trace.likeness?.sizes).fold(Sizes::NONE, Sizes::with);
        if sizes.may_differ_by(FAR_WORSE) || !traces.iter().all(|trace| is_plain(trace) || trace.likeness.is_some()) {
            return None;
        }
        // Failures that differ are read, to find their noise.
        let mut failures = traces.iter().filter_map(|trace| Some(trace.likeness?.failure));
        let has_several = failures.next().is_some_and(|first| failures.any(|other| other != first));
        let key = |trace: &Trace| Key {
            status: trace.status,
            failure: match trace.likeness {
                Some(own) if (trace.is_quoted && self.quotes(own)) || has_several => Some(own.failure),
                _ => None,
            },
            is_far: trace.is_far,
            outer: trace.outer,
            rest: trace.likeness.map(|likeness| likeness.rest),
            incident: trace.incident,
        };
        Some(traces.iter().map(key).collect())
    }
}
