//! What one or more report files say.

use super::limits::{self, Limit};
use crate::model::Selector;
use crate::model::{Case, Cases, Counts, LitSetup, Status};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Clone, Default)]
pub struct Report {
    /// The cases of each device that the files name; `None` holds those with no device.
    pub devices: BTreeMap<Option<String>, Cases>,
    /// Why the report is incomplete.
    pub problems: Vec<String>,
    /// What the format cannot tell, and how to do better.
    pub notes: Vec<String>,
    /// Tests were left out on purpose, so an absent one is not lost.
    pub filtered: bool,
    /// The file names only what went wrong. Another file of the same run may name the rest.
    pub failures_only: bool,
    pub unnamed: Unnamed,
    /// It shows an XFAIL as a pass.
    pub hides_xfail: bool,
    pub lit: LitSetup,
    /// An outer test that passes prints none of its cases.
    pub hides_inner_passes: bool,
    /// How the harness that wrote it can be told to run only some tests.
    pub selector: Option<Selector>,
    /// Where a console stopped short, until `formats::crash` has looked at it.
    pub unfinished: Option<Unfinished>,
}

/// The results that a console counts, and does not name.
#[derive(Debug, Clone, Copy, Default)]
pub struct Unnamed {
    /// With those that failed as expected.
    pub passes: usize,
    pub skips: usize,
}

impl Unnamed {
    pub fn add(&mut self, passes: usize, skips: usize) {
        *self = Self { passes: self.passes.saturating_add(passes), skips: self.skips.saturating_add(skips) };
    }
}

/// The end of a console that stops before its harness's summary.
#[derive(Debug, Clone, Default)]
pub struct Unfinished {
    pub device: Option<String>,
    /// The test that had started and has no result.
    pub test: Option<String>,
    /// All that was printed since it started, or else since the last result.
    pub output: String,
}

impl Report {
    /// Adds a case and returns its row among its device's.
    pub fn push(&mut self, device: Option<&str>, case: Case) -> Result<usize, Limit> {
        // With one device, as nearly always, its own cases keep to the limit.
        if device.is_none()
            && self.devices.len() == 1
            && let Some(cases) = self.devices.get_mut(&None)
        {
            return cases.push(case);
        }
        if self.len() >= limits::CASES {
            return Err(Limit::Cases);
        }
        self.cases(device)?.push(case)
    }

    pub fn cases(&mut self, device: Option<&str>) -> Result<&mut Cases, Limit> {
        // A label becomes part of a lane's name.
        let odd = |c: char| c.is_control() || matches!(c, '\u{fffe}' | '\u{ffff}');
        let device = device.map(|label| label.replace(odd, "").trim().to_owned()).filter(|label| !label.is_empty());
        if self.devices.len() >= limits::DEVICES && !self.devices.contains_key(&device) {
            return Err(Limit::Devices);
        }
        Ok(self.devices.entry(device).or_default())
    }

    /// The device for a case that names none. Among cases that all have one, it would make a lane of its own.
    pub fn usual_device(&self) -> Option<String> {
        let mut devices = self.devices.iter().filter(|(_, cases)| !cases.is_empty()).map(|(device, _)| device);
        let first = devices.next()?.as_ref()?;
        Some(devices.flatten().next_back().unwrap_or(first).clone())
    }

    pub fn len(&self) -> usize {
        self.devices.values().map(Cases::len).sum()
    }

    pub fn is_all_red(&self) -> bool {
        self.len() > 0 && self.counts().matching(Status::is_red) == self.len()
    }

    pub fn counts(&self) -> Counts {
        self.devices.values().flat_map(|cases| (0..cases.len()).map(|row| cases.status(row))).collect()
    }

    /// Adds a report of other tests.
    pub fn append(&mut self, other: Self) -> Result<(), Limit> {
        self.filtered |= other.filtered;
        self.hides_xfail |= other.hides_xfail;
        self.lit.join(other.lit);
        self.hides_inner_passes |= other.hides_inner_passes;
        self.unfinished = other.unfinished.or(self.unfinished.take());
        self.failures_only |= other.failures_only;
        self.unnamed.add(other.unnamed.passes, other.unnamed.skips);
        other.problems.iter().for_each(|problem| self.problem(problem));
        other.notes.iter().for_each(|note| self.note(note));
        if self.devices.is_empty() {
            self.devices = other.devices;
            return Ok(());
        }
        for (device, cases) in &other.devices {
            cases.as_reported().try_for_each(|case| self.push(device.as_deref(), case).map(drop))?;
        }
        Ok(())
    }

    /// Lets a whole report that only counts its passes stand for the `tests` that it does not name, and for the rest.
    pub fn name_passes(&mut self, tests: &BTreeSet<String>) -> Result<(), Limit> {
        if !self.failures_only || !self.is_complete() {
            return Ok(());
        }
        let cases = self.cases(None)?;
        for test in tests.iter().map(String::as_str).chain(["(unnamed tests)"]) {
            if cases.find(test).is_none() {
                cases.push(Case::new(test, Status::Pass))?;
            }
        }
        self.failures_only = false;
        self.note("the log only counts its passes, so a test that it does not name is taken to have passed, unless the counts show tests left out");
        Ok(())
    }

    /// A report in which nothing ran is evidence of nothing.
    pub fn require_execution(&mut self) {
        if let Some(problem) = self.counts().idleness() {
            self.problem(problem);
        }
    }

    pub fn is_complete(&self) -> bool {
        self.problems.is_empty()
    }

    pub fn problem(&mut self, problem: impl Into<String>) {
        add_once(&mut self.problems, &problem.into());
    }

    pub fn note(&mut self, note: impl Into<String>) {
        add_once(&mut self.notes, &note.into());
    }
}

/// A broken file can repeat a fault without end; the first few say enough.
fn add_once(list: &mut Vec<String>, text: &str) {
    let text = crate::model::text::shorten(text, 1000);
    if list.len() < 20 && !list.contains(&text) {
        list.push(text);
    }
}
