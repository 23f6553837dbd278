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

/// Why a mark stays. Places are named as people know them.
#[derive(Debug, Clone, PartialEq)]
pub enum Kept {
    NeededOn(Vec<String>),
    FlakyOn(Vec<String>),
    UnknownOn(Vec<String>),
    /// No result shows that these features are no longer needed.
    Unproved(Vec<String>),
    /// What about it stands in the way.
    Unsafe(&'static str),
    Ambiguous,
    NotFound,
}

fn in_words<S: serde::Serializer>(kept: &Kept, out: S) -> Result<S::Ok, S::Error> {
    out.collect_str(kept)
}

impl fmt::Display for Kept {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::NeededOn(places) => write!(f, "it is still needed on {}", places.join(" and ")),
            Self::FlakyOn(places) => write!(f, "the test passes only some of the time on {}", places.join(" and ")),
            Self::UnknownOn(places) => write!(f, "no whole result shows a pass on {}", places.join(" and ")),
            Self::Unproved(features) => write!(f, "no result shows a pass with {}", features.join(" or ")),
            Self::Unsafe(why) => write!(f, "edit it by hand, since {why}"),
            Self::Ambiguous => f.write_str("several files fit; name the suite's folder in test_folders"),
            Self::NotFound => f.write_str("no mark was found; it may be gone already"),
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

    pub fn keep(&mut self, why: Kept) {
        (self.fate, self.edits) = (Fate::Kept(why), Vec::new());
    }
}

patterns! {
    LINK = r"https?://[\w.-]+(?::\d+)?/[\w./%?=#&+-]*[\w/]|(?:\b[\w.-]+/[\w.-]+)?#\d+\b";
}

/// URLs, `OWNER/NAME#12` and `#12`.
pub fn links(text: &[u8]) -> Vec<String> {
    LINK.find_iter(&String::from_utf8_lossy(text)).take(5).map(|link| link.as_str().to_owned()).collect()
}
