//! Whether a finding has been fixed.

use super::Judged;
use crate::model::{Finding, Kind, Settings, Standing, Status};

/// `runs` are the lane's latest, oldest first.
pub fn standing(finding: &Finding, runs: &[Judged<'_>], policy: &Settings) -> Standing {
    let same = |judged: &&Judged<'_>| judged.run.environment == finding.environment;
    let in_use = runs.iter().rev().take(policy.baseline_window).any(|judged| same(&judged));
    let since = runs.iter().rev().take_while(|judged| judged.run.id != finding.first_bad.0);
    let mut clean = Vec::new();
    for Judged { run, results, verdict } in since.filter(|judged| !in_use || same(judged)) {
        let complete = verdict.problems.is_empty();
        let disabled = match (results.status(finding.test), finding.kind) {
            (Some(status), Kind::NewXpass) if status.is_red() => break,
            (Some(status), _) if status.is_failing() => break,
            _ if !complete => continue,
            (None, _) if run.is_filtered() => continue,
            (None | Some(Status::Skip), _) | (Some(Status::Xfail), Kind::NewFail) => true,
            (Some(_), _) => false,
        };
        if disabled {
            return if clean.is_empty() { Standing::Disabled } else { Standing::Open };
        }
        clean.push(run);
        if clean.len() == policy.clean_runs {
            return Standing::Fixed(run.environment.changes_since(&finding.environment));
        }
    }
    Standing::Open
}
