//! Lane issues: for a lane that has lost its coverage, or gone silent.

use super::home::{home, reopen};
use super::sameness::is_within_reopen_days;
use super::trunk::{Judged, Trunk};
use crate::judge::thresholds::{RUNS_WITHOUT_COVERAGE, UNUSUAL};
use crate::model::clock::days;
use crate::model::{Finding, Issue, IssueState, Lane, Outage, Pattern, Policy, Problem, Run, Sha, Standing, Symptom};
use hashbrown::HashMap;
use jiff::{SignedDuration, Timestamp};
use std::mem::discriminant;

/// Opens or closes the outage of a lane whose runs lack coverage.
pub(super) fn reconcile_coverage(issues: &mut Vec<Issue>, trunk: &Trunk<'_>, now: Timestamp) {
    let has_whole_runs = trunk.runs.iter().any(|judged| !judged.run.is_filtered());
    let speaks_for_lane = |judged: &&Judged<'_>| match judged.verdict.problems[..] {
        [Problem::MissingShards(_)] => has_waited(judged.run.time, trunk.policy, now),
        // It has an issue of its own.
        [Problem::BadRunner(_)] => false,
        _ => !(has_whole_runs && judged.run.is_filtered()),
    };
    let newest_first: Vec<&Judged<'_>> = trunk.runs.iter().rev().filter(speaks_for_lane).collect();
    let row_among = |is_counted: &dyn Fn(&Run) -> bool| {
        let counted = newest_first.iter().copied().filter(|judged| is_counted(judged.run));
        Vec::from_iter(counted.take_while(|judged| !judged.verdict.has_coverage()))
    };
    // The runs of other environments do not make up for one that is always cut short.
    let in_each = trunk.by_environment.iter().map(|own| row_among(&|run| own.iter().any(|other| other.id == run.id)));
    let mut rows = [row_among(&|_| true)].into_iter().chain(in_each);
    match &rows.find(|row| row.len() >= RUNS_WITHOUT_COVERAGE).unwrap_or_default()[..] {
        [] if newest_first.first().is_none_or(|latest| !latest.verdict.has_coverage()) => {}
        [] | [_]
            if issues
                .iter()
                .flat_map(Issue::unsettled_outages)
                .any(|held| trunk.dormant_runs.contains(&held.since.0)) => {}
        [] | [_] => end(issues, trunk.lane, trunk.branch, |symptom| matches!(symptom, Symptom::NoCoverage(_))),
        [latest, .., first] => {
            let tells_the_story = |finding: &Finding| {
                let began_with_it = finding.onset.first_bad.0 == first.run.id;
                trunk.has(&finding.onset)
                    && (&finding.standing, &finding.pattern) == (&Standing::Open, &Pattern::Always)
                    && (began_with_it || latest.verdict.first_victims.contains(&finding.test))
            };
            let told_in = issues.iter().rposition(|issue| issue.findings.iter().any(tells_the_story));
            let symptom = Symptom::NoCoverage(latest.verdict.problems[0].clone());
            begin(issues, outage(trunk.lane, trunk.branch, symptom, first.run), told_in, trunk.policy, now);
        }
    }
}

/// Opens or closes the outages of silent lanes. `lanes` has each one's latest runs on `branch`, by when they began.
pub fn reconcile_silence(
    issues: &mut Vec<Issue>,
    lanes: &[(&Lane, Vec<&Run>)],
    branch: &str,
    policy: &Policy,
    now: Timestamp,
) {
    let all_runs = || lanes.iter().flat_map(|(_, runs)| runs);
    let mut first_run_of: HashMap<&Sha, Timestamp> = HashMap::new();
    for run in all_runs() {
        first_run_of.entry(&run.commit).and_modify(|first| *first = run.time.min(*first)).or_insert(run.time);
    }
    let Some(newest) = all_runs().map(|run| run.time).max() else { return };
    let last_commit = first_run_of.into_values().filter(|first| has_waited(*first, policy, now)).max();
    for (lane, runs) in lanes {
        let Some(last) = runs.last() else { continue };
        let has_missed_a_commit = last_commit > Some(last.time);
        if has_missed_a_commit && newest.duration_since(last.time) >= longest_silence(runs, policy) {
            begin(issues, outage(lane, branch, Symptom::Silence, last), None, policy, now);
        } else {
            end(issues, lane, branch, |symptom| *symptom == Symptom::Silence);
        }
    }
}

/// A lane that runs once a week is not silent on the fourth day.
fn longest_silence(runs: &[&Run], policy: &Policy) -> SignedDuration {
    let mut gaps: Vec<SignedDuration> = runs.windows(2).map(|pair| pair[1].time.duration_since(pair[0].time)).collect();
    gaps.sort_unstable();
    let usual_gap = gaps.get(gaps.len().saturating_sub(1) / 2).copied().unwrap_or_default();
    days(policy.silent_days).max(i32::from(UNUSUAL) * usual_gap)
}

/// Whether a job that began then has had the time that a PR would give it.
fn has_waited(since: Timestamp, policy: &Policy, now: Timestamp) -> bool {
    now.duration_since(since) >= SignedDuration::from_mins(policy.lane_wait_minutes.into())
}

fn outage(lane: &Lane, branch: &str, symptom: Symptom, run: &Run) -> Outage {
    let (since, started) = ((run.id, run.commit.clone()), run.time);
    Outage { lane: lane.clone(), branch: branch.to_owned(), symptom, since, started, standing: Standing::Open }
}

fn is_same_trouble(a: &Outage, b: &Outage) -> bool {
    a.branch == b.branch && discriminant(&a.symptom) == discriminant(&b.symptom)
}

/// Puts an outage into the issue that tells of it, if any does: `told_in` is that of its first victim.
fn begin(issues: &mut Vec<Issue>, outage: Outage, told_in: Option<usize>, policy: &Policy, now: Timestamp) {
    let is_same = |held: &Outage| held.lane == outage.lane && is_same_trouble(held, &outage);
    if issues.iter().flat_map(|issue| &issue.outages).any(|held| is_same(held) && !held.standing.is_settled()) {
        return;
    }
    let is_to_reopen = |issue: &Issue| {
        issue.findings.is_empty()
            && issue.outages.iter().any(is_same)
            && matches!(issue.state, IssueState::Closed(at) if is_within_reopen_days(at, policy, now))
    };
    // One dead GPU takes all its suites with it, and one commit all its devices.
    let shares_cause = |held: &Outage| {
        !held.standing.is_settled()
            && is_same_trouble(held, &outage)
            && (held.lane.device == outage.lane.device || held.since.1 == outage.since.1)
    };
    let has_same_cause = |issue: &Issue| issue.findings.is_empty() && issue.outages.iter().any(shares_cause);
    let open_one = issues.iter().position(|issue| issue.is_open() && has_same_cause(issue));
    let known = told_in.or(open_one).or_else(|| issues.iter().rposition(is_to_reopen));
    let index = known.unwrap_or_else(|| home(issues, has_same_cause, policy, now));
    issues[index].outages.retain(|held| !is_same(held));
    issues[index].outages.push(outage);
    reopen(&mut issues[index], now);
}

fn end(issues: &mut [Issue], lane: &Lane, branch: &str, is_over: impl Fn(&Symptom) -> bool) {
    for outage in issues.iter_mut().flat_map(|issue| &mut issue.outages) {
        if outage.lane == *lane && outage.branch == branch && is_over(&outage.symptom) && !outage.standing.is_settled()
        {
            outage.standing = Standing::Fixed(Vec::new());
        }
    }
}
