//! The numbers in a message. Most differ in each run, but one that the old code holds steady is part of the failure.

use super::extent::FAR_WORSE;
use crate::model::Detail;
use std::collections::BTreeMap;
use std::hash::{DefaultHasher, Hash, Hasher};

/// A number is steady while it stays within so many times its latest value.
const STEADY: f64 = 2.0;
/// Random values come near zero by chance, so a fall counts only from one that has hardly moved.
const CONSTANT: f64 = 1.1;
/// More numbers in a row than this are a list, and count by their largest.
const FEW: usize = 4;

/// A number after one of these says where or who, and one before a unit says when.
const PLACES: [&str; 17] = [
    "at",
    "index",
    "idx",
    "element",
    "position",
    "offset",
    "row",
    "column",
    "iteration",
    "step",
    "line",
    "seed",
    "pid",
    "thread",
    "block",
    "port",
    "rank",
];
const UNITS: [&str; 8] = ["s", "ms", "us", "ns", "sec", "secs", "second", "seconds"];

/// The word before a number, its place in its row, and the word after that.
type Words<'a> = (&'a str, usize, &'a str);

/// A message's magnitudes.
#[derive(Debug, Default)]
pub struct Numbers<'a> {
    between: BTreeMap<Words<'a>, f64>,
    /// Its error is known, so numbers that shrink are a sign of mending.
    is_measured: bool,
}

impl<'a> Numbers<'a> {
    pub fn of(detail: &'a Detail) -> Self {
        let (mut between, mut row) = (BTreeMap::new(), Vec::new());
        for line in detail.message.lines().filter(|line| line.bytes().any(|byte| byte.is_ascii_digit())) {
            let mut before = "";
            let tokens = line.split(is_separator).map(|token| token.trim_end_matches([':', '.']));
            for token in tokens.filter(|token| !token.is_empty()).chain([""]) {
                let (digits, word) = token.split_at(token.trim_end_matches(|c: char| !c.is_ascii_digit()).len());
                match digits.parse::<f64>() {
                    Ok(number) => row.push(number.abs()),
                    Err(_) if !digits.is_empty() => continue,
                    Err(_) => {}
                }
                if digits.is_empty() || !word.is_empty() {
                    if PLACES.contains(&before) || UNITS.contains(&word) {
                        row.clear();
                    }
                    let is_list = row.len() > FEW;
                    for (place, number) in row.drain(..).enumerate() {
                        let held: &mut f64 =
                            between.entry((before, if is_list { FEW } else { place }, word)).or_default();
                        *held = held.max(number);
                    }
                    before = word;
                }
            }
        }
        Self { between, is_measured: !detail.measurements.is_empty() }
    }

    /// Equal for two messages only if no number of one is far from that of the other.
    pub fn scale(&self) -> u32 {
        // Its keys are fixed. A release that changed them would only have more messages read.
        let mut hasher = DefaultHasher::new();
        let step = |number: f64| number.log(FAR_WORSE).floor() as i16;
        self.between.iter().for_each(|(words, number)| (words, step(*number)).hash(&mut hasher));
        hasher.finish() as u32
    }

    /// The number between two words, or else the only one beside either, since the other may be a host's name.
    fn get(&self, words: &Words<'_>) -> Option<f64> {
        let (before, place, after) = *words;
        let is_beside = |own: &Words<'_>| {
            own.1 == place && [(own.0, before), (own.2, after)].iter().any(|(a, b)| a == b && !a.is_empty())
        };
        self.between.get(words).copied().or_else(|| {
            let mut found = self.between.iter().filter(|(own, _)| is_beside(own));
            match (found.next(), found.next()) {
                (Some((_, only)), None) => Some(*only),
                _ => None,
            }
        })
    }

    /// Whether a number is far from one that is steady in most of the `repeats`, which are nearest first.
    pub fn is_far_from(&self, mut repeats: impl Iterator<Item = Self>) -> bool {
        let Some(latest) = repeats.next() else { return false };
        let mut far = latest.between;
        far.retain(|words, usual| {
            let is_far = |own: f64| ratio(own, *usual) >= FAR_WORSE && (own > *usual || !self.is_measured);
            self.get(words).is_some_and(is_far)
        });
        let older = if far.is_empty() { Vec::new() } else { Vec::from_iter(repeats) };
        far.iter().any(|(words, usual)| {
            let most = if self.get(words) > Some(*usual) { STEADY } else { CONSTANT };
            let is_near = |repeat: &&Self| repeat.get(words).is_some_and(|old| ratio(old, *usual) <= most);
            !older.is_empty() && 2 * older.iter().filter(is_near).count() >= older.len()
        })
    }
}

fn is_separator(c: char) -> bool {
    matches!(c, ' ' | '\t' | ',' | ';' | '(' | ')' | '[' | ']' | '{' | '}' | '=' | '\'' | '"' | '%' | '/')
}

/// The larger to the smaller. Beside zero, nothing under one is any different.
fn ratio(a: f64, b: f64) -> f64 {
    let (small, large) = (a.min(b), a.max(b));
    if small == 0.0 { large.max(1.0) } else { large / small }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Whether the last is far from the others, which are oldest first.
    fn is_far(sentence: &str, numbers: &[f64]) -> bool {
        let detail = |n: &f64| Detail { message: sentence.replace('@', &n.to_string()), ..Detail::default() };
        let details = Vec::from_iter(numbers.iter().rev().map(detail));
        let all = Vec::from_iter(details.iter().map(Numbers::of));
        let is_far = all[0].is_far_from(details[1..].iter().map(Numbers::of));
        assert!(!is_far || all[0].scale() != all[1].scale());
        is_far
    }

    #[test]
    fn a_steady_number_counts_and_one_that_wanders_does_not() {
        let wrong = "@ cells of 4096 are wrong";
        assert!(is_far(wrong, &[3.0, 4.0, 3.0, 4000.0]) && is_far(wrong, &[0.0, 0.0, 500.0]));
        assert!(is_far("similarity @ < 0.99 in f16", &[0.98, 0.97, 0.001]));
        assert!(is_far("assert @ <= 1000", &[1001.0, 1001.0, 7e6]) && is_far("got [1, @]", &[2.0, 2.0, 7e6]));
        assert!(
            ["off in @/1048576", "off by @ulp", "(diff, n) = (@, 4096)"]
                .iter()
                .all(|said| is_far(said, &[3.0, 3.0, 4000.0]))
        );
        assert!(!is_far("got @", &[0.61, 0.83, 0.47, 0.72, 0.004]));
        assert!(!is_far(wrong, &[3.0, 4.0, 3.0, 200.0]) && !is_far(wrong, &[0.0, 0.0, 5.0]));
        assert!(!is_far(wrong, &[900.0, 70.0, 3.0, 4000.0]) && !is_far(wrong, &[3.0, 4000.0]));
    }

    #[test]
    fn one_spike_widens_no_range() {
        assert!(is_far("off by @", &[4.0, 4.1, 90_000.0, 4.2, 250_000.0]));
    }

    #[test]
    fn places_and_times_do_not_count() {
        for sentence in ["off at index @", "gave up after @ s", "gave up after @ms", "seed=@"] {
            assert!(!is_far(sentence, &[2.0, 2.0, 2.0, 9000.0]), "{sentence}");
        }
    }
}
