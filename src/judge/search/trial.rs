//! What the planner is told, and what it says: points, trials and answers.

use crate::judge::infer::belief::Shown;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

pub const GOOD_END: Point = Point { commit: 0, value: 0 };

/// A commit and a value, each counted from the good end. A control's commit is before that, and so negative.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Point {
    pub commit: isize,
    pub value: usize,
}

/// One run of some tests at a point. Tests are counted from zero.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Trial {
    pub point: Point,
    pub shown: BTreeMap<usize, Shown>,
    /// The rest of the suite ran too.
    #[serde(default)]
    pub is_whole: bool,
}

impl Trial {
    /// One that counts toward the limit, and is no evidence.
    pub fn blank(point: Point) -> Self {
        Self { point, shown: BTreeMap::new(), is_whole: false }
    }
}

/// The trial to make next.
#[derive(Debug, PartialEq)]
pub struct Next {
    pub point: Point,
    pub tests: Vec<usize>,
    /// The rest of the suite must run too.
    pub is_whole: bool,
}

impl Next {
    pub fn made(&self, shown: impl FnMut(usize) -> Shown) -> Trial {
        let tests = self.tests.iter().copied();
        Trial { point: self.point, shown: tests.clone().zip(tests.map(shown)).collect(), is_whole: self.is_whole }
    }
}

/// What the trials so far say of one test.
#[derive(Debug, Clone, PartialEq)]
pub enum Answer {
    /// It did not fail again at the bad end.
    NotReproduced,
    FailsAtGoodEnd,
    /// Where the commits have no part in it there are none, and the same goes for the values.
    Suspects {
        commits: Vec<usize>,
        values: Vec<usize>,
        confidence: f64,
    },
}

/// What is known of a test before its trials.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct Subject {
    /// It has a flaky history.
    pub is_flaky: bool,
    /// Another job has seen old code fail alike, so a red good end needs no control.
    pub has_witness: bool,
    /// Only tests of one batch share a trial, since a failure in one would cut the next off.
    pub batch: usize,
}

/// Where a search stands on the machine.
#[derive(Debug, Clone, Copy)]
pub struct Bench {
    /// The point whose build is at hand.
    pub built: Option<Point>,
    /// What going to another point costs, in trials.
    pub build_price: f64,
}

impl Answer {
    /// Takes in an answer that differs only in its confidence, and says whether it did.
    pub(super) fn absorb(&mut self, other: &Self) -> bool {
        match (self, other) {
            (
                Self::Suspects { commits, values, confidence },
                Self::Suspects { commits: same_commits, values: same_values, confidence: other },
            ) => {
                let is_same = (&*commits, &*values) == (same_commits, same_values);
                *confidence = if is_same { confidence.min(*other) } else { *confidence };
                is_same
            }
            (own, other) => own == other,
        }
    }
}
