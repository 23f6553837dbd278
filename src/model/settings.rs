//! `.github/kernelwatch.toml`. Every key is optional; docs/settings.md describes them.

use super::{CanarySettings, Expectation, Lane};
use regex::Regex;
use serde::{Deserialize, Deserializer, de::Error};
use sha2::{Digest, Sha256};
use std::num::NonZeroUsize;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Settings {
    /// Branches tracked as trunk beside the default one.
    pub branches: Vec<String>,
    pub required_lanes: Vec<String>,
    /// How long a PR's check waits for a lane before it is incomplete.
    pub lane_wait_minutes: u16,
    pub advisory_lanes: Vec<String>,
    pub comment: CommentWhen,
    pub labels: Vec<String>,
    pub environment_paths: Vec<String>,
    pub device_lost: Vec<String>,
    #[serde(deserialize_with = "window")]
    pub baseline_window: usize,
    #[serde(deserialize_with = "window")]
    pub flake_window: usize,
    #[serde(deserialize_with = "window")]
    pub flake_flips: usize,
    #[serde(deserialize_with = "window")]
    pub clean_runs: usize,
    pub reopen_days: u16,
    pub issues_per_day: usize,
    #[serde(deserialize_with = "workflow")]
    pub control_workflow: Option<String>,
    /// How many jobs a PR or an issue may have started in an hour.
    pub retests_per_hour: usize,
    pub environment: super::ProbeSettings,
    pub read: ReadSettings,
    pub canary: CanarySettings,
    pub expect: Vec<Expectation>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommentWhen {
    /// Once the PR has been red, or loses, marks or loosens a test.
    Needed,
    Always,
    Never,
}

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
}

fn regex<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Regex>, D::Error> {
    Regex::new(&String::deserialize(input)?).map(Some).map_err(D::Error::custom)
}

patterns! { WORKFLOW = r"^(?:\.github/workflows/)?([A-Za-z0-9_][A-Za-z0-9_.-]*\.ya?ml)$"; }

fn workflow<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let name = WORKFLOW.captures(&String::deserialize(input)?).map(|found| found[1].to_owned());
    name.map(Some).ok_or_else(|| D::Error::custom("name a file in .github/workflows, such as \"control.yml\""))
}

/// Every run in a window is loaded to judge one, so windows are bounded.
fn window<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    match NonZeroUsize::deserialize(input)?.get() {
        runs @ ..=200 => Ok(runs),
        _ => Err(D::Error::custom("the most is 200")),
    }
}

impl Default for Settings {
    fn default() -> Self {
        let list = |items: &[&str]| items.iter().map(|item| (*item).to_owned()).collect();
        Self {
            branches: Vec::new(),
            required_lanes: Vec::new(),
            lane_wait_minutes: 360,
            advisory_lanes: Vec::new(),
            comment: CommentWhen::Needed,
            labels: list(&["kernelwatch"]),
            environment_paths: list(&[
                ".github/workflows/*",
                ".github/actions/*",
                ".devcontainer/*",
                "*Dockerfile*",
                "*.dockerfile",
                "*Containerfile*",
            ]),
            device_lost: list(&[
                "DEVICE_LOST",
                "device lost",
                "device was lost",
                "DeviceLost",
                "fallen off the bus",
                "GPU is lost",
                "GPU hang",
                "CL_DEVICE_NOT_AVAILABLE",
                "CUDA_ERROR_NO_DEVICE",
                "no CUDA-capable device",
                "uncorrectable ECC error",
                "ECC_UNCORRECTABLE",
                "hipErrorNoDevice",
                "DXGI_ERROR_DEVICE_REMOVED",
            ]),
            baseline_window: 20,
            flake_window: 50,
            flake_flips: 2,
            clean_runs: 3,
            reopen_days: 30,
            issues_per_day: 10,
            control_workflow: None,
            retests_per_hour: 12,
            environment: super::ProbeSettings::default(),
            read: ReadSettings::default(),
            canary: CanarySettings::default(),
            expect: Vec::new(),
        }
    }
}

#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
#[error("line {line}, key {key}: {message}")]
pub struct SettingsError {
    pub line: usize,
    pub key: String,
    pub message: String,
}

impl Settings {
    pub const PATH: &str = ".github/kernelwatch.toml";

    pub fn parse(text: &str) -> Result<Self, SettingsError> {
        let located = |key: Option<String>, error: &toml::de::Error| {
            let offset = text.floor_char_boundary(error.span().map_or(0, |span| span.start));
            let line = text[..offset].matches('\n').count();
            let written = text.lines().nth(line).unwrap_or_default().split('=').next().unwrap_or_default();
            let key = key.unwrap_or_else(|| super::text::shorten(written.trim(), 60));
            SettingsError { line: line + 1, key, message: error.message().to_owned() }
        };
        let document = toml::Deserializer::parse(text).map_err(|error| located(None, &error))?;
        serde_path_to_error::deserialize(document)
            .map_err(|error| located(Some(error.path().to_string()), error.inner()))
    }

    /// The settings that a verdict depends on, as text to compare.
    pub fn judging_rules(&self) -> String {
        format!("{:?}", (self.baseline_window, self.flake_window, self.flake_flips, &self.device_lost))
    }

    pub fn tracks(&self, branch: &str, default_branch: &str) -> bool {
        branch == default_branch || any_matches(&self.branches, branch)
    }

    pub fn means_lost_device(&self, message: &str) -> bool {
        let message = message.to_ascii_lowercase();
        self.device_lost.iter().any(|pattern| message.contains(&pattern.to_ascii_lowercase()))
    }

    pub fn device_lost_digest(&self) -> u64 {
        Sha256::digest(self.device_lost.join("\0"))
            .iter()
            .take(6)
            .fold(0, |digest, byte| digest << 8 | u64::from(*byte))
    }

    pub fn is_advisory(&self, lane: &Lane) -> bool {
        self.advisory_lanes.iter().any(|pattern| lane.matches(pattern))
    }

    pub fn decides_environment(&self, path: &str) -> bool {
        any_matches(&self.environment_paths, path)
    }
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}
