//! A control: a commit before the base at which a test is clean, in the job whose trial of the base was red.
//! It shows that checking out and building a commit really changes the code under test.

use crate::judge::infer::belief::Tally;
use std::collections::BTreeMap;

/// How far before the base a control is sought, in this order. A near one is the cheapest to build.
const DISTANCES: [usize; 4] = [1, 8, 64, FARTHEST_CONTROL];
pub const FARTHEST_CONTROL: usize = 512;
const MOST_COMMITS: usize = 8;

/// How many commits before the base to try next, if anywhere. `tried` has a test's trials by that distance.
pub fn next_distance(tried: &BTreeMap<usize, Tally>, older_commits: usize) -> Option<usize> {
    let promising = tried.iter().find(|(_, tally)| tally.is_clean() && tally.is_usable());
    promising.map(|(distance, _)| *distance).or_else(|| untried_distance(tried, older_commits))
}

/// Further back, until the test is not written yet; and then half way from its oldest failure to the commit before.
fn untried_distance(tried: &BTreeMap<usize, Tally>, older_commits: usize) -> Option<usize> {
    let unwritten = tried.iter().find(|(_, tally)| tally.is_absent()).map(|(distance, _)| distance - 1);
    let is_untried = |distance: &usize| *distance > 0 && !tried.contains_key(distance);
    let mut further = DISTANCES.into_iter().map(|distance| distance.min(older_commits));
    let further = further.find(is_untried).filter(|distance| unwritten.is_none_or(|last| *distance <= last));
    let oldest_red = tried.iter().rfind(|(_, tally)| tally.red > 0).map_or(0, |(distance, _)| *distance);
    let between = tried.keys().find(|distance| **distance > oldest_red).map(|blank| oldest_red.midpoint(*blank));
    if tried.len() < MOST_COMMITS { further.or(between.filter(is_untried)) } else { None }
}
