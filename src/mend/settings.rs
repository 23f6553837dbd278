//! The `[[expect]]` entries of our own settings. toml_edit gives their places, and the edits go by bytes: writing the
//! document out again would change its line ends.

use super::edit::{Edit, line_end, lines_around};
use super::mark::{Fate, Found, Kept};
use super::proof::{Proof, TestedOn, objection};
use super::tracker::links;
use crate::model::{Expectation, Settings, version};
use jiff::civil::Date;
use std::cmp::Ordering;
use toml_edit::{Document, Table};

/// An entry's own lines, and the blank one after it. Comments on lines of their own stay.
fn removal(table: &Table, bytes: &[u8]) -> Option<Vec<Edit>> {
    let header = table.span()?.start;
    let mut lines = vec![lines_around(bytes, header..header)];
    for (name, item) in table {
        lines.push(lines_around(bytes, table.key(name)?.span()?.start..item.as_value()?.span()?.end));
    }
    let end = lines.iter().map(|line| line.end).max()?;
    let is_blank = |line: &std::ops::Range<usize>| bytes[line.clone()].trim_ascii().is_empty();
    let (before, after) =
        (lines[0].start.checked_sub(1).map(|at| lines_around(bytes, at..at)), lines_around(bytes, end..end));
    lines
        .extend((before.is_none_or(|line| is_blank(&line)) && is_blank(&after) && after.start == end).then_some(after));
    Some(lines.into_iter().map(Edit::remove).collect())
}

/// The key and the version from which on all places pass, where all that fail are older.
fn first_good<'a>(passing: &[&'a TestedOn], failing: &[&TestedOn]) -> Option<(&'a str, &'a str)> {
    passing.first()?.environment.0.keys().find_map(|key| {
        let values = passing.iter().map(|place| place.environment.get(key)).collect::<Option<Vec<&str>>>()?;
        let oldest = *values.iter().min_by_key(|value| version::sort_key(value))?;
        let order = |value: &str| version::compare(value, oldest);
        let divides = values.iter().all(|value| order(value).is_some_and(Ordering::is_ge))
            && failing.iter().all(|place| place.environment.get(key).and_then(order) == Some(Ordering::Less));
        (divides && key != "kernel" && version::is_version(oldest) && !oldest.contains([',', ' ']))
            .then_some((key.as_str(), oldest))
    })
}

fn bounded(entry: &Expectation, table: &Table, bytes: &[u8], (key, version): (&str, &str)) -> Option<(String, Edit)> {
    let old = entry.when.as_ref().map(ToString::to_string).unwrap_or_default();
    let others = old.split_terminator(", ").filter(|bound| !bound.starts_with(&format!("{key} <"))).map(str::to_owned);
    let when = Vec::from_iter(others.chain([format!("{key} < {version}")])).join(", ");
    let value = toml::Value::from(when.as_str()).to_string();
    let edit = match table.get("when") {
        Some(item) => Edit::replace(item.span()?, value),
        None => {
            let start = table.key("tests")?.span()?.start;
            let (line, value_end) = (lines_around(bytes, start..start), table["tests"].span()?.end);
            let (indent, end) =
                (String::from_utf8_lossy(&bytes[line.start..start]), lines_around(bytes, value_end..value_end).end);
            let end = bytes[..end].trim_ascii_end().len();
            Edit::replace(end..end, format!("{}{indent}when = {value}", line_end(bytes)))
        }
    };
    Some((when, edit))
}

fn mark(entry: &Expectation, table: Option<&Table>, bytes: &[u8], proof: &Proof) -> Option<Found> {
    let covers = |test: &str| entry.tests.matches(test);
    let applies = |place: &&TestedOn| {
        let is_in_lanes = place.lane.as_ref().is_none_or(|lane| entry.covers(lane));
        is_in_lanes && (place.lane.is_none() || entry.lapse(&place.environment, Date::MIN).is_none())
    };
    let is_of_suite = |place: &&TestedOn| place.tests.keys().any(|test| covers(test)) || !place.is_whole;
    let places = Vec::from_iter(proof.places.iter().filter(applies).filter(is_of_suite));
    let has_passed = |test: &String| {
        places.iter().any(|place| !place.is_replaced && place.tests.get(test).is_some_and(|status| status.is_passing()))
    };
    let tests = Vec::from_iter(proof.sought.iter().filter(|test| covers(test) && has_passed(test)).cloned());

    let against = |places: &[&TestedOn]| objection(places, covers, entry.tests.has_wildcard());
    let (passing, failing): (Vec<&TestedOn>, Vec<&TestedOn>) =
        places.iter().partition(|place| against(&[place]).is_none());
    let live = Vec::from_iter(places.iter().copied().filter(|place| !place.is_replaced));
    let edits = match against(&live) {
        _ if entry.flaky => Err(Kept::Unsafe("it is for a flaky test, which one pass does not clear")),
        Some(why) => Err(why),
        None if (entry.lanes.is_some() || entry.when.is_some()) && places.iter().any(|place| place.lane.is_none()) => {
            Err(Kept::Unsafe("a raw report does not say its lane and environment; a bundle does"))
        }
        None => table.and_then(|table| removal(table, bytes)).ok_or(Kept::Unsafe("it is not a plain [[expect]] table")),
    };
    let at = table.and_then(Table::span).map_or(0, |span| span.start);
    let found = Found::new(at, tests.first()?, links(entry.issue.as_deref().unwrap_or_default().as_bytes()), edits);

    let can_bound = !entry.flaky && matches!(against(&failing), Some(Kept::NeededOn(_)));
    let bound = if can_bound {
        first_good(&passing, &failing).and_then(|bound| bounded(entry, table?, bytes, bound))
    } else {
        None
    };
    Some(match bound {
        Some((when, edit)) => Found { tests, fate: Fate::Narrowed(when), edits: vec![edit], ..found },
        None => Found { tests, ..found },
    })
}

pub fn marks(bytes: &[u8], proof: &Proof) -> Vec<Found> {
    let text = std::str::from_utf8(bytes).unwrap_or_default();
    let (entries, document) = (Settings::parse(text).expectations.unwrap_or_default(), Document::parse(text).ok());
    let tables = document.as_ref().and_then(|document| document.get("expect")?.as_array_of_tables());
    entries
        .iter()
        .enumerate()
        .filter_map(|(at, entry)| mark(entry, tables.and_then(|tables| tables.get(at)), bytes, proof))
        .collect()
}
