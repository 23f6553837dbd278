//! What went wrong on trunk, gathered by cause.

use super::background::Background;
use super::quarantine::{NoQuarantine, Quarantine, QuarantinedTests};
use crate::model::{
    Cause, Environment, EnvironmentChange, FindingId, Flips, IssueId, Kind, Lane, LapsedExpectation, Problem, Reason,
    RunId, Sha, Slowdown, Square, Status, TestId,
};
use crate::model::{Narrowing, Recipe};
use jiff::Timestamp;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

#[derive(Debug, Clone, PartialEq)]
pub struct Issue {
    /// `None` until it is stored.
    pub id: Option<IssueId>,
    pub opened: Timestamp,
    pub state: IssueState,
    /// It holds all that came after the day's cap, whatever the cause.
    pub overflow: bool,
    /// Oldest first.
    pub findings: Vec<Finding>,
    pub outages: Vec<Outage>,
    /// The number of a person's issue that shows the findings instead.
    pub home: Option<u64>,
    pub background: Background,
    pub quarantine: Option<Quarantine>,
}

/// A lane that tests nothing, or too little.
#[derive(Debug, Clone, PartialEq)]
pub struct Outage {
    pub lane: Lane,
    pub branch: String,
    pub symptom: Symptom,
    /// The first run without coverage, or the last before the silence.
    pub since: (RunId, Sha),
    pub started: Timestamp,
    pub standing: Standing,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Symptom {
    NoCoverage(Problem),
    Silence,
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum IssueState {
    Open,
    Closed(Timestamp),
    ClosedByPerson(Timestamp),
}

/// One test newly red on one lane.
#[derive(Debug, Clone, PartialEq)]
pub struct Finding {
    /// `None` until it is stored. It stays when the finding is revised.
    pub id: Option<FindingId>,
    pub onset: Arc<Onset>,
    pub test: TestId,
    pub name: String,
    /// When thousands turn red, the other tests that have done the same in every run. In order.
    pub unnamed: Vec<TestId>,
    /// It stands for tests that were fixed long ago, only so that they are still counted. It is never revised.
    pub is_archived: bool,
    pub kind: Kind,
    pub status: Status,
    pub cause: Cause,
    pub reason: Reason,
    /// The entry whose lapse is the cause, if one is.
    pub lapsed_expectation: Option<LapsedExpectation>,
    pub pattern: Pattern,
    pub signature: String,
    pub excerpt: String,
    pub square: Option<Square>,
    /// For a benchmark that is slower.
    pub slowdown: Option<Slowdown>,
    pub standing: Standing,
    /// The one commit of its range is proved to have brought it.
    pub has_culprit: bool,
    /// The clean runs in a row so far, of those that will fix it.
    pub clean_runs: usize,
}

/// When a finding's test fails.
#[derive(Debug, Clone, Default, PartialEq)]
pub enum Pattern {
    #[default]
    Always,
    Flaky(Flips),
    /// On this bad runner alone.
    OnRunner(String),
}

/// Where, and between which two runs, tests turned red. Thousands of findings can share one.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Onset {
    pub lane: Lane,
    pub branch: String,
    pub command: Option<String>,
    pub recipe: Recipe,
    /// The shard that ran the tests, if the run had several. `environment` is its own.
    pub shard: Option<u32>,
    pub environment: Environment,
    pub environment_changes: Vec<EnvironmentChange>,
    pub last_good: Option<(RunId, Sha)>,
    pub first_bad: (RunId, Sha),
    /// The commits that may have brought it, newest first; empty when the code did not change.
    pub range: Vec<Sha>,
    /// What runs between the two have made of the range.
    pub narrowing: Option<Narrowing>,
    /// The times of the last good commit and the first bad one, when the range has a gap.
    pub period: Option<(Timestamp, Timestamp)>,
    /// That of the first bad commit, for people to read. Formats 1 and 2 lack it.
    pub date: Option<Timestamp>,
    /// The first bad run was uploaded after the fact.
    pub is_backfill: bool,
}

#[derive(Debug, Clone, PartialEq)]
pub enum Standing {
    /// Red, or not yet clean for long enough.
    Open,
    /// Skipped, removed or marked: no longer red, and not fixed.
    Disabled,
    /// With the environment change that the fix came with, if any.
    Fixed(Vec<EnvironmentChange>),
    /// A person has taken the new speed as normal.
    Accepted,
    /// Later evidence showed it to be nothing new.
    Disproved(Box<Reason>),
    /// Its evidence has gone, so nothing says that it is fixed.
    Withdrawn(Withdrawal),
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Withdrawal {
    RunDeleted(RunId),
    LaneRetired,
    /// No environment in which it failed is run any more.
    EnvironmentRetired,
}

impl Issue {
    /// An open issue that holds nothing yet.
    pub fn new(opened: Timestamp, overflow: bool) -> Self {
        let (findings, outages, background, quarantine) = Default::default();
        Self {
            id: None,
            opened,
            state: IssueState::Open,
            overflow,
            findings,
            outages,
            home: None,
            background,
            quarantine,
        }
    }

    pub fn is_open(&self) -> bool {
        self.state == IssueState::Open
    }

    /// The findings that a new quarantine would cover.
    pub fn findings_to_quarantine(&self) -> Result<BTreeSet<FindingId>, NoQuarantine> {
        let is_the_machines =
            |finding: &Finding| finding.cause == Cause::Machine || matches!(finding.pattern, Pattern::OnRunner(_));
        match self.unsettled_outages().next().is_some() || self.unsettled_findings().any(is_the_machines) {
            true => Err(NoQuarantine::NotAboutTests),
            false => Ok(self.unsettled_findings().filter_map(|finding| finding.id).collect()),
        }
    }

