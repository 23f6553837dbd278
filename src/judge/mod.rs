//! The rules that turn runs into verdicts and issues. Everything here is a pure function.

mod baseline;
mod cause;
pub mod comparison;
mod context;
mod expectations;
mod flake;
pub mod grid;
mod group;
mod incident;
pub mod issues;
mod kind;
pub mod local;
mod measurement;
pub mod published;
pub mod pull;
mod record;
pub mod requests;
pub mod rollup;
#[cfg(test)]
mod simulation;
mod timeline;
pub mod topic;
pub mod trend;
pub mod trust;
mod verdict;

pub use context::Context;
pub use expectations::apply_expectations;
pub use record::ResultsByRun;
pub use timeline::Timeline;
pub use verdict::judge;
