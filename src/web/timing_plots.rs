//! A benchmark's timings as a plot for each runner, since each card has a speed of its own.

use super::plot::{Plot, Point, Unit};
use crate::judge::speed::ranks::median;
use crate::judge::speed::series::{Reading, plateaus, spread};
use crate::judge::thresholds::LASTING_RUNS;
use crate::model::text::shorten;
use crate::model::{EnvironmentChange, Run, Status, Timing};
use std::collections::BTreeMap;

/// The band reaches so many spreads to each side, which holds about 19 runs of 20.
const BAND: f64 = 2.0;

/// `timed` are oldest first. All plots have one scale, and the latest unit.
pub fn timing_plots(timed: &[(&Run, &Timing)]) -> Vec<Plot> {
    let Some((_, unit)) = timed.last() else { return Vec::new() };
    let timed = Vec::from_iter(timed.iter().copied().filter(|(_, timing)| timing.has_unit_of(unit)));
    let is_lasting =
        |name: &&str| timed.iter().filter(|(run, _)| run.runner(None) == Some(name)).count() >= LASTING_RUNS;
    let mut by_runner: BTreeMap<Option<&str>, Vec<(&Run, &Timing)>> = BTreeMap::new();
    timed.iter().for_each(|one| by_runner.entry(one.0.runner(None).filter(is_lasting)).or_default().push(*one));
    let each = Vec::from_iter(by_runner.iter().rev().map(|(runner, own)| (*runner, points(own))));
    let numbers = || {
        let points = each.iter().flat_map(|(_, (points, _))| points);
        points.flat_map(|point| point.band.into_iter().flatten().chain(point.value))
    };
    let range = (0.995 * numbers().fold(f64::MAX, f64::min), 1.005 * numbers().fold(0.0, f64::max));
    let plot = |(runner, (points, spread)): (Option<&str>, (Vec<Point>, Option<f64>))| {
        let on = match runner {
            Some(name) => format!(" on {}", shorten(name, 40)),
            None if by_runner.len() > 1 => " on other runners".to_owned(),
            None => String::new(),
        };
        let spread = spread.map(|spread| format!(", spread {:.1}%", 100.0 * spread)).unwrap_or_default();
        let title =
            format!("{}{on}{spread}", if unit.is_in_seconds() { "time".to_owned() } else { shorten(&unit.unit, 30) });
        Plot::within(title, Unit::Of(Timing::clone(unit)), points, range)
    };
    let mut plots = Vec::from_iter(each.into_iter().map(plot));
    plots.reverse();
    plots
}

/// One runner's points, and their spread.
fn points(timed: &[(&Run, &Timing)]) -> (Vec<Point>, Option<f64>) {
    let levels = Vec::from_iter(timed.iter().map(|(_, timing)| timing.level()));
    let point = |(at, (run, timing)): (usize, &(&Run, &Timing))| {
        let changes = run.environment.changes_since(&timed[at.saturating_sub(1)].0.environment);
        Point {
            run: run.id,
            commit: run.commit.short().to_owned(),
            status: Some(Status::Pass),
            value: Some(timing.value),
            limit: None,
            band: None,
            off_scale: None,
            upgrade: shorten(&EnvironmentChange::list(&changes), 44),
        }
    };
    let (mut points, spread) = (Vec::from_iter(timed.iter().enumerate().map(point)), spread([&levels[..]]));
    if let Some(spread) = spread {
        for plateau in plateaus(&Vec::from_iter(levels.iter().map(|&level| Reading { rig: 0, level })), spread) {
            let middle = median(levels[plateau.clone()].iter().copied());
            let band = [-BAND, BAND].map(|side| timed[0].1.at_level(middle + side * spread).value);
            points[plateau].iter_mut().for_each(|point| point.band = Some(band));
        }
    }
    (points, spread)
}
