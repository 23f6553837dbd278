//! How much of a test fails. Two failures with one signature can differ in it.

use super::inner_cases::{failed_inner_cases, failed_inner_count};
use super::signature::signature;
use crate::model::cases::case::{Detail, Measurement};
use crate::model::text::GAP;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

/// An error this many times an earlier one is another failure.
pub const FAR_WORSE: f64 = 100.0;

patterns! {
    /// The end of the line before a GoogleTest assertion, on the console and in the XML.
    GTEST_PLACE = r"(?m-u)\.(?:cc|cpp|cxx|cuh?|h|hpp|hip):\d+(?:: Failure)?\r?$";
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Extent {
    measurements: BTreeMap<String, Measurement>,
    inside: Inside,
}

/// What fails inside a test, beside the first failure that its signature is made from.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Inside {
    count: usize,
    cases: BTreeSet<String>,
    /// Their signatures. `None` for a message that was cut, and may have lost some.
    later_assertions: Option<BTreeSet<String>>,
}

impl Extent {
    pub fn of(detail: &Detail) -> Self {
        Self { measurements: detail.measurements.clone(), inside: Inside::of(&detail.message) }
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.dwarfs(other) || self.has_more_inside(other)
    }

    /// Whether one of its errors is far larger.
    pub fn dwarfs(&self, other: &Self) -> bool {
        let mut pairs = self.measurements.iter().filter_map(|(name, own)| Some((own, other.measurements.get(name)?)));
        pairs.any(|(own, other)| dwarfs(own, other))
    }

    pub fn has_more_inside(&self, other: &Self) -> bool {
        self.inside.exceeds(&other.inside)
    }
}

/// Only a number that is past its limit is known to be the error.
fn dwarfs(new: &Measurement, old: &Measurement) -> bool {
    let (error, old) = (new.value.abs(), old.value.abs());
    new.limit.is_some_and(|limit| error > limit) && error > old && error >= FAR_WORSE * old
}

impl Inside {
    pub fn of(message: &str) -> Self {
        let count = failed_inner_count(message);
        let cases = if count > 0 { failed_inner_cases(message) } else { BTreeSet::new() };
        Self {
            count,
            cases: cases.into_iter().map(str::to_owned).collect(),
            later_assertions: (!message.contains(GAP)).then(|| later_assertions(message)),
        }
    }

    pub fn is_empty(&self) -> bool {
        self.count == 0 && self.later_assertions.as_ref().is_none_or(BTreeSet::is_empty)
    }

    /// Whether inner cases or assertions fail that `other` lacks, as in a GoogleTest binary under CTest.
    pub fn exceeds(&self, other: &Self) -> bool {
        // A message that was cut has lost names, and only its count can be compared.
        let has_other_names = other.cases.len() == other.count && !self.cases.is_subset(&other.cases);
        let assertions = self.later_assertions.as_ref().zip(other.later_assertions.as_ref());
        (other.count > 0 && (self.count > other.count || has_other_names))
            || assertions.is_some_and(|(own, other)| !own.is_subset(other))
    }
}

/// GoogleTest goes on after a failed `EXPECT`. One that fails again in a loop adds nothing.
fn later_assertions(message: &str) -> BTreeSet<String> {
    let starts = Vec::from_iter(GTEST_PLACE.find_iter(message).map(|place| place.end()));
    if starts.len() < 2 {
        return BTreeSet::new();
    }
    let line_starts = starts[1..].iter().map(|start| message[..*start].rfind('\n').unwrap_or(0));
    let spans = starts.iter().zip(line_starts.chain([message.len()]));
    let mut all = spans.map(|(start, end)| signature(&message[*start..end]));
    let first = all.next();
    all.filter(|later| Some(later) != first.as_ref()).collect()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn extent(message: &str, error: f64) -> Extent {
        let measurements = [("ulp".to_owned(), Measurement { value: error, limit: Some(3.0) })].into();
        Extent::of(&Detail { message: message.to_owned(), measurements, ..Detail::default() })
    }

    #[test]
    fn an_error_a_hundred_times_as_large_exceeds_and_noise_does_not() {
        assert!(extent("", 400.0).exceeds(&extent("", 4.0)));
        assert!(!extent("", 399.0).exceeds(&extent("", 4.0)) && !extent("", 4.0).exceeds(&extent("", 400.0)));
        assert!(!extent("", 2.0).exceeds(&extent("", 0.001)));
    }

    #[test]
    fn a_second_assertion_exceeds_and_a_repeat_of_the_first_does_not() {
        for suffix in [": Failure", ""] {
            let equal = |line: u32, name: &str, value: u32| {
                format!(
                    "k.cc:{line}{suffix}\nExpected equality of these values:\n  {name}\n    Which is: {value}\n  1\n"
                )
            };
            let known = extent(&equal(5, "sum", 2), 4.0);
            let repeated = extent(&(equal(5, "sum", 2) + &equal(5, "sum", 7)), 4.0);
            let both = extent(&(equal(5, "sum", 2) + &equal(6, "max", 3)), 4.0);
            let moved = extent(&(equal(8, "sum", 4) + &equal(9, "max", 5)), 4.0);
            assert!(both.exceeds(&known) && both.exceeds(&repeated));
            assert!(!repeated.exceeds(&known) && !known.exceeds(&both) && !moved.exceeds(&both));
        }
    }
}
