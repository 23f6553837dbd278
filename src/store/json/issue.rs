//! An issue, and a finding's row.

use super::lapse::LapsedExpectationJson;
use super::outage::OutageJson;
use super::standing::StandingJson;
use crate::model::Background;
use crate::model::Narrowing;
use crate::model::{
    Cause, Environment, EnvironmentChange, Finding, FindingId, Flips, IssueState, Kind, Lane, Onset, Pattern, Reason,
    RunId, Sha, Square, SquareCell, Status, TestId,
};
use crate::model::{Quarantine, Recipe, Slowdown};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::sync::Arc;

/// The stored form of an `Issue`. Its findings have rows of their own.
#[derive(Serialize, Deserialize)]
pub struct IssueJson {
    pub opened: Timestamp,
    pub state: IssueStateJson,
    pub overflow: bool,
    /// Held once here, by a digest that its findings' rows name.
    pub onsets: BTreeMap<String, OnsetJson>,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    pub outages: Vec<OutageJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub home: Option<u64>,
    #[serde(default)]
    pub background: Background,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub quarantine: Option<Quarantine>,
}

/// The stored form of an `IssueState`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IssueStateJson {
    Open,
    Closed(Timestamp),
    ClosedByPerson(Timestamp),
}

/// The stored form of an `Onset`.
#[derive(Serialize, Deserialize)]
pub struct OnsetJson {
    lane: Lane,
    branch: String,
    command: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    shard: Option<u32>,
    environment: Environment,
    environment_changes: Vec<EnvironmentChange>,
    last_good: Option<(RunId, Sha)>,
    first_bad: (RunId, Sha),
    range: Vec<Sha>,
    period: Option<(Timestamp, Timestamp)>,
    #[serde(skip_serializing_if = "Option::is_none")]
    date: Option<Timestamp>,
    #[serde(default, skip_serializing_if = "Recipe::is_empty")]
    recipe: Recipe,
    /// The last good commit, the first bad one, and the number of trials.
    #[serde(skip_serializing_if = "Option::is_none")]
    narrowing: Option<(Sha, Sha, usize)>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    backfill: bool,
}

/// The stored form of a `Finding`, which names its onset by a digest.
#[derive(Serialize, Deserialize)]
pub struct FindingJson {
    pub onset: String,
    test: TestId,
    name: String,
    #[serde(default, skip_serializing_if = "Vec::is_empty")]
    unnamed: Vec<TestId>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    is_archived: bool,
    kind: Kind,
    status: Status,
    cause: Cause,
    /// The reason, as it was worded. It is only ever shown.
    sentence: String,
    lapsed_expectation: Option<LapsedExpectationJson>,
    signature: String,
    excerpt: String,
    square: Option<SquareJson>,
    #[serde(default, skip_serializing_if = "Option::is_none")]
    slowdown: Option<Slowdown>,
    standing: StandingJson,
    #[serde(default)]
    pattern: PatternJson,
    /// Formats 1 and 2 lack it. Of their culprits, those that a search named are kept.
    has_culprit: Option<bool>,
    #[serde(default)]
    clean_runs: usize,
}

#[derive(Default, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
enum PatternJson {
    #[default]
    Always,
    Flaky {
        commits: usize,
        failures: usize,
        runs: usize,
    },
    OnRunner(String),
}

#[derive(Serialize, Deserialize)]
struct SquareJson {
    old_environment: String,
    new_environment: String,
    old_code: [SquareCell; 2],
    new_code: [SquareCell; 2],
}

impl OnsetJson {
    /// A name that depends on the content alone.
    pub fn digest(&self) -> serde_json::Result<String> {
        Ok(hex::encode(&Sha256::digest(serde_json::to_vec(self)?)[..8]))
    }
}

impl FindingJson {
    /// `onset` is the digest of the finding's onset.
    pub fn new(finding: Finding, onset: String) -> Self {
        Self {
            onset,
            test: finding.test,
            name: finding.name,
            unnamed: finding.unnamed,
            is_archived: finding.is_archived,
            kind: finding.kind,
            status: finding.status,
            cause: finding.cause,
            signature: finding.signature,
            excerpt: finding.excerpt,
            sentence: finding.reason.to_string(),
            lapsed_expectation: finding.lapsed_expectation.map(Into::into),
            square: finding.square.map(Into::into),
            slowdown: finding.slowdown,
            standing: finding.standing.into(),
            pattern: finding.pattern.into(),
            has_culprit: Some(finding.has_culprit),
            clean_runs: finding.clean_runs,
        }
    }

