//! A benchmark's result: a measurement with a direction.

use crate::model::text::number;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::fmt;

const SECONDS: &str = "s";

/// How fast a benchmark ran in one process, however many repetitions that held. It is stored, by these names.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Timing {
    /// Finite, and above zero.
    pub value: f64,
    /// `s` for seconds. Only timings in one unit are compared.
    pub unit: String,
    /// More is faster.
    pub is_rate: bool,
}

impl Timing {
    /// `None` for what no clock can have measured.
    pub fn new(value: f64, unit: &str, is_rate: bool) -> Option<Self> {
        (value.is_normal() && value > 0.0).then(|| Self { value, unit: unit.to_owned(), is_rate })
    }

    pub fn seconds(seconds: f64) -> Option<Self> {
        Self::new(seconds, SECONDS, false)
    }

    /// The logarithm of the time, so that a difference is a ratio and more is always slower.
    pub fn level(&self) -> f64 {
        if self.is_rate { -self.value.ln() } else { self.value.ln() }
    }

    /// The timing in this unit that has a `level`.
    pub fn at_level(&self, level: f64) -> Self {
        Self { value: if self.is_rate { -level } else { level }.exp(), ..self.clone() }
    }

    pub fn is_in_seconds(&self) -> bool {
        self.unit == SECONDS
    }

    pub fn has_unit_of(&self, other: &Self) -> bool {
        (&self.unit, self.is_rate) == (&other.unit, other.is_rate)
    }
}

pub fn median(values: impl IntoIterator<Item = f64>) -> Option<f64> {
    let mut values = Vec::from_iter(values);
    values.sort_unstable_by(f64::total_cmp);
    Some(values.get(values.len() / 2)?.midpoint(values[(values.len() - 1) / 2]))
}

/// "67.93 µs", or "412.5 tokens/s".
impl fmt::Display for Timing {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (value, unit) = match self.value {
            value if !self.is_in_seconds() || value >= 1.0 => (value, self.unit.as_str()),
            value if value >= 1e-3 => (value * 1e3, "ms"),
            value if value >= 1e-6 => (value * 1e6, "µs"),
            value => (value * 1e9, "ns"),
        };
        write!(f, "{} {unit}", number(format!("{value:.3e}").parse().unwrap_or(value)))
    }
}
