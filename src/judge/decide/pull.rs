//! A PR's result as a whole: which runs speak for it, and what they add up to.

use crate::judge::runs::environment::EnvironmentIds;
use crate::judge::runs::timeline::Timeline;
use crate::model::{Cause, Note, QuarantineTerm, Reason, Status};

use crate::model::{Change, Conclusion, Judgement, Kind, Lane, LaneId, Policy, Run, RunId, Sha, Verdict, Warning};
use std::collections::{BTreeMap, BTreeSet};

/// The PR's newest commit with results.
/// `heads` are its pushes in order, as far as GitHub has told; they outrank what the runs say.
pub fn newest_commit<'a>(runs: &'a [(LaneId, Run)], heads: &'a [Sha]) -> Option<&'a Sha> {
    let by_github = heads.iter().rfind(|head| runs.iter().any(|(_, run)| run.commit == **head));
    by_github.or_else(|| Timeline::new(runs.iter().map(|(_, run)| run), &[]).tip(None).map(|run| &run.commit))
}

/// For each lane at `commit`, the latest run in each environment. Shards on unequal hosts keep theirs.
pub fn deciding<'a>(runs: &'a [(LaneId, Run)], commit: &Sha, policy: &Policy) -> Vec<(LaneId, &'a Run)> {
    let mut at_commit: Vec<&(LaneId, Run)> = runs.iter().filter(|(_, run)| run.commit == *commit).collect();
    at_commit.sort_by_key(|(_, run)| run.order_in_commit());
    // A run on a newer base replaces only the run in its own environment: a failure elsewhere stands.
    let same = EnvironmentIds::new(policy);
    let environments = |run: &Run| {
        let own = same.id(&run.environment);
        let shards = run.parts.iter().filter_map(|part| Some((part.shard.index, same.id(part.environment.as_ref()?))));
        (own, Vec::from_iter(shards.filter(|(_, environment)| *environment != own)))
    };
    let latest: BTreeMap<_, &Run> =
        at_commit.into_iter().map(|(lane, run)| ((*lane, environments(run)), run)).collect();
    latest.into_iter().map(|((lane, _), run)| (lane, run)).collect()
}

/// Whether an attempt that was only cancelled, cut short or hit by an incident has been made up for by a later one
/// that is clean. `judged` are the lane's deciding runs, and `attempts` all its runs of the commit.
pub fn is_made_up_for(
    (run, verdict): (&Run, &Verdict),
    judged: &[(&Run, &Verdict)],
    attempts: &[&Run],
    policy: &Policy,
) -> bool {
    let is_same_attempt = |other: &Run| (other.workflow_run, other.attempt) == (run.workflow_run, run.attempt);
    // In a matrix of environments, a job stands in for none of the others.
    let is_other_job = |later: &Run| {
        let is_in_its_environment =
            |other: &Run| policy.soft_environment.same_environment(&other.environment, &later.environment);
        attempts.iter().any(|other| is_same_attempt(other) && is_in_its_environment(other))
    };
    let makes_up = |(later, verdict): &(&Run, &Verdict)| {
        verdict.conclusion == Conclusion::Success
            && later.order_in_commit() > run.order_in_commit()
            && !later.is_filtered()
            && !is_other_job(later)
    };
    // A bad runner may hide a real failure among its own, and others have its environment.
    let needs_own_environment = |change: &Change| {
        let is_on_bad_runner =
            change.evidence.as_ref().is_some_and(|evidence| matches!(evidence.reason, Reason::OnBadRunner(_)));
        change.awaits_retest() || (is_on_bad_runner && !change.before.is_some_and(Status::is_failing))
    };
    verdict.conclusion == Conclusion::Incomplete
        && !verdict.changes.iter().any(needs_own_environment)
        && judged.iter().any(makes_up)
}

/// Every lane's verdict on one commit.
pub struct Pull<'a> {
    pub judgements: &'a [Judgement],
    /// Lanes, or patterns of lanes, that must report and have not.
    pub awaited: Vec<String>,
    /// The wait for them is over.
    pub overdue: bool,
    pub policy: &'a Policy,
}

/// How many tests a PR loses, marks XFAIL, loosens and slows, and how many expectations it adds.
#[derive(Debug, Default, PartialEq)]
pub struct Concessions {
    pub lost: usize,
    pub marked: usize,
    pub loosened: usize,
    /// Within the limit, or with a person's consent.
    pub slowed: usize,
    pub added_expectations: usize,
}

