//! Decide: causes, conclusions, findings and states, and the runs that are missing. It never looks at a sample.

mod baseline;
pub mod cause;
mod explain;
pub mod issues;
pub mod kind;
pub mod local;
mod measurement;
mod nested;
mod notes;
mod outcome;
pub mod pull;
mod quarantine;
pub mod recent;
pub mod requests;
mod speed;
pub mod state;
pub mod upgrade;
pub mod upgrade_speed;
pub mod verdict;
