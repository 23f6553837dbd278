//! How much of a test fails. Two failures that say the same can differ in it.

use super::parts::{cases_reached, count_parts};
use crate::model::cases::case::{Detail, Measurement};
use std::collections::BTreeMap;

/// An error this many times an earlier one is another failure.
pub const FAR_WORSE: f64 = 100.0;

#[derive(Debug, Clone, Copy)]
pub struct Extent<'a> {
    measurements: &'a BTreeMap<String, Measurement>,
    parts: usize,
    /// How many cases a binary had run when it crashed.
    reached: Option<usize>,
}

impl<'a> Extent<'a> {
    pub fn of(detail: &'a Detail) -> Self {
        Self::new(&detail.message, &detail.measurements)
    }

    pub fn new(message: &str, measurements: &'a BTreeMap<String, Measurement>) -> Self {
        Self { measurements, parts: count_parts(message), reached: cases_reached(message) }
    }

    pub fn exceeds(&self, other: &Self) -> bool {
        self.dwarfs(other) || self.has_more_parts(other) || self.stops_much_earlier(&[*other])
    }

    /// Whether one of its errors is far larger.
    pub fn dwarfs(&self, other: &Self) -> bool {
        let mut pairs = self.measurements.iter().filter_map(|(name, own)| Some((own, other.measurements.get(name)?)));
        pairs.any(|(own, other)| dwarfs(own, other))
    }

    pub fn is_crash(&self) -> bool {
        self.reached.is_some()
    }

    /// Whether it crashed before it got half as far as any of the others, or well before a place that hardly varies.
    pub fn stops_much_earlier(&self, others: &[Self]) -> bool {
        let reached = Vec::from_iter(others.iter().filter_map(|other| other.reached));
        let (Some(own), Some(least), Some(most)) = (self.reached, reached.iter().min(), reached.iter().max()) else {
            return false;
        };
        let margin = if reached.len() > 2 { (most - least).saturating_mul(2).max(least / 4) } else { usize::MAX };
        own < least - margin.min(least / 2)
    }

    pub fn has_more_parts(&self, other: &Self) -> bool {
        other.parts > 0 && self.parts > other.parts
    }
}

/// Only a number that is past its limit is known to be the error.
fn dwarfs(new: &Measurement, old: &Measurement) -> bool {
    let (error, old) = (new.value.abs(), old.value.abs());
    new.limit.is_some_and(|limit| error > limit) && error > old && error >= FAR_WORSE * old
}

#[cfg(test)]
mod tests {
    use super::*;

    fn exceeds(new: (&str, f64), old: (&str, f64)) -> bool {
        let [new_error, old_error] =
            [new.1, old.1].map(|value| [("ulp".to_owned(), Measurement { value, limit: Some(3.0) })].into());
        Extent::new(new.0, &new_error).exceeds(&Extent::new(old.0, &old_error))
    }

    #[test]
    fn an_error_a_hundred_times_as_large_exceeds_and_noise_does_not() {
        assert!(exceeds(("", 400.0), ("", 4.0)));
        assert!(!exceeds(("", 399.0), ("", 4.0)) && !exceeds(("", 4.0), ("", 400.0)));
        assert!(!exceeds(("", 2.0), ("", 0.001)));
    }

    #[test]
    fn a_crash_is_much_earlier_by_how_far_apart_the_others_are() {
        let (none, said) = (BTreeMap::new(), |cases: usize| super::super::parts::stopped_line(cases, None));
        let at = |cases: usize| Extent::new(&said(cases), &none);
        let is_earlier =
            |own: usize, others: &[usize]| at(own).stops_much_earlier(&Vec::from_iter(others.iter().copied().map(at)));
        assert!(is_earlier(90, &[190]) && !is_earlier(100, &[190]));
        assert!(is_earlier(100, &[190, 190, 192]) && !is_earlier(160, &[190, 190, 192]));
        assert!(is_earlier(70, &[190, 400, 150]) && !is_earlier(100, &[190, 400, 150]));
    }

    #[test]
    fn a_second_assertion_exceeds_and_a_repeat_of_the_first_does_not() {
        for suffix in [": Failure", ""] {
            let at =
                |lines: &[u32]| String::from_iter(lines.iter().map(|n| format!("k.cc:{n}{suffix}\nValue of: a\n")));
            let exceeds = |new: &[u32], old: &[u32]| exceeds((&at(new), 4.0), (&at(old), 4.0));
            assert!(exceeds(&[5, 6], &[5]) && exceeds(&[5, 6], &[5, 5]));
            assert!(!exceeds(&[5, 5], &[5]) && !exceeds(&[5], &[5, 6]) && !exceeds(&[8, 9], &[5, 6]));
        }
    }
}
