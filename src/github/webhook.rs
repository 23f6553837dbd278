//! The parts of GitHub's webhooks that we act on. octocrab's own models refuse actions that they
//! have not heard of.

use crate::model::RepoName;
use serde::Deserialize;
use serde::de::IgnoredAny;

pub use octocrab::models::webhook_events::verification::verify_signature;

#[derive(Debug, Clone, Deserialize)]
pub struct User {
    pub login: String,
    #[serde(rename = "type", default)]
    pub kind: String,
}

#[derive(Debug, Deserialize)]
pub struct Payload {
    #[serde(default)]
    pub action: String,
    pub repository: Option<Repository>,
    pub issue: Option<Issue>,
    pub comment: Option<Comment>,
}

#[derive(Debug, Deserialize)]
pub struct Repository {
    pub full_name: RepoName,
}

#[derive(Debug, Deserialize)]
pub struct Issue {
    pub number: u64,
    pub pull_request: Option<IgnoredAny>,
}

#[derive(Debug, Deserialize)]
pub struct Comment {
    pub id: u64,
    pub body: Option<String>,
    pub user: Option<User>,
}
