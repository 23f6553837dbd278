//! Measurements and timings from a test's named properties.

use super::number;
use crate::model::{Detail, Report, Timing};
use std::collections::BTreeMap;

/// How the name of a property starts that holds a timing in our own JUnit. The unit follows.
const TIME: &str = "kernelwatch.time:";
const RATE: &str = "kernelwatch.rate:";

pub fn name_of(timing: &Timing) -> String {
    [if timing.is_rate { RATE } else { TIME }, &timing.unit].concat()
}

/// Numeric properties, with `NAME.limit` as the limit of `NAME`.
pub fn measure(detail: &mut Detail, properties: &[(String, String)], report: &mut Report) {
    let mut numbers: BTreeMap<&str, f64> = BTreeMap::new();
    for (name, text) in properties {
        let unit: Option<&str> = name.strip_prefix(TIME).or(name.strip_prefix(RATE));
        match number::parse(text) {
            Ok(Some(value)) if let Some(unit) = unit => {
                detail.timing = Timing::new(value, unit, name.starts_with(RATE)).map(Box::new);
            }
            Ok(value) => numbers.extend(value.map(|value| (name.as_str(), value))),
            Err(number::Ambiguous) => report.note(format!(
                "the property {name}={text} is not used: its comma could be a decimal or a thousands mark; write it with a point"
            )),
        }
    }
    for (name, value) in numbers.iter().filter(|(name, _)| !name.ends_with(".limit")) {
        detail.measure(name, *value, numbers.get(format!("{name}.limit").as_str()).copied());
    }
}
