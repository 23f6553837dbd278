//! The statistics of benchmarks. They work on levels, the logarithms of times, and one process is one sample.
//!
//! Only times from one machine in one environment are ever compared, since two cards of one kind differ by more than
//! most regressions.

pub mod duel;
pub mod ranks;
pub mod screen;
pub mod series;
pub mod steps;
#[cfg(test)]
pub mod tests;
