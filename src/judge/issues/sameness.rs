//! Whether two findings have one cause.

use crate::model::{Cause, Finding, Issue};

pub fn belongs(finding: &Finding, issue: &Issue) -> bool {
    let mut members: Vec<&Finding> = issue.findings.iter().filter(|member| member.standing.is_upheld()).collect();
    members.dedup_by(|a, b| same_origin(a, b));
    let kin = |member: &&Finding| {
        (&member.lane.suite, &member.branch, member.kind) == (&finding.lane.suite, &finding.branch, finding.kind)
    };
    let by_environment = members.iter().all(|member| same_environment_change(member, finding));
    let by_commits = members.iter().all(|member| ranges_overlap(member, finding));
    !members.is_empty() && members.iter().all(kin) && (by_environment || by_commits)
}

/// Both came from one comparison of two runs, with one result.
pub fn same_origin(a: &Finding, b: &Finding) -> bool {
    (&a.first_bad, &a.last_good, a.kind, a.cause) == (&b.first_bad, &b.last_good, b.kind, b.cause)
        && (a.cause != Cause::Expectation || a.sentence == b.sentence)
}

fn same_environment_change(a: &Finding, b: &Finding) -> bool {
    match (a.cause, b.cause) {
        (Cause::Expectation, Cause::Expectation) => a.sentence == b.sentence,
        (Cause::Environment | Cause::Unknown, Cause::Environment | Cause::Unknown) => {
            a.environment_changes.iter().any(|change| b.environment_changes.contains(change))
        }
        _ => false,
    }
}

fn ranges_overlap(a: &Finding, b: &Finding) -> bool {
    let by_code = |finding: &Finding| matches!(finding.cause, Cause::Code | Cause::Both | Cause::Unknown);
    if !by_code(a) || !by_code(b) {
        return false;
    }
    let (good_a, good_b) = (a.last_good.as_ref().map(|good| &good.1), b.last_good.as_ref().map(|good| &good.1));
    if a.range.iter().any(|commit| b.range.contains(commit)) || (good_a.is_some() && good_a == good_b) {
        return true;
    }
    // Times stand in for ancestry that no upload has told.
    let adjacent = good_a == Some(&b.first_bad.1) || good_b == Some(&a.first_bad.1);
    !adjacent && a.period.zip(b.period).is_some_and(|(a, b)| a.0 < b.1 && b.0 < a.1)
}
