//! The settings file, in parts that each have a reader of their own. A mistake in one part, or a key from a
//! newer release, leaves the others in force.

use super::{CanarySettings, Policy, ProbeSettings, ReadSettings};
use crate::model::Expectation;
use crate::model::text::shorten;
use serde::de::DeserializeOwned;
use std::collections::BTreeMap;
use toml::Spanned;
use toml::de::DeTable;

/// The top-level keys that are not the policy's.
const TABLES: [&str; 4] = ["expect", "read", "environment", "canary"];

#[derive(Debug, Clone)]
pub struct Settings {
    /// For the server, which takes it from the default branch alone.
    pub policy: Result<Policy, SettingsError>,
    /// For the judge, which applies them to the run that they came with.
    pub expectations: Result<Vec<Expectation>, SettingsError>,
    /// For whoever reads the run's reports.
    pub read: Result<ReadSettings, SettingsError>,
    /// For the runner.
    pub environment: Result<ProbeSettings, SettingsError>,
    pub canary: Result<CanarySettings, SettingsError>,
}

/// The parts that a server reads.
#[derive(Debug, Clone, Copy, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub enum SettingsPart {
    Expectations,
    Policy,
    Read,
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error, serde::Serialize, serde::Deserialize)]
#[error("line {line}, key {key}: {message}")]
pub struct SettingsError {
    pub line: usize,
    pub key: String,
    pub message: String,
}

impl Settings {
    pub const PATH: &str = ".github/kernelwatch.toml";

    pub fn parse(text: &str) -> Self {
        let document = Document::parse(text);
        Self {
            policy: document.policy(|_| true),
            expectations: document.table("expect"),
            read: document.table("read"),
            environment: document.table("environment"),
            canary: document.table("canary"),
        }
    }

    /// The mistake that stands first in the file, whichever part it is in.
    pub fn first_error(&self) -> Option<&SettingsError> {
        let errors = [
            self.policy.as_ref().err(),
            self.expectations.as_ref().err(),
            self.read.as_ref().err(),
            self.environment.as_ref().err(),
            self.canary.as_ref().err(),
        ];
        errors.into_iter().flatten().min_by_key(|error| error.line)
    }

    /// The mistakes in the parts that a server reads. One that spoils every part is given once.
    pub fn server_errors(&self) -> Vec<(SettingsPart, &SettingsError)> {
        let parts = [
            (SettingsPart::Expectations, self.expectations.as_ref().err()),
            (SettingsPart::Policy, self.policy.as_ref().err()),
            (SettingsPart::Read, self.read.as_ref().err()),
        ];
        let mut errors: Vec<_> = parts.into_iter().filter_map(|(part, error)| Some((part, error?))).collect();
        errors.dedup_by_key(|(_, error)| *error);
        errors
    }

    /// The keys of a file's policy that can be read, with the defaults for the rest, and the first mistake.
    pub fn salvage_policy(text: &str) -> (Policy, Option<SettingsError>) {
        let document = Document::parse(text);
        match document.policy(|_| true) {
            Ok(policy) => (policy, None),
            Err(error) => {
                let is_readable = |key: &str| document.policy(|other| other == key).is_ok();
                (document.policy(is_readable).unwrap_or_default(), Some(error))
            }
        }
    }
}

struct Document<'a> {
    text: &'a str,
    root: Result<Spanned<DeTable<'a>>, toml::de::Error>,
}

impl<'a> Document<'a> {
    fn parse(text: &'a str) -> Self {
        Self { text, root: DeTable::parse(text) }
    }

    fn policy(&self, wanted: impl Fn(&str) -> bool) -> Result<Policy, SettingsError> {
        self.read(|key| !TABLES.contains(&key) && wanted(key)).map_err(|mut error: SettingsError| {
            if error.message.starts_with("unknown field") {
                error.message.extend(TABLES.map(|table| format!(", `{table}`")));
            }
            error
        })
    }

    fn table<T: DeserializeOwned + Default>(&self, name: &str) -> Result<T, SettingsError> {
        let tables: BTreeMap<String, T> = self.read(|key| key == name)?;
        Ok(tables.into_values().next().unwrap_or_default())
    }

    /// Reads the file as if it had only the top-level keys that are `wanted`.
    fn read<T: DeserializeOwned>(&self, wanted: impl Fn(&str) -> bool) -> Result<T, SettingsError> {
        let whole = self.root.as_ref().map_err(|error| self.locate(None, error))?;
        let kept = whole.get_ref().clone().into_iter().filter(|(key, _)| wanted(key.get_ref()));
        let root = Spanned::new(whole.span(), DeTable::from_iter(kept));
        serde_path_to_error::deserialize(toml::Deserializer::from(root))
            .map_err(|error| self.locate(Some(error.path().to_string()), error.inner()))
    }

    fn locate(&self, key: Option<String>, error: &toml::de::Error) -> SettingsError {
        let offset = self.text.floor_char_boundary(error.span().map_or(0, |span| span.start));
        let line = self.text[..offset].matches('\n').count();
        let written = self.text.lines().nth(line).unwrap_or_default().split('=').next().unwrap_or_default();
        let key = key.unwrap_or_else(|| shorten(written.trim(), 60));
        SettingsError { line: line + 1, key, message: error.message().to_owned() }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_mistake_spoils_its_own_part_alone() {
        let settings = Settings::parse("clean_runs = 5\n[[expect]]\ntests = 'a'\n[environment]\nnewer = true");
        assert_eq!(settings.policy.as_ref().unwrap().clean_runs, 5);
        assert_eq!(settings.expectations.as_ref().unwrap().len(), 1);
        assert!(settings.server_errors().is_empty());
        let error = settings.first_error().unwrap();
        assert_eq!((error.line, error.key.as_str()), (5, "environment.newer"));
    }

    #[test]
    fn a_syntax_error_is_one_mistake() {
        let settings = Settings::parse("clean_runs = [");
        assert!(settings.policy.is_err() && settings.canary.is_err());
        assert!(matches!(settings.server_errors()[..], [(SettingsPart::Expectations, _)]));
    }

    #[test]
    fn a_policy_with_a_bad_key_keeps_its_other_keys() {
        let (policy, error) = Settings::salvage_policy("required_lanes = ['a']\nclean_runs = 0\ngone = 1");
        assert_eq!((policy.required_lanes, policy.clean_runs), (vec!["a".to_owned()], 3));
        assert_eq!(error.unwrap().key, "clean_runs");
    }
}
