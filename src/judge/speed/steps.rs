//! Changes of speed that last, by trunk's runs alone: one step, or small ones that add up.

use super::ranks::{Shift, Stratum, median};
use super::series::{Reading, by_rig, plateaus, spread, strata};
use crate::judge::runs::position::LATER;
use crate::judge::thresholds::{CHANCE_ON_TRUNK, DECISIVE, LASTING_RUNS, LEAST_CHANGE, STEP_SPREADS};
use std::ops::Range;

/// How many readings before a step are compared with those after it.
const MOST_OLD: usize = 32;
/// A shorter time of more speed may be a neighbour's doing, so its end is no slowdown.
const ESTABLISHED: usize = 8;
/// Small steps are measured between the medians of so many readings of one rig: the fastest, and the latest.
const BLOCKS: [usize; 2] = [9, 5];

/// Two speeds, which a level is told between.
#[derive(Debug, Clone, Copy)]
pub struct Step {
    pub size: f64,
    pub spread: f64,
}

impl Step {
    /// The log-odds that levels are at the new speed, given how far each is from the old one. A spike counts no more
    /// than a level that is merely clear.
    pub fn odds(self, distances: impl IntoIterator<Item = f64>) -> f64 {
        let of_one = |distance: f64| self.size * (distance - self.size / 2.0) / (self.spread * self.spread);
        distances.into_iter().map(|distance| of_one(distance).clamp(-DECISIVE, DECISIVE)).sum()
    }
}

/// A change that has lasted. Its ranges are of the series.
#[derive(Debug, Clone)]
pub struct Lasting {
    pub old: Range<usize>,
    pub new: Range<usize>,
    pub shift: Shift,
    pub spread: f64,
    /// One rig has changed, and these readings of others have not.
    pub spared: usize,
}

/// Trunk's readings of one benchmark, oldest first.
pub struct Course<'a> {
    series: &'a [Reading],
    spread: f64,
    /// Those that last.
    plateaus: Vec<Range<usize>>,
}

/// Whether a shift has the direction of the `whole`, and half its size or more.
fn is_most_of(part: &Shift, whole: &Shift) -> bool {
    part.size() / whole.size() >= 0.5
}

/// Whether a few new levels are all far from the old ones. Ranks would wait as long for a large step as for a small one.
/// Each old level that went half as far shows that the benchmark has spikes, and takes one more new level.
pub fn stands_apart(strata: &[Stratum], spread: f64) -> bool {
    let (mut old, mut new) = (Vec::new(), Vec::new());
    for stratum in strata.iter().filter(|stratum| !stratum.old.is_empty()) {
        let usual = median(stratum.old.iter().copied());
        old.extend(stratum.old.iter().map(|level| (level - usual) / spread));
        new.extend(stratum.new.iter().map(|level| (level - usual) / spread));
    }
    let is_apart = |side: f64| {
        let nearest = new.iter().map(|distance| side * distance).fold(f64::INFINITY, f64::min);
        let spikes = old.iter().filter(|distance| side * **distance > nearest / 2.0).count();
        nearest > STEP_SPREADS && new.len() >= LASTING_RUNS + spikes
    };
    old.len() >= LASTING_RUNS && (is_apart(1.0) || is_apart(-1.0))
}

impl<'a> Course<'a> {
    /// `None` if the series is too short to tell a step from its noise.
    pub fn of(series: &'a [Reading]) -> Option<Self> {
        let spread = spread(by_rig(series).values().map(Vec::as_slice))?;
        let mut plateaus = plateaus(series, spread);
        plateaus.retain(|plateau| plateau.len() >= LASTING_RUNS);
        (series.len() >= ESTABLISHED).then_some(Self { series, spread, plateaus })
    }

    /// The step to the plateau that a reading is in, or that follows it, if it is beyond chance.
    pub fn step_before(&self, at: usize) -> Option<Lasting> {
        let (old, new) = self.sides(self.plateaus.iter().position(|plateau| at < plateau.end)?)?;
        let rig = self.series[at].rig;
        let among = |is_counted: &dyn Fn(usize) -> bool| {
            let [old, new] = [&old, &new].map(|side| self.readings(side, is_counted));
            let strata = strata(&old, &new);
            let shift = Shift::of(&strata)?;
            let is_beyond_chance = stands_apart(&strata, self.spread) || shift.is_beyond(CHANCE_ON_TRUNK);
            Some((shift.size().abs() >= LEAST_CHANGE && is_beyond_chance, shift))
        };
        let (is_own_step, own) = among(&|other| other == rig)?;
        let spared = self.count_spared(rig, &old, &(at..new.end.max(at)), &own);
        let shared = among(&|_| true).filter(|(is_step, all)| *is_step && spared == 0 && is_most_of(&own, all));
        let shift = shared.map(|(_, all)| all).or(is_own_step.then_some(own))?;
        Some(Lasting { old, new, shift, spread: self.spread, spared })
    }

