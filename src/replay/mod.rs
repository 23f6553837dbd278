//! `kernelwatch replay`: a workflow's past runs, read from GitHub and judged as they came. It only reads from GitHub.

mod artifacts;
mod cache;
mod fetch;
pub mod history;
mod job_output;
mod jobs;
mod lanes;
mod pack;
mod past_run;
mod patience;
pub mod play;
mod progress;
pub mod summary;
mod unnamed_passes;
