//! What can be told of runs without their results: their order, their environments, and which bear on a verdict.

pub mod affected_pulls;
pub mod attempts;
pub mod code;
pub mod context;
pub mod coverage;
pub mod environment;
pub mod in_use;
pub mod position;
pub mod timeline;
