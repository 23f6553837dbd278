//! How results come in: by upload, or from the artifacts of a workflow run.

pub mod allowance;
pub mod artifacts;
pub mod authorize;
pub mod dead_jobs;
mod gaps;
pub mod ingest;
pub mod intake;
pub mod job_ids;
pub mod names;
pub mod policy;
pub mod source;
pub mod workflow_runs;
