//! What an issue and a check say of a quarantine.

use crate::github::markdown::code;
use crate::model::text::count;
use crate::model::{Issue, QuarantineTerm, count_tests};
use std::collections::BTreeSet;

/// For the issue itself, and as the answer to the command.
pub fn notice(issue: &Issue) -> Option<String> {
    let QuarantineTerm { by, until, .. } = &issue.quarantine.as_ref()?.term;
    let covered = Vec::from_iter(issue.quarantined_findings());
    let lanes = BTreeSet::from_iter(covered.iter().map(|finding| &finding.onset.lane));
    let open = issue.unsettled_findings().count();
    let later = if open > covered.len() { " What has joined the issue since is not covered." } else { "" };
    Some(format!(
        "**Quarantined until {until}** by {}: the failures of {} on {} do not block PRs.{later} The tests keep running. \
         `/kernelwatch unquarantine` lifts it.",
        code(by),
        count(count_tests(covered), "test"),
        count(lanes.len(), "lane"),
    ))
}

/// For a check in which `tests` failures on a lane are covered.
pub fn note(QuarantineTerm { issue, by, until }: &QuarantineTerm, tests: usize, lane: &str) -> String {
    format!(
        "#{issue} quarantines {} on {} until {until}, by the word of {}.",
        count(tests, "failure"),
        code(lane),
        code(by)
    )
}
