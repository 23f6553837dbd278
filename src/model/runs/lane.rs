//! A suite on a device: what history belongs to.

use crate::model::Invalid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use wildmatch::WildMatch;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Lane {
    #[serde(rename = "suite")]
    pub suite: String,
    #[serde(rename = "device")]
    pub device: String,
    /// Empty when the lane has none.
    #[serde(rename = "variant")]
    pub variant: String,
}

impl Lane {
    pub fn new(suite: &str, device: &str, variant: &str) -> Result<Self, Invalid> {
        let part = |what: &str, text: &str, shortest: usize| {
            let text = text.trim();
            let odd = |c: char| c == '/' || c.is_control();
            if !(shortest..=200).contains(&text.len()) || text.contains(odd) || matches!(text, "." | "..") {
                return Err(Invalid(format!(
                    "the {what} {text:?} must be 1 to 200 bytes, with no slash or control character"
                )));
            }
            Ok(text.to_owned())
        };
        Ok(Self {
            suite: part("suite", suite, 1)?,
            device: part("device", device, 1)?,
            variant: part("variant", variant, 0)?,
        })
    }

    /// What a local diff calls a suite that its reports do not name.
    pub const UNNAMED: &str = "(local)";

    /// Stands for a job whose lane is not known.
    pub fn unnamed(job: &str) -> Self {
        Self { suite: Self::UNNAMED.to_owned(), device: job.to_owned(), variant: String::new() }
    }

    pub fn is_named(&self) -> bool {
        self.suite != Self::UNNAMED
    }

    /// The lane without its suite.
    pub fn short_name(&self) -> String {
        match self.variant.as_str() {
            "" => self.device.clone(),
            variant => format!("{}/{variant}", self.device),
        }
    }

    /// Whether a person who types `word` means this lane: by its whole name, or without its suite.
    pub fn goes_by(&self, word: &str) -> bool {
        self.matches(word) || self.matches(&format!("{}/{word}", self.suite))
    }

    /// Matches `suite/device/variant`. A pattern that stops early covers all below it.
    pub fn matches(&self, pattern: &str) -> bool {
        let pattern = WildMatch::new(pattern);
        let device = format!("{}/{}", self.suite, self.device);
        let variant = format!("{device}/{}", self.variant);
        [&self.suite, &device, &variant].iter().any(|name| pattern.matches(name))
    }
}

impl std::fmt::Display for Lane {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if self.is_named() {
            write!(f, "{}/{}", self.suite, self.short_name())
        } else {
            f.write_str(&self.short_name())
        }
    }
}
