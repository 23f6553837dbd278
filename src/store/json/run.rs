//! A run without its results.

use super::lapse::LapsedExpectationJson;
use crate::model::clock::believed_start;
use crate::model::{
    Counts, Environment, HealthFailure, Lane, Part, Role, Run, RunId, SettingsError, SettingsPart, Sha, Shard, TestId,
    Warning,
};
use crate::model::{LitSetup, Nesting, Recipe};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

/// The stored form of a `Run`, without its results.
#[derive(Serialize, Deserialize)]
pub struct RunJson {
    commit: Sha,
    committed: Option<Timestamp>,
    role: RoleJson,
    parent: Option<Sha>,
    base_committed: Option<Timestamp>,
    base_ancestors: Vec<Sha>,
    target: Option<String>,
    touches_environment: bool,
    event: Option<String>,
    environment: Environment,
    attempt: u32,
    started: Timestamp,
    /// Formats 1 and 2 lack it.
    time: Option<Timestamp>,
    workflow_run: Option<u64>,
    command: Option<String>,
    parts: Vec<PartJson>,
    counts: Counts,
    measured: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    timed: bool,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    accepted_speeds: BTreeSet<TestId>,
    mishap: bool,
    mishap_patterns: Option<u64>,
    expectations: Vec<String>,
    warnings: Vec<WarningJson>,
    harness_case: Option<TestId>,
    #[serde(skip_serializing_if = "Option::is_none")]
    last_failure: Option<TestId>,
    /// Format 1 lacks it, and `mishap` stands in.
    cut_off: Option<bool>,
    #[serde(default)]
    ends_in_failure: bool,
    #[serde(default)]
    accepted: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    hides_xfail: bool,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    backfill: bool,
    /// Format 1 did not say which PRs came from forks.
    #[serde(default)]
    trusted: bool,
    #[serde(default, skip_serializing_if = "Recipe::is_empty")]
    recipe: Recipe,
    #[serde(default, skip_serializing_if = "Nesting::is_empty")]
    nesting: Nesting,
    #[serde(default, skip_serializing_if = "LitSetup::is_empty")]
    lit: LitSetup,
}

#[derive(Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
enum RoleJson {
    Branch { branch: String },
    Control { branch: String },
    Pr { pr: u64, base: Sha },
    MergeGroup { base: Sha },
    Trial { of: RunId },
}

#[derive(Serialize, Deserialize)]
struct PartJson {
    shard: Shard,
    problems: Vec<String>,
    notes: Vec<String>,
    log_tail: Option<String>,
    filtered: bool,
    runner: Option<String>,
    job: Option<u64>,
    sickness: Option<HealthFailureJson>,
    #[serde(skip_serializing_if = "Option::is_none")]
    environment: Option<Environment>,
}

#[derive(Serialize, Deserialize)]
struct HealthFailureJson {
    message: String,
    after: u64,
}

/// The stored form of a run's warning.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum WarningJson {
    BrokenSettings { part: SettingsPartJson, line: usize, key: String, message: String },
    UnmatchedExpectation { entry: String, lane: Lane },
    LapsedExpectation(LapsedExpectationJson),
    GrowingNames { new: usize, total: usize },
}

/// The stored form of a `SettingsPart`.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum SettingsPartJson {
    Expectations,
    Policy,
    Read,
}

