//! Changes in a test's numbers that its status does not show.

use crate::model::text::number;
use crate::model::{Detail, Kind, Measurement, Status};

/// Each kind that applies, with its sentence.
pub fn changes(before: &Detail, after: &Detail, status: Status) -> Vec<(Kind, String)> {
    let pairs =
        || after.measurements.iter().filter_map(|(name, now)| Some((name, *before.measurements.get(name)?, *now)));
    let loosened: Vec<String> = pairs().filter_map(|(name, old, now)| loosened(name, old, now)).collect();
    let drift: Vec<String> =
        pairs().filter(|_| status.is_passing()).filter_map(|(name, old, now)| drift(name, old, now)).collect();
    let found = [(Kind::Loosened, loosened), (Kind::Drift, drift)].into_iter();
    found.filter(|(_, sentences)| !sentences.is_empty()).map(|(kind, sentences)| (kind, sentences.join(" "))).collect()
}

fn loosened(name: &str, old: Measurement, now: Measurement) -> Option<String> {
    let (from, to) = (old.limit?, now.limit?);
    let needed = now.value > from && now.value <= to;
    let effect = if needed { format!(", which lets {} pass", number(now.value)) } else { String::new() };
    (to > from).then(|| format!("The limit of {name} was raised from {} to {}{effect}.", number(from), number(to)))
}

fn drift(name: &str, old: Measurement, now: Measurement) -> Option<String> {
    let (from, to, limit) = (old.value.abs(), now.value.abs(), now.limit?);
    let grew = to > from && to >= 2.0 * from && to > limit / 2.0;
    grew.then(|| format!("{name} grew from {} to {}, of a limit of {}.", number(from), number(to), number(limit)))
}
