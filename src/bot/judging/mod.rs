//! Loads evidence, and lets `judge` decide.

pub mod known_failures;
pub mod pull_judge;
pub mod searches;
pub mod states;
pub mod upgrades;
pub mod verdicts;
