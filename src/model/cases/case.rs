//! One test's result.

use crate::model::{Lapse, Status, Timing};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

const TIMED_BY: &str = " (timed by ";

/// A result on its way from a reader into `Cases`.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    pub id: String,
    pub status: Status,
    pub seconds: Option<f32>,
    pub detail: Detail,
}

impl Case {
    /// The case that a crash or a timeout is given to when no test had started.
    pub const HARNESS: &str = "(harness)";

    pub fn new(id: impl Into<String>, status: Status) -> Self {
        Self { id: id.into(), status, seconds: None, detail: Detail::default() }
    }

    /// The id that the harness gave a case, without the number of a twin or what `id_timed_by` adds.
    pub fn reported_id(id: &str) -> &str {
        let further_timing = id.strip_suffix(')').and_then(|id| id.rsplit_once(TIMED_BY));
        let id: &str = further_timing.map_or(id, |(test, _)| test);
        let is_number = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
        id.rsplit_once(" #").filter(|(_, number)| is_number(number)).map_or(id, |(reported, _)| reported)
    }

    /// The id of the case that holds a test's second timing, or a later one.
    pub fn id_timed_by(test: &str, property: &str) -> String {
        format!("{test}{TIMED_BY}{property})")
    }

    /// The ids that the outer test of an inner case can have: its own id starts with that and a colon.
    pub fn outer_ids(id: &str) -> impl Iterator<Item = &str> {
        id.match_indices(": ").map(|(end, _)| &id[..end])
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.detail.message = message.into();
        self
    }

    pub fn with_timing(mut self, timing: Option<Timing>) -> Self {
        self.detail.timing = timing.map(Box::new);
        self
    }
}

/// What only some results have.
#[derive(Debug, Clone, Default, PartialEq)]
pub struct Detail {
    pub message: String,
    /// What a failing test printed beside its message. It is only shown.
    pub output: Option<Box<str>>,
    pub measurements: BTreeMap<String, Measurement>,
    /// Those that were `NaN`, `inf` or `-inf`. They are only shown.
    pub non_finite: BTreeMap<String, String>,
    /// It makes a passing test a benchmark.
    pub timing: Option<Box<Timing>>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// A failing test's place among the executed ones. Packing loses the order, and an incident
    /// is a row of failures.
    pub position: Option<u64>,
    pub expected: Option<Box<Expected>>,
    /// Of a red outer test. It is not stored with the result, but as the run's `Nesting`.
    pub inner: Option<Box<InnerCases>>,
}

/// The cases that an outer test printed, by their ids.
#[derive(Debug, Clone, PartialEq)]
pub struct InnerCases {
    pub ending: Ending,
    /// The one that was running when it stopped.
    pub victim: Option<String>,
    pub failed: Vec<String>,
    /// The passes that it printed only because it is red. They need not be among the report's cases.
    pub passed: Vec<String>,
}

/// Why an outer test is red. It is stored with runs, by these names.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Ending {
    /// Only since some of its cases are.
    CasesFailed,
    /// It ran all of its cases, and something else went wrong.
    OwnFailure,
    /// It crashed or hung, after so many cases.
    Stopped { after: usize },
}

impl Detail {
    pub const NONE: &'static Self = &Self {
        message: String::new(),
        output: None,
        measurements: BTreeMap::new(),
        non_finite: BTreeMap::new(),
        timing: None,
        file: None,
        line: None,
        position: None,
        expected: None,
        inner: None,
    };

    pub fn is_empty(&self) -> bool {
        self.message.is_empty() && self.is_message_only()
    }

    /// Adds to the output, unless all of `text` is there or in the message already.
    pub fn add_output(&mut self, text: &str) {
        let (text, known) = (text.trim(), self.output.as_deref().unwrap_or_default());
        if !self.message.contains(text) && !known.contains(text) {
            self.output = Some([known, text].join("\n").trim_start().into());
        }
    }

    pub fn measure(&mut self, name: &str, value: f64, limit: Option<f64>) {
        match Measurement::new(value, limit) {
            Some(measured) => _ = self.measurements.insert(name.to_owned(), measured),
            None => _ = self.non_finite.insert(name.to_owned(), value.to_string()),
        }
    }

    pub fn is_message_only(&self) -> bool {
        self.output.is_none()
            && self.measurements.is_empty()
            && self.non_finite.is_empty()
            && self.timing.is_none()
            && self.file.is_none()
            && self.line.is_none()
            && self.position.is_none()
            && self.expected.is_none()
    }
}

/// The value is always finite, since JSON has no other numbers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    #[serde(rename = "value")]
    pub value: f64,
    #[serde(rename = "limit")]
    pub limit: Option<f64>,
}

impl Measurement {
    pub fn new(value: f64, limit: Option<f64>) -> Option<Self> {
        value.is_finite().then_some(Self { value, limit: limit.filter(|limit| limit.is_finite()) })
    }
}

/// The expectation that bears on a result.
#[derive(Debug, Clone, PartialEq)]
pub struct Expected {
    /// The entry, in one line.
    pub entry: String,
    /// What the harness said before the entry was applied.
    pub reported: Status,
    /// The entry names a message, and so one failure.
    pub is_specific: bool,
    /// Why the entry no longer applies, if so.
    pub lapsed: Option<Lapse>,
}