    /// The findings that its quarantine covers. One that is fixed is not covered, so that its return blocks.
    pub fn quarantined_findings(&self) -> impl Iterator<Item = &Finding> {
        let quarantine = if self.is_open() { self.quarantine.as_ref() } else { None };
        self.unsettled_findings().filter(move |finding| {
            quarantine.zip(finding.id).is_some_and(|(quarantine, id)| quarantine.findings.contains(&id))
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

    /// Those that were real, or all if none was.
    pub fn findings_to_tell(&self) -> Vec<&Finding> {
        let upheld = Vec::from_iter(self.findings.iter().filter(|finding| finding.standing.is_upheld()));
        if upheld.is_empty() { self.findings.iter().collect() } else { upheld }
    }

    /// The findings whose test is red in its latest run.
    pub fn still_red(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| finding.standing == Standing::Open && finding.clean_runs == 0)
    }

    pub fn has_xpass(&self) -> bool {
        self.still_red().any(|finding| finding.kind == Kind::NewXpass)
    }

    /// The onset with the fewest commits, of those that the code may have brought.
    pub fn narrowest_range(&self) -> Option<&Onset> {
        let by_code = self.findings.iter().filter(|finding| {
            finding.standing.is_upheld() && matches!(finding.cause, Cause::Code | Cause::Both | Cause::Unknown)
        });
        by_code
            .map(|finding| &*finding.onset)
            .filter(|onset| !onset.range.is_empty())
            .min_by_key(|onset| onset.range.len())
    }

    /// A finding that is still red and has a culprit, and that commit.
    pub fn culprit(&self) -> Option<(&Finding, &Sha)> {
        self.still_red().find_map(|finding| Some((finding, finding.culprit()?)))
    }

    /// It tells of old history, for which nobody is to be notified.
    pub fn is_backfill(&self) -> bool {
        self.findings.iter().any(|finding| finding.onset.is_backfill)
    }

    pub fn unsettled_findings(&self) -> impl Iterator<Item = &Finding> {
        self.findings.iter().filter(|finding| !finding.standing.is_settled())
    }

    pub fn unsettled_outages(&self) -> impl Iterator<Item = &Outage> {
        self.outages.iter().filter(|outage| !outage.standing.is_settled())
    }

    /// How each of its findings and outages stands.
    pub fn standings(&self) -> impl Iterator<Item = &Standing> {
        self.findings.iter().map(|finding| &finding.standing).chain(self.outages.iter().map(|outage| &outage.standing))
    }
}

impl Finding {
    pub fn culprit(&self) -> Option<&Sha> {
        self.has_culprit.then(|| self.onset.bad_commit())
    }

    /// Every test that it stands for.
    pub fn tests(&self) -> impl Iterator<Item = TestId> {
        std::iter::once(self.test).chain(self.unnamed.iter().copied())
    }
}

/// The ids, in order and each once.
pub fn distinct(tests: impl IntoIterator<Item = TestId>) -> Vec<TestId> {
    let mut tests = Vec::from_iter(tests);
    tests.sort();
    tests.dedup();
    tests
}

/// How many different tests some findings are about. Suites share a test by its name, so only where all have one.
pub fn count_tests<'a>(findings: impl IntoIterator<Item = &'a Finding>) -> usize {
    let findings = Vec::from_iter(findings);
    if findings.iter().all(|finding| finding.unnamed.is_empty()) {
        return BTreeSet::from_iter(findings.iter().map(|finding| &finding.name)).len();
    }
    let mut by_suite = BTreeMap::<&str, Vec<TestId>>::new();
    for finding in findings {
        by_suite.entry(&finding.onset.lane.suite).or_default().extend(finding.tests());
    }
    by_suite.into_values().map(|tests| distinct(tests).len()).sum()
}

/// The findings that an issue's title is about: those that are still red, or else open, or all once none is.
pub fn still_broken<'a>(findings: &[&'a Finding]) -> Vec<&'a Finding> {
    let open: Vec<&Finding> = findings.iter().copied().filter(|finding| !finding.standing.is_settled()).collect();
    let red = Vec::from_iter(open.iter().copied().filter(|finding| finding.clean_runs == 0));
    [red, open].into_iter().find(|some| !some.is_empty()).unwrap_or_else(|| findings.to_vec())
}

impl Onset {
    /// The newest commit that is known to be good.
    pub fn good_commit(&self) -> Option<&Sha> {
        self.narrowing.as_ref().map(|part| &part.last_good).or(self.last_good.as_ref().map(|(_, commit)| commit))
    }

    /// The oldest commit that is known to be bad.
    pub fn bad_commit(&self) -> &Sha {
        self.narrowing.as_ref().map_or(&self.first_bad.1, |part| &part.first_bad)
    }

    /// The commits that may have brought it, if all of them are known.
    pub fn whole_range(&self) -> Option<&[Sha]> {
        (self.last_good.is_some() && self.period.is_none()).then_some(&self.range)
    }
}

impl Standing {
    /// It no longer keeps its issue open.
    pub fn is_settled(&self) -> bool {
        !matches!(self, Self::Open | Self::Disabled)
    }

    /// It was a real regression, fixed or not.
    pub fn is_upheld(&self) -> bool {
        !matches!(self, Self::Disproved(_) | Self::Withdrawn(_))
    }
}