impl<'a> Pull<'a> {
    /// `unsettled` are lanes that ran on an earlier push, and are awaited on this one.
    pub fn new(judgements: &'a [Judgement], unsettled: Vec<String>, overdue: bool, policy: &'a Policy) -> Self {
        let missing = |pattern: &&String| !judgements.iter().any(|judgement| judgement.lane.matches(pattern));
        let awaited: BTreeSet<String> =
            policy.required_lanes.iter().filter(missing).cloned().chain(unsettled).collect();
        Self { judgements, awaited: awaited.into_iter().collect(), overdue, policy }
    }

    /// The judgements of the lanes that are not advisory.
    pub fn binding(&self) -> impl Iterator<Item = &'a Judgement> {
        self.judgements.iter().filter(|judgement| !self.policy.is_advisory(&judgement.lane))
    }

    /// The lanes that are incomplete because trunk is, each with the trunk run that shows it.
    pub fn broken_on_trunk(&self) -> impl Iterator<Item = (&'a Lane, RunId)> {
        let incomplete =
            self.judgements.iter().filter(|judgement| judgement.verdict.conclusion == Conclusion::Incomplete);
        incomplete.filter_map(|judgement| Some((&judgement.lane, judgement.verdict.broken_trunk_run()?)))
    }

    /// Whether running the lanes that are not green again cannot help.
    pub fn only_inherits_outages(&self) -> bool {
        let not_green =
            self.judgements.iter().filter(|judgement| judgement.verdict.conclusion != Conclusion::Success).count();
        not_green > 0 && self.awaited.is_empty() && self.broken_on_trunk().count() == not_green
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
    pub fn count_tests(&self, among: impl Iterator<Item = &'a Judgement>, wanted: impl Fn(&Change) -> bool) -> usize {
        let changes =
            among.flat_map(|judgement| judgement.verdict.changes.iter().map(move |change| (judgement, change)));
        changes
            .filter(|(_, change)| wanted(change))
            .map(|(judgement, change)| (&judgement.lane.suite, judgement.name(change.test)))
            .collect::<BTreeSet<_>>()
            .len()
    }

    /// The quarantines that cover some of its failures: each with a lane, and how many there.
    pub fn quarantines(&self) -> impl Iterator<Item = (&'a QuarantineTerm, &'a Lane, usize)> {
        self.judgements.iter().flat_map(|judgement| {
            judgement.verdict.notes.iter().filter_map(|note| match note {
                Note::Quarantine { term, tests } => Some((term, &judgement.lane, *tests)),
                _ => None,
            })
        })
    }

    /// The expectations that the PR adds, on any lane.
    pub fn added_expectations(&self) -> BTreeSet<&'a str> {
        self.judgements.iter().flat_map(|judgement| &judgement.verdict.added_expectations).map(String::as_str).collect()
    }

    /// The ways in which the PR asks less of the code than trunk does.
    pub fn concessions(&self) -> Concessions {
        let tests = |kind: Kind| self.count_tests(self.judgements.iter(), |change| change.kind == kind);
        Concessions {
            lost: tests(Kind::Lost),
            marked: tests(Kind::Marked),
            loosened: tests(Kind::Loosened),
            slowed: self.count_tests(self.judgements.iter(), |change| {
                change.kind == Kind::Slower && change.cause() == Some(Cause::Code) && !change.blocks()
            }),
            added_expectations: self.added_expectations().len(),
        }
    }

    /// Whether there is something to say that a green check would hide.
    pub fn needs_comment(&self) -> bool {
        // A quarter of all PRs have some suspect, so only one that no noise explains is worth a comment.
        let is_far_slower = |change: &Change| {
            let least = change.speed().and_then(|speed| speed.interval).map(|[low, _]| low.ln());
            least.is_some_and(|least| least >= self.policy.slower_limit())
        };
        let eventful = |judgement: &Judgement| {
            judgement.verdict.conclusion != Conclusion::Success
                || judgement.verdict.changes.iter().any(Change::is_quarantined)
                || judgement.verdict.changes.iter().any(is_far_slower)
                || judgement.run.warnings.iter().any(|warning| matches!(warning, Warning::BrokenSettings { .. }))
        };
        self.judgements.iter().any(eventful)
            || self.concessions() != Concessions::default()
            || self.conclusion() == Some(Conclusion::Incomplete)
    }
}
