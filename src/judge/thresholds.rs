//! Each number that decides a verdict and is no setting. Bounds on work stand beside the work, and the planner's prices
//! and priors in the planner.

/// What has shown once can be chance, and what has shown so often cannot.
pub const REPEATED: usize = 2;
/// So many failures, with no pass among them, show a failure to be steady on its runner.
pub const STEADY_FAILURES: u32 = 4;
/// A longer row of failures between two passes was a break, and its fix.
pub const LONGEST_EPISODE: usize = 4;
/// At any rate that counts as flaky, so many failures in a row are no chance.
pub const FAILURES_OF_A_FLAKY_TEST: u32 = 10;
/// So many repeats or retests settle a failure. A race that shows half the time gets through one time in 4,000.
pub const PATIENCE: u32 = 12;
/// A test that fails more often than this by chance is weighed as if it did not, or nothing would ever stand.
pub const HIGHEST_RATE: f64 = 0.6;
/// How sure trials must make a culprit, or a control.
pub const CONFIDENCE: f64 = 0.99;

/// How often trunk must have switched between two messages for them to be one failure.
pub const SWITCHES: usize = 3;
/// How many of the old code's latest failures of a test teach what is noise in them.
pub const REPEATS: usize = 12;
/// How many of those show a number to be steady, and how far a crash usually gets.
pub const STEADY_REPEATS: usize = 5;
/// More cases than this that turn red in one run of one binary are no chance.
pub const MOST_STRAYS: usize = 2;
/// How many of trunk's nearest runs are read in full: their trials, and the size of their failures.
pub const NEAREST: usize = 3;
/// More tests than this that say "device lost" are one loss and its echo.
pub const MOST_LOSERS: usize = 5;

/// A run with fewer tests missing than this has not shrunk.
pub const NOTICEABLE: usize = 10;
/// A count, a pause or an error is unusual at so many times the usual one, or at that fraction of it.
pub const UNUSUAL: u8 = 2;
/// So many trunk runs in a row without coverage are an outage.
pub const RUNS_WITHOUT_COVERAGE: usize = 3;
/// A lane is stale after so many times its longest recent pause, within `STALE_DAYS`.
pub const STALE_PAUSES: i32 = 3;
pub const STALE_DAYS: [u16; 2] = [2, 30];

/// A smaller change of speed is none. It is 2%, as a difference of levels.
pub const LEAST_CHANGE: f64 = 0.0198;
/// How many of a benchmark's latest runs tell what it usually takes.
pub const USUAL_RUNS: usize = 16;
/// A run that is so many spreads slower than usual is a suspect. One that is so many away is no noise.
pub const SUSPECT_SPREADS: f64 = 1.5;
pub const FAR_SPREADS: f64 = 3.0;
/// How often a job's trials may confirm a slowdown that is none, for all of its benchmarks together.
pub const CHANCE_IN_TRIALS: f64 = 0.005;
/// Ranks that chance gives less often than this are worth more trials.
pub const PROMISING: f64 = 0.05;
/// How often chance may rank as a step on trunk does. Every run of every benchmark is another try.
pub const CHANCE_ON_TRUNK: f64 = 1e-6;
/// A step lasts from so many runs. If each is so many spreads away, it need not wait for the ranks.
pub const LASTING_RUNS: usize = 3;
pub const STEP_SPREADS: f64 = 4.0;
/// At these log-odds, about 20 to 1, levels show one of two speeds.
pub const DECISIVE: f64 = 3.0;
/// A commit that brings less of a change of speed than this is one of several.
pub const MOST_OF_STEP: f64 = 0.7;
