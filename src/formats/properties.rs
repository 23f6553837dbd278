//! Measurements from a test's named properties.

use super::number;
use crate::model::{Detail, Report};
use std::collections::BTreeMap;

/// Numeric properties, with `NAME.limit` as the limit of `NAME`.
pub fn measure(detail: &mut Detail, properties: &[(String, String)], report: &mut Report) {
    let mut numbers: BTreeMap<&str, f64> = BTreeMap::new();
    for (name, text) in properties {
        match number::parse(text) {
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
