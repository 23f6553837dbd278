//! Bytes to cases. Every reader streams, and keeps the cases that it has read when a file ends badly.

mod benchmarks;
pub mod bundle;
mod consoles;
mod crash;
mod differences;
mod file_report;
mod harness;
mod input;
pub mod job_log;
mod json;
mod junit;
mod lines;
mod merge;
mod native;
mod number;
mod omissions;
mod parts;
mod patterned;
pub mod probe;
mod properties;
mod reading;
mod recognise;
mod rename;
#[cfg(test)]
mod samples;
mod sanitizer;
pub mod secrets;
mod supplement;
pub mod survey;
#[cfg(test)]
mod tests;
mod tidy;
mod unread;
mod xml;

use crate::model::limits::Limit;
pub use file_report::Format;
pub use harness::Harness;
pub use input::{Budget, unzip};
pub use junit::write as write_junit;
pub use omissions::omission;
pub use reading::Reading;
pub use supplement::findings_in;

#[derive(Debug, thiserror::Error)]
pub enum Fault {
    #[error(transparent)]
    Limit(#[from] Limit),
    #[error("{0}")]
    Unreadable(String),
    /// With whose console it is, and the way to a report.
    #[error("this is {0}")]
    UnreadConsole(&'static str),
}

/// A file that gives no report at all.
#[derive(Debug, thiserror::Error)]
#[error("{file}: {fault}")]
pub struct ReadError {
    pub file: String,
    pub fault: Fault,
}

impl ReadError {
    pub fn new(file: &str, fault: impl Into<Fault>) -> Self {
        Self { file: file.to_owned(), fault: fault.into() }
    }

    pub fn unreadable(file: &str, why: impl ToString) -> Self {
        Self::new(file, Fault::Unreadable(why.to_string()))
    }
}
