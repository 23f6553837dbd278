//! One test's result.

use super::Status;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// A result on its way from a reader into `Cases`.
#[derive(Debug, Clone, PartialEq)]
pub struct Case {
    pub id: String,
    pub status: Status,
    pub seconds: Option<f32>,
    pub detail: Detail,
}

impl Case {
    pub fn new(id: impl Into<String>, status: Status) -> Self {
        Self { id: id.into(), status, seconds: None, detail: Detail::default() }
    }

    pub fn with_message(mut self, message: impl Into<String>) -> Self {
        self.detail.message = message.into();
        self
    }
}

/// What only some results have. Stored as JSON, so fields can be added but never renamed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Detail {
    #[serde(skip_serializing_if = "String::is_empty")]
    pub message: String,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    pub measurements: BTreeMap<String, Measurement>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub line: Option<u32>,
    /// A failing test's place among the executed ones. Packing loses the order, and an incident
    /// is a row of failures.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub position: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<Box<Expected>>,
}

impl Detail {
    pub const NONE: &'static Self = &Self {
        message: String::new(),
        measurements: BTreeMap::new(),
        file: None,
        line: None,
        position: None,
        expected: None,
    };

    pub fn is_empty(&self) -> bool {
        self.message.is_empty() && self.is_message_only()
    }

    pub fn is_message_only(&self) -> bool {
        self.measurements.is_empty()
            && self.file.is_none()
            && self.line.is_none()
            && self.position.is_none()
            && self.expected.is_none()
    }
}

/// The value is always finite, since JSON has no other numbers.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize, JsonSchema)]
pub struct Measurement {
    pub value: f64,
    pub limit: Option<f64>,
}

impl Measurement {
    pub fn new(value: f64, limit: Option<f64>) -> Option<Self> {
        value.is_finite().then_some(Self { value, limit: limit.filter(|limit| limit.is_finite()) })
    }
}

/// The expectation that bears on a result.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Expected {
    /// The entry, in one line.
    pub entry: String,
    /// What the harness said before the entry was applied.
    pub reported: Status,
    /// Why the entry no longer applies, if so.
    pub lapsed: Option<String>,
}

impl std::fmt::Display for Expected {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{}", self.entry)?;
        self.lapsed.iter().try_for_each(|why| write!(f, "; it no longer applies: {why}"))
    }
}
