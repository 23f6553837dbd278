//! A duel: trials of old and new code by turns, in one job. The job's planner and the server read it alike.

use super::ranks::{Shift, Stratum, median};
use super::series::spread;
use crate::judge::thresholds::{CHANCE_IN_TRIALS, LEAST_CHANGE, PROMISING};
use crate::model::{Method, SpeedChange, Timing};

/// More of one side add nothing, and a job can send hundreds.
const MOST_LEVELS: usize = 32;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Side {
    Old,
    New,
}

/// One job's levels, in the order that they were measured.
pub type Turns = Vec<(Side, f64)>;

#[derive(Debug, Clone)]
pub struct Duel {
    pub shift: Shift,
    /// The old code's level in the first job.
    pub old_level: f64,
    /// `None` for too few levels.
    pub spread: Option<f64>,
    /// What is allowed for this one of the benchmarks that were tried.
    chance: f64,
    holds_in_every_turn: bool,
}

fn levels(turns: &[(Side, f64)], side: Side) -> impl Iterator<Item = f64> {
    turns.iter().filter(move |(own, _)| *own == side).map(|(_, level)| *level)
}

impl Duel {
    /// `benchmarks` is how many the trials ran. `None` if no job has both sides.
    /// Jobs that disagree are not averaged: those that confirm it stand, until more have cleared it.
    pub fn of(jobs: &[Turns], benchmarks: usize) -> Option<Self> {
        let alone = |job: &Turns| Self::pooled(&[job], benchmarks);
        let (confirming, others): (Vec<&Turns>, Vec<&Turns>) =
            jobs.iter().partition(|job| alone(job).is_some_and(|duel| duel.is_confirmed()));
        let clearing =
            others.iter().filter_map(|job| alone(job)).filter(|duel| duel.is_whole() && !duel.is_promising());
        let stands = confirming.len() >= clearing.count().max(1);
        Self::pooled(if stands { &confirming } else { &others }, benchmarks)
    }

    fn pooled(jobs: &[&Turns], benchmarks: usize) -> Option<Self> {
        let stratum = |turns: &&Turns| {
            let [old, new] = [Side::Old, Side::New].map(|side| levels(turns, side).take(MOST_LEVELS).collect());
            Stratum { old, new }
        };
        let strata = Vec::from_iter(jobs.iter().map(stratum));
        let shift = Shift::of(&strata)?;
        Some(Self {
            old_level: strata.iter().map(|stratum| median(stratum.old.iter().copied())).find(|old| !old.is_nan())?,
            spread: spread(strata.iter().flat_map(|stratum| [&stratum.old[..], &stratum.new[..]])),
            chance: CHANCE_IN_TRIALS / benchmarks.max(1) as f64,
            holds_in_every_turn: jobs.iter().any(|turns| holds_in_every_turn(turns, shift.size())),
            shift,
        })
    }

    /// What it has measured, in the unit of a `timing`.
    pub fn change(&self, timing: &Timing) -> SpeedChange {
        let (before, interval) = (timing.at_level(self.old_level), self.shift.interval_or_extremes(self.chance));
        SpeedChange::new(before, self.shift.size(), Some(interval), Method::Trials(self.shift.counts()))
    }

    pub fn is_confirmed(&self) -> bool {
        self.shift.size().abs() >= LEAST_CHANGE && self.shift.is_beyond(self.chance) && self.holds_in_every_turn
    }

    pub fn confirms_slower(&self) -> bool {
        self.is_confirmed() && self.shift.size() > 0.0
    }

    /// Whether more trials may well confirm it.
    pub fn is_promising(&self) -> bool {
        self.shift.size().abs() >= LEAST_CHANGE && self.shift.is_beyond(PROMISING)
    }

    /// Whether its trials are enough to clear a suspect.
    pub fn is_whole(&self) -> bool {
        self.shift.interval(self.chance).is_some()
    }

    /// Whether more trials could change what it is called, or on which side of the `limit` it is.
    pub fn is_open(&self, limit: f64) -> bool {
        let straddles_limit = self.shift.interval(PROMISING).is_some_and(|[low, high]| (low..high).contains(&limit));
        if self.is_confirmed() { straddles_limit } else { self.is_promising() || !self.is_whole() }
    }
}

/// A card that warms up, or has a neighbour for a while, shifts whole turns. So the side that began must come back,
/// and in every turn, half of the levels must be a quarter of the shift away from the other side's median.
fn holds_in_every_turn(job: &[(Side, f64)], shift: f64) -> bool {
    let [old, new] = [Side::Old, Side::New].map(|side| median(levels(job, side)));
    let differs = |(side, level): &&(Side, f64)| match side {
        Side::Old => (new - level) / shift > 0.25,
        Side::New => (level - old) / shift > 0.25,
    };
    let mut turns = job.chunk_by(|a, b| a.0 == b.0);
    turns.clone().count() > 2 && turns.all(|turn| 2 * turn.iter().filter(differs).count() >= turn.len())
}
