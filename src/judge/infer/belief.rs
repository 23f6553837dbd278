//! A belief over the first bad point on a line, and over how often the failure shows from there on.

use crate::judge::observe::{FailureId, Observation};
use crate::judge::thresholds::{CONFIDENCE, REPEATED};
use serde::{Deserialize, Serialize};
use std::ops::RangeInclusive;

/// Each rate with its prior weight. More weight on "always" would name wrong commits for failures that come and go.
const RATES: [(f64, f64); 8] =
    [(1.0, 0.6), (0.85, 0.1), (0.7, 0.1), (0.5, 0.2), (0.35, 0.1), (0.25, 0.12), (0.1, 0.08), (0.03, 0.04)];
/// How many old flakes show, for each commit that brings a new one.
const OLD_FLAKES: usize = 40;
/// So many trials that show nothing rule a point out. One can be a lost device, and repeats are cheap.
const STRIKES: u32 = 3;
/// A broken build tends to last: to the next commit with this chance, and for at most so many.
const BROKEN_BUILD: (f64, usize) = (0.7, 5);
/// What is left of the other rates' priors for a failure that always shows, so that trials which disagree still add up.
const TRACE: f64 = 1e-9;

/// What one trial shows of one test.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub enum Shown {
    /// What is sought.
    Red,
    Clean,
    /// Another failure.
    Otherwise,
    /// A lost device, or a crash before it.
    Nothing,
    /// The test was not reported, or was skipped.
    Absent,
    Unbuilt,
}

/// What all the trials at one point show of one test.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Tally {
    pub red: u32,
    pub clean: u32,
    strikes: u32,
    absences: u32,
}

impl Shown {
    /// Far less of a failure is what it grew from, and so clean.
    pub fn of(observation: Observation, failure: FailureId) -> Self {
        match observation {
            Observation::Red(own) if own == failure => Self::Red,
            Observation::Red(own) if failure.outgrew(own) => Self::Clean,
            Observation::Red(_) => Self::Otherwise,
            Observation::Clean => Self::Clean,
            Observation::Exempt => Self::Absent,
            Observation::Nothing(_) => Self::Nothing,
        }
    }
}

impl FromIterator<Shown> for Tally {
    fn from_iter<I: IntoIterator<Item = Shown>>(trials: I) -> Self {
        let mut tally = Self::default();
        trials.into_iter().for_each(|shown| tally.add(shown));
        tally
    }
}

/// Whether so many passes, with no failure among them, are too many for a test that did as `elsewhere` says.
/// One rate for all the trials must explain them far worse than a rate of its own for these, whichever rate that is.
pub fn are_passes_beyond_chance(passes: u32, Tally { red, clean, .. }: Tally) -> bool {
    let at_best_rate = |red: u32, clean: u32| {
        let rate = f64::from(red) / f64::from(red + clean);
        rate.powf(red.into()) * (1.0 - rate).powf(clean.into())
    };
    at_best_rate(red, clean + passes) < (1.0 - CONFIDENCE) * at_best_rate(red, clean)
}

impl Tally {
    /// Counts one more trial.
    pub fn add(&mut self, shown: Shown) {
        match shown {
            Shown::Red => self.red += 1,
            Shown::Clean => self.clean += 1,
            Shown::Otherwise | Shown::Nothing => self.strikes += 1,
            Shown::Absent => (self.strikes, self.absences) = (self.strikes + 1, self.absences + 1),
            Shown::Unbuilt => self.strikes += STRIKES + self.red + self.clean,
        }
    }

    /// The share of its results that are red.
    pub fn rate(self) -> f64 {
        f64::from(self.red) / f64::from(self.red + self.clean)
    }

    pub fn has_result(self) -> bool {
        self.red + self.clean > 0
    }

    pub fn has_repeated(self) -> bool {
        self.red as usize >= REPEATED
    }

    /// Whether the test has passed here, and never failed.
    pub fn is_clean(self) -> bool {
        self.red == 0 && self.clean > 0
    }

    /// Whether the test was not there to be run.
    pub fn is_absent(self) -> bool {
        self.absences > 0 && !self.has_result()
    }

    /// Whether another trial here may show something.
    pub fn is_usable(self) -> bool {
        self.strikes < STRIKES + self.red + self.clean
    }
}

/// The chance of each point being the first bad one, at each rate. The first point is the good end.
pub struct Belief {
    weights: Vec<[f64; RATES.len()]>,
    usable: Vec<bool>,
}

/// What repeats at one point would give.
#[derive(Clone, Copy, Default)]
pub struct Prospect {
    /// What they would tell of the first bad point.
    pub bits: f64,
    /// How many would run, since they stop at the first that is red.
    pub trials: f64,
}

fn entropy(chance: f64) -> f64 {
    [chance, 1.0 - chance].into_iter().filter(|side| *side > 0.0).map(|side| -side * side.log2()).sum()
}

impl Belief {
    /// The last point is taken to be bad.
    pub fn new(tallies: &[Tally]) -> Self {
        Self::with_priors(tallies, RATES)
    }

