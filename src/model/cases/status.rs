//! What happened to a test.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeMap;

/// The numbers are stored in packed runs and never change. Zero is "absent".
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
    strum::EnumString,
    strum::FromRepr,
    strum::VariantArray,
)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
#[repr(u8)]
pub enum Status {
    Pass = 1,
    Fail = 2,
    Error = 3,
    Timeout = 4,
    Skip = 5,
    Xfail = 6,
    Xpass = 7,
    Flaky = 8,
}

impl Status {
    pub fn is_failing(self) -> bool {
        matches!(self, Self::Fail | Self::Error | Self::Timeout)
    }

    /// Failing or XPASS: what a harness would stop a build for.
    pub fn is_red(self) -> bool {
        self.is_failing() || self == Self::Xpass
    }

    /// The test's own checks held, whatever was expected of it.
    pub fn is_passing(self) -> bool {
        matches!(self, Self::Pass | Self::Flaky | Self::Xpass)
    }

    pub fn ran(self) -> bool {
        self != Self::Skip
    }

    /// Tells statuses apart without colour.
    pub fn glyph(self) -> &'static str {
        match self {
            Self::Pass => "✓",
            Self::Fail => "✗",
            Self::Error => "!",
            Self::Timeout => "T",
            Self::Skip => "–",
            Self::Xfail => "x",
            Self::Xpass => "▲",
            Self::Flaky => "~",
        }
    }

    /// Higher is worse.
    pub fn severity(self) -> u8 {
        match self {
            Self::Skip => 0,
            Self::Pass => 1,
            Self::Xfail => 2,
            Self::Flaky => 3,
            Self::Xpass => 4,
            Self::Fail => 5,
            Self::Timeout => 6,
            Self::Error => 7,
        }
    }
}

/// A bit for each status's number, and bit zero for absence.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct StatusSet(pub u16);

impl StatusSet {
    pub fn of(wanted: impl Fn(Status) -> bool) -> Self {
        Self(
            <Status as strum::VariantArray>::VARIANTS
                .iter()
                .filter(|status| wanted(**status))
                .map(|status| 1 << *status as u8)
                .sum(),
        )
    }

    pub fn meets(self, other: Self) -> bool {
        self.0 & other.0 != 0
    }

    pub fn is_mixed(self) -> bool {
        self.0.count_ones() > 1
    }

    pub fn is_sometimes_absent(self) -> bool {
        self.0 & 1 != 0 && self.is_mixed()
    }

    /// Only passes, or only skips, wherever the test is there at all.
    pub fn is_quiet(self) -> bool {
        [0, 1 << Status::Pass as u8, 1 << Status::Skip as u8].contains(&(self.0 & !1))
    }
}

/// How many tests had each status.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct Counts(BTreeMap<Status, usize>);

impl Counts {
    pub fn iter(&self) -> impl Iterator<Item = (Status, usize)> {
        self.0.iter().map(|(status, count)| (*status, *count))
    }

    pub fn matching(&self, wanted: impl Fn(Status) -> bool) -> usize {
        self.iter().filter(|(status, _)| wanted(*status)).map(|(_, count)| count).sum()
    }

    pub fn only(&self, wanted: impl Fn(Status) -> bool) -> Self {
        Self(self.iter().filter(|(status, _)| wanted(*status)).collect())
    }

    pub fn executed(&self) -> usize {
        self.matching(Status::ran)
    }

    /// The problem with a run in which nothing ran.
    pub fn idleness(&self) -> Option<&'static str> {
        match (self.0.is_empty(), self.executed()) {
            (true, _) => Some("no tests were reported"),
            (false, 0) => Some("no test was executed: all were skipped"),
            _ => None,
        }
    }
}

/// By each status's number.
impl From<[usize; 9]> for Counts {
    fn from(counts: [usize; 9]) -> Self {
        let named = (0..).zip(counts).filter_map(|(code, n)| Some((Status::from_repr(code)?, n)));
        Self(named.filter(|(_, count)| *count > 0).collect())
    }
}

impl FromIterator<Status> for Counts {
    fn from_iter<I: IntoIterator<Item = Status>>(statuses: I) -> Self {
        let mut counts = [0_usize; 9];
        statuses.into_iter().for_each(|status| counts[status as usize] += 1);
        counts.into()
    }
}

impl std::fmt::Display for Counts {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let parts: Vec<String> = self.iter().map(|(status, n)| format!("{n} {status}")).collect();
        f.write_str(&if parts.is_empty() { "no tests".to_owned() } else { parts.join(", ") })
    }
}
