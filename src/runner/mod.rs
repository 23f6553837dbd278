//! What runs on the machine with the GPU.

pub mod canary;
pub mod client;
pub mod execute;
pub mod facts;
pub mod gather;
mod git;
pub mod origin;
pub mod probe;
mod process;
pub mod redact;
pub mod reports;
