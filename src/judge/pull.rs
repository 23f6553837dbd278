//! A PR's result as a whole: which runs speak for it, and what they add up to.

use super::Timeline;
use crate::model::text::count;
use crate::model::{Cause, Change, Conclusion, Judgement, Kind, LaneId, Run, Settings, Sha};
use std::collections::{BTreeMap, BTreeSet};

/// The PR's newest commit with results.
/// `heads` are its pushes in order, as far as GitHub has told; they outrank what the runs say.
pub fn newest_commit<'a>(runs: &'a [(LaneId, Run)], heads: &'a [Sha]) -> Option<&'a Sha> {
    let by_github = heads.iter().rfind(|head| runs.iter().any(|(_, run)| run.commit == **head));
    by_github.or_else(|| Timeline::new(runs.iter().map(|(_, run)| run), &[]).runs().last().map(|run| &run.commit))
}

/// For each lane at `commit`, the latest run in each environment.
pub fn deciding<'a>(runs: &'a [(LaneId, Run)], commit: &Sha) -> Vec<(LaneId, &'a Run)> {
    let mut at_commit: Vec<&(LaneId, Run)> = runs.iter().filter(|(_, run)| run.commit == *commit).collect();
    at_commit.sort_by_key(|(_, run)| run.turn());
    // A run on a newer base replaces only the run in its own environment: a failure elsewhere stands.
    let latest: BTreeMap<_, &Run> = at_commit.into_iter().map(|(lane, run)| ((*lane, &run.environment), run)).collect();
    latest.into_iter().map(|((lane, _), run)| (lane, run)).collect()
}

/// Every lane's verdict on one commit.
pub struct Pull<'a> {
    pub judgements: &'a [Judgement],
    /// Lanes, or patterns of lanes, that must report and have not.
    pub awaited: Vec<String>,
    /// The wait for them is over.
    pub overdue: bool,
    pub policy: &'a Settings,
}

impl<'a> Pull<'a> {
    /// `unsettled` are lanes that were not green on an earlier push and have not run on this one.
    pub fn new(judgements: &'a [Judgement], unsettled: Vec<String>, overdue: bool, policy: &'a Settings) -> Self {
        let missing = |pattern: &&String| !judgements.iter().any(|judgement| judgement.lane.matches(pattern));
        let awaited: BTreeSet<String> =
            policy.required_lanes.iter().filter(missing).cloned().chain(unsettled).collect();
        Self { judgements, awaited: awaited.into_iter().collect(), overdue, policy }
    }

    fn binding(&self) -> impl Iterator<Item = &'a Judgement> {
        self.judgements.iter().filter(|judgement| !self.policy.is_advisory(&judgement.lane))
    }

    /// `None` while lanes are awaited and none has failed.
    pub fn conclusion(&self) -> Option<Conclusion> {
        let worst = self.binding().map(|judgement| judgement.verdict.conclusion).max().unwrap_or(Conclusion::Success);
        if worst == Conclusion::Failure || self.awaited.is_empty() {
            return Some(worst);
        }
        self.overdue.then_some(Conclusion::Incomplete)
    }

    /// How many tests have a change that is `wanted`, on any number of lanes.
    fn tests(&self, among: impl Iterator<Item = &'a Judgement>, wanted: impl Fn(&Change) -> bool) -> usize {
        let changes =
            among.flat_map(|judgement| judgement.verdict.changes.iter().map(move |change| (judgement, change)));
        changes
            .filter(|(_, change)| wanted(change))
            .map(|(judgement, change)| (&judgement.lane.suite, judgement.name(change.test)))
            .collect::<BTreeSet<_>>()
            .len()
    }

    pub fn added_expectations(&self) -> BTreeSet<&'a str> {
        self.judgements.iter().flat_map(|judgement| &judgement.verdict.added_expectations).map(String::as_str).collect()
    }

    /// The ways in which the PR asks less of the code than trunk does.
    fn concessions(&self) -> Vec<String> {
        let of = |kind: Kind| self.tests(self.judgements.iter(), |change| change.kind == kind);
        let found = [
            ("loses", of(Kind::Lost), "test", ""),
            ("marks", of(Kind::Marked), "test", " XFAIL"),
            ("loosens", of(Kind::Loosened), "limit", ""),
            ("adds", self.added_expectations().len(), "expectation", ""),
        ];
        found
            .iter()
            .filter(|(_, n, ..)| *n > 0)
            .map(|(verb, n, noun, rest)| format!("{verb} {}{rest}", count(*n, noun)))
            .collect()
    }

    /// Whether there is something to say that a green check would hide.
    pub fn needs_comment(&self) -> bool {
        let eventful = |judgement: &Judgement| {
            judgement.verdict.conclusion != Conclusion::Success
                || judgement.run.warnings.iter().any(|warning| warning.starts_with(Settings::PATH))
        };
        self.judgements.iter().any(eventful)
            || !self.concessions().is_empty()
            || self.conclusion() == Some(Conclusion::Incomplete)
    }

    /// The result in one sentence, with no untrusted text. `subject` is "This PR" or the like.
    pub fn answer(&self, subject: &str) -> String {
        let lanes = |wanted: Conclusion| {
            self.binding().filter(|j| j.verdict.conclusion == wanted).map(|j| &j.lane).collect::<BTreeSet<_>>().len()
        };
        let all = count(
            self.judgements.iter().map(|judgement| &judgement.lane).collect::<BTreeSet<_>>().len() + self.awaited.len(),
            "lane",
        );
        let mut answer = match self.conclusion() {
            Some(Conclusion::Failure) => {
                format!("{}, on {} of {all}.", self.blame(subject), lanes(Conclusion::Failure))
            }
            Some(Conclusion::Incomplete) => {
                format!("No verdict: {} of {all} incomplete.", lanes(Conclusion::Incomplete) + self.awaited.len())
            }
            Some(Conclusion::Success) if self.binding().count() < self.judgements.len() => {
                format!("{subject} breaks nothing on the lanes that block.")
            }
            Some(Conclusion::Success) => format!("{subject} breaks nothing on {all}."),
            None => format!("No verdict yet: waiting for {} of {all}.", self.awaited.len()),
        };
        let concessions = self.concessions();
        if !concessions.is_empty() {
            answer += &format!(" It {}.", concessions.join(", "));
        }
        answer
    }

    fn blame(&self, subject: &str) -> String {
        let tally = |unknown: bool| {
            let counted = [Kind::NewFail, Kind::NewXpass].map(|kind| {
                let wanted = |change: &Change| {
                    change.kind == kind && change.blocks() && (change.cause() == Some(Cause::Unknown)) == unknown
                };
                (self.tests(self.binding(), wanted), kind.label())
            });
            counted
                .iter()
                .filter(|(n, _)| *n > 0)
                .map(|(n, label)| format!("{n} {label}"))
                .collect::<Vec<String>>()
                .join(" and ")
        };
        match (tally(false), tally(true)) {
            (known, unknown) if unknown.is_empty() => format!("{subject} brings {known}"),
            (known, unknown) if known.is_empty() => format!("{unknown} of unknown cause"),
            (known, unknown) => format!("{subject} brings {known}, beside {unknown} of unknown cause"),
        }
    }
}
