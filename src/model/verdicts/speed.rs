//! A change in a benchmark's speed, and how it was measured.

use crate::model::{Policy, Timing};
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(deny_unknown_fields)]
pub struct SpeedChange {
    pub before: Timing,
    /// The new time over the old, so above one is slower, also for a rate.
    pub ratio: f64,
    /// `None` where nothing is known of the spread.
    pub interval: Option<[f64; 2]>,
    pub method: Method,
    /// A person has taken the new speed as normal.
    pub is_accepted: bool,
    /// On trunk, what would end a slowdown.
    pub recovery: Recovery,
}

/// What was compared. Counts are of the old side's processes, and then the new side's.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Method {
    /// Old and new code by turns, in one job.
    Trials([usize; 2]),
    /// Trunk's runs before and after a step.
    Runs([usize; 2]),
    /// Trunk's best runs and its latest, with small steps between.
    SmallSteps([usize; 2]),
    /// Trunk's runs, against this run and its repeats.
    Screen([usize; 2]),
    OneRunEach,
}

/// The timing at which a benchmark's speed is back, by runner. An empty name stands for runners that come and go.
pub type Recovery = BTreeMap<String, Timing>;

/// What an issue keeps of a slowdown. It is stored, by these names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Slowdown {
    pub ratio: f64,
    pub recovery: Recovery,
}

impl SpeedChange {
    /// `shift` and `interval` are differences of levels.
    pub fn new(before: Timing, shift: f64, interval: Option<[f64; 2]>, method: Method) -> Self {
        // JSON has no infinity.
        let ratio = |shift: f64| shift.clamp(-100.0, 100.0).exp();
        let interval = interval.map(|ends| ends.map(ratio));
        Self { before, ratio: ratio(shift), interval, method, is_accepted: false, recovery: Recovery::new() }
    }

    /// Between two single runs. `None` unless both are in one unit, and differ by the policy's limit.
    pub fn by_one_run_each(old: &Timing, new: &Timing, policy: &Policy) -> Option<Self> {
        let shift = new.level() - old.level();
        let is_notable = old.has_unit_of(new) && shift.abs() >= policy.slower_limit();
        is_notable.then(|| Self::new(old.clone(), shift, None, Method::OneRunEach))
    }

    pub fn shift(&self) -> f64 {
        self.ratio.ln()
    }

    /// Whether it holds a change back, once it is confirmed.
    pub fn blocks(&self, policy: &Policy) -> bool {
        self.shift() >= policy.slower_limit() && !self.is_accepted
    }

    /// The way back.
    pub fn reversed(self) -> Self {
        let interval = self.interval.map(|[low, high]| [1.0 / high, 1.0 / low]);
        Self { before: self.after(), ratio: 1.0 / self.ratio, interval, ..self }
    }

    /// A key that puts the largest change first, in either direction.
    pub fn rank(&self) -> Reverse<u64> {
        Self::rank_of(self.ratio)
    }

    pub fn rank_of(ratio: f64) -> Reverse<u64> {
        Reverse(ratio.ln().abs().to_bits())
    }

    pub fn after(&self) -> Timing {
        self.before.at_level(self.before.level() + self.shift())
    }
}

impl Slowdown {
    /// Whether a timing shows the speed to be back. A new runner must match the fastest old one.
    /// `None` if there is nothing to compare it with.
    pub fn is_over(&self, runner: Option<&str>, timing: &Timing) -> Option<bool> {
        let fastest = || self.recovery.values().min_by(|a, b| a.level().total_cmp(&b.level()));
        let back_at =
            runner.and_then(|name| self.recovery.get(name)).or_else(|| self.recovery.get("")).or_else(fastest)?;
        timing.has_unit_of(back_at).then(|| timing.level() <= back_at.level())
    }
}
