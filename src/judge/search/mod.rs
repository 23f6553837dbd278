//! The search for a culprit: what a trial shows, what the trials so far add up to, and which comes next.

mod belief;
#[cfg(test)]
mod benchmark;
mod control;
pub mod orders;
mod planner;
mod sought;
mod trial;

pub use belief::{Belief, CONFIDENCE, Shown, Tally};
pub use control::{FARTHEST_CONTROL, are_passes_beyond_chance};
pub use planner::Search;
pub use sought::Sought;
pub use trial::{Answer, Bench, Blame, GOOD_END, Next, Point, Subject, Trial};
