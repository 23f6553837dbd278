//! What a job is to search for, as the API gives it. Fields can be added but never renamed.

use crate::judge::search::TargetFailure;
use crate::model::Environment;
use crate::model::{Lane, RunId, Sha};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Orders {
    /// Empty when there is nothing to settle.
    pub orders: Vec<SearchOrder>,
}

/// What is red on trunk at or before a commit.
#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct KnownFailures {
    /// The last in each environment, newest first, of the nearest commit that has run.
    pub runs: Vec<FailuresOfRun>,
    /// The failures that are not to block on this lane.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub quarantined: Vec<TargetFailure>,
}

#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct FailuresOfRun {
    pub run: RunId,
    pub commit: Sha,
    pub environment: Environment,
    /// How many tests passed, or failed as expected.
    #[serde(default)]
    pub as_expected: usize,
    pub tests: Vec<TargetFailure>,
}

/// Tests that turned red, or benchmarks that may have slowed, between two commits.
#[derive(Debug, Serialize, Deserialize, JsonSchema)]
pub struct SearchOrder {
    /// The run that the trials are for.
    pub run: RunId,
    pub lane: Lane,
    /// Null where only repeats can help.
    pub good: Option<Sha>,
    pub bad: Sha,
    /// Where trunk last passed all the new failures' tests in this environment, if that is known.
    #[serde(default)]
    pub last_clean: Option<Sha>,
    pub tests: Vec<TargetFailure>,
    /// The benchmarks whose speed is in doubt.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub suspects: Vec<String>,
    /// Those with too little history to tell.
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub unscreened: Vec<String>,
}
