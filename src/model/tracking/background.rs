//! What the repository itself says about an issue. It is stored with the issue, by these names.

use crate::model::ids::Sha;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Background {
    /// A digest of the tests and the range that it was looked up for.
    pub question: String,
    /// Newest first.
    pub commits: Vec<RangeCommit>,
    pub marks: Vec<SourceMark>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub patch: Option<MendPatch>,
    /// People's open issues that name one of the tests.
    pub namesakes: Vec<u64>,
    /// By CODEOWNERS, of the tests' files.
    pub code_owners: Vec<String>,
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct RangeCommit {
    pub commit: Sha,
    pub subject: String,
    pub author: String,
    pub pr: Option<u64>,
    pub touches_test: bool,
}

/// Where an XPASS has its mark.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct SourceMark {
    pub tests: Vec<String>,
    pub file: String,
    pub line: usize,
    pub trackers: Vec<String>,
    /// What `mend` would do with it, in words.
    #[serde(default)]
    pub fate: String,
}

/// What `mend` would change.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct MendPatch {
    /// The commit that its files were read at, if they came from GitHub.
    pub commit: Option<Sha>,
    /// The edits of as many files as an issue has room for.
    pub text: String,
    pub is_whole: bool,
}

impl MendPatch {
    const MOST_BYTES: usize = 12_000;

    /// `None` if nothing changes.
    pub fn new(commit: Option<Sha>, patch: &[u8]) -> Option<Self> {
        let mut text = String::from_utf8_lossy(patch).into_owned();
        let is_whole = text.len() <= Self::MOST_BYTES;
        if !is_whole {
            let ends = text.match_indices("\n--- a/").map(|(at, _)| at + 1);
            text.truncate(ends.take_while(|end| *end <= Self::MOST_BYTES).last().unwrap_or(0));
        }
        (!text.is_empty()).then_some(Self { commit, text, is_whole })
    }
}
