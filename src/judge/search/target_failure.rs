//! What a search looks for, and what a trial's report shows of it.

use super::trial::Subject;
use crate::judge::infer::belief::Shown;
use crate::judge::observe::Face;
use crate::model::{Case, Cases, Change, Detail, DeviceError, Extent, Policy, Status, gist};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A test, and the result that counts as red.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct TargetFailure {
    pub test: String,
    /// A pass is sought where only an expectation makes it an XPASS.
    pub status: Status,
    pub message: String,
    #[serde(default)]
    pub extent: Extent,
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
        let reported = detail.expected.as_ref().map(|expected| expected.reported);
        let status = reported.or(change.after).unwrap_or(Status::Fail);
        Self {
            test,
            status,
            message: gist(&detail.message),
            extent: Extent::of(detail),
            is_flaky: change.awaits_retest(),
            has_witness: change.is_excused_by_older_run(),
        }
    }

    /// What the planner is to know of it.
    pub fn subject(&self) -> Subject {
        Subject { is_flaky: self.is_flaky, has_witness: self.has_witness, batch: 0 }
    }

    /// One result of a report.
    pub fn at(cases: &Cases, row: usize) -> Self {
        let (test, status, detail) = (cases.id(row), cases.status(row), cases.detail(row));
        let (message, extent) = (detail.message.clone(), Extent::of(detail));
        Self { test, status, message, extent, is_flaky: false, has_witness: false }
    }

    /// Each red result that is evidence.
    pub fn all_in<'a>(cases: &'a Cases, policy: &'a Policy) -> impl Iterator<Item = Self> {
        let mut has_device_error = false;
        (0..cases.len()).filter_map(move |row| {
            let (status, message) = (cases.status(row), &cases.detail(row).message);
            let error = if status.is_failing() { policy.device_error(message) } else { None };
            let is_evidence = !(has_device_error && status.is_failing()) && error != Some(DeviceError::Absent);
            has_device_error = error.is_some() || (has_device_error && !status.is_passing());
            (status.is_red() && is_evidence).then(|| Self::at(cases, row))
        })
    }

    /// What a trial's cases show. `is_complete` says that its harness ended well.
    pub fn shown_in(&self, cases: &Cases, is_complete: bool, policy: &Policy) -> Shown {
        let Some(row) = cases.find(&self.test) else {
            let has_crashed = (0..cases.len()).any(|row| matches!(cases.status(row), Status::Error | Status::Timeout));
            return match self.test == Case::HARNESS {
                true if is_complete => Shown::Clean,
                false if is_complete || !has_crashed => Shown::Absent,
                _ => Shown::Nothing,
            };
        };
        let (status, message) = (cases.status(row), &cases.detail(row).message);
        let is_alike = || Face::new(status, message).is_alike(Face::new(self.status, &self.message));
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

    /// The same before the bad end, where far less of the failure is what it grew from.
    pub fn shown_before(&self, cases: &Cases, is_complete: bool, policy: &Policy) -> Shown {
        match self.shown_in(cases, is_complete, policy) {
            Shown::Red if self.extent.exceeds(&self.extent_in(cases)) => Shown::Clean,
            shown => shown,
        }
    }

    /// Whether the cases of a complete run have this failure, and no more of it.
    pub fn accounts_for(&self, cases: &Cases, policy: &Policy) -> bool {
        self.shown_in(cases, true, policy) == Shown::Red && !self.extent_in(cases).exceeds(&self.extent)
    }

    fn extent_in(&self, cases: &Cases) -> Extent {
        let failure = cases.find(&self.test).filter(|row| cases.status(*row).is_failing());
        failure.map(|row| Extent::of(cases.detail(row))).unwrap_or_default()
    }
}
