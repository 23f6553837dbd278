//! Why the judge decided as it did. `report::sentences` puts it into words.

use crate::model::{EnvironmentChange, LapsedExpectation, Measurement, RunId, Sha, SpeedChange, Status, TestId};
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub enum Reason {
    Incident {
        victims: usize,
        trigger: IncidentTrigger,
    },
    /// It had the `red` status in only some attempts.
    MixedAttempts {
        red: Status,
        red_attempts: usize,
        attempts: usize,
        flips: Flips,
    },
    PassedNextRun(Flips),
    FlakyXpass(Flips),
    /// The reason of a flaky test's issue.
    FlakyOnTrunk(Flips),
    /// It failed in too many attempts for the passes to excuse it; `reason` gives the cause.
    Repeated {
        red_attempts: usize,
        attempts: usize,
        reason: Box<Reason>,
    },
    /// The test is one of those that show the runner to be bad.
    BadRunner {
        runner: String,
        failures: usize,
        passes_elsewhere: usize,
    },
    OnBadRunner(String),
    /// Trunk's failure has followed this runner, but not yet often enough to call it bad.
    MayBeRunner(String),
    PassedOnRetry,
    AwaitsRetest(Flips),
    ExpectationLapsed(LapsedExpectation),
    NoEarlierRun(Stage),
    /// A local diff of reports, which name no commit or environment.
    RawReports,
    SameCommitAndEnvironment,
    OnlyEnvironmentChanged(Vec<EnvironmentChange>),
    BaselineBehindBase {
        baseline: Sha,
        missing: MissingRun,
    },
    OldCodeDoesTheSame {
        old: Sha,
        changes: Vec<EnvironmentChange>,
    },
    /// `changes` lead from the environment in which the new code is clean.
    NeedsCodeAndEnvironment {
        stage: Stage,
        old: Sha,
        changes: Vec<EnvironmentChange>,
    },
    OldCodeDiffers {
        stage: Stage,
        old: Sha,
        before: Option<Status>,
        after: Status,
    },
    /// The base has no run in this environment, and these commits pass there: before it, after it or on top of it.
    PassesAround([Sha; 2]),
    /// Trunk failed alike at `last`, and nothing shows whether the base does.
    MayBeInherited {
        last: Sha,
        missing: MissingRun,
    },
    /// It has come and gone twice with the changes.
    FollowsEnvironment(Vec<EnvironmentChange>),
    /// The old code passed in this environment, and now fails in it.
    OldCodeFailsNow {
        old: Sha,
    },
    /// A trial of the base fails alike, and has a control or a witness.
    BaseFailsToo(Sha),
    /// It has neither.
    BaseTrialUnproven(Sha),
    /// An older commit has passed, but not often enough to be a control.
    ControlUnfinished(Sha),
    /// This commit failed alike, and the base has no run in this environment.
    FailedNearBase(Sha),
    /// The base failed alike, but only once.
    FailedOnceAtBase,
    /// Every trial on this runner fails, of old code too, and the same code passes on another.
    OnlyOnRunner(String),
    /// It comes and goes in trials of the old commit too.
    FlakyInOldCode {
        old: Sha,
        failures: usize,
        trials: usize,
    },
    ShowsInOldEnvironment {
        old: Sha,
    },
    CodeAndEnvironmentChanged(MissingRun),
    FixedByEnvironment(Vec<EnvironmentChange>),
    Loosened(Vec<MeasurementChange>),
    Drifted(Vec<MeasurementChange>),
    /// `why` gives the cause, where the measurement alone does not.
    Speed {
        speed: Box<SpeedChange>,
        why: Option<Box<Reason>>,
    },
    /// This runner has changed its speed, and the others have not.
    SpeedOfRunner(String),
    /// The old code no longer has the speed that it had in this environment.
    OldCodeIsAsSlow,
    /// Its runners come and go, so the runs may have had different cards.
    SpeedAcrossRunners,
    RenamedFrom {
        test: TestId,
        name: String,
    },
    /// A finding's run has this other baseline now.
    NotNewAgainst(RunId),
    /// A stored finding's reason, as it was worded. It is only ever shown.
    Recorded(String),
}

impl Reason {
    pub fn speed(&self) -> Option<&SpeedChange> {
        if let Self::Speed { speed, .. } = self { Some(speed) } else { None }
    }

    /// The runner that it shows to be at fault, for as long as trunk does not show otherwise.
    pub fn bad_runner(&self) -> Option<&str> {
        match self {
            Self::BadRunner { runner, .. } | Self::SpeedOfRunner(runner) => Some(runner),
            Self::Speed { why, .. } => why.as_ref()?.bad_runner(),
            _ => None,
        }
    }
}

/// Where the judged code is.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Stage {
    Trunk,
    Proposed,
}

/// The run that would settle a cause: `commit`, in the environment that `changes` lead to.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MissingRun {
    pub commit: Sha,
    pub changes: Vec<EnvironmentChange>,
}

/// At how many commits a test flipped, in so many trunk runs.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Flips {
    pub commits: usize,
    /// In how many of the runs it failed by chance.
    pub failures: usize,
    pub runs: usize,
}

/// What showed that the machine was at fault.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub enum IncidentTrigger {
    /// With what the first victim reported.
    DeviceLost(String),
    NoDevice(String),
    PoisonedContext(String),
    /// With what the check said.
    HealthCheck(String),
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct MeasurementChange {
    pub name: String,
    pub before: Measurement,
    pub after: Measurement,
}
