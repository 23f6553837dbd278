//! Gets the missing evidence: makes the trials that the planner asks for.

pub mod bisect;
mod checkout;
mod commits;
mod progress;
mod relocation;
mod resume;
pub mod settle;
mod trials;

pub use commits::describe;
