//! A test's line in a packed run.

use super::lapse::LapseJson;
use crate::model::{Detail, Expected, Invalid, Measurement, Status, Timing};
use serde::{Deserialize, Serialize};
use std::borrow::Cow;
use std::collections::BTreeMap;

/// It borrows when it is written, since a run can have a million.
#[derive(Default, Serialize, Deserialize)]
#[serde(default)]
pub struct DetailJson<'a> {
    #[serde(skip_serializing_if = "str::is_empty")]
    message: Cow<'a, str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    output: Option<Cow<'a, str>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    measurements: Cow<'a, BTreeMap<String, Measurement>>,
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    non_finite: Cow<'a, BTreeMap<String, String>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    timing: Option<Box<Timing>>,
    #[serde(skip_serializing_if = "Option::is_none")]
    file: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    line: Option<u32>,
    #[serde(skip_serializing_if = "Option::is_none")]
    position: Option<u64>,
    #[serde(skip_serializing_if = "Option::is_none")]
    expected: Option<ExpectedJson>,
}

#[derive(Serialize, Deserialize)]
struct ExpectedJson {
    entry: String,
    reported: Status,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    specific: bool,
    #[serde(skip_serializing_if = "Option::is_none")]
    lapse: Option<LapseJson>,
    /// Format 1's sentence. Packed runs are too many to migrate.
    #[serde(skip_serializing)]
    lapsed: Option<String>,
}

impl<'a> From<&'a Detail> for DetailJson<'a> {
    fn from(detail: &'a Detail) -> Self {
        let expected = detail.expected.as_deref().cloned().map(|own| ExpectedJson {
            entry: own.entry,
            reported: own.reported,
            specific: own.is_specific,
            lapse: own.lapsed.map(Into::into),
            lapsed: None,
        });
        Self {
            message: Cow::Borrowed(&detail.message),
            output: detail.output.as_deref().map(Cow::Borrowed),
            measurements: Cow::Borrowed(&detail.measurements),
            non_finite: Cow::Borrowed(&detail.non_finite),
            timing: detail.timing.clone(),
            file: detail.file.clone(),
            line: detail.line,
            position: detail.position,
            expected,
        }
    }
}

impl TryFrom<DetailJson<'_>> for Detail {
    type Error = Invalid;

    fn try_from(json: DetailJson<'_>) -> Result<Self, Invalid> {
        let expected = |ExpectedJson { entry, reported, specific: is_specific, lapse, lapsed }| {
            let from_sentence = lapsed.as_deref().map(LapseJson::from_sentence).transpose()?;
            Ok(Box::new(Expected { entry, reported, is_specific, lapsed: lapse.or(from_sentence).map(Into::into) }))
        };
        Ok(Self {
            message: json.message.into_owned(),
            output: json.output.map(Into::into),
            measurements: json.measurements.into_owned(),
            non_finite: json.non_finite.into_owned(),
            timing: json.timing,
            file: json.file,
            line: json.line,
            position: json.position,
            expected: json.expected.map(expected).transpose()?,
            inner: None,
        })
    }
}
