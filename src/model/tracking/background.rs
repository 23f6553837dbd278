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
}