    /// The finding, which has the id of its row.
    pub fn into_finding(self, id: FindingId, onset: Arc<Onset>) -> Finding {
        let is_searched = onset.range.len() == 1 && onset.narrowing.as_ref().is_some_and(|part| part.trials > 0);
        let has_culprit = self.has_culprit.unwrap_or(is_searched && matches!(self.cause, Cause::Code | Cause::Both));
        Finding {
            id: Some(id),
            onset,
            test: self.test,
            name: self.name,
            unnamed: self.unnamed,
            is_archived: self.is_archived,
            kind: self.kind,
            status: self.status,
            cause: self.cause,
            signature: self.signature,
            excerpt: self.excerpt,
            reason: Reason::Recorded(self.sentence),
            lapsed_expectation: self.lapsed_expectation.map(Into::into),
            square: self.square.map(Into::into),
            slowdown: self.slowdown,
            standing: self.standing.into(),
            pattern: self.pattern.into(),
            has_culprit,
            clean_runs: self.clean_runs,
        }
    }
}

impl From<IssueState> for IssueStateJson {
    fn from(state: IssueState) -> Self {
        match state {
            IssueState::Open => Self::Open,
            IssueState::Closed(time) => Self::Closed(time),
            IssueState::ClosedByPerson(time) => Self::ClosedByPerson(time),
        }
    }
}

impl From<IssueStateJson> for IssueState {
    fn from(json: IssueStateJson) -> Self {
        match json {
            IssueStateJson::Open => Self::Open,
            IssueStateJson::Closed(time) => Self::Closed(time),
            IssueStateJson::ClosedByPerson(time) => Self::ClosedByPerson(time),
        }
    }
}

impl From<Onset> for OnsetJson {
    fn from(onset: Onset) -> Self {
        Self {
            lane: onset.lane,
            branch: onset.branch,
            command: onset.command,
            shard: onset.shard,
            environment: onset.environment,
            environment_changes: onset.environment_changes,
            last_good: onset.last_good,
            first_bad: onset.first_bad,
            range: onset.range,
            period: onset.period,
            date: onset.date,
            recipe: onset.recipe,
            backfill: onset.is_backfill,
            narrowing: onset.narrowing.map(|part| (part.last_good, part.first_bad, part.trials)),
        }
    }
}

impl From<OnsetJson> for Onset {
    fn from(json: OnsetJson) -> Self {
        Self {
            lane: json.lane,
            branch: json.branch,
            command: json.command,
            shard: json.shard,
            environment: json.environment,
            environment_changes: json.environment_changes,
            last_good: json.last_good,
            first_bad: json.first_bad,
            range: json.range,
            period: json.period,
            date: json.date,
            recipe: json.recipe,
            is_backfill: json.backfill,
            narrowing: json.narrowing.map(|(last_good, first_bad, trials)| Narrowing { last_good, first_bad, trials }),
        }
    }
}

impl From<Square> for SquareJson {
    fn from(square: Square) -> Self {
        Self {
            old_environment: square.old_environment,
            new_environment: square.new_environment,
            old_code: square.old_code,
            new_code: square.new_code,
        }
    }
}

impl From<SquareJson> for Square {
    fn from(json: SquareJson) -> Self {
        Self {
            old_environment: json.old_environment,
            new_environment: json.new_environment,
            old_code: json.old_code,
            new_code: json.new_code,
        }
    }
}

impl From<Pattern> for PatternJson {
    fn from(pattern: Pattern) -> Self {
        match pattern {
            Pattern::Always => Self::Always,
            Pattern::Flaky(Flips { commits, failures, runs }) => Self::Flaky { commits, failures, runs },
            Pattern::OnRunner(runner) => Self::OnRunner(runner),
        }
    }
}

impl From<PatternJson> for Pattern {
    fn from(json: PatternJson) -> Self {
        match json {
            PatternJson::Always => Self::Always,
            PatternJson::Flaky { commits, failures, runs } => Self::Flaky(Flips { commits, failures, runs }),
            PatternJson::OnRunner(runner) => Self::OnRunner(runner),
        }
    }
}
