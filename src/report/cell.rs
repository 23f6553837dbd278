//! Several tests in one cell of a grid.

use crate::model::{Counts, Status, StatusSet, Statuses, TestId};
use strum::VariantArray;

/// How many of them have each status, by its number.
#[derive(Clone, Copy, Default)]
pub struct Cell([usize; 9]);

impl Cell {
    pub fn of(status: Option<Status>) -> Self {
        let mut cell = Self::default();
        cell.0[status.map_or(0, |status| status as usize)] = 1;
        cell
    }

    pub fn worst(&self) -> Option<Status> {
        Status::VARIANTS
            .iter()
            .copied()
            .filter(|status| self.0[*status as usize] > 0)
            .max_by_key(|status| status.severity())
    }

    /// The worst status, and how many have it. All kinds of failure count together.
    pub fn headline(&self) -> (Option<Status>, usize) {
        let worst = self.worst();
        let is_alike = |status: &&Status| {
            worst.is_some_and(|worst| worst == **status || (worst.is_failing() && status.is_failing()))
        };
        (worst, Status::VARIANTS.iter().filter(is_alike).map(|status| self.0[*status as usize]).sum())
    }
}

impl From<Cell> for Counts {
    fn from(cell: Cell) -> Self {
        cell.0.into()
    }
}

/// The cell of `tests` in each column. `sets` has each test's statuses in all of them.
pub fn cells(tests: &[TestId], columns: &[&impl Statuses], sets: &[StatusSet]) -> Vec<Cell> {
    // Most tests are the same in every column, and are looked up once.
    let (mut steady, mut mixed) = (Cell::default(), Vec::new());
    for test in tests {
        match sets[test.index()] {
            set if set.is_mixed() => mixed.push(*test),
            set => steady.0[set.0.trailing_zeros() as usize % 9] += 1,
        }
    }
    let mut cells = vec![steady; columns.len()];
    for (cell, column) in cells.iter_mut().zip(columns) {
        mixed.iter().filter_map(|test| column.status(*test)).for_each(|status| cell.0[status as usize] += 1);
    }
    cells
}
