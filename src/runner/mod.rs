//! What runs on the machine with the GPU.

mod base;
pub mod budget;
pub mod checkout;
pub mod client;
pub mod console;
pub mod execute;
pub mod facts;
mod gate;
pub mod gather;
pub mod git;
pub mod job;
pub mod origin;
pub mod outcome;
pub mod probe;
mod process;
mod program;
pub mod reports;
pub mod search;
pub mod secrets;
mod source_line;
pub mod suite;
pub mod suite_run;
mod visible;
pub mod workflow;
