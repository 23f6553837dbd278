//! A person's word that an issue's failures are not to block PRs for a while. It is stored with the issue, by these names.

use super::issue::{Finding, Issue, Pattern};
use crate::model::{Cause, FindingId, Lane, RunId, TestId};
use jiff::civil::Date;
use jiff::tz::TimeZone;
use jiff::{SignedDuration, Timestamp};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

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

    /// `number` is the issue's on GitHub.
    pub fn new(
        issue: &Issue,
        number: u64,
        by: &str,
        until: Option<Date>,
        now: Timestamp,
    ) -> Result<Self, NoQuarantine> {
        let day = |later: i64| (now + SignedDuration::from_hours(24 * later)).to_zoned_datetime(TimeZone::UTC).date();
        let open = || issue.findings.iter().filter(|finding| !finding.standing.is_settled());
        let is_the_machines =
            |finding: &Finding| finding.cause == Cause::Machine || matches!(finding.pattern, Pattern::OnRunner(_));
        let findings = BTreeSet::from_iter(open().filter_map(|finding| finding.id));
        match until.unwrap_or(day(Self::USUAL_DAYS)) {
            _ if issue.unsettled_outages().next().is_some() || open().any(is_the_machines) => {
                Err(NoQuarantine::NotAboutTests)
            }
            _ if findings.is_empty() => Err(NoQuarantine::NothingRed),
            until if until < day(0) => Err(NoQuarantine::Past(until)),
            until if until > day(Self::MOST_DAYS) => Err(NoQuarantine::TooLong(day(Self::MOST_DAYS))),
            until => {
                Ok(Self { term: QuarantineTerm { issue: number, by: by.to_owned(), until }, since: now, findings })
            }
        }
    }
}

impl Issue {
    /// The findings that its quarantine covers. One that is fixed is not covered, so that its return blocks.
    pub fn quarantined_findings(&self) -> impl Iterator<Item = &Finding> {
        let quarantine = if self.is_open() { self.quarantine.as_ref() } else { None };
        self.findings.iter().filter(move |finding| {
            let is_listed =
                quarantine.zip(finding.id).is_some_and(|(quarantine, id)| quarantine.findings.contains(&id));
            is_listed && !finding.standing.is_settled()
        })
    }

    pub fn quarantined_tests(&self) -> Vec<QuarantinedTests> {
        let Some(Quarantine { term, since, .. }) = &self.quarantine else { return Vec::new() };
        let mut by_run = BTreeMap::<(&Lane, RunId), BTreeSet<TestId>>::new();
        for finding in self.quarantined_findings() {
            by_run.entry((&finding.onset.lane, finding.onset.first_bad.0)).or_default().extend(finding.tests());
        }
        let tests = |((lane, shown_in), tests): ((&Lane, RunId), BTreeSet<TestId>)| QuarantinedTests {
            term: term.clone(),
            since: *since,
            lane: lane.clone(),
            shown_in,
            tests,
        };
        by_run.into_iter().map(tests).collect()
    }

    /// Drops a quarantine that has run out or covers nothing, so that it does not come back with a reopened issue.
    pub fn end_spent_quarantine(&mut self, now: Timestamp) {
        let covers_nothing = self.quarantined_findings().next().is_none();
        self.quarantine.take_if(|quarantine| covers_nothing || quarantine.term.is_over(now));
    }
}
