//! The rules that turn runs into verdicts and issues. Everything here is a pure function.
//!
//! ```text
//! runs      a lane's runs   ->  Context       their order, and which of them bear on a verdict
//! observe   runs            ->  TestHistory   what each run showed of one test
//! infer     history         ->  Presence      does this code, in this environment, have this failure?
//! decide    presences       ->  causes, conclusions, findings and states
//! search    trials so far   ->  the next trial
//! speed     timings         ->  the statistics by which those steps see benchmarks
//! ```

pub mod decide;
pub mod infer;
pub mod observe;
pub mod runs;
pub mod search;
#[cfg(test)]
pub mod simulation;
pub mod speed;
pub mod thresholds;

pub use decide::verdict::judge;
pub use observe::ResultsByRun;
pub use runs::context::Context;
pub use runs::timeline::Timeline;
