//! What is said of a run as a whole. `report::sentences` puts it into words.

use crate::model::{
    EnvironmentChange, Lane, LapsedExpectation, QuarantineTerm, RunId, SettingsError, SettingsPart, Sha, Shard, TestId,
};
use serde::{Deserialize, Serialize};

/// Why a run is incomplete.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Problem {
    /// What the runner or a report's reader said.
    Reported {
        shard: Shard,
        text: String,
    },
    MissingShards(Vec<Shard>),
    /// It is filtered, and no earlier attempt was complete.
    FilteredRetry,
    /// An incident took so many of its tests.
    CutOff(usize),
    BadRunner(String),
    NonePassed,
    /// The lane's environment has this key, which says that there is a device, and the run's does not.
    EnvironmentLost(String),
    /// By the tests that passed, or failed as expected.
    Shrunk {
        count: usize,
        usual: usize,
    },
    /// By all results.
    StoppedAtFailure {
        results: usize,
        usual: usize,
    },
}

impl Problem {
    /// The run ended well, and falls short only of what is usual. A person can accept that.
    pub fn is_shortfall(&self) -> bool {
        matches!(self, Self::EnvironmentLost(_) | Self::Shrunk { .. } | Self::StoppedAtFailure { .. })
    }
}

/// What is wrong with the settings that came with a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Warning {
    BrokenSettings {
        part: SettingsPart,
        error: SettingsError,
    },
    UnmatchedExpectation {
        entry: String,
        lane: Lane,
    },
    LapsedExpectation(LapsedExpectation),
    /// The suite has far more names than tests, and the run brought more.
    GrowingNames {
        new: usize,
        total: usize,
    },
}

/// What a verdict's reader should know, though it changes no conclusion.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Note {
    Warning(Warning),
    /// Tests fail on this runner that pass on others.
    SuspectRunner(String),
    /// An outer test crashed or hung, after so many cases.
    NotReached {
        outer: String,
        after: usize,
    },
    /// What already fails is known from the older `baseline` only.
    BaseNotRun {
        base: Sha,
        baseline: Sha,
    },
    PrOwnsEnvironment,
    /// So many of the run's failures are quarantined.
    Quarantine {
        term: QuarantineTerm,
        tests: usize,
    },
    /// This trunk run, which the PR builds on, lacks coverage too.
    TrunkLacksCoverage(RunId),
    /// The base's control run came back in another environment; the changes lead from it to the PR's.
    ControlRanElsewhere(Vec<EnvironmentChange>),
    BaseIncomplete(Problem),
    /// These benchmarks have neither history enough nor trials, so nothing is known of their speed.
    Unscreened {
        benchmarks: Vec<TestId>,
        /// The commit of the baseline.
        old: Option<Sha>,
    },
    /// Two reports with benchmarks are compared.
    OneRunEach,
    /// What a report's reader said.
    Reported(String),
}
