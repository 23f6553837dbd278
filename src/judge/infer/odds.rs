//! How likely failures are by chance.

use crate::judge::thresholds::HIGHEST_RATE;
use crate::model::{Flips, Policy};

/// Whether a test that fails at `rate` would too seldom fail so many of its attempts, or more.
pub fn is_improbable(failures: usize, attempts: usize, rate: f64, policy: &Policy) -> bool {
    let rate = rate.min(HIGHEST_RATE);
    let ways = |count: usize| (0..count).map(|taken| (attempts - taken) as f64 / (taken + 1) as f64).product::<f64>();
    let exactly = |count: usize| ways(count) * rate.powi(count as i32) * (1.0 - rate).powi((attempts - count) as i32);
    100.0 * (failures..=attempts).map(exactly).sum::<f64>() < policy.chance_percent
}

/// How many passes in a row show that a flaky test is so no longer.
pub fn passes_to_disprove(flips: Flips, policy: &Policy) -> usize {
    let pass_rate = 1.0 - (flips.failures as f64 / flips.runs.max(1) as f64).min(HIGHEST_RATE);
    let is_enough = |passes: &usize| 100.0 * pass_rate.powi(*passes as i32) < policy.chance_percent;
    (policy.clean_runs..policy.flake_window).find(is_enough).unwrap_or(policy.flake_window.max(policy.clean_runs))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_failure_stands_once_chance_is_under_one_percent() {
        let stands = |failures, attempts, rate| is_improbable(failures, attempts, rate, &Policy::default());
        assert!(!stands(5, 5, 0.4) && stands(6, 6, 0.4));
        assert!(stands(2, 2, 0.05) && !stands(2, 5, 0.05) && stands(3, 5, 0.05));
    }
}
