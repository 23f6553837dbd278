//! What the bot wants to exist on GitHub.

use crate::model::{Conclusion, Sha};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PostKind {
    Comment,
    Check,
    Issue,
    /// A pull request.
    Pull,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PostState {
    Open,
    Closed,
}

#[derive(Debug, Clone, PartialEq)]
pub struct Post {
    pub kind: PostKind,
    pub pr: Option<u64>,
    pub state: PostState,
    pub title: String,
    /// Markdown.
    pub body: String,
    pub labels: Vec<String>,
    /// The commit that a check is on, or that a comment speaks of.
    pub commit: Option<Sha>,
    /// A check's result; `None` while it waits for lanes.
    pub conclusion: Option<Conclusion>,
    pub annotations: Vec<Annotation>,
    /// The issue that a comment is on, when it is not on a PR.
    pub issue: Option<u64>,
    /// What a pull request changes, on top of `commit`.
    pub files: Vec<FileChange>,
}

#[derive(Debug, Clone, PartialEq)]
pub struct FileChange {
    pub path: String,
    pub is_executable: bool,
    pub content: Vec<u8>,
}

/// A check's remark on a line of the code.
#[derive(Debug, Clone, PartialEq)]
pub struct Annotation {
    pub path: String,
    pub line: u32,
    pub title: String,
    pub message: String,
}

impl Post {
    /// An issue's text is written before the issue has a number, and holds this in its place.
    pub const OWN_NUMBER: &str = "--issue NUMBER";

    /// The body, once its issue has a number.
    pub fn body_for(&self, number: u64) -> String {
        self.body.replace(Self::OWN_NUMBER, &format!("--issue {number}"))
    }

    pub fn new(kind: PostKind, title: String, body: String) -> Self {
        let (pr, labels, commit, conclusion, annotations, issue, files) = Default::default();
        Self { kind, pr, state: PostState::Open, title, body, labels, commit, conclusion, annotations, issue, files }
    }
}
