//! Keeps the service and GitHub in step, in both directions.

pub mod catch_up;
pub mod deliver;
pub mod follow;
pub mod installations;
mod lost_issues;
pub mod readers;
pub mod webhook;