impl RunJson {
    /// The run, which has the id of its row.
    pub fn into_run(self, id: RunId, received: Timestamp) -> Run {
        Run {
            id,
            commit: self.commit,
            committed: self.committed,
            parent: self.parent,
            base_committed: self.base_committed,
            base_ancestors: self.base_ancestors,
            target: self.target,
            touches_environment: self.touches_environment,
            event: self.event,
            environment: self.environment,
            attempt: self.attempt,
            started: self.started,
            time: self.time.unwrap_or_else(|| believed_start(Some(self.started), self.committed, received)),
            workflow_run: self.workflow_run,
            command: self.command,
            counts: self.counts,
            measured: self.measured,
            is_timed: self.timed,
            accepted_speeds: self.accepted_speeds,
            last_failure: self.last_failure,
            expectations: self.expectations,
            role: self.role.into(),
            parts: self.parts.into_iter().map(Into::into).collect(),
            device_trouble: self.mishap,
            harness_case: self.harness_case,
            is_cut_off: self.cut_off.unwrap_or(self.mishap),
            ends_in_failure: self.ends_in_failure,
            is_accepted: self.accepted,
            hides_xfail: self.hides_xfail,
            is_backfill: self.backfill,
            is_trusted: self.trusted,
            recipe: self.recipe,
            nesting: self.nesting,
            lit: self.lit,
            device_lost_digest: self.mishap_patterns,
            warnings: self.warnings.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Run> for RunJson {
    fn from(run: Run) -> Self {
        Self {
            commit: run.commit,
            committed: run.committed,
            parent: run.parent,
            base_committed: run.base_committed,
            base_ancestors: run.base_ancestors,
            target: run.target,
            touches_environment: run.touches_environment,
            event: run.event,
            environment: run.environment,
            attempt: run.attempt,
            started: run.started,
            time: Some(run.time),
            workflow_run: run.workflow_run,
            command: run.command,
            counts: run.counts,
            measured: run.measured,
            timed: run.is_timed,
            accepted_speeds: run.accepted_speeds,
            last_failure: run.last_failure,
            expectations: run.expectations,
            role: run.role.into(),
            parts: run.parts.into_iter().map(Into::into).collect(),
            mishap: run.device_trouble,
            harness_case: run.harness_case,
            cut_off: Some(run.is_cut_off),
            ends_in_failure: run.ends_in_failure,
            accepted: run.is_accepted,
            hides_xfail: run.hides_xfail,
            backfill: run.is_backfill,
            trusted: run.is_trusted,
            recipe: run.recipe,
            nesting: run.nesting,
            lit: run.lit,
            mishap_patterns: run.device_lost_digest,
            warnings: run.warnings.into_iter().map(Into::into).collect(),
        }
    }
}

impl From<Part> for PartJson {
    fn from(part: Part) -> Self {
        Self {
            shard: part.shard,
            environment: part.environment,
            problems: part.problems,
            notes: part.notes,
            log_tail: part.log_tail,
            filtered: part.filtered,
            runner: part.runner,
            job: part.job,
            sickness: part.health_failure.map(|HealthFailure { message, after }| HealthFailureJson { message, after }),
        }
    }
}

impl From<PartJson> for Part {
    fn from(json: PartJson) -> Self {
        Self {
            shard: json.shard,
            environment: json.environment,
            problems: json.problems,
            notes: json.notes,
            log_tail: json.log_tail,
            filtered: json.filtered,
            runner: json.runner,
            job: json.job,
            health_failure: json.sickness.map(|HealthFailureJson { message, after }| HealthFailure { message, after }),
        }
    }
}

impl From<Role> for RoleJson {
    fn from(role: Role) -> Self {
        match role {
            Role::Branch { branch } => Self::Branch { branch },
            Role::Control { branch } => Self::Control { branch },
            Role::Pr { pr, base } => Self::Pr { pr, base },
            Role::MergeGroup { base } => Self::MergeGroup { base },
            Role::Trial { of } => Self::Trial { of },
        }
    }
}

impl From<RoleJson> for Role {
    fn from(json: RoleJson) -> Self {
        match json {
            RoleJson::Branch { branch } => Self::Branch { branch },
            RoleJson::Control { branch } => Self::Control { branch },
            RoleJson::Pr { pr, base } => Self::Pr { pr, base },
            RoleJson::MergeGroup { base } => Self::MergeGroup { base },
            RoleJson::Trial { of } => Self::Trial { of },
        }
    }
}

impl From<Warning> for WarningJson {
    fn from(warning: Warning) -> Self {
        match warning {
            Warning::BrokenSettings { part, error: SettingsError { line, key, message } } => {
                Self::BrokenSettings { part: part.into(), line, key, message }
            }
            Warning::UnmatchedExpectation { entry, lane } => Self::UnmatchedExpectation { entry, lane },
            Warning::GrowingNames { new, total } => Self::GrowingNames { new, total },
            Warning::LapsedExpectation(lapsed) => Self::LapsedExpectation(lapsed.into()),
        }
    }
}

impl From<WarningJson> for Warning {
    fn from(json: WarningJson) -> Self {
        match json {
            WarningJson::BrokenSettings { part, line, key, message } => {
                Self::BrokenSettings { part: part.into(), error: SettingsError { line, key, message } }
            }
            WarningJson::UnmatchedExpectation { entry, lane } => Self::UnmatchedExpectation { entry, lane },
            WarningJson::GrowingNames { new, total } => Self::GrowingNames { new, total },
            WarningJson::LapsedExpectation(lapsed) => Self::LapsedExpectation(lapsed.into()),
        }
    }
}

impl From<SettingsPart> for SettingsPartJson {
    fn from(part: SettingsPart) -> Self {
        match part {
            SettingsPart::Expectations => Self::Expectations,
            SettingsPart::Policy => Self::Policy,
            SettingsPart::Read => Self::Read,
        }
    }
}

impl From<SettingsPartJson> for SettingsPart {
    fn from(json: SettingsPartJson) -> Self {
        match json {
            SettingsPartJson::Expectations => Self::Expectations,
            SettingsPartJson::Policy => Self::Policy,
            SettingsPartJson::Read => Self::Read,
        }
    }
}
