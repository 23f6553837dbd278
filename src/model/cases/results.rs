//! A run's results by test id.

use super::case::Expected;
use super::details::{Details, Slot};
use crate::model::failures::failure::Failure;
use crate::model::failures::likeness::Likeness;
use crate::model::{Cases, Counts, Detail, Status, TestId, Timing};
use std::borrow::Cow;
use std::sync::Arc;

/// Read access to a run's statuses, however they are held.
pub trait Statuses {
    /// One more than the highest test id that may have a result.
    fn span(&self) -> usize;
    /// `None` when the test is absent.
    fn status(&self, test: TestId) -> Option<Status>;

    /// A benchmark's, where more than statuses is held.
    fn timing(&self, _test: TestId) -> Option<&Timing> {
        None
    }
}

/// Read access to all of a run's results.
pub trait Outcomes: Statuses {
    fn detail(&self, test: TestId) -> &Detail;
    fn seconds(&self, test: TestId) -> Option<f32>;
    /// Whether any test has a measurement. Saves reading the details of passing tests.
    fn is_measured(&self) -> bool;

    /// `None` where it was not stored, as for a pass.
    fn likeness(&self, _test: TestId) -> Option<Likeness> {
        None
    }

    /// What a red result says, as it is compared.
    fn failure(&self, test: TestId) -> Arc<Failure> {
        Arc::new(Failure::of(&self.detail(test).message))
    }

    /// Visits the details of all tests that have a position, in less memory than `detail` would take.
    fn each_failure(&self, visit: &mut dyn FnMut(TestId, u64, &Detail)) {
        for test in (0..self.span()).map(TestId::at) {
            let detail = self.detail(test);
            detail.position.into_iter().for_each(|position| visit(test, position, detail));
        }
    }
}

#[derive(Debug, Clone, Default)]
pub struct Results {
    statuses: Vec<Option<Status>>,
    /// NaN when unknown.
    seconds: Vec<f32>,
    slots: Vec<Slot>,
    details: Details,
}

impl Results {
    /// Adds cases under the ids given row by row, but for those that have none. Where a test already has a result, as
    /// when two shards overlap, the worse one stays.
    pub fn absorb(&mut self, cases: Cases, ids: impl Iterator<Item = Option<TestId>> + Clone) {
        let is_first = self.span() == 0;
        self.widen(ids.clone().flatten().max().map_or(0, |last| last.index() + 1));
        let (rows, details) = cases.into_rows();
        for (test, (status, seconds, slot)) in ids.zip(rows).filter_map(|(test, row)| Some((test?, row))) {
            if self.status(test).is_none_or(|held| held.severity() < status.severity()) {
                let slot = if is_first { slot } else { self.details.keep(status, Cow::Borrowed(details.get(slot))) };
                let at = test.index();
                (self.statuses[at], self.seconds[at], self.slots[at]) = (Some(status), seconds, slot);
            }
        }
        if is_first {
            self.details = details;
        }
    }

    /// Gives a test that ran another status, and the expectation that bears on it.
    pub fn expect(&mut self, test: TestId, status: Status, expected: Option<Expected>) {
        self.statuses[test.index()] = Some(status);
        self.details.edit(&mut self.slots[test.index()]).expected = expected.map(Box::new);
    }

    fn widen(&mut self, span: usize) {
        if span > self.span() {
            self.statuses.resize(span, None);
            self.seconds.resize(span, f32::NAN);
            self.slots.resize(span, None);
        }
    }

    pub fn set(&mut self, test: TestId, status: Status, detail: &Detail) {
        self.widen(test.index() + 1);
        self.statuses[test.index()] = Some(status);
        self.slots[test.index()] = self.details.keep(status, Cow::Borrowed(detail));
    }

    pub fn set_seconds(&mut self, test: TestId, seconds: Option<f32>) {
        self.seconds[test.index()] = seconds.unwrap_or(f32::NAN);
    }

    pub fn counts(&self) -> Counts {
        self.statuses.iter().flatten().copied().collect()
    }
}

impl Statuses for Results {
    fn span(&self) -> usize {
        self.statuses.len()
    }

    fn status(&self, test: TestId) -> Option<Status> {
        *self.statuses.get(test.index())?
    }

    fn timing(&self, test: TestId) -> Option<&Timing> {
        self.detail(test).timing.as_deref()
    }
}

impl Outcomes for Results {
    fn detail(&self, test: TestId) -> &Detail {
        self.details.get(self.slots.get(test.index()).copied().flatten())
    }

    fn seconds(&self, test: TestId) -> Option<f32> {
        self.seconds.get(test.index()).copied().filter(|seconds| !seconds.is_nan())
    }

    fn is_measured(&self) -> bool {
        self.details.is_measured()
    }
}