    /// For a failure that always shows.
    pub fn deterministic(tallies: &[Tally]) -> Self {
        Self::with_priors(tallies, RATES.map(|(rate, prior)| (rate, if rate == 1.0 { 1.0 } else { prior * TRACE })))
    }

    fn with_priors(tallies: &[Tally], priors: [(f64, f64); RATES.len()]) -> Self {
        let first_red = tallies.iter().position(|tally| tally.red > 0).unwrap_or(tallies.len() - 1);
        let (mut logs, mut red, mut clean) = (vec![[f64::NEG_INFINITY; RATES.len()]; tallies.len()], 0.0, 0.0);
        for (point, tally) in tallies.iter().enumerate().rev() {
            (red, clean) = (red + f64::from(tally.red), clean + f64::from(tally.clean));
            let log_weight = |(rate, prior): (f64, f64)| {
                // A failure that comes and goes is at least as likely to be old as to come from the range.
                let prior =
                    if point == 0 && rate < 1.0 { prior * (tallies.len() - 1).max(OLD_FLAKES) as f64 } else { prior };
                prior.ln() + red * rate.ln() + if clean > 0.0 { clean * (1.0 - rate).ln() } else { 0.0 }
            };
            if point <= first_red {
                logs[point] = priors.map(log_weight);
            }
        }
        let greatest = logs.iter().flatten().copied().fold(f64::NEG_INFINITY, f64::max);
        let total: f64 = logs.iter().flatten().map(|log| (log - greatest).exp()).sum();
        let weights = logs.iter().map(|logs| logs.map(|log| (log - greatest).exp() / total)).collect();
        // A test that the good end lacks, and a later point too, was not written in between.
        let unwritten = tallies.iter().take_while(|tally| !tally.has_result()).collect::<Vec<&Tally>>();
        let last_without =
            if tallies[0].absences > 0 { unwritten.iter().rposition(|tally| tally.absences >= STRIKES) } else { None };
        let is_usable = |(point, tally): (usize, &Tally)| tally.is_usable() && Some(point) > last_without;
        Self { weights, usable: tallies.iter().enumerate().map(is_usable).collect() }
    }

    /// The chance that one of these points is the first bad one.
    pub fn chance(&self, points: RangeInclusive<usize>) -> f64 {
        self.weights[points].iter().flatten().sum::<f64>().min(1.0)
    }

    /// The fewest points in a row that hold the first bad one with this confidence.
    pub fn suspects(&self, confidence: f64) -> RangeInclusive<usize> {
        let (mut first, mut last, mut left) = (0, self.weights.len() - 1, 1.0);
        while first < last {
            let [low, high] = [first, last].map(|point| self.chance(point..=point));
            left -= low.min(high);
            match left >= confidence {
                true if low <= high => first += 1,
                true => last -= 1,
                false => break,
            }
        }
        first..=last
    }

    /// Whether no trial could tell the suspects apart.
    pub fn is_settled(&self, confidence: f64) -> bool {
        let suspects = self.suspects(confidence);
        !self.usable[*suspects.start()..*suspects.end()].contains(&true)
    }

    /// Whether a trial at a point can tell anything of the first bad one.
    pub fn can_learn_at(&self, point: usize) -> bool {
        self.usable[point] && self.weights[point + 1..].iter().flatten().any(|weight| *weight > 0.0)
    }

    /// What up to `repeats` trials would give at each point.
    pub fn prospects(&self, repeats: i32) -> Vec<Prospect> {
        let shows = RATES.map(|(rate, _)| 1.0 - (1.0 - rate).powi(repeats));
        let (mut is_bad, mut is_red, mut noise, mut trials_if_bad) = (0.0, 0.0, 0.0, 0.0);
        let prospect = |(point, weights): (usize, &[f64; RATES.len()])| {
            let weight: f64 = weights.iter().sum();
            if weight > 0.0 {
                let red: f64 = weights.iter().zip(shows).map(|(weight, shows)| weight * shows).sum();
                trials_if_bad += (0..RATES.len()).map(|at| weights[at] * shows[at] / RATES[at].0).sum::<f64>();
                (is_bad, is_red, noise) = (is_bad + weight, is_red + red, noise + weight * entropy(red / weight));
            }
            let bits =
                if self.usable[point] { (entropy(is_red) - noise).max(0.0) * self.chance_to_work(point) } else { 0.0 };
            Prospect { bits, trials: trials_if_bad + (1.0 - is_bad) * f64::from(repeats) }
        };
        self.weights.iter().enumerate().map(prospect).collect()
    }

    fn chance_to_work(&self, point: usize) -> f64 {
        let is_broken = |other: Option<usize>| other.and_then(|other| self.usable.get(other)) == Some(&false);
        let (lasts, farthest) = BROKEN_BUILD;
        let distance = (1..=farthest).find(|away| is_broken(point.checked_sub(*away)) || is_broken(Some(point + away)));
        distance.map_or(1.0, |away| 1.0 - lasts.powi(away as i32))
    }
}
