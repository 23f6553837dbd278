//! The settings' `[read]` table.

use super::HarnessPatterns;
use super::rename::{Rename, regex};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use std::collections::HashSet;

/// Each is tried on every id.
const RENAMES: usize = 50;
/// Each is tried on every line of a log.
const HARNESSES: usize = 20;
/// Each is sought in every passing test, and can add a case to it.
const TIMED_PROPERTIES: usize = 20;
/// It is a unit too, and a part of an id.
const PROPERTY_NAME_BYTES: usize = 100;

/// How reports are read.
#[derive(Debug, Clone, Default, Deserialize)]
#[serde(default, deny_unknown_fields, remote = "Self")]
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
    /// The properties of a test in which less is faster.
    #[serde(deserialize_with = "at_most::<TIMED_PROPERTIES, _, _>")]
    pub times: Vec<String>,
    /// Those in which more is faster.
    #[serde(deserialize_with = "at_most::<TIMED_PROPERTIES, _, _>")]
    pub rates: Vec<String>,
}

impl ReadSettings {
    /// The name of each, and whether it is a rate.
    pub fn timed_properties(&self) -> impl Iterator<Item = (&str, bool)> {
        let times = self.times.iter().map(|name| (name.as_str(), false));
        times.chain(self.rates.iter().map(|name| (name.as_str(), true)))
    }
}

impl<'de> Deserialize<'de> for ReadSettings {
    fn deserialize<D: Deserializer<'de>>(input: D) -> Result<Self, D::Error> {
        // With `remote`, this is the derived function.
        let settings: Self = Self::deserialize(input)?;
        let mut names: HashSet<&str> = HashSet::new();
        for (name, _) in settings.timed_properties() {
            if !(1..=PROPERTY_NAME_BYTES).contains(&name.len()) {
                return Err(D::Error::custom(format!(
                    "a name in `times` or `rates` has 1 to {PROPERTY_NAME_BYTES} bytes"
                )));
            }
            if !names.insert(name) {
                return Err(D::Error::custom(format!("{name:?} is in `times` and `rates` more than once")));
            }
        }
        Ok(settings)
    }
}

fn at_most<'de, const N: usize, D: Deserializer<'de>, T: Deserialize<'de>>(input: D) -> Result<Vec<T>, D::Error> {
    let entries = Vec::deserialize(input)?;
    if entries.len() > N {
        return Err(D::Error::custom(format!("there can be at most {N} entries")));
    }
    Ok(entries)
}
