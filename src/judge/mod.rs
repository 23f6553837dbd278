//! The rules that turn runs into verdicts and issues. Everything here is a pure function.
//!
//! They rest on five ideas, with a file each: `evidence`, `coverage`, `environment`, `old_code` and `chance`.

mod alike;
mod alone;
mod bad_runner;
mod baseline;
pub mod bearing;
mod cause;
mod chance;
mod cohort;
mod context;
pub mod coverage;
pub mod environment;
mod evidence;
mod expectations;
pub mod flip;
mod history;
mod incident;
pub mod issues;
mod kind;
pub mod local;
mod matcher;
mod measurement;
mod notes;
mod odds;
mod old_code;
mod pairing;
pub mod places;
mod prepare;
pub mod pull;
pub mod renames;
pub mod requests;

pub mod search;
#[cfg(test)]
pub mod simulation;
mod square;
pub mod state;
mod timeline;
mod trials;
mod verdict;
mod wandering;
mod witness;

pub use context::Context;
pub use expectations::apply_expectations;
pub use history::ResultsByRun;
pub use kind::change_kind;
pub use prepare::summarise;
pub use timeline::Timeline;
pub use verdict::judge;
