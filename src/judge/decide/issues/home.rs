//! The issue that something new goes into.

use super::sameness::{belongs, same_origin};
use crate::model::clock::days;
use crate::model::{Finding, Issue, IssueState, Policy};
use jiff::Timestamp;

/// The open issue that has the same cause, or else a new one, or else the day's overflow.
pub fn home(
    issues: &mut Vec<Issue>,
    has_same_cause: impl Fn(&Issue) -> bool,
    policy: &Policy,
    now: Timestamp,
) -> usize {
    if let Some(index) = open_issue(issues, has_same_cause) {
        return index;
    }
    let overflow = is_day_full(issues, policy, now);
    let is_overflow = |issue: &Issue| overflow && issue.overflow && issue.is_open() && is_of_today(issue, now);
    issues.iter().position(is_overflow).unwrap_or_else(|| {
        issues.push(Issue::new(now, overflow));
        issues.len() - 1
    })
}

/// Adds closed issues for findings that were fixed while the queue was behind, as far as the day's cap goes.
pub fn add_unannounced<'a>(
    issues: &mut Vec<Issue>,
    fixed: impl Iterator<Item = &'a Finding>,
    policy: &Policy,
    now: Timestamp,
) {
    let room = policy.issues_per_day.saturating_sub(issues.iter().filter(|issue| is_of_today(issue, now)).count());
    let mut added: Vec<Issue> = Vec::new();
    for finding in fixed.cloned() {
        if let Some(issue) = added.iter_mut().find(|issue| same_origin(&issue.findings[0], &finding)) {
            issue.findings.push(finding);
        } else if added.len() < room {
            added.push(Issue { state: IssueState::Closed(now), findings: vec![finding], ..Issue::new(now, false) });
        }
    }
    issues.extend(added);
}

/// An unannounced issue would be new on GitHub, so it opens only where a new one would.
pub fn may_reopen(issue: &Issue, finding: &Finding, issues: &[Issue], policy: &Policy, now: Timestamp) -> bool {
    !is_unannounced(issue)
        || (!is_day_full(issues, policy, now) && open_issue(issues, |open| belongs(finding, open)).is_none())
}

/// An issue that a person has closed stays closed.
pub fn reopen(issue: &mut Issue, now: Timestamp) {
    if is_unannounced(issue) {
        issue.opened = now;
    }
    if let IssueState::Closed(_) = issue.state {
        issue.state = IssueState::Open;
    }
}

fn open_issue(issues: &[Issue], has_same_cause: impl Fn(&Issue) -> bool) -> Option<usize> {
    issues.iter().position(|issue| issue.is_open() && !issue.overflow && has_same_cause(issue))
}

fn is_day_full(issues: &[Issue], policy: &Policy, now: Timestamp) -> bool {
    let counts = |issue: &&Issue| is_of_today(issue, now) && !issue.overflow && !is_unannounced(issue);
    issues.iter().filter(counts).count() >= policy.issues_per_day
}

fn is_of_today(issue: &Issue, now: Timestamp) -> bool {
    now.duration_since(issue.opened) < days(1)
}

/// It was closed from the start, so GitHub has not been told of it.
fn is_unannounced(issue: &Issue) -> bool {
    issue.state == IssueState::Closed(issue.opened)
}
