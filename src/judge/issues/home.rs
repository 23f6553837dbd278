//! The issue that something new goes into.

use crate::model::{Issue, IssueState, Policy};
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
    let overflow = issues.iter().filter(|issue| today(issue) && !issue.overflow).count() >= policy.issues_per_day;
    issues.iter().position(|issue| overflow && issue.overflow && issue.is_open() && today(issue)).unwrap_or_else(|| {
        issues.push(Issue::new(now, overflow));
        issues.len() - 1
    })
}

/// An issue that a person has closed stays closed.
pub fn reopen(issue: &mut Issue) {
    if let IssueState::Closed(_) = issue.state {
        issue.state = IssueState::Open;
    }
}
