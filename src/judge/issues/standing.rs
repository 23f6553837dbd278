//! Whether a finding has been fixed.

use super::Judged;
use crate::model::{Finding, Kind, Settings, Standing, Status};

/// `runs` are the lane's latest, oldest first.
pub fn standing(finding: &Finding, runs: &[Judged<'_>], policy: &Settings) -> Standing {
    let same = |judged: &&Judged<'_>| judged.run.environment == finding.environment;
    let in_use = runs.iter().rev().take(policy.baseline_window).any(|judged| same(&judged));
    let since =
        runs.iter().position(|judged| judged.run.id == finding.first_bad.0).map_or(0, |first_bad| first_bad + 1);
    let (mut standing, mut clean) = (Standing::Open, 0);
    for Judged { run, results, verdict } in runs[since..].iter().filter(|judged| !in_use || same(judged)) {
        (standing, clean) = match (results.status(finding.test), finding.kind) {
            (Some(status), Kind::NewXpass) if status.is_red() => (Standing::Open, 0),
            (Some(status), _) if status.is_failing() => (Standing::Open, 0),
            _ if !verdict.problems.is_empty() => continue,
            (None, _) if run.is_filtered() => continue,
            (None | Some(Status::Skip), _) | (Some(Status::Xfail), Kind::NewFail) => (Standing::Disabled, 0),
            (Some(_), _) => (Standing::Open, clean + 1),
        };
        // Whatever goes wrong after this is another finding, or a flake or an incident.
        if clean == policy.clean_runs {
            return Standing::Fixed(run.environment.changes_since(&finding.environment));
        }
    }
    standing
}
