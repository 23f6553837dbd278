//! The issue that something new goes into.

use super::sameness::same_origin;
use crate::model::{Finding, Issue, IssueState, Policy};
use jiff::{SignedDuration, Timestamp};

/// The open issue that has the same cause, or else a new one, or else the day's overflow.
pub fn home(
    issues: &mut Vec<Issue>,
    has_same_cause: impl Fn(&Issue) -> bool,
    policy: &Policy,
    now: Timestamp,
) -> usize {
    if let Some(index) = issues.iter().position(|issue| issue.is_open() && !issue.overflow && has_same_cause(issue)) {
        return index;
    }
    let today = |issue: &Issue| now.duration_since(issue.opened) < SignedDuration::from_hours(24);
    let counts = |issue: &&Issue| today(issue) && !issue.overflow && issue.state != IssueState::Closed(issue.opened);
    let overflow = issues.iter().filter(counts).count() >= policy.issues_per_day;
    issues.iter().position(|issue| overflow && issue.overflow && issue.is_open() && today(issue)).unwrap_or_else(|| {
        issues.push(Issue::new(now, overflow));
        issues.len() - 1
    })
}

/// The record of findings that were fixed while the queue was behind. It reaches GitHub only if one comes back.
pub fn closed_issues<'a>(fixed: impl Iterator<Item = &'a Finding>, now: Timestamp) -> Vec<Issue> {
    let mut issues: Vec<Issue> = Vec::new();
    for finding in fixed.cloned() {
        match issues.iter_mut().find(|issue| same_origin(&issue.findings[0], &finding)) {
            Some(issue) => issue.findings.push(finding),
            None => {
                issues.push(Issue { state: IssueState::Closed(now), findings: vec![finding], ..Issue::new(now, false) })
            }
        }
    }
    issues
}

/// An issue that a person has closed stays closed.
pub fn reopen(issue: &mut Issue) {
    if let IssueState::Closed(_) = issue.state {
        issue.state = IssueState::Open;
    }
}
