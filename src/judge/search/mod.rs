//! The search for a culprit: what a trial shows, what the trials so far add up to, and which comes next.

mod belief;
#[cfg(test)]
mod benchmark;
pub mod orders;
mod planner;
mod sought;

pub use belief::{Belief, CONFIDENCE, Shown, Tally};
pub use planner::{Answer, GOOD_END, Next, Point, Search, Trial};
pub use sought::Sought;
