//! Why an expectation does not apply.

use crate::model::{Invalid, Lapse, LapsedExpectation};
use jiff::civil::Date;
use serde::{Deserialize, Serialize};

/// The stored form of why an expectation no longer applies.
#[derive(Clone, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum LapseJson {
    Expired(Date),
    Unrecorded { key: String, bound: String },
    Unordered { key: String, actual: String, limit: String },
    Outside { key: String, actual: String, bound: String },
}

/// The stored form of an expectation that no longer applies.
#[derive(Serialize, Deserialize)]
pub struct LapsedExpectationJson {
    pub entry: String,
    pub lapse: LapseJson,
}

patterns! {
    UNRECORDED = r"(?s)^the run does not record (\S+), so (.+) cannot be checked$";
    UNORDERED = r"(?s)^(\S+) (.*) has no order against (.+)$";
    OUTSIDE = r"(?s)^(\S+) (.*) is outside (.+)$";
}

impl LapseJson {
    /// Reads the sentence that format 1 stored instead.
    pub fn from_sentence(sentence: &str) -> Result<Self, Invalid> {
        if let Some(date) = sentence.strip_prefix("it expired on ").and_then(|date| date.parse().ok()) {
            Ok(Self::Expired(date))
        } else if let Some(found) = UNRECORDED.captures(sentence) {
            Ok(Self::Unrecorded { key: found[1].into(), bound: found[2].into() })
        } else if let Some(found) = UNORDERED.captures(sentence) {
            Ok(Self::Unordered { key: found[1].into(), actual: found[2].into(), limit: found[3].into() })
        } else if let Some(found) = OUTSIDE.captures(sentence) {
            Ok(Self::Outside { key: found[1].into(), actual: found[2].into(), bound: found[3].into() })
        } else {
            Err(Invalid(format!("{sentence:?} is not why an expectation lapses")))
        }
    }
}

impl From<Lapse> for LapseJson {
    fn from(lapse: Lapse) -> Self {
        match lapse {
            Lapse::Expired(date) => Self::Expired(date),
            Lapse::Unrecorded { key, bound } => Self::Unrecorded { key, bound },
            Lapse::Unordered { key, actual, limit } => Self::Unordered { key, actual, limit },
            Lapse::Outside { key, actual, bound } => Self::Outside { key, actual, bound },
        }
    }
}

impl From<LapseJson> for Lapse {
    fn from(json: LapseJson) -> Self {
        match json {
            LapseJson::Expired(date) => Self::Expired(date),
            LapseJson::Unrecorded { key, bound } => Self::Unrecorded { key, bound },
            LapseJson::Unordered { key, actual, limit } => Self::Unordered { key, actual, limit },
            LapseJson::Outside { key, actual, bound } => Self::Outside { key, actual, bound },
        }
    }
}

impl From<LapsedExpectation> for LapsedExpectationJson {
    fn from(LapsedExpectation { entry, lapse }: LapsedExpectation) -> Self {
        Self { entry, lapse: lapse.into() }
    }
}

impl From<LapsedExpectationJson> for LapsedExpectation {
    fn from(LapsedExpectationJson { entry, lapse }: LapsedExpectationJson) -> Self {
        Self { entry, lapse: lapse.into() }
    }
}
