//! The settings' `[read]` table.

use super::HarnessPatterns;
use super::rename::{Rename, regex};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};

/// Each is tried on every id.
const RENAMES: usize = 50;
/// Each is tried on every line of a log.
const HARNESSES: usize = 20;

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
    #[serde(deserialize_with = "at_most::<RENAMES, _, _>")]
    pub rename: Vec<Rename>,
    #[serde(deserialize_with = "at_most::<HARNESSES, _, _>")]
    pub harness: Vec<HarnessPatterns>,
}

fn at_most<'de, const N: usize, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    let entries = Vec::deserialize(input)?;
    if entries.len() > N {
        return Err(D::Error::custom(format!("there can be at most {N} entries")));
    }
    Ok(entries)
}
