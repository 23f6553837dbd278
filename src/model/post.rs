//! What the bot wants to exist on GitHub.

use super::{Conclusion, Sha};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PostKind {
    Comment,
    Check,
    Issue,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum PostState {
    Open,
    Closed,
}

/// Stored as JSON: add fields, never rename them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Post {
    pub kind: PostKind,
    pub pr: Option<u64>,
    pub state: PostState,
    pub title: String,
    /// Markdown.
    pub body: String,
    pub labels: Vec<String>,
    /// The commit that a check is on.
    pub commit: Option<Sha>,
    /// A check's result; `None` while it waits for lanes.
    pub conclusion: Option<Conclusion>,
}

impl Post {
    pub fn new(kind: PostKind, title: String, body: String) -> Self {
        Self { kind, pr: None, state: PostState::Open, title, body, labels: Vec::new(), commit: None, conclusion: None }
    }
}
