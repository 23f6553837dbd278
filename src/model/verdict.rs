//! What changed in a run, and why.

use super::{EnvironmentChange, Lane, Run, RunId, Sha, Status, TestId};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::HashMap;

/// In the order that a verdict lists them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    NewFail,
    NewXpass,
    NewFlaky,
    Lost,
    Marked,
    Loosened,
    Drift,
    Fixed,
    StillFailing,
    Added,
}

impl Kind {
    /// A new FAIL or XPASS: the kinds that have a cause and can fail a run.
    pub fn is_new(self) -> bool {
        matches!(self, Self::NewFail | Self::NewXpass)
    }

    /// How prose names it, after a count.
    pub fn label(self) -> &'static str {
        match self {
            Self::NewFail => "new FAIL",
            Self::NewXpass => "new XPASS",
            Self::NewFlaky => "newly flaky",
            Self::Lost => "lost",
            Self::Marked => "marked XFAIL",
            Self::Loosened => "loosened",
            Self::Drift => "drifting",
            Self::Fixed => "fixed",
            Self::StillFailing => "already failing",
            Self::Added => "added",
        }
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Code,
    Both,
    Unknown,
    Environment,
    Expectation,
    Machine,
    Flaky,
}

/// Best first, so the greatest of several decides.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Conclusion {
    Success,
    Incomplete,
    Failure,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Verdict {
    pub conclusion: Conclusion,
    pub baseline: Option<RunId>,
    pub environment_changes: Vec<EnvironmentChange>,
    /// Ordered by kind, cause and test.
    pub changes: Vec<Change>,
    /// Why the run is incomplete.
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    pub incidents: Vec<Incident>,
    /// Expectations that the baseline did not have.
    pub added_expectations: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Change {
    pub test: TestId,
    pub kind: Kind,
    pub before: Option<Status>,
    pub after: Option<Status>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub evidence: Option<Box<Evidence>>,
}

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Evidence {
    pub cause: Option<Cause>,
    /// Plain text. It quotes environment values, so it is as untrusted as they are.
    pub sentence: String,
    pub signature: String,
    /// The telling part of the failure's message. Only the first of each signature has it.
    pub excerpt: String,
    /// The runs that the sentence rests on.
    pub runs: Vec<RunId>,
    /// The run that holds the result; an earlier attempt when the failure is inherited.
    pub shown_in: Option<RunId>,
    /// The run that the test was compared with, and its commit.
    pub compared_with: Option<(RunId, Sha)>,
    pub environment_changes: Vec<EnvironmentChange>,
    pub square: Option<Square>,
    /// The change makes the conclusion `failure`.
    pub blocks: bool,
    pub awaits_retest: bool,
}

/// Old and new code on the old and new environment. `None` is a cell that nothing has run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Square {
    pub old_environment: String,
    pub new_environment: String,
    /// In the old environment, then the new.
    pub old_code: [Option<(RunId, Option<Status>)>; 2],
    pub new_code: [Option<(RunId, Option<Status>)>; 2],
}

/// A lost or sick device and the tests that it took with it.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Incident {
    pub first_victim: Option<TestId>,
    pub victims: usize,
    pub reason: String,
    pub runner: Option<String>,
}

impl std::fmt::Display for Incident {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let runner = self.runner.as_ref().map(|runner| format!(" on runner {runner}")).unwrap_or_default();
        write!(f, "{}; it took {}{runner}", self.reason, super::text::count(self.victims, "test"))
    }
}

impl Conclusion {
    pub fn glyph(self) -> &'static str {
        match self {
            Self::Success => "✓",
            Self::Incomplete => "◐",
            Self::Failure => "✗",
        }
    }
}

impl Change {
    pub fn cause(&self) -> Option<Cause> {
        self.evidence.as_ref()?.cause
    }

    pub fn blocks(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.blocks)
    }

    pub fn awaits_retest(&self) -> bool {
        self.evidence.as_ref().is_some_and(|evidence| evidence.awaits_retest)
    }
}

impl Verdict {
    /// Every test that it mentions.
    pub fn tests(&self) -> Vec<TestId> {
        let victims = self.incidents.iter().filter_map(|incident| incident.first_victim);
        self.changes.iter().map(|change| change.test).chain(victims).collect()
    }

    pub fn tally(&self) -> Tally {
        Tally(self.changes.chunk_by(|a, b| a.kind == b.kind).map(|same| (same[0].kind, same.len())).collect())
    }
}

/// How many changes there are of each kind that occurs.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Tally(pub std::collections::BTreeMap<Kind, usize>);

impl Tally {
    pub fn of(&self, kind: Kind) -> usize {
        self.0.get(&kind).copied().unwrap_or(0)
    }
}

/// "1 new FAIL, 6 already failing".
impl std::fmt::Display for Tally {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<String> = self.0.iter().map(|(kind, n)| format!("{n} {}", kind.label())).collect();
        f.write_str(&if parts.is_empty() { "no change".to_owned() } else { parts.join(", ") })
    }
}

/// A verdict with what it takes to tell a person about it.
#[derive(Debug, Clone)]
pub struct Judgement {
    pub lane: Lane,
    pub run: Run,
    /// It may list only the first of the tests that are still failing, and none of those added.
    pub verdict: Verdict,
    pub tally: Tally,
    /// The name of every test in `verdict`.
    pub names: HashMap<TestId, String>,
    /// This run's status of the tests that are red on other lanes.
    pub statuses: HashMap<String, Status>,
}

impl Judgement {
    /// The first of the listed tests that fail: those to look up on other lanes.
    pub fn failing(&self) -> impl Iterator<Item = TestId> {
        let changes = self.verdict.changes.iter().filter(|change| change.after.is_some_and(Status::is_failing));
        changes.map(|change| change.test).take(500)
    }

    pub fn name(&self, test: TestId) -> &str {
        self.names.get(&test).map_or("", String::as_str)
    }
}