    /// How many new readings the other rigs have, if those have not made the `own` shift of one.
    fn count_spared(&self, rig: usize, old: &Range<usize>, new: &Range<usize>, own: &Shift) -> usize {
        let [old, new] = [old, new].map(|side| self.readings(side, &|other| other != rig));
        Shift::of(&strata(&old, &new)).filter(|others| !is_most_of(others, own)).map_or(0, |others| others.counts()[1])
    }

    /// The readings to compare for the step that begins a plateau.
    fn sides(&self, plateau: usize) -> Option<(Range<usize>, Range<usize>)> {
        // A revert goes back to a speed that has been established, so it is no dip.
        let is_dip = |at: &usize| {
            let (before, own) = (&self.plateaus[..*at], &self.plateaus[*at]);
            let is_slower = |other: &Range<usize>| self.size_between(own, other) >= LEAST_CHANGE;
            own.len() < ESTABLISHED
                && before.last().is_some_and(is_slower)
                && before.iter().filter(|other| other.len() >= ESTABLISHED).all(is_slower)
        };
        let (old, new) = (&self.plateaus[(0..plateau).rfind(|at| !is_dip(at))?], &self.plateaus[plateau]);
        // No more than the first run of the step sees, so that all runs agree on it.
        Some((old.start.max(old.end.saturating_sub(MOST_OLD))..old.end, new.start..new.end.min(new.start + LATER + 1)))
    }

    fn readings(&self, range: &Range<usize>, is_counted: &dyn Fn(usize) -> bool) -> Vec<Reading> {
        self.series[range.clone()].iter().copied().filter(|reading| is_counted(reading.rig)).collect()
    }

    fn size_between(&self, old: &Range<usize>, new: &Range<usize>) -> f64 {
        Shift::of(&strata(&self.series[old.clone()], &self.series[new.clone()])).map_or(0.0, |shift| shift.size())
    }

    /// The small steps that have added up past the `limit` with this reading, and not before it. They count from the
    /// rig's best time since the limit was last passed, or a speed `is_accepted`.
    pub fn creep_up_to(&self, at: usize, limit: f64, is_accepted: impl Fn(usize) -> bool) -> Option<Lasting> {
        let own = Vec::from_iter((0..=at).filter(|other| self.series[*other].rig == self.series[at].rig));
        let levels = |block: &[usize]| Vec::from_iter(block.iter().map(|at| self.series[*at].level));
        let level = |block: &[usize]| median(levels(block));
        let pair = |old: &[usize], new: &[usize]| [Stratum { old: levels(old), new: levels(new) }];
        let spread = spread([&levels(&own)[..]])?;
        let (mut start, mut best, mut passed) = (0, None::<&[usize]>, None);
        for end in 1..=own.len() {
            let is_new_normal = is_accepted(own[end - 1]) && end < own.len();
            passed = None;
            if let Some(first) = end.checked_sub(BLOCKS[0] + BLOCKS[1]).filter(|first| *first >= start) {
                let (block, latest) = own[first..end].split_at(BLOCKS[0]);
                best = best.filter(|best| level(best) < level(block)).or(Some(block));
                let has_crept = |best: &&[usize]| {
                    let pair = pair(best, latest);
                    level(latest) > level(best)
                        && stands_apart(&pair, spread)
                        && Shift::of(&pair).is_some_and(|shift| shift.size() >= limit)
                };
                passed = best.filter(has_crept).map(|best| (best, latest));
            }
            if passed.is_some() || is_new_normal {
                (start, best) = (end - 1, None);
            }
        }
        let (best, latest) = passed?;
        let [old, new] = [best, latest].map(|block| block[0]..block[block.len() - 1] + 1);
        let has_large_step = (old.start..=at).any(|other| {
            let is_first = other > old.start && own.contains(&other) && self.begins_plateau(other);
            is_first && self.step_before(other).is_some_and(|step| step.shift.size() >= limit)
        });
        if has_large_step {
            return None;
        }
        let shift = Shift::of(&pair(best, latest))?;
        let spared = self.count_spared(self.series[at].rig, &old, &new, &shift);
        Some(Lasting { old, new, shift, spread, spared })
    }

    /// Whether a reading is its rig's first in a plateau.
    fn begins_plateau(&self, at: usize) -> bool {
        let is_of_rig = |other: &usize| self.series[*other].rig == self.series[at].rig;
        self.plateaus.iter().any(|plateau| plateau.clone().find(is_of_rig) == Some(at))
    }
}
