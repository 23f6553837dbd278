//! Whether two findings have one cause.

use crate::judge::thresholds::UNUSUAL;
use crate::model::clock::days;
use crate::model::{Cause, EnvironmentChange, Finding, Issue, IssueState, Kind, Pattern, Policy, Standing, signature};
use jiff::Timestamp;

/// Whether `finding` shares its branch, kind and origin with the issue's upheld findings. False if it has none.
pub fn belongs(finding: &Finding, issue: &Issue) -> bool {
    let mut members: Vec<&Finding> = issue.findings.iter().filter(|member| member.standing.is_upheld()).collect();
    match finding.pattern {
        Pattern::OnRunner(_) => return members.iter().any(|member| member.pattern == finding.pattern),
        Pattern::Flaky(_) => {
            return members.iter().any(|member| member.cause == Cause::Flaky && member.name == finding.name);
        }
        Pattern::Always => members.dedup_by(|a, b| same_origin(a, b)),
    }
    let is_kin = |member: &&Finding| (&member.onset.branch, member.kind) == (&finding.onset.branch, finding.kind);
    let by_environment = members.iter().all(|member| same_environment_change(member, finding));
    let by_commits = members.iter().all(|member| ranges_overlap(member, finding));
    !members.is_empty()
        && members.iter().all(is_kin)
        && (by_environment || (by_commits && is_one_break(finding, issue)))
}

/// The range of a lane that seldom runs overlaps those of many breaks. So more must agree: the test, its message, or
/// most of the range.
fn is_one_break(finding: &Finding, issue: &Issue) -> bool {
    issue.findings.iter().filter(|member| member.standing.is_upheld()).any(|member| {
        let [own, other] = [finding, member].map(|one| one.onset.range.len());
        member.name == finding.name
            || (member.signature == finding.signature && !finding.signature.is_empty())
            || own.max(other) <= usize::from(UNUSUAL) * own.min(other)
    })
}

/// Whether `finding` is the return of `held`, which no longer keeps `issue` open.
pub fn has_come_back(finding: &Finding, issue: &Issue, held: &Finding, policy: &Policy, now: Timestamp) -> bool {
    let is_recent = match issue.state {
        // What keeps an old issue open may be another test.
        IssueState::Open => is_within_reopen_days(issue.opened, policy, now),
        // A person has closed it knowing that it fails.
        IssueState::ClosedByPerson(_) if !held.standing.is_settled() => true,
        IssueState::Closed(at) | IssueState::ClosedByPerson(at) => is_within_reopen_days(at, policy, now),
    };
    // The excerpt serves a finding whose signature an earlier release has made.
    let is_alike = || {
        held.signature == finding.signature
            || (!held.excerpt.is_empty() && signature(&held.excerpt) == finding.signature)
    };
    let is_same_start = held.onset.first_bad.1 == finding.onset.first_bad.1;
    // A bad runner has one issue, whichever ones its failures were in before.
    let has_other_home =
        matches!(finding.pattern, Pattern::OnRunner(_)) && matches!(held.standing, Standing::Disproved(_));
    // A slowdown has no message to be alike in, so one from another commit has another cause.
    let is_return = is_recent && finding.kind != Kind::Slower && is_alike();
    held.kind == finding.kind && !has_other_home && (is_same_start || is_return)
}

/// Whether the return of its trouble reopens an issue.
pub fn is_within_reopen_days(closed: Timestamp, policy: &Policy, now: Timestamp) -> bool {
    now.duration_since(closed) <= days(policy.reopen_days)
}

/// Both came from one comparison of two runs, with one result.
pub fn same_origin(a: &Finding, b: &Finding) -> bool {
    (&a.onset.first_bad, &a.onset.last_good, a.kind, a.cause)
        == (&b.onset.first_bad, &b.onset.last_good, b.kind, b.cause)
        && a.lapsed_expectation == b.lapsed_expectation
        && a.onset.narrowing == b.onset.narrowing
}

/// Whether a search has shown the two to have different culprits.
pub fn have_parted(a: &Finding, b: &Finding) -> bool {
    let is_narrowed =
        |finding: &Finding| finding.onset.narrowing.is_some() && matches!(finding.cause, Cause::Code | Cause::Both);
    is_narrowed(a) && is_narrowed(b) && !ranges_overlap(a, b)
}

fn same_environment_change(a: &Finding, b: &Finding) -> bool {
    match (a.cause, b.cause) {
        (Cause::Expectation, Cause::Expectation) => a.lapsed_expectation == b.lapsed_expectation,
        (Cause::Environment | Cause::Unknown, Cause::Environment | Cause::Unknown) => {
            // The runners of a pool can come from different versions.
            let leads_to_same = |change: &EnvironmentChange| {
                b.onset
                    .environment_changes
                    .iter()
                    .any(|other| (&other.key, &other.after) == (&change.key, &change.after))
            };
            a.onset.environment_changes.iter().any(leads_to_same)
        }
        _ => false,
    }
}

fn ranges_overlap(a: &Finding, b: &Finding) -> bool {
    let by_code = |finding: &Finding| matches!(finding.cause, Cause::Code | Cause::Both | Cause::Unknown);
    if !by_code(a) || !by_code(b) {
        return false;
    }
    let (good_a, good_b) = (a.onset.good_commit(), b.onset.good_commit());
    if a.onset.range.iter().any(|commit| b.onset.range.contains(commit)) || (good_a.is_some() && good_a == good_b) {
        return true;
    }
    // Times stand in for ancestry that no upload has told.
    let adjacent = good_a == Some(b.onset.bad_commit()) || good_b == Some(a.onset.bad_commit());
    !adjacent && a.onset.period.zip(b.onset.period).is_some_and(|(a, b)| a.0 < b.1 && b.0 < a.1)
}
