//! A mark that expects a failure, and what becomes of it.

use super::edit::Edit;
use serde::Serialize;
use std::collections::BTreeSet;
use std::fmt;

#[derive(Debug, Clone, PartialEq, Serialize)]
pub struct Mark {
    /// `None` for the tests whose mark was not found.
    pub file: Option<String>,
    pub line: Option<usize>,
    pub tests: BTreeSet<String>,
    /// Links to the issues that track the failure.
    pub trackers: Vec<String>,
    #[serde(flatten)]
    pub fate: Fate,
}

#[derive(Debug, Clone, PartialEq, Serialize)]
#[serde(tag = "action", content = "reason", rename_all = "lowercase")]
pub enum Fate {
    Removed,
    /// What is left of its features or bounds.
    Narrowed(String),
    Kept(#[serde(serialize_with = "in_words")] Kept),
}

/// Why a mark stays. Of several reasons the first is told. Places are named as people know them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Kept {
    NeededOn(Vec<String>),
    /// A test fails there whose marks are not known.
    MayBeNeededOn(Vec<String>),
    FlakyOn(Vec<String>),
    UnknownOn(Vec<String>),
    InLitXfail(String),
    UnseenList(String),
    Disputed {
        feature: String,
        place: String,
    },
    /// The marks are not the ones that were tested.
    Changed,
    Ambiguous,
    Undecided {
        terms: Vec<String>,
        place: String,
    },
    /// No XPASS had this term hold.
    Unproved(String),
    OtherReason,
    /// What about it stands in the way.
    Unsafe(&'static str),
    NotFound,
}

fn in_words<S: serde::Serializer>(kept: &Kept, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(kept)
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeededOn(places) => write!(f, "it is still needed on {}", places.join(" and ")),
            Self::MayBeNeededOn(places) => {
                write!(f, "it may be on a test that still fails on {}", places.join(" and "))
            }
            Self::FlakyOn(places) => write!(f, "the test passes only some of the time on {}", places.join(" and ")),
            Self::UnknownOn(places) => write!(f, "no whole result shows a pass on {}", places.join(" and ")),
            Self::InLitXfail(place) => {
                write!(f, "LIT_XFAIL or --xfail expects the failure on {place}; take the test out of that")
            }
            Self::UnseenList(place) => {
                write!(f, "tests with no mark are expected to fail on {place}, as by LIT_XFAIL, and this may be one")
            }
            Self::Disputed { feature, place } => {
                write!(
                    f,
                    "the results disagree on whether {feature} holds on {place}; LIT_XFAIL may expect the failure"
                )
            }
            Self::Changed => f.write_str("the test's marks may have changed since it ran; run it again"),
            Self::Undecided { terms, place } => {
                write!(f, "the results do not tell which held on {place}: {}", terms.join(", or "))
            }
            Self::Unproved(term) => write!(f, "no result shows a pass with {term}"),
            Self::OtherReason => f.write_str("pytest gave another mark's reason for the XPASS"),
            Self::Unsafe(why) => write!(f, "edit it by hand, since {why}"),
            Self::Ambiguous => f.write_str("several files fit; name the suite's folder in test_folders"),
            Self::NotFound => f.write_str("no mark was found; it may be gone already, or code may add it"),
        }
    }
}

impl fmt::Display for Fate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Removed => f.write_str("removed"),
            Self::Narrowed(rest) => write!(f, "narrowed to {rest}"),
            Self::Kept(why) => write!(f, "kept: {why}"),
        }
    }
}

/// A mark within one file's bytes.
pub struct Found {
    pub at: usize,
    pub tests: Vec<String>,
    pub trackers: Vec<String>,
    pub fate: Fate,
    pub edits: Vec<Edit>,
}

impl Found {
    /// It is removed by `edits`, unless there is a reason to keep it.
    pub fn new(at: usize, test: &str, trackers: Vec<String>, edits: Result<Vec<Edit>, Kept>) -> Self {
        let (fate, edits) = edits.map_or_else(|why| (Fate::Kept(why), Vec::new()), |edits| (Fate::Removed, edits));
        Self { at, tests: vec![test.to_owned()], trackers, fate, edits }
    }
}
