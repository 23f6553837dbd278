//! The search for a culprit: what a trial shows, what the trials so far add up to, and which comes next.

mod blame;
mod control;
pub mod orders;
mod planner;
pub mod speed;
mod target_failure;
mod trial;

pub use super::infer::belief::Shown;
pub use blame::{Blame, KnownRun, blame};
pub use control::FARTHEST_CONTROL;
pub use planner::{Audience, Search};
pub use target_failure::TargetFailure;
pub use trial::{Answer, Bench, GOOD_END, Next, Point, Subject, Trial};
