//! Gets the missing evidence: makes the trials that the planner asks for.

pub mod bisect;
pub mod commits;
mod ends;
mod progress;
mod resume;
pub mod settle;
mod sink;
mod space;
mod speed;
mod trials;

pub use commits::describe;
pub use ends::Halt;
pub use space::Target;
pub use speed::Benchmark;
