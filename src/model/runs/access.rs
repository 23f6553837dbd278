//! What an upload's credentials allow.

use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, clap::ValueEnum, strum::Display, strum::EnumString)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Scope {
    /// Reading, and any upload
    All,
    /// Reading, and uploads for PRs and merge groups
    Pr,
    /// Reading alone
    Read,
}

/// What GitHub has signed about an Actions job. It gives numbers as text.
#[derive(Debug, Clone, Default, Deserialize)]
pub struct Claims {
    pub repository: String,
    pub repository_id: String,
    pub event_name: String,
    #[serde(rename = "ref")]
    pub reference: String,
    pub sha: String,
    pub run_id: String,
    pub run_attempt: String,
    /// The job's id. Enterprise Server does not give it.
    pub check_run_id: Option<String>,
}
