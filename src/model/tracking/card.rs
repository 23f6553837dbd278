//! An issue in a few facts, whatever its size. It is stored as a cache: one that cannot be read is made again.

use super::issue::{Issue, Pattern, Standing};
use super::issue::{count_tests, still_broken};
use super::quarantine::QuarantineTerm;
use crate::model::ids::{RunId, Sha, TestId};
use crate::model::runs::lane::Lane;
use crate::model::verdicts::kind::{Cause, Kind};
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct Card {
    pub lanes: BTreeSet<Lane>,
    pub causes: BTreeSet<Cause>,
    pub tests: usize,
    /// How many tests are skipped or marked, and so not fixed.
    pub disabled: usize,
    /// The lanes that have lost their coverage, or gone silent.
    pub outages: BTreeSet<Lane>,
    pub has_xpass: bool,
    pub bad_runner: Option<String>,
    /// The fewest clean runs in a row of any finding.
    pub clean_runs: usize,
    pub culprit: Option<Sha>,
    pub search: Option<Search>,
    pub home: Option<u64>,
    pub quarantine: Option<QuarantineTerm>,
}

/// The range that the code may have brought a failure in.
#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Search {
    pub lane: Lane,
    pub test: TestId,
    pub is_xpass: bool,
    #[serde(default)]
    pub is_slowdown: bool,
    pub good: Sha,
    pub bad: (RunId, Sha),
    /// The commits that are still suspect.
    pub left: Vec<Sha>,
}

impl Card {
    pub fn of(issue: &Issue) -> Self {
        let open = || issue.unsettled_findings();
        let search = || {
            let onset = issue.narrowest_range()?;
            let finding = issue.findings.iter().find(|finding| std::ptr::eq(&*finding.onset, onset))?;
            let (good, is_xpass) = (onset.last_good.as_ref()?.1.clone(), finding.kind == Kind::NewXpass);
            Some(Search {
                lane: onset.lane.clone(),
                test: finding.test,
                is_xpass,
                is_slowdown: finding.slowdown.is_some(),
                good,
                bad: onset.first_bad.clone(),
                left: onset.range.clone(),
            })
        };
        let lanes: BTreeSet<&Lane> = open()
            .map(|finding| &finding.onset.lane)
            .chain(issue.unsettled_outages().map(|outage| &outage.lane))
            .collect();
        Self {
            lanes: lanes.into_iter().cloned().collect(),
            causes: open().map(|finding| finding.cause).collect(),
            tests: count_tests(still_broken(&Vec::from_iter(open()))),
            disabled: count_tests(open().filter(|finding| finding.standing == Standing::Disabled)),
            outages: issue.unsettled_outages().map(|outage| outage.lane.clone()).collect(),
            has_xpass: issue.has_xpass(),
            bad_runner: open().find_map(|finding| {
                if let Pattern::OnRunner(runner) = &finding.pattern { Some(runner.clone()) } else { None }
            }),
            clean_runs: open().map(|finding| finding.clean_runs).min().unwrap_or(0),
            culprit: issue.culprit().map(|(_, commit)| commit.clone()),
            search: search(),
            home: issue.home,
            quarantine: issue.quarantine.as_ref().map(|quarantine| quarantine.term.clone()),
        }
    }
}
