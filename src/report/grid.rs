//! A parametrised test that fails for other data types on each device, as a table.

use super::dtype::{find_dtype, is_word, telling_dtype};
use super::group::parameters;
use crate::model::TestId;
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
        && let Some(dtype) = telling_dtype(&values)
    {
        return Some((family.to_owned(), dtype));
    }
    without_dtype(name)
}

/// A name with `*` for its data type, and that type.
fn without_dtype(name: &str) -> Option<(String, &str)> {
    find_dtype(name).map(|dtype| (format!("{}*{}", &name[..dtype.start], &name[dtype.end..]), &name[dtype]))
}

/// A test's row and column in a pivot: `by` is a parameter's name, or `dtype` for its data type.
fn pivot<'a>(name: &'a str, by: &str) -> Option<(String, &'a str)> {
    let keyed = parameters(name).filter(|(_, values)| values.iter().any(|value| value.contains('=')));
    match (keyed, by) {
        (Some((family, values)), "dtype") => Some((family.to_owned(), telling_dtype(&values)?)),
        (Some((family, values)), key) => {
            Some((family.to_owned(), values.into_iter().find_map(|value| value.strip_prefix(key)?.strip_prefix('='))?))
        }
        (None, "dtype") => without_dtype(name),
        (None, _) => None,
    }
}

/// The place of a name with no known data type: it differs in one word from a row that `exists`, as `mm[new4]` from `mm[*]`.
fn pivot_by_siblings(name: &str, exists: impl Fn(&str) -> bool) -> Option<(String, &str)> {
    let breaks = Vec::from_iter(
        name.match_indices(|c: char| !c.is_alphanumeric()).map(|(at, mark)| (at, at + mark.len())).take(40),
    );
    let starts = [0].into_iter().chain(breaks.iter().map(|(_, after)| *after));
    let ends =
        |start: usize| breaks.iter().map(|(at, _)| *at).chain([name.len()]).filter(move |end| *end > start).take(3);
    let words = starts
        .flat_map(|start| ends(start).map(move |end| start..end))
        .filter(|word| word.len() < name.len() && is_word(&name[word.clone()]));
    words
        .map(|word| (format!("{}*{}", &name[..word.start], &name[word.end..]), &name[word]))
        .find(|(row, _)| exists(row))
}

/// Whether a test is in the same cell of a pivot as `model`.
pub fn share_a_cell(name: &str, model: &str, by: &str) -> bool {
    name == model || pivot(model, by).is_some_and(|cell| Some(cell) == pivot(name, by))
}

/// The tests in each cell of a pivot, by row and column.
type Cells = BTreeMap<String, BTreeMap<String, Vec<TestId>>>;

/// Sorts tests into a pivot's cells.
pub struct Folded<'a> {
    by: &'a str,
    cells: Cells,
    unplaced: Vec<(TestId, String)>,
}

impl<'a> Folded<'a> {
    pub fn new(by: &'a str) -> Self {
        Self { by, cells: Cells::new(), unplaced: Vec::new() }
    }

    fn place(&mut self, test: TestId, (row, value): (String, &str)) {
        self.cells.entry(row).or_default().entry(value.to_owned()).or_default().push(test);
    }

    pub fn add(&mut self, test: TestId, name: &str) {
        match pivot(name, self.by) {
            Some(cell) => self.place(test, cell),
            None => self
                .unplaced
                .extend((self.by == "dtype" && self.unplaced.len() < 5000).then(|| (test, name.to_owned()))),
        }
    }

    pub fn finish(mut self) -> Cells {
        for (test, name) in std::mem::take(&mut self.unplaced) {
            if let Some(cell) = pivot_by_siblings(&name, |row| self.cells.contains_key(row)) {
                self.place(test, cell);
            }
        }
        self.cells
    }
}
