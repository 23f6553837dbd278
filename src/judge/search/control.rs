//! A control: a commit before the base at which a test is clean, in the job whose trial of the base was red.
//! It shows that checking out and building a commit really changes the code under test.

use super::belief::{CONFIDENCE, Tally};
use std::collections::BTreeMap;

/// How far before the base a control is sought, in this order. A near one is the cheapest to build.
const DISTANCES: [usize; 4] = [1, 8, 64, FARTHEST_CONTROL];
pub const FARTHEST_CONTROL: usize = 512;
const MOST_COMMITS: usize = 8;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Control {
    Found,
    /// The next trial is so many commits before the base.
    Try {
        distance: usize,
    },
    NotFound,
}

/// Whether so many passes, with no failure among them, are too many for a test that did as `elsewhere` says.
/// One rate for all the trials must explain them far worse than a rate of its own for these, whichever rate that is.
pub fn are_passes_beyond_chance(passes: u32, Tally { red, clean, .. }: Tally) -> bool {
    let at_best_rate = |red: u32, clean: u32| {
        let rate = f64::from(red) / f64::from(red + clean);
        rate.powf(red.into()) * (1.0 - rate).powf(clean.into())
    };
    at_best_rate(red, clean + passes) < (1.0 - CONFIDENCE) * at_best_rate(red, clean)
}

/// `tried` has a test's trials by their distance before the base, and `newer` those of the base and the head.
pub fn assess(tried: &BTreeMap<usize, Tally>, newer: Tally, older_commits: usize) -> Control {
    let failing = tried.values().filter(|tally| tally.red > 0).fold(newer, |sum, tally| sum.with_results_of(*tally));
    if tried.values().any(|tally| tally.is_clean() && are_passes_beyond_chance(tally.clean, failing)) {
        return Control::Found;
    }
    let promising =
        tried.iter().find(|(_, tally)| tally.is_clean() && tally.is_usable()).map(|(distance, _)| *distance);
    let next = promising.or_else(|| untried_distance(tried, older_commits));
    next.map_or(Control::NotFound, |distance| Control::Try { distance })
}

/// Further back, until the test is not written yet; and then half way from its oldest failure to the commit before.
fn untried_distance(tried: &BTreeMap<usize, Tally>, older_commits: usize) -> Option<usize> {
    let unwritten = tried.iter().find(|(_, tally)| tally.is_absent()).map(|(distance, _)| distance - 1);
    let is_untried = |distance: &usize| *distance > 0 && !tried.contains_key(distance);
    let mut further = DISTANCES.into_iter().map(|distance| distance.min(older_commits));
    let further = further.find(is_untried).filter(|distance| unwritten.is_none_or(|last| *distance <= last));
    let oldest_red = tried.iter().rfind(|(_, tally)| tally.red > 0).map_or(0, |(distance, _)| *distance);
    let between = tried.keys().find(|distance| **distance > oldest_red).map(|blank| oldest_red.midpoint(*blank));
    further.or(between.filter(is_untried)).filter(|_| tried.len() < MOST_COMMITS)
}
