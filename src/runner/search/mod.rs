//! Gets the missing evidence: makes the trials that the planner asks for.

pub mod bisect;
pub mod commits;
mod ends;
mod progress;
mod resume;
pub mod settle;
mod space;
mod trials;

pub use commits::describe;
pub use ends::Halt;
pub use space::Target;
