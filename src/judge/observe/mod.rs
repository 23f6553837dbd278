//! Observe: what each run showed of one test. Only this step knows of messages, crashes, incidents, bad runners,
//! renames and expectations.

pub mod alike;
pub mod bad_runner;
pub mod by_status;
mod cohort;
mod device_loss;
mod evidence;
pub mod expectations;
pub mod incident;
mod lesson;
mod matcher;
mod observer;
mod outgrown;
mod pairing;
pub mod prepare;
pub mod renames;
mod results;
mod sample;
pub mod strays;
pub mod timings;

pub use alike::{Face, are_alike};
pub use evidence::Fault;
pub use observer::Observer;
pub use results::{HEAD, ResultsByRun, RunResults, TestResult};
pub use sample::{FailureId, Observation, RunIndex, Sample, Source, TestHistory, Why};
