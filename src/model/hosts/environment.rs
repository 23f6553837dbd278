//! The driver, toolkit and all else around the code.

use crate::model::Invalid;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

#[derive(Debug, Clone, Default, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize, JsonSchema)]
pub struct Environment(pub BTreeMap<String, String>);

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct EnvironmentChange {
    #[serde(rename = "key")]
    pub key: String,
    #[serde(rename = "before")]
    pub before: Option<String>,
    #[serde(rename = "after")]
    pub after: Option<String>,
}

impl Environment {
    pub fn get(&self, key: &str) -> Option<&str> {
        self.0.get(key).map(String::as_str)
    }

    pub fn set(&mut self, key: &str, value: &str) {
        self.0.insert(key.to_owned(), value.to_owned());
    }

    /// Sets a key from `KEY=VALUE`.
    pub fn assign(&mut self, pair: &str) -> Result<(), Invalid> {
        let (key, value) = pair
            .split_once('=')
            .filter(|(key, _)| !key.trim().is_empty())
            .ok_or_else(|| Invalid(format!("{pair:?} is not KEY=VALUE")))?;
        self.set(key.trim(), value.trim());
        Ok(())
    }

    pub fn changes_since(&self, before: &Self) -> Vec<EnvironmentChange> {
        let keys: BTreeSet<&String> = self.0.keys().chain(before.0.keys()).collect();
        keys.into_iter()
            .map(|key| EnvironmentChange {
                key: key.clone(),
                before: before.0.get(key).cloned(),
                after: self.0.get(key).cloned(),
            })
            .filter(|change| change.before != change.after)
            .collect()
    }

    /// What sets this environment apart from `other`, such as "toolkit 13.0".
    pub fn contrast(&self, other: &Self) -> String {
        EnvironmentChange::new_side(&self.changes_since(other))
    }
}

impl fmt::Display for Environment {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let pairs: Vec<String> = self.0.iter().map(|(key, value)| format!("{key} {value}")).collect();
        f.write_str(&pairs.join(", "))
    }
}

impl EnvironmentChange {
    /// The values after the changes, such as "toolkit 13.0".
    pub fn new_side(changes: &[Self]) -> String {
        Self::side(changes, |change| &change.after)
    }

    /// The values before them.
    pub fn old_side(changes: &[Self]) -> String {
        Self::side(changes, |change| &change.before)
    }

    fn side(changes: &[Self], value_of: fn(&Self) -> &Option<String>) -> String {
        let describe = |change: &Self| match value_of(change) {
            Some(value) => format!("{} {value}", change.key),
            None => format!("no {}", change.key),
        };
        changes.iter().map(describe).collect::<Vec<String>>().join(", ")
    }

    /// "driver 550 → 570, toolkit 12.4 → 13.0".
    pub fn list(changes: &[Self]) -> String {
        changes.iter().map(Self::to_string).collect::<Vec<String>>().join(", ")
    }
}

impl fmt::Display for EnvironmentChange {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let [before, after] = [&self.before, &self.after].map(|side| side.as_deref().unwrap_or("(unset)"));
        write!(f, "{} {before} → {after}", self.key)
    }
}
