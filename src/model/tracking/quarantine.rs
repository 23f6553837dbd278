//! A person's word that an issue's failures are not to block PRs for a while. It is stored with the issue, by these names.

use crate::model::{FindingId, Lane, RunId, TestId};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Quarantine {
    pub term: QuarantineTerm,
    pub since: Timestamp,
    /// Those that the issue held at the time. What joins it later is not covered.
    pub findings: BTreeSet<FindingId>,
}

/// What people are told of a quarantine.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize, JsonSchema)]
pub struct QuarantineTerm {
    /// The number of its issue.
    pub issue: u64,
    pub by: String,
    /// Its last day, in UTC.
    #[schemars(with = "String")]
    pub until: Date,
}

/// Quarantined tests of one lane, with the run that shows their failures.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct QuarantinedTests {
    pub term: QuarantineTerm,
    pub since: Timestamp,
    pub lane: Lane,
    pub shown_in: RunId,
    pub tests: BTreeSet<TestId>,
}

/// Why an issue cannot be quarantined.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum NoQuarantine {
    #[error("This issue is about a lane or a machine. A quarantine cannot stand in for tests that did not run")]
    NotAboutTests,
    #[error("No failure of this issue is left")]
    NothingRed,
    #[error("{0} is past")]
    Past(Date),
    #[error("A quarantine lasts until {0} at most. For longer, use `/kernelwatch accept`")]
    TooLong(Date),
}

impl QuarantineTerm {
    pub fn is_over(&self, now: Timestamp) -> bool {
        now >= self.end()
    }

    pub fn end(&self) -> Timestamp {
        let start = TimeZone::UTC.to_timestamp(self.until.into()).unwrap_or(Timestamp::MIN);
        start + SignedDuration::from_hours(24)
    }
}

impl Quarantine {
    const USUAL_DAYS: i64 = 14;
    const MOST_DAYS: i64 = 90;

    pub fn new(
        findings: BTreeSet<FindingId>,
        issue: u64,
        by: &str,
        until: Option<Date>,
        now: Timestamp,
    ) -> Result<Self, NoQuarantine> {
        let day = |later: i64| (now + SignedDuration::from_hours(24 * later)).to_zoned_datetime(TimeZone::UTC).date();
        match until.unwrap_or(day(Self::USUAL_DAYS)) {
            _ if findings.is_empty() => Err(NoQuarantine::NothingRed),
            until if until < day(0) => Err(NoQuarantine::Past(until)),
            until if until > day(Self::MOST_DAYS) => Err(NoQuarantine::TooLong(day(Self::MOST_DAYS))),
            until => Ok(Self { term: QuarantineTerm { issue, by: by.to_owned(), until }, since: now, findings }),
        }
    }
}
