//! A benchmark's levels over trunk's runs: their spread, and the stretches in which they are steady.

use super::ranks::{Stratum, median};
use std::collections::BTreeMap;
use std::ops::Range;

/// With fewer steps from one level to the next, the spread is unknown.
const FEWEST_STEPS: usize = 4;
/// This share of the steps, the largest, is left out of the spread. They are spikes, and changes of speed.
const TRIMMED: f64 = 0.15;
/// The mean of the other steps, for normal noise with a deviation of one.
const MEAN_STEP: f64 = 0.857;
/// No clock is taken to be steadier than this.
const LEAST_SPREAD: f64 = 0.001;
/// What a further plateau must explain, in squared spreads: so much, and so much for each rig.
const PRICE_OF_PLATEAU: [f64; 2] = [10.0, 4.0];

/// One process's level.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Reading {
    /// Equal for levels that can be compared: those of one machine in one environment.
    pub rig: usize,
    pub level: f64,
}

/// Each rig's levels, in order.
pub fn by_rig(series: &[Reading]) -> BTreeMap<usize, Vec<f64>> {
    let mut levels: BTreeMap<usize, Vec<f64>> = BTreeMap::new();
    series.iter().for_each(|reading| levels.entry(reading.rig).or_default().push(reading.level));
    levels
}

/// One for each rig that has both old and new readings.
pub fn strata(old: &[Reading], new: &[Reading]) -> Vec<Stratum> {
    let mut new = by_rig(new);
    by_rig(old).into_iter().filter_map(|(rig, old)| Some(Stratum { old, new: new.remove(&rig)? })).collect()
}

/// The deviation between processes. It goes by the steps within each row, so a change of speed does not widen it.
pub fn spread<'a>(rows: impl IntoIterator<Item = &'a [f64]>) -> Option<f64> {
    let steps = rows.into_iter().flat_map(|row| row.windows(2)).map(|pair| (pair[1] - pair[0]).abs());
    let mut steps = Vec::from_iter(steps);
    if steps.len() < FEWEST_STEPS {
        return None;
    }
    steps.sort_unstable_by(f64::total_cmp);
    steps.truncate(((1.0 - TRIMMED) * steps.len() as f64) as usize);
    Some((steps.iter().sum::<f64>() / steps.len() as f64 / MEAN_STEP).max(LEAST_SPREAD))
}

/// The split into stretches that leaves the least squares, where each rig has a level of its own in each stretch.
pub fn plateaus(series: &[Reading], spread: f64) -> Vec<Range<usize>> {
    let (smooth, rigs) = (without_spikes(series), series.iter().map(|reading| reading.rig + 1).max().unwrap_or(0));
    let price = (PRICE_OF_PLATEAU[0] + PRICE_OF_PLATEAU[1] * by_rig(series).len() as f64) * spread * spread;
    // For each length of the series, the least cost and where its last plateau starts.
    let mut best: Vec<(f64, usize)> = vec![(0.0, 0)];
    for end in 1..=series.len() {
        let (mut means, mut squares) = (vec![(0.0, 0.0); rigs], 0.0);
        let cost_from = |start: usize| {
            let (count, mean) = &mut means[series[start].rig];
            let distance = smooth[start] - *mean;
            *count += 1.0;
            *mean += distance / *count;
            squares += distance * (smooth[start] - *mean);
            (best[start].0 + squares + price, start)
        };
        let cheapest = (0..end).rev().map(cost_from).min_by(|a, b| a.0.total_cmp(&b.0));
        best.extend(cheapest);
    }
    let ends = std::iter::successors(Some(series.len()), |end| Some(best[*end].1)).take_while(|end| *end > 0);
    let mut found = Vec::from_iter(ends.map(|end| best[end].1..end));
    found.reverse();
    found
}

/// Each level as the median of it and its rig's two neighbours, which leaves a step where it is.
fn without_spikes(series: &[Reading]) -> Vec<f64> {
    let smooth = |(at, own): (usize, &Reading)| {
        let is_of_rig = |other: &&Reading| other.rig == own.rig;
        let neighbours = series[..at].iter().rfind(is_of_rig).zip(series[at + 1..].iter().find(is_of_rig));
        neighbours.map_or(own.level, |(before, after)| median([before.level, own.level, after.level]))
    };
    series.iter().enumerate().map(smooth).collect()
}
