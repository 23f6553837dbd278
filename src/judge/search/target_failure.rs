//! What a search looks for, and what a trial's report shows of it.

use super::trial::Subject;
use crate::judge::infer::belief::Shown;
use crate::judge::observe::are_alike;
use crate::model::{Case, Cases, Change, Detail, DeviceError, Ending, Extent, Measurement, Policy, Status, condensed};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A longer message is sent condensed, and is then compared only word for word.
const LONGEST_MESSAGE: usize = 4096;

/// A test, and the result that counts as red.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetFailure {
    pub test: String,
    /// A pass is sought where only an expectation makes it an XPASS.
    pub status: Status,
    pub message: String,
    #[serde(default)]
    pub measurements: BTreeMap<String, Measurement>,
    /// It has a flaky history, so it takes more failures to stand.
    pub is_flaky: bool,
    /// Trunk has failed alike before the base, so one failure at the base settles it.
    #[serde(default)]
    pub has_witness: bool,
}

/// Whether a failure is down to the device: there was none, or an earlier failure in its row took it.
fn is_cut_off(cases: &Cases, row: usize, policy: &Policy) -> bool {
    let error = |row: usize| policy.device_error(&cases.detail(row).message);
    let before = (0..row).rev().filter(|row| !matches!(cases.status(*row), Status::Skip | Status::Xfail));
    let mut failing_before = before.take_while(|row| cases.status(*row).is_failing());
    error(row) == Some(DeviceError::Absent) || failing_before.any(|row| error(row).is_some())
}

impl TargetFailure {
    /// What a change of a verdict is about. `detail` is that of the result that shows it.
    pub fn of_change(change: &Change, test: String, detail: &Detail) -> Self {
        let (is_flaky, has_witness) = (change.awaits_retest(), change.is_excused_by_older_run());
        Self { is_flaky, has_witness, ..Self::of_result(test, change.after.unwrap_or(Status::Fail), detail) }
    }

    /// A stored result, as its harness reported it.
    pub fn of_result(test: String, status: Status, detail: &Detail) -> Self {
        let short = if detail.message.len() > LONGEST_MESSAGE { condensed(&detail.message) } else { None };
        Self {
            test,
            status: detail.expected.as_ref().map_or(status, |expected| expected.reported),
            message: short.unwrap_or_else(|| detail.message.clone()),
            measurements: detail.measurements.clone(),
            is_flaky: false,
            has_witness: false,
        }
    }

    /// What the planner is to know of it.
    pub fn subject(&self) -> Subject {
        Subject { is_flaky: self.is_flaky, has_witness: self.has_witness, batch: 0 }
    }

    /// One result of a report.
    pub fn at(cases: &Cases, row: usize) -> Self {
        let (test, status, detail) = (cases.id(row), cases.status(row), cases.detail(row));
        let (message, measurements) = (detail.message.clone(), detail.measurements.clone());
        Self { test, status, message, measurements, is_flaky: false, has_witness: false }
    }

    /// Each red result that is evidence.
    pub fn all_in<'a>(cases: &'a Cases, policy: &'a Policy) -> impl Iterator<Item = Self> {
        let (mut has_device_error, echoes) = (false, cases.echoes());
        (0..cases.len()).filter(move |row| !echoes.contains(row)).filter_map(move |row| {
            let (status, message) = (cases.status(row), &cases.detail(row).message);
            let error = if status.is_failing() { policy.device_error(message) } else { None };
            let is_evidence = !(has_device_error && status.is_failing()) && error != Some(DeviceError::Absent);
            has_device_error = error.is_some() || (has_device_error && !status.is_passing());
            (status.is_red() && is_evidence).then(|| Self::at(cases, row))
        })
    }

    /// What a trial's cases show. `is_complete` says that its harness ended well.
    pub fn shown_in(&self, cases: &Cases, is_complete: bool, policy: &Policy) -> Shown {
        if let Some(shown) = self.shown_by_outer_test(cases) {
            return shown;
        }
        let Some(row) = cases.find(&self.test) else {
            let has_crashed = (0..cases.len()).any(|row| matches!(cases.status(row), Status::Error | Status::Timeout));
            return match self.test == Case::HARNESS {
                true if is_complete => Shown::Clean,
                false if is_complete || !has_crashed => Shown::Absent,
                _ => Shown::Nothing,
            };
        };
        let (status, message) = (cases.status(row), &cases.detail(row).message);
        let is_alike = || are_alike([(status, message), (self.status, &self.message)]);
        match (self.status, status) {
            (_, Status::Skip) => Shown::Absent,
            (_, status) if status.is_failing() && is_cut_off(cases, row, policy) => Shown::Nothing,
            (Status::Xpass, Status::Xpass) | (Status::Pass, Status::Pass | Status::Xpass) => Shown::Red,
            (Status::Xpass | Status::Pass, _) if policy.device_error(message).is_some() => Shown::Nothing,
            (Status::Xpass | Status::Pass, _) => Shown::Clean,
            _ if is_alike() => Shown::Red,
            (_, Status::Pass | Status::Flaky | Status::Xpass | Status::Xfail) => Shown::Clean,
            (_, Status::Fail | Status::Error | Status::Timeout) if policy.device_error(message).is_some() => {
                Shown::Nothing
            }
            (_, Status::Fail | Status::Error | Status::Timeout) => Shown::Otherwise,
        }
    }

    /// What is known of an inner case with no result of its own, and of an outer test whose cases alone fail.
    fn shown_by_outer_test(&self, cases: &Cases) -> Option<Shown> {
        let ending = |row: usize| cases.detail(row).inner.as_ref().map(|inner| inner.ending);
        let own = cases.find(&self.test);
        if own.and_then(ending) == Some(Ending::CasesFailed) {
            return Some(Shown::Clean);
        }
        let outer = Case::outer_ids(&self.test).find_map(|outer| cases.find(outer))?;
        match cases.detail(outer).inner.as_deref() {
            Some(inner) if inner.victim.as_ref() == Some(&self.test) => Some(Shown::Nothing),
            _ if own.is_some() => None,
            Some(inner) if inner.passed.contains(&self.test) => Some(Shown::Clean),
            Some(inner) => matches!(inner.ending, Ending::Stopped { .. }).then_some(Shown::Nothing),
            None if cases.status(outer).is_failing() => Some(Shown::Nothing),
            None => {
                let has_printed =
                    (outer + 1 < cases.len()) && cases.id(outer + 1).starts_with(&(cases.id(outer) + ": "));
                (cases.status(outer).is_passing() && !has_printed).then_some(Shown::Clean)
            }
        }
    }

    /// The same before the bad end, where far less of the failure is what it grew from.
    pub fn shown_before(&self, cases: &Cases, is_complete: bool, policy: &Policy) -> Shown {
        match self.shown_in(cases, is_complete, policy) {
            Shown::Red if self.extent().exceeds(&self.extent_in(cases)) => Shown::Clean,
            shown => shown,
        }
    }

    /// Whether the cases of a complete run have this failure, and no more of it.
    pub fn accounts_for(&self, cases: &Cases, policy: &Policy) -> bool {
        self.shown_in(cases, true, policy) == Shown::Red && !self.extent_in(cases).exceeds(&self.extent())
    }

    fn extent(&self) -> Extent<'_> {
        Extent::new(&self.message, &self.measurements)
    }

    fn extent_in<'c>(&self, cases: &'c Cases) -> Extent<'c> {
        let failure = cases.find(&self.test).filter(|row| cases.status(*row).is_failing());
        Extent::of(failure.map_or(Detail::NONE, |row| cases.detail(row)))
    }
}
