//! What went wrong on trunk, gathered by cause.

use super::{Cause, Environment, EnvironmentChange, IssueId, Kind, Lane, RunId, Sha, Square, Status, TestId};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// Stored as JSON: add fields, never rename them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Issue {
    /// `None` until it is stored.
    #[serde(skip)]
    pub id: Option<IssueId>,
    pub opened: Timestamp,
    pub state: IssueState,
    /// It holds all that came after the day's cap, whatever the cause.
    pub overflow: bool,
    pub findings: Vec<Finding>,
}

#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IssueState {
    Open,
    Closed(Timestamp),
    ClosedByPerson(Timestamp),
}

/// One test newly red on one lane.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Finding {
    pub lane: Lane,
    pub branch: String,
    pub test: TestId,
    pub name: String,
    pub kind: Kind,
    pub status: Status,
    pub cause: Cause,
    pub sentence: String,
    pub signature: String,
    pub excerpt: String,
    pub command: Option<String>,
    pub environment: Environment,
    pub environment_changes: Vec<EnvironmentChange>,
    pub square: Option<Square>,
    pub last_good: Option<(RunId, Sha)>,
    pub first_bad: (RunId, Sha),
    /// The commits that may have brought it, newest first; empty when the code did not change.
    pub range: Vec<Sha>,
    /// The times of the last good commit and the first bad one, when the range has a gap.
    pub period: Option<(Timestamp, Timestamp)>,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Standing {
    /// Red, or not yet clean for long enough.
    Open,
    /// Skipped, removed or marked: no longer red, and not fixed.
    Disabled,
    /// With the environment change that the fix came with, if any.
    Fixed(Vec<EnvironmentChange>),
    /// Later evidence showed it to be nothing new; with the reason.
    Disproved(String),
    /// Its run was deleted or its lane retired, so nothing says that it is fixed; with the reason.
    Withdrawn(String),
}

impl Standing {
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Open | Self::Disabled)
    }

    pub fn is_upheld(&self) -> bool {
        !matches!(self, Self::Disproved(_) | Self::Withdrawn(_))
    }
}
