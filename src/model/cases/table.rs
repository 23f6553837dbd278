//! The cases of one run, in report order, compact enough for millions.

use super::details::{Details, Slot};
use super::id_list::IdList;
use super::limits::{self, Limit};
use crate::model::{Case, Counts, Detail, Ending, InnerCases, Status, signature};
use std::borrow::Cow;
use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};

#[derive(Debug, Clone, Copy)]
struct Row {
    detail: Slot,
    /// NaN when unknown.
    seconds: f32,
    status: Status,
}

/// Ids are unique. Tests that share a name are twins: the second is `NAME #2`, and so on.
#[derive(Debug, Clone, Default)]
pub struct Cases {
    ids: IdList,
    rows: Vec<Row>,
    details: Details,
    /// The later twins of each first one.
    twins: HashMap<usize, Vec<usize>>,
}

impl Cases {
    pub fn len(&self) -> usize {
        self.rows.len()
    }

    pub fn is_empty(&self) -> bool {
        self.rows.is_empty()
    }

    /// Roughly the memory that it takes.
    pub fn bytes(&self) -> usize {
        self.ids.bytes() + size_of_val(&self.rows[..]) + self.details.bytes()
    }

    pub fn id(&self, row: usize) -> String {
        self.ids.parts(row).concat()
    }

    pub fn ids(&self) -> &IdList {
        &self.ids
    }

    /// Frees most of a large run's memory, once its rows have `TestId`s.
    pub fn forget_ids(&mut self) {
        self.ids = IdList::default();
    }

    /// Each row's status, duration and place among the details, and those.
    pub(in crate::model) fn into_rows(self) -> (impl Iterator<Item = (Status, f32, Slot)>, Details) {
        (self.rows.into_iter().map(|row| (row.status, row.seconds, row.detail)), self.details)
    }

    pub fn status(&self, row: usize) -> Status {
        self.rows[row].status
    }

    pub fn seconds(&self, row: usize) -> Option<f32> {
        Some(self.rows[row].seconds).filter(|seconds| !seconds.is_nan())
    }

    pub fn detail(&self, row: usize) -> &Detail {
        self.details.get(self.rows[row].detail)
    }

    pub fn get(&self, row: usize) -> Case {
        Case {
            id: self.id(row),
            status: self.status(row),
            seconds: self.seconds(row),
            detail: self.detail(row).clone(),
        }
    }

    /// Every case under the name that its harness gave it, without the twins' numbers.
    pub fn as_reported(&self) -> impl Iterator<Item = Case> {
        let pairs = self.twins.iter().flat_map(|(first, rest)| rest.iter().map(move |row| (*row, *first)));
        let first_of: HashMap<usize, usize> = pairs.collect();
        (0..self.len()).map(move |row| {
            let mut case = self.get(row);
            if let Some(first) = first_of.get(&row) {
                case.id.truncate(self.id(*first).len());
            }
            case
        })
    }

    pub fn counts(&self) -> Counts {
        self.rows.iter().map(|row| row.status).collect()
    }

    pub fn find(&self, id: &str) -> Option<usize> {
        self.ids.find(id)
    }

    /// The row of each red outer test that printed cases.
    pub fn outer_tests(&self) -> impl Iterator<Item = (usize, &InnerCases)> {
        let red = (0..self.len()).filter(|row| self.status(*row).is_failing());
        red.filter_map(|row| Some((row, self.detail(row).inner.as_deref()?)))
    }

    /// The rows that are red only as a part of another's failure: a crash's victim, and an outer test whose cases fail.
    pub fn echoes(&self) -> HashSet<usize> {
        let echo = |(row, inner): (usize, &InnerCases)| match inner.ending {
            Ending::CasesFailed => Some(row),
            Ending::OwnFailure | Ending::Stopped { .. } => self.find(inner.victim.as_ref()?),
        };
        self.outer_tests().filter_map(echo).collect()
    }

    /// Adds a case and returns its row.
    pub fn push(&mut self, mut case: Case) -> Result<usize, Limit> {
        let row = self.len();
        if row >= limits::CASES {
            return Err(Limit::Cases);
        }
        if case.id.len() > limits::TEST_ID_BYTES {
            return Err(Limit::TestId);
        }
        // Stored names are separated by NUL.
        if case.id.contains('\0') {
            case.id = case.id.replace('\0', "\u{fffd}");
        }
        let first = self.ids.insert(&case.id).ok_or(Limit::UnpackedBytes)?;
        if first < row {
            self.ids.insert(&self.twin_id(first)).ok_or(Limit::UnpackedBytes)?;
            self.twins.entry(first).or_default().push(row);
        }
        self.rows.push(Row { detail: None, seconds: f32::NAN, status: case.status });
        self.replace(row, case);
        Ok(row)
    }

    fn twin_id(&self, first: usize) -> String {
        let mut number = self.twins.get(&first).map_or(0, Vec::len) + 2;
        loop {
            let id = format!("{} #{number}", self.id(first));
            if self.find(&id).is_none() {
                return id;
            }
            number += 1;
        }
    }

    /// Gives a row another result. Its id stays.
    pub fn replace(&mut self, row: usize, case: Case) {
        let detail = self.details.keep(case.status, Cow::Owned(case.detail));
        let seconds = case.seconds.filter(|s| s.is_finite() && *s >= 0.0).unwrap_or(f32::NAN);
        self.rows[row] = Row { detail, seconds, status: case.status };
    }

    /// Notes each failing test's position, counting from `first`. Returns the last position used.
    pub fn number_failures(&mut self, first: u64) -> u64 {
        let (mut position, echoes) = (first, self.echoes());
        for row in (0..self.len()).filter(|row| echoes.is_empty() || !echoes.contains(row)) {
            let status = self.status(row);
            // An XFAIL fails on a dead device too, so it does not break a row of failures.
            position += u64::from(status.ran() && status != Status::Xfail);
            if status.is_failing() {
                self.details.edit(&mut self.rows[row].detail).position = Some(position);
            }
        }
        position
    }

    /// Hands each set of twins its results worst first, so that comparing two runs does not
    /// depend on the order in which the twins ran.
    pub fn rank_twins(&mut self) {
        for (first, rest) in self.twins.clone() {
            let twin_rows: Vec<usize> = std::iter::once(first).chain(rest).collect();
            let mut ranked = twin_rows.clone();
            ranked.sort_by_cached_key(|&row| {
                let detail = self.detail(row);
                let measured = detail.measurements.values();
                let numbers: Vec<_> = measured.map(|m| (m.limit.map(f64::to_bits), m.value.to_bits())).collect();
                let stated = self.status(row).is_failing().then(|| signature(&detail.message));
                (Reverse(self.status(row).severity()), stated, Reverse(numbers))
            });
            let results: Vec<Row> = ranked.iter().map(|row| self.rows[*row]).collect();
            for (row, result) in twin_rows.into_iter().zip(results) {
                self.rows[row] = result;
            }
        }
    }
}
