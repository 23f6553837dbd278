//! The rules, told as stories. Each plays the real bot in this process, on a clock of its own.

#[path = "../../../tests/it/support/notation.rs"]
mod notation;
mod project;
#[path = "../../../tests/it/support/reading.rs"]
mod reading;

mod baselines;
mod causes;
mod chance;
mod comments;
mod expectations;
mod faults;
mod field;
mod issues;
mod policy;
mod red_days;

use notation::sha;
pub use project::Project;
use reading::*;
