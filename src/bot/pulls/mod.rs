//! The comments and checks of PRs and merge groups.

pub mod proposal;
pub mod rejudge;
pub mod review;
