//! Notes on a run what the rules need to know of it without reading its results.

use super::incident::has_followers;
use crate::model::{Outcomes, Policy, Results, Run, Statuses, TestId};

/// Call it once `results` have all of the run's shards, and its expectations.
pub fn summarise(run: &mut Run, results: &Results, policy: &Policy) {
    run.counts = results.counts();
    run.measured = results.is_measured();
    let tests = (0..results.span()).map(TestId::at);
    run.is_timed = tests.clone().any(|test| results.detail(test).timing.is_some());
    let mut failed = tests.filter(|test| results.detail(*test).position.is_some());
    run.last_failure = failed.clone().max_by_key(|test| results.detail(*test).position);
    let failed_health_check = run.parts.iter().any(|part| part.health_failure.is_some());
    run.device_trouble =
        failed_health_check || failed.any(|test| policy.device_error(&results.detail(test).message).is_some());
    run.device_lost_digest = Some(policy.device_lost_digest());
    run.is_cut_off = has_followers(run, results, policy);
}
