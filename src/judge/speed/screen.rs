//! The screen: whether one run stands out from those before it. That only makes a suspect.

use super::ranks::median;
use super::series::spread;
use crate::judge::thresholds::{FAR_SPREADS, LEAST_CHANGE, SUSPECT_SPREADS, USUAL_RUNS};
use crate::model::Policy;

/// The median of so many runs is a new usual level, once it is a suspect by a wide margin.
const LATEST_RUNS: usize = 3;

/// What a benchmark has lately taken.
#[derive(Debug, Clone, Copy)]
pub struct Usual {
    pub level: f64,
    pub spread: f64,
    pub runs: usize,
}

impl Usual {
    /// `levels` are oldest first. `None` if they are too few to have a spread.
    pub fn of(levels: &[f64]) -> Option<Self> {
        let levels = &levels[levels.len().saturating_sub(USUAL_RUNS)..];
        let (spread, overall) = (spread([levels])?, median(levels.iter().copied()));
        let (latest, last) = (median(levels.iter().rev().take(LATEST_RUNS).copied()), *levels.last()?);
        let is_far = |distance: f64| distance > (FAR_SPREADS * spread).max(LEAST_CHANGE);
        let level = if is_far((latest - overall).abs()) { latest } else { overall };
        // One fast run may be an optimisation that the next change undoes. One slow run would hide a regression.
        Some(Self { level: if is_far(level - last) { last } else { level }, spread, runs: levels.len() })
    }

    /// Trials cost builds, so what would not block, or could not be confirmed, must stand out further.
    pub fn suspects(&self, level: f64, policy: &Policy) -> bool {
        let (near, far) = (SUSPECT_SPREADS * self.spread, FAR_SPREADS * self.spread);
        let slower_from = if near < policy.slower_limit() { near.max(LEAST_CHANGE) } else { far };
        let faster_from = (far + self.spread).max(policy.slower_limit());
        !(-faster_from..slower_from).contains(&(level - self.level))
    }

    /// Where the true shift lies, going by one level.
    pub fn interval(&self, level: f64) -> [f64; 2] {
        [-FAR_SPREADS, FAR_SPREADS].map(|spreads| level - self.level + spreads * self.spread)
    }
}
