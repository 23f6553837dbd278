//! Which runs to ask for. GPU time is scarce: nothing is asked for twice, and each thread has a budget.

use crate::model::{
    Ask, Cause, Environment, Issue, IssueState, Judgement, Lane, Progress, Request, Run, Settings, Sha, Standing,
};
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeSet;

const HOUR: SignedDuration = SignedDuration::from_hours(1);

#[derive(Debug, Default, PartialEq)]
pub struct Admission {
    pub granted: Vec<Request>,
    /// How many are under way already.
    pub repeated: usize,
    /// How many the budget does not cover, and when it next has room.
    pub over_budget: usize,
    pub room_at: Option<Timestamp>,
}

/// `wishes` are of one thread; `known` has that thread's requests and all open ones.
pub fn admit(wishes: Vec<Request>, known: &[Request], policy: &Settings, now: Timestamp) -> Admission {
    let mut admission = Admission::default();
    for wish in wishes {
        let all = || known.iter().chain(&admission.granted);
        let spent = all().filter(|it| {
            it.thread == wish.thread && it.created + HOUR > now && !matches!(it.progress, Progress::Refused(_))
        });
        let spent: Vec<Timestamp> = spent.map(|request| request.created).collect();
        if all().any(|it| it.reason == wish.reason || (it.is_open() && it.repeats(&wish))) {
            admission.repeated += 1;
        } else if spent.len() >= policy.retests_per_hour {
            admission.over_budget += 1;
            admission.room_at = spent.iter().min().map(|oldest| *oldest + HOUR);
        } else {
            admission.granted.push(wish);
        }
    }
    admission
}

/// A lane that a command can name, and what can be asked for it.
pub struct Candidate {
    pub lane: Lane,
    pub green: bool,
    pub again: Vec<Ask>,
    pub base: Option<Ask>,
}

#[derive(Debug, Default)]
pub struct Selection {
    pub asks: Vec<(Lane, Ask)>,
    /// Patterns that match no lane.
    pub unknown: Vec<String>,
    /// Lanes for which nothing can be started.
    pub unable: Vec<Lane>,
}

/// With no patterns, the lanes that are not green. One wrong pattern stops all: it may not be a command.
pub fn select(candidates: &[Candidate], base: bool, patterns: &[String]) -> Selection {
    let unknown = patterns.iter().filter(|pattern| !candidates.iter().any(|it| it.lane.goes_by(pattern)));
    let mut selection = Selection { unknown: unknown.cloned().collect(), ..Selection::default() };
    let named = |it: &&Candidate| {
        if patterns.is_empty() { !it.green } else { patterns.iter().any(|pattern| it.lane.goes_by(pattern)) }
    };
    for candidate in candidates.iter().filter(named).filter(|_| selection.unknown.is_empty()) {
        let asks = if base { candidate.base.as_slice() } else { &candidate.again };
        selection.unable.extend(asks.is_empty().then(|| candidate.lane.clone()));
        selection.asks.extend(asks.iter().map(|ask| (candidate.lane.clone(), ask.clone())));
    }
    selection
}

/// The job of each of a run's shards.
pub fn reruns(run: &Run) -> Vec<Ask> {
    run.parts.iter().filter_map(|part| part.job).map(|job| Ask::Rerun { job, commit: run.commit.clone() }).collect()
}

/// A control run of the base that a PR's run was tested on.
pub fn control(run: &Run, default_branch: &str, policy: &Settings) -> Option<Ask> {
    let branch = run.target.as_deref().filter(|branch| policy.tracks(branch, default_branch)).unwrap_or(default_branch);
    policy.control_workflow.as_ref()?;
    Some(Ask::Dispatch { commit: run.role.base()?.clone(), branch: branch.to_owned(), control: true })
}

/// The runs that would settle a PR's verdicts, each with the reason that makes it the only one.
pub fn needed<'a>(
    judgements: &'a [Judgement],
    default_branch: &str,
    policy: &Settings,
) -> Vec<(String, &'a Lane, Ask)> {
    let mut needed = Vec::new();
    for Judgement { lane, run, verdict, .. } in judgements {
        let (awaiting, decided): (Vec<_>, Vec<_>) = verdict.changes.iter().partition(|change| change.awaits_retest());
        if !awaiting.is_empty() {
            let reason =
                |shard: usize| format!("flake at {} on {lane}, shard {shard}, with {}", run.commit, run.environment);
            needed.extend(reruns(run).into_iter().enumerate().map(|(shard, ask)| (reason(shard), lane, ask)));
        }
        if let Some(base) =
            run.role.base().filter(|_| decided.iter().any(|change| change.cause() == Some(Cause::Unknown)))
        {
            let reason = unknown_cause(lane, base, &run.environment);
            needed.extend(control(run, default_branch, policy).map(|ask| (reason, lane, ask)));
        }
    }
    needed
}

/// A control run of the last good commit, for each open finding whose cause is unknown.
pub fn needed_on_trunk(issues: &[Issue], now: Timestamp) -> Vec<Request> {
    let open = issues.iter().filter(|issue| issue.state == IssueState::Open).flat_map(|issue| &issue.findings);
    let unknown = open.filter(|finding| finding.cause == Cause::Unknown && finding.standing == Standing::Open);
    let distinct: BTreeSet<_> =
        unknown.filter_map(|it| Some((&it.lane, &it.branch, &it.last_good.as_ref()?.1, &it.environment))).collect();
    let wish = |(lane, branch, good, environment): (&Lane, &String, &Sha, &Environment)| {
        let ask = Ask::Dispatch { commit: good.clone(), branch: branch.clone(), control: true };
        Request::new(unknown_cause(lane, good, environment), 0, lane.clone(), ask, now)
    };
    distinct.into_iter().map(wish).collect()
}

fn unknown_cause(lane: &Lane, old: &Sha, environment: &Environment) -> String {
    format!("unknown cause since {old} on {lane} with {environment}")
}
