//! A run's results by test id.

use super::details::{Details, Slot};
use super::{Cases, Counts, Detail, Status, TestId};
use std::borrow::Cow;

/// Read access to a run's results, however they are held.
pub trait Outcomes {
    /// One more than the highest test id that may have a result.
    fn span(&self) -> usize;
    /// `None` when the test is absent.
    fn status(&self, test: TestId) -> Option<Status>;
    fn detail(&self, test: TestId) -> &Detail;
    fn seconds(&self, test: TestId) -> Option<f32>;
    /// Whether any test has a measurement. Saves reading the details of passing tests.
    fn is_measured(&self) -> bool;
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
    /// Adds cases under the ids given row by row. Where a test already has a result, as when two
    /// shards overlap, the worse one stays.
    pub fn absorb(&mut self, cases: &Cases, ids: &[TestId]) {
        self.widen(ids.iter().max().map_or(0, |last| last.index() + 1));
        for (row, test) in ids.iter().enumerate() {
            let status = cases.status(row);
            if self.status(*test).is_none_or(|held| held.severity() < status.severity()) {
                self.set(*test, status, cases.detail(row));
                self.set_seconds(*test, cases.seconds(row));
            }
        }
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

impl Outcomes for Results {
    fn span(&self) -> usize {
        self.statuses.len()
    }

    fn status(&self, test: TestId) -> Option<Status> {
        *self.statuses.get(test.index())?
    }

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
