//! Whether two failures are one.

use super::results::{RunResults, TestResult};
use super::sample::FailureId;
use crate::judge::thresholds::{NEAREST, SWITCHES};
use crate::model::{Extent, FAR_WORSE, Likeness, Sizes, Status, signature_digest};

/// What a failure says: its status, and the digest of its signature.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Face(Status, u64);

impl Face {
    pub fn new(status: Status, message: &str) -> Self {
        Self(status, signature_digest(message))
    }

    /// Its message is read only if its likeness was not stored.
    pub fn of(results: &RunResults<'_>, result: TestResult) -> Self {
        match results.likeness(result) {
            Some(likeness) => Self(result.status, likeness.signature),
            None => Self::new(result.status, &results.detail(result).message),
        }
    }

    pub fn is_alike(self, other: Self) -> bool {
        // Most harnesses keep nothing of a try that failed before a pass.
        let is_silent = |face: Self| face == Self::new(Status::Flaky, "");
        match (self.0, other.0) {
            (Status::Xpass, _) | (_, Status::Xpass) => self.0 == other.0,
            (Status::Flaky, _) | (_, Status::Flaky) => self.1 == other.1 || is_silent(self) || is_silent(other),
            _ => self == other,
        }
    }
}

/// Gives each failure of one test its id.
pub struct FailureIds<'r, 'a> {
    results: &'r RunResults<'a>,
    judged: TestResult,
    /// The judged failure's first.
    faces: Vec<Face>,
    /// The failures of the old code, oldest first.
    earlier: Vec<(TestResult, Face)>,
}

impl<'r, 'a> FailureIds<'r, 'a> {
    pub fn new(results: &'r RunResults<'a>, judged: TestResult) -> Self {
        let reported = results.earlier.clone().filter_map(|run| results.reported(run, judged.test));
        let failures = reported.filter(|result| result.status.is_failing());
        let earlier = failures.map(|failure| (failure, Face::of(results, failure))).collect();
        Self { results, judged, faces: vec![Face::of(results, judged)], earlier }
    }

    pub fn id(&mut self, failure: TestResult) -> FailureId {
        let face = Face::of(self.results, failure);
        if face.is_alike(self.faces[0]) || self.has_switched_to(face) {
            return FailureId { is_mild: self.is_mild(failure), ..FailureId::JUDGED };
        }
        let known = self.faces.iter().position(|known| *known == face);
        self.faces.extend(known.is_none().then_some(face));
        FailureId { face: known.unwrap_or(self.faces.len() - 1), is_mild: false }
    }

    /// A race can have several faces.
    fn has_switched_to(&self, face: Face) -> bool {
        let environment = |result: TestResult| self.results.environment(result.run, result.test);
        let of_both = self.earlier.iter().filter(|(_, own)| [face, self.faces[0]].contains(own));
        let here = Vec::from_iter(of_both.filter(|(old, _)| environment(*old) == environment(self.judged)));
        here.windows(2).filter(|step| step[0].1 != step[1].1).count() >= SWITCHES
    }

    /// Whether more fails inside the judged failure, or its error dwarfs this one and trunk's latest too.
    fn is_mild(&self, failure: TestResult) -> bool {
        let is_plainly_equal = |(a, b): (Likeness, Likeness)| {
            let sizes = a.sizes.unwrap_or(Sizes::NONE).with(b.sizes.unwrap_or(Sizes::NONE));
            a.rest == b.rest && !sizes.may_differ_by(FAR_WORSE)
        };
        // Most pairs are, and their messages are never unpacked.
        if !failure.status.is_failing()
            || failure.run == self.judged.run
            || self.results.likeness(failure).zip(self.results.likeness(self.judged)).is_some_and(is_plainly_equal)
        {
            return false;
        }
        let extent = |result: TestResult| Extent::of(self.results.detail(result));
        let (judged, own) = (extent(self.judged), extent(failure));
        let mut nearest = self.earlier.iter().rev().filter(|(_, face)| *face == self.faces[0]).take(NEAREST);
        judged.has_more_inside(&own)
            || (judged.dwarfs(&own)
                && nearest.all(|(old, _)| old.run == self.judged.run || judged.dwarfs(&extent(*old))))
    }
}
