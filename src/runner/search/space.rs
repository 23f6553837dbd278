//! What a search moves through, and what it looks for there.

use crate::judge::search::{Point, Shown, TargetFailure};
use crate::model::{Cases, Policy, Report, Sha};
use serde::{Deserialize, Serialize};

/// Commits and versions, from the end where the tests are clean to the one where they are red.
#[derive(Default)]
pub struct Space {
    pub commits: Vec<Sha>,
    /// The commits before the first, nearest first. They serve as controls.
    pub older: Vec<Sha>,
    /// A variable's name and values.
    pub over: Option<(String, Vec<String>)>,
}

/// What is sought, and on which of a report's devices.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Target {
    pub device: Option<String>,
    pub sought: TargetFailure,
}

impl Space {
    pub fn bad_end(&self) -> Point {
        let values = self.over.as_ref().map_or(0, |(_, values)| values.len());
        Point { commit: self.commits.len().saturating_sub(1).cast_signed(), value: values.saturating_sub(1) }
    }

    pub fn commit(&self, point: Point) -> Option<&Sha> {
        match usize::try_from(point.commit) {
            Ok(at) => self.commits.get(at),
            Err(_) => self.older.get(point.commit.unsigned_abs() - 1),
        }
    }

    /// The variable's name and its value at a point.
    pub fn variable(&self, point: Point) -> Option<(&str, &str)> {
        self.over.as_ref().map(|(name, values)| (name.as_str(), values[point.value].as_str()))
    }

    /// Such as "a1b2c3d with TOOLKIT=13.0".
    pub fn name(&self, point: Point) -> String {
        let commit = self.commit(point).map(|commit| commit.short().to_owned());
        let value = self.variable(point).map(|(name, value)| format!("{name}={value}"));
        Vec::from_iter(commit.into_iter().chain(value)).join(" with ")
    }
}

/// A report's cases on a device. Where none is named, a report's only one is meant.
pub fn cases_of<'r>(report: &'r Report, device: &Option<String>) -> Option<&'r Cases> {
    let only = if report.devices.len() == 1 && device.is_none() { report.devices.values().next() } else { None };
    report.devices.get(device).or(only)
}

impl Target {
    /// Each red result of a report that is evidence.
    pub fn all_in(report: &Report, policy: &Policy) -> Vec<Self> {
        let of_device = |(device, cases): (&Option<String>, &Cases)| {
            Vec::from_iter(TargetFailure::all_in(cases, policy).map(|sought| Self { device: device.clone(), sought }))
        };
        report.devices.iter().flat_map(of_device).collect()
    }

    /// Tells it from any other test of its report.
    pub fn key(&self) -> (Option<&str>, &str) {
        (self.device.as_deref(), &self.sought.test)
    }

    /// Whether a job's own report has the result, so that the job is the one to settle it.
    pub fn is_red_in(&self, report: &Report) -> bool {
        let cases = cases_of(report, &self.device);
        let status = cases.and_then(|cases| Some(cases.status(cases.find(&self.sought.test)?)));
        status.is_some_and(|status| status.is_red() || status == self.sought.status)
    }

    pub fn shown_in(&self, report: &Report, is_bad_end: bool, policy: &Policy) -> Shown {
        let shown = if is_bad_end { TargetFailure::shown_in } else { TargetFailure::shown_before };
        shown(&self.sought, cases_of(report, &self.device).unwrap_or(&Cases::default()), report.is_complete(), policy)
    }
}
