//! A number over a lane's runs, against its limit, as SVG.

use crate::model::text::{duration, number, shorten};
use crate::model::{RunId, Status, Timing};
use askama::Template;

const LEFT: f64 = 58.0;
const RIGHT: f64 = 452.0;
const TOP: f64 = 62.0;
const BOTTOM: f64 = 150.0;
/// A logarithmic axis has no zero, and no axis has NaN, so they get rows of their own.
const ZERO: f64 = BOTTOM + 15.0;
const OFF_SCALE: f64 = TOP - 15.0;

/// One for each run, oldest first.
#[derive(Clone)]
pub struct Point {
    pub run: RunId,
    pub commit: String,
    pub status: Option<Status>,
    pub value: Option<f64>,
    pub limit: Option<f64>,
    /// Where the runs around it lie.
    pub band: Option<[f64; 2]>,
    /// What it had instead of a value, such as NaN.
    pub off_scale: Option<String>,
    /// How the environment changed since the run before.
    pub upgrade: String,
}

#[derive(Clone)]
pub enum Unit {
    None,
    Seconds,
    Of(Timing),
}

#[derive(Clone, Template)]
#[template(path = "parts/plot.html")]
pub struct Plot {
    title: String,
    unit: Unit,
    points: Vec<Point>,
    /// The ends of the axis, and whether it is logarithmic.
    range: (f64, f64),
    logarithmic: bool,
}

impl Plot {
    /// `None` when no point has a value.
    pub fn new(title: &str, unit: Unit, points: Vec<Point>) -> Option<Self> {
        points.iter().find(|point| point.value.is_some() || point.off_scale.is_some())?;
        let numbers = || points.iter().flat_map(|point| [point.value, point.limit]).flatten();
        let (low, high) = (numbers().fold(0.0, f64::min), numbers().fold(0.0, f64::max));
        let least = numbers().filter(|number| *number > 0.0).fold(f64::MAX, f64::min);
        let logarithmic = low == 0.0 && high / least > 30.0;
        let range = match logarithmic {
            true => (10_f64.powf(least.log10().floor()).max(f64::MIN_POSITIVE), high),
            false if low == 0.0 && high == 0.0 => (0.0, 1.0),
            false => (low, high),
        };
        Some(Self { title: shorten(title, 80), unit, points, range, logarithmic })
    }

    /// On an axis that does not start at zero, where a few percent would not show.
    pub fn within(title: String, unit: Unit, points: Vec<Point>, range: (f64, f64)) -> Self {
        Self { title, unit, points, range, logarithmic: false }
    }

    fn x(&self, at: f64) -> f64 {
        (LEFT + (at + 0.5) * (RIGHT - LEFT) / self.points.len() as f64).round()
    }

    fn y(&self, value: f64) -> f64 {
        if self.logarithmic && value == 0.0 {
            return ZERO;
        }
        // Halved, so that the difference of two finite numbers is finite.
        let [low, high, value] =
            [self.range.0, self.range.1, value].map(|each| if self.logarithmic { each.log10() } else { each / 2.0 });
        (BOTTOM - (BOTTOM - TOP) * ((value - low) / (high - low)).clamp(0.0, 1.0)).round()
    }

    fn label(&self, value: &f64) -> String {
        match &self.unit {
            Unit::None => number(*value),
            Unit::Seconds => duration(*value),
            Unit::Of(timing) => Timing { value: *value, ..timing.clone() }.to_string(),
        }
    }

    fn ticks(&self) -> Vec<(f64, String)> {
        let (low, high) = self.range;
        let middle = if self.logarithmic {
            10_f64.powf(((low.log10() + high.log10()) / 2.0).round())
        } else {
            low / 2.0 + high / 2.0
        };
        let short = |value: f64| match &self.unit {
            // The caption has a unit that would not fit here.
            Unit::Of(timing) if !timing.is_in_seconds() => number(format!("{value:.3e}").parse().unwrap_or(value)),
            Unit::Of(_) => self.label(&value),
            Unit::None | Unit::Seconds => self.label(&format!("{value:.2e}").parse().unwrap_or(value)),
        };
        let zero = (self.logarithmic && self.points.iter().any(|point| point.value == Some(0.0))).then_some(0.0);
        let off_scale = self
            .off_scale()
            .last()
            .map(|(_, label, _)| (OFF_SCALE, if label.len() > 4 { "none".to_owned() } else { (*label).to_owned() }));
        [low, middle, high]
            .into_iter()
            .chain(zero)
            .map(|value| (self.y(value), short(value)))
            .chain(off_scale)
            .collect()
    }

    fn off_scale(&self) -> Vec<(f64, &str, RunId)> {
        self.points
            .iter()
            .enumerate()
            .filter_map(|(at, point)| Some((self.x(at as f64), point.off_scale.as_deref()?, point.run)))
            .collect()
    }

    fn dots(&self) -> Vec<(f64, f64, f64, &Point)> {
        self.points
            .iter()
            .enumerate()
            .filter_map(|(at, point)| Some((self.x(at as f64), self.y(point.value?), point.value?, point)))
            .collect()
    }

    fn line(&self) -> String {
        self.dots().iter().map(|(x, y, ..)| format!("{x},{y} ")).collect()
    }

    /// The limit as steps, each as wide as its run.
    fn limit_line(&self) -> String {
        let steps = self.points.iter().enumerate().filter_map(|(at, point)| Some((at as f64, self.y(point.limit?))));
        steps.map(|(at, y)| format!("{},{y} {},{y} ", self.x(at - 0.5), self.x(at + 0.5))).collect()
    }

    /// The bands as a path, each as wide as its run.
    fn bands(&self) -> String {
        let bands = self.points.iter().enumerate().filter_map(|(at, point)| Some((at as f64, point.band?)));
        let band = |(at, ends): (f64, [f64; 2])| {
            let ([from, to], [left, right]) = (ends.map(|end| self.y(end)), [at - 0.5, at + 0.5].map(|at| self.x(at)));
            format!("M{left} {from}H{right}V{to}H{left}z")
        };
        bands.map(band).collect()
    }

    fn limit(&self) -> Option<f64> {
        self.points.iter().rev().find_map(|point| point.limit)
    }

    /// Each upgrade's place and text, and for the latest three the height of their label.
    fn rules(&self) -> Vec<(f64, &str, Option<f64>)> {
        let upgrades = self.points.iter().enumerate().rev().filter(|(_, point)| !point.upgrade.is_empty()).enumerate();
        upgrades
            .map(|(nth, (at, point))| {
                (self.x(at as f64 - 0.5), point.upgrade.as_str(), (nth < 3).then_some(11.0 + 14.0 * nth as f64))
            })
            .collect()
    }
}
