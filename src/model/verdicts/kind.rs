//! The kinds of change, and their causes.

use crate::model::text::count;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// In the order that a verdict lists them.
#[derive(
    Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema, strum::Display,
)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Kind {
    NewFail,
    NewXpass,
    Slower,
    NewFlaky,
    /// A suspect, which nothing has confirmed.
    MaybeSlower,
    Lost,
    Marked,
    Loosened,
    Drift,
    Fixed,
    Faster,
    MaybeFaster,
    Renamed,
    StillFailing,
    Added,
}

impl Kind {
    /// Those that can fail a run.
    pub const BLOCKING: [Self; 3] = [Self::NewFail, Self::NewXpass, Self::Slower];

    /// A new FAIL or XPASS.
    pub fn is_new(self) -> bool {
        matches!(self, Self::NewFail | Self::NewXpass)
    }

    /// A new FAIL, XPASS, slowdown or flake: the kinds that can open an issue.
    pub fn is_newly_red(self) -> bool {
        matches!(self, Self::NewFail | Self::NewXpass | Self::Slower | Self::NewFlaky)
    }

    pub fn of_speed(is_slower: bool, is_confirmed: bool) -> Self {
        match (is_slower, is_confirmed) {
            (true, true) => Self::Slower,
            (true, false) => Self::MaybeSlower,
            (false, true) => Self::Faster,
            (false, false) => Self::MaybeFaster,
        }
    }

    pub fn is_of_speed(self) -> bool {
        matches!(self, Self::Slower | Self::MaybeSlower | Self::Faster | Self::MaybeFaster)
    }

    /// Whether people are told of it. The rest, which can be most of a suite, are last in a verdict.
    pub fn is_eventful(self) -> bool {
        !matches!(self, Self::StillFailing | Self::Added)
    }

    /// "2 new FAIL", "1 slower benchmark".
    pub fn counted(self, tests: usize) -> String {
        if self == Self::Slower { count(tests, "slower benchmark") } else { format!("{tests} {}", self.label()) }
    }

    /// How prose names it, after a count.
    pub fn label(self) -> &'static str {
        match self {
            Self::NewFail => "new FAIL",
            Self::NewXpass => "new XPASS",
            Self::NewFlaky => "newly flaky",
            Self::Slower => "slower",
            Self::MaybeSlower => "maybe slower",
            Self::Faster => "faster",
            Self::MaybeFaster => "maybe faster",
            Self::Lost => "lost",
            Self::Marked => "marked XFAIL",
            Self::Loosened => "loosened",
            Self::Drift => "drifting",
            Self::Fixed => "fixed",
            Self::Renamed => "renamed",
            Self::StillFailing => "already failing",
            Self::Added => "added",
        }
    }
}

#[derive(
    Debug,
    Clone,
    Copy,
    PartialEq,
    Eq,
    PartialOrd,
    Ord,
    Hash,
    Serialize,
    Deserialize,
    JsonSchema,
    strum::Display,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Cause {
    Code,
    Both,
    Unknown,
    Environment,
    Expectation,
    Machine,
    Flaky,
}
