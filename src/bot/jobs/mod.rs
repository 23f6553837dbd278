//! The queue: its tasks, its workers, and what keeps one fault from spreading.

pub mod contain;
pub mod metrics;
pub mod outbox;
pub mod task;
pub mod worker;
