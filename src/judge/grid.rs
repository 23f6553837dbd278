//! A parametrised test that fails for other data types on each device, as a table.

use super::group::{dtype, parameters};
use crate::model::{Judgement, Lane, Status};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, PartialEq)]
pub struct Grid<'a> {
    pub family: String,
    pub lanes: Vec<&'a Lane>,
    /// For each data type, its worst status on each lane.
    pub rows: Vec<(&'a str, Vec<Option<Status>>)>,
}

/// One grid for each family of tests whose failures differ by data type and by lane.
pub fn grids(judgements: &[Judgement]) -> Vec<Grid<'_>> {
    let mut families: BTreeMap<(&str, String), BTreeMap<&str, BTreeSet<&str>>> = BTreeMap::new();
    for judgement in judgements {
        for change in judgement.verdict.changes.iter().filter(|change| change.after.is_some_and(Status::is_failing)) {
            if let Some((family, dtype)) = split(judgement.name(change.test)) {
                families
                    .entry((&judgement.lane.suite, family))
                    .or_default()
                    .entry(dtype)
                    .or_default()
                    .insert(judgement.name(change.test));
            }
        }
    }
    let grids = families.into_iter().map(|((suite, family), types)| {
        let columns: Vec<&Judgement> = judgements.iter().filter(|judgement| judgement.lane.suite == suite).collect();
        let worst = |judgement: &Judgement, tests: &BTreeSet<&str>| {
            tests
                .iter()
                .filter_map(|test| judgement.statuses.get(*test).copied())
                .max_by_key(|status| status.severity())
        };
        let rows = types
            .iter()
            .map(|(dtype, tests)| (*dtype, columns.iter().map(|judgement| worst(judgement, tests)).collect()))
            .collect();
        Grid { family, lanes: columns.iter().map(|judgement| &judgement.lane).collect(), rows }
    });
    let differs = |cells: &Vec<Option<Status>>| cells.iter().any(|cell| *cell != cells[0]);
    grids.filter(|grid| grid.rows.len() > 1 && grid.rows.iter().any(|(_, cells)| differs(cells))).collect()
}

/// A test's family and data type: `quant[bf16]` and `Quant/bf16.cpp` alike.
fn split(name: &str) -> Option<(String, &str)> {
    if let Some((family, values)) = parameters(name)
        && let Some(dtype) = values.into_iter().find_map(dtype)
    {
        return Some((family.to_owned(), dtype));
    }
    dtype(name).map(|dtype| (name.replacen(dtype, "*", 1), dtype))
}

/// A test's row and column in a pivot: `by` is a parameter's name, or `dtype` for its data type.
pub fn pivot<'a>(name: &'a str, by: &str) -> Option<(String, &'a str)> {
    let keyed = parameters(name).filter(|(_, values)| values.iter().any(|value| value.contains('=')));
    match (keyed, by) {
        (Some((family, values)), "dtype") => Some((family.to_owned(), values.into_iter().find_map(dtype)?)),
        (Some((family, values)), key) => {
            Some((family.to_owned(), values.into_iter().find_map(|value| value.strip_prefix(key)?.strip_prefix('='))?))
        }
        (None, "dtype") => dtype(name)
            .and_then(|dtype| name.rsplit_once(dtype).map(|(before, after)| (format!("{before}*{after}"), dtype))),
        (None, _) => None,
    }
}
