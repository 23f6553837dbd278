//! Which runs to ask for. GPU time is scarce: nothing is asked for twice, and each thread has a budget.

use crate::judge::thresholds::PATIENCE;
use crate::model::{
    Ask, Cause, Environment, Issue, Judgement, Lane, Onset, Policy, Progress, Request, RequestKey, Run, Sha, Standing,
    Thread,
};
use jiff::{SignedDuration, Timestamp};

const HOUR: SignedDuration = SignedDuration::from_hours(1);

/// Which of the runs that were asked for become requests, and why the others do not.
#[derive(Debug, Default, PartialEq)]
pub struct Admission {
    pub granted: Vec<Request>,
    /// How many are under way already.
    pub under_way: usize,
    /// How many the budget does not cover, and when it next has room.
    pub over_budget: usize,
    pub room_at: Option<Timestamp>,
}

/// `wanted` are of one thread; `known` has that thread's requests and all open ones.
pub fn admit(wanted: Vec<Request>, known: &[Request], policy: &Policy, now: Timestamp) -> Admission {
    let mut admission = Admission::default();
    for request in wanted {
        let all = || known.iter().chain(&admission.granted);
        let spent = all().filter(|other| {
            other.thread == request.thread
                && other.created + HOUR > now
                && !matches!(other.progress, Progress::Refused(_))
        });
        let spent: Vec<Timestamp> = spent.map(|request| request.created).collect();
        if all().any(|other| other.key == request.key || (other.is_open() && other.repeats(&request))) {
            admission.under_way += 1;
        } else if spent.len() >= policy.retests_per_hour {
            admission.over_budget += 1;
            admission.room_at = spent.iter().min().map(|oldest| *oldest + HOUR);
        } else {
            admission.granted.push(request);
        }
    }
    admission
}

/// Leaves out the control runs that a fork's PR would start beyond its share. They run on trunk's GPUs, and a stranger
/// can make up any cause for one. `spent` are the last day's requests on all of its author's PRs.
pub fn limit_for_fork(wanted: &mut Vec<Request>, spent: &[Request]) {
    const FOR_A_PR: usize = 1;
    const FOR_AN_AUTHOR: usize = 3;
    let is_control_run = |request: &Request| matches!(request.key, RequestKey::UnknownCause { .. });
    let mut threads =
        Vec::from_iter(spent.iter().filter(|request| is_control_run(request)).map(|request| request.thread));
    wanted.retain(|request| {
        let has_room = threads.len() < FOR_AN_AUTHOR
            && threads.iter().filter(|thread| **thread == request.thread).count() < FOR_A_PR;
        threads.extend((has_room && is_control_run(request)).then_some(request.thread));
        has_room || !is_control_run(request)
    });
}

/// A lane that a command can name, and what can be asked for it.
pub struct Candidate {
    pub lane: Lane,
    pub green: bool,
    pub again: Vec<Ask>,
    pub base: Option<Ask>,
    pub search: Option<Ask>,
}

/// What a command asks of a lane.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Wanted {
    Again,
    Base,
    Search,
}

/// The runs to ask for, and what could not be asked for.
#[derive(Debug, Default)]
pub struct Selection {
    pub asks: Vec<(Lane, Ask)>,
    /// Patterns that match no lane.
    pub unknown: Vec<String>,
    /// Lanes for which nothing can be started.
    pub unable: Vec<Lane>,
}

/// With no patterns, the lanes that are not green. One wrong pattern stops all: it may not be a command.
pub fn select(candidates: &[Candidate], wanted: Wanted, patterns: &[String]) -> Selection {
    let unknown = patterns.iter().filter(|pattern| !candidates.iter().any(|other| other.lane.goes_by(pattern)));
    let mut selection = Selection { unknown: unknown.cloned().collect(), ..Selection::default() };
    let named = |other: &&Candidate| {
        if patterns.is_empty() { !other.green } else { patterns.iter().any(|pattern| other.lane.goes_by(pattern)) }
    };
    if selection.unknown.is_empty() {
        for candidate in candidates.iter().filter(named) {
            let asks = match wanted {
                Wanted::Again => &candidate.again,
                Wanted::Base => candidate.base.as_slice(),
                Wanted::Search => candidate.search.as_slice(),
            };
            selection.unable.extend(asks.is_empty().then(|| candidate.lane.clone()));
            selection.asks.extend(asks.iter().map(|ask| (candidate.lane.clone(), ask.clone())));
        }
    }
    // The lanes of an issue have one cause, so one search does for all.
    if wanted == Wanted::Search && patterns.is_empty() && !selection.asks.is_empty() {
        selection.asks.truncate(1);
        selection.unable.clear();
    }
    selection
}

/// The job of each of a run's shards.
pub fn reruns(run: &Run) -> Vec<Ask> {
    run.jobs().map(|job| Ask::Rerun { job, commit: run.commit.clone() }).collect()
}

