//! What runs on the machine with the GPU.

pub mod client;
mod git;
pub mod origin;
