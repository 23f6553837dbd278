//! The settings' `[read]` table.

use super::rename::{Rename, regex};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

/// Each is tried on every id.
const RENAMES: usize = 50;

/// How reports are read.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct ReadSettings {
    /// Finds a device in test names: the first group is the device, and the match is cut out.
    #[serde(deserialize_with = "regex")]
    pub device: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    pub pass: Option<Regex>,
    #[serde(deserialize_with = "regex")]
    pub fail: Option<Regex>,
    #[serde(deserialize_with = "renames")]
    pub rename: Vec<Rename>,
}

fn renames<'de, D: Deserializer<'de>>(input: D) -> Result<Vec<Rename>, D::Error> {
    let renames = Vec::deserialize(input)?;
    if renames.len() > RENAMES {
        return Err(D::Error::custom(format!("there can be at most {RENAMES} entries")));
    }
    Ok(renames)
}