/// The control workflow at a trunk commit, in an environment. `None` if the policy names no workflow.
pub fn dispatch(commit: &Sha, branch: &str, control: bool, environment: &Environment, policy: &Policy) -> Option<Ask> {
    policy.control_workflow.as_ref()?;
    let (commit, branch, inputs) = (commit.clone(), branch.to_owned(), policy.inputs_for(environment));
    Some(Ask::Dispatch { commit, branch, control, inputs, search: None })
}

/// A control run of the base that a PR's run was tested on.
pub fn control(run: &Run, default_branch: &str, policy: &Policy) -> Option<Ask> {
    let branch = run.target.as_deref().filter(|branch| policy.tracks(branch, default_branch)).unwrap_or(default_branch);
    dispatch(run.role.base()?, branch, true, &run.environment, policy)
}

/// A search of an onset's range.
pub fn search(onset: &Onset, policy: &Policy) -> Option<Ask> {
    Some(dispatch(onset.good_commit()?, &onset.branch, true, &onset.environment, policy)?.searching(onset.first_bad.0))
}

/// The runs that would settle a PR's verdicts, each with the key that makes it the only one.
pub fn needed<'a>(
    judgements: &'a [Judgement],
    default_branch: &str,
    policy: &Policy,
) -> Vec<(RequestKey, &'a Lane, Ask)> {
    let mut needed = Vec::new();
    for Judgement { lane, run, verdict, .. } in judgements {
        let (awaiting, decided): (Vec<_>, Vec<_>) = verdict.changes.iter().partition(|change| change.awaits_retest());
        // A retest can land in another environment, and then settles nothing in this one.
        let latest = judgements
            .iter()
            .filter(|other| other.lane == *lane)
            .map(|other| &other.run)
            .max_by_key(|run| run.order_in_commit())
            .unwrap_or(run);
        if !awaiting.is_empty() && latest.attempt < PATIENCE {
            let (lane_key, commit) = (|| lane.clone(), || run.commit.clone());
            let key = |job: usize| match latest.attempt {
                1 => {
                    RequestKey::Flake { lane: lane_key(), commit: commit(), environment: run.environment.clone(), job }
                }
                _ => RequestKey::FlakeAgain { lane: lane_key(), commit: commit(), job, after: latest.id },
            };
            needed.extend(reruns(run).into_iter().enumerate().map(|(job, ask)| (key(job), lane, ask)));
        }
        if let Some(base) =
            if decided.iter().any(|change| change.cause() == Some(Cause::Unknown) && !change.is_quarantined()) {
                run.role.base()
            } else {
                None
            }
        {
            let key = unknown_cause(lane, base, &run.environment);
            needed.extend(control(run, default_branch, policy).map(|ask| (key, lane, ask)));
        }
    }
    needed
}

/// For each open issue a search, if the policy asks for it and the issue has a range. Otherwise a control run of the
/// last good commit, for each finding whose cause is unknown.
pub fn needed_on_trunk(issues: &[Issue], policy: &Policy, now: Timestamp) -> Vec<Request> {
    let mut needed = Vec::new();
    let request =
        |key: RequestKey, onset: &Onset, ask: Ask| Request::new(key, Thread::Trunk, onset.lane.clone(), ask, now);
    for issue in issues.iter().filter(|issue| issue.is_open()) {
        let open = || issue.findings.iter().filter(|finding| finding.standing == Standing::Open);
        let by_code = || open().filter(|finding| matches!(finding.cause, Cause::Code | Cause::Both | Cause::Unknown));
        let narrowest = by_code().map(|finding| &*finding.onset).min_by_key(|onset| onset.range.len());
        if let Some(onset) =
            narrowest.filter(|onset| policy.bisect && !onset.range.is_empty() && issue.culprit().is_none())
        {
            let is_searched = onset.narrowing.as_ref().is_some_and(|part| part.trials > 0);
            let ask = if is_searched { None } else { search(onset, policy) };
            needed.extend(ask.map(|ask| request(RequestKey::Search(onset.first_bad.0), onset, ask)));
            continue;
        }
        let mut unknown =
            Vec::from_iter(open().filter(|finding| finding.cause == Cause::Unknown).map(|finding| &*finding.onset));
        unknown.dedup();
        for (onset, (_, good)) in unknown.into_iter().filter_map(|onset| Some((onset, onset.last_good.as_ref()?))) {
            let ask = dispatch(good, &onset.branch, true, &onset.environment, policy);
            needed.extend(ask.map(|ask| request(unknown_cause(&onset.lane, good, &onset.environment), onset, ask)));
        }
    }
    needed
}

fn unknown_cause(lane: &Lane, old: &Sha, environment: &Environment) -> RequestKey {
    RequestKey::UnknownCause { lane: lane.clone(), commit: old.clone(), environment: environment.clone() }
}
