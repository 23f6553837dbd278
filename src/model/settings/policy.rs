//! The repository's policy: the settings' top-level keys, as the default branch has them.

use crate::model::Owners;
use crate::model::failures::device_error::PATTERNS_VERSION;
use crate::model::{DeviceError, Lane, SoftKeys};
use crate::model::{Environment, version};
use aho_corasick::AhoCorasick;
use serde::{Deserialize, Deserializer, de::Error};
use sha2::{Digest, Sha256};
use std::collections::BTreeMap;
use std::num::NonZeroUsize;
use std::sync::OnceLock;
use wildmatch::WildMatch;

#[derive(Debug, Clone, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Policy {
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
    #[serde(skip)]
    pub device_lost_search: OnceLock<AhoCorasick>,
    #[serde(deserialize_with = "window")]
    pub baseline_window: usize,
    #[serde(deserialize_with = "window")]
    pub flake_window: usize,
    #[serde(deserialize_with = "window")]
    pub flake_flips: usize,
    #[serde(deserialize_with = "window")]
    pub clean_runs: usize,
    pub soft_environment: SoftKeys,
    /// An environment with no run for this long is retired.
    pub retire_days: u16,
    /// A failure of a flaky test stands once chance would give it less often than this.
    #[serde(deserialize_with = "percent")]
    pub chance_percent: f64,
    /// From so much more time, a confirmed slowdown blocks a PR, and gets an issue on trunk.
    #[serde(deserialize_with = "slowdown")]
    pub slower_percent: f64,
    #[serde(deserialize_with = "window")]
    pub bad_runner_failures: usize,
    /// How long a lane may be silent on trunk, while others report on new commits.
    pub silent_days: u16,
    pub reopen_days: u16,
    pub issues_per_day: usize,
    #[serde(deserialize_with = "workflow")]
    pub control_workflow: Option<String>,
    /// The control workflow's further inputs. Each is named as a key of the environment, and has its allowed values.
    #[serde(deserialize_with = "inputs")]
    pub control_inputs: BTreeMap<String, Vec<String>>,
    /// Each new issue with a range of commits gets a search.
    pub bisect: bool,
    /// `/kernelwatch mend` and `accept` open PRs.
    pub open_prs: bool,
    /// Where lit's and pytest's ids start, for a repository that is too large to list or has several of one name.
    pub test_folders: Vec<String>,
    pub owners: Vec<Owners>,
    /// Owners, and a proved culprit's author, are notified and not only named.
    pub mention: bool,
    /// How many jobs a PR or an issue may have started in an hour.
    pub retests_per_hour: usize,
    /// The jobs that GitHub may run again along with one of the bot's own retests.
    pub rerun_with_retests: Vec<String>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum CommentWhen {
    /// Once the PR has been red, or loses, marks or loosens a test.
    Needed,
    Always,
    Never,
}

patterns! { WORKFLOW = r"^(?:\.github/workflows/)?([A-Za-z0-9_][A-Za-z0-9_.-]*\.ya?ml)$"; }

fn workflow<'de, D: Deserializer<'de>>(input: D) -> Result<Option<String>, D::Error> {
    let name = WORKFLOW.captures(&String::deserialize(input)?).map(|found| found[1].to_owned());
    name.map(Some).ok_or_else(|| D::Error::custom("name a file in .github/workflows, such as \"control.yml\""))
}

fn inputs<'de, D: Deserializer<'de>>(input: D) -> Result<BTreeMap<String, Vec<String>>, D::Error> {
    let inputs = BTreeMap::<String, Vec<String>>::deserialize(input)?;
    match ["commit", "lane", "request"].into_iter().find(|name| inputs.contains_key(*name)) {
        Some(name) => Err(D::Error::custom(format!("{name} is always sent, and cannot be listed"))),
        None => Ok(inputs),
    }
}

/// Every run in a window is loaded to judge one, so windows are bounded.
fn window<'de, D: Deserializer<'de>>(input: D) -> Result<usize, D::Error> {
    match NonZeroUsize::deserialize(input)?.get() {
        runs @ ..=200 => Ok(runs),
        _ => Err(D::Error::custom("the most is 200")),
    }
}

fn percent<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(input)?)
        .filter(|percent| (0.1..=50.0).contains(percent))
        .ok_or_else(|| D::Error::custom("write a number from 0.1 to 50"))
}

/// Less than 2% is never called a change.
fn slowdown<'de, D: Deserializer<'de>>(input: D) -> Result<f64, D::Error> {
    Some(f64::deserialize(input)?)
        .filter(|percent| (2.0..=10_000.0).contains(percent))
        .ok_or_else(|| D::Error::custom("write a number from 2 to 10000"))
}

impl Default for Policy {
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
                // Dependency manifests, lock files and submodules.
                "*requirements*.txt",
                "*constraints*.txt",
                "*pyproject.toml",
                "*setup.cfg",
                "*environment*.yml",
                "*environment*.yaml",
                "*pixi.toml",
                "*Cargo.toml",
                "*package.json",
                "*conanfile.*",
                "*vcpkg.json",
                "*spack.yaml",
                "*dependencies.json",
                "*ci_commit_pins/*",
                "*.lock",
                "*-lock.*",
                "*.wrap",
                ".gitmodules",
            ]),
            device_lost_search: OnceLock::new(),
            device_lost: list(&[
                "DEVICE_LOST",
                "device lost",
                "device was lost",
                "DeviceLost",
                "fallen off the bus",
                "GPU is lost",
                "GPU hang",
                "uncorrectable ECC error",
                "ECC_UNCORRECTABLE",
                "DXGI_ERROR_DEVICE_REMOVED",
            ]),
            baseline_window: 20,
            flake_window: 50,
            flake_flips: 2,
            clean_runs: 3,
            soft_environment: SoftKeys::default(),
            retire_days: 14,
            chance_percent: 1.0,
            slower_percent: 5.0,
            bad_runner_failures: 3,
            silent_days: 3,
            reopen_days: 30,
            issues_per_day: 10,
            control_workflow: None,
            control_inputs: BTreeMap::new(),
            bisect: false,
            open_prs: false,
            test_folders: Vec::new(),
            owners: Vec::new(),
            mention: false,
            retests_per_hour: 12,
            rerun_with_retests: Vec::new(),
        }
    }
}

impl Policy {
    /// The settings that a verdict depends on, as text to compare.
    pub fn judging_rules(&self) -> String {
        format!(
            "{:?}",
            (
                self.baseline_window,
                self.flake_window,
                self.flake_flips,
                &self.device_lost,
                &self.branches,
                &self.soft_environment,
                self.retire_days,
                self.chance_percent,
                self.slower_percent,
                self.bad_runner_failures
            )
        )
    }

    /// `slower_percent` as a difference of `Timing::level`s.
    pub fn slower_limit(&self) -> f64 {
        (self.slower_percent / 100.0).ln_1p()
    }

    pub fn tracks(&self, branch: &str, default_branch: &str) -> bool {
        branch == default_branch || any_matches(&self.branches, branch)
    }

    /// What a failure's message says of the device, if anything.
    pub fn device_error(&self, message: &str) -> Option<DeviceError> {
        let build = || {
            AhoCorasick::builder()
                .ascii_case_insensitive(true)
                .build(&self.device_lost)
                .expect("a settings file is small")
        };
        DeviceError::in_message(message, || self.device_lost_search.get_or_init(build).is_match(message))
    }

    pub fn device_lost_digest(&self) -> u64 {
        Sha256::digest(format!("{PATTERNS_VERSION} {}", self.device_lost.join("\0")))
            .iter()
            .take(6)
            .fold(0, |digest, byte| digest << 8 | u64::from(*byte))
    }

    /// The listed values that ask for an environment. 13.0 stands for 13.0.88 too.
    pub fn inputs_for(&self, environment: &Environment) -> BTreeMap<String, String> {
        let input = |(key, values): (&String, &Vec<String>)| {
            let actual = environment.get(key)?;
            let fitting =
                values.iter().filter(|value| version::compare(actual, value).is_some_and(|order| order.is_eq()));
            Some((key.clone(), fitting.max_by_key(|value| value.len())?.clone()))
        };
        self.control_inputs.iter().filter_map(input).collect()
    }

    pub fn is_advisory(&self, lane: &Lane) -> bool {
        self.advisory_lanes.iter().any(|pattern| lane.matches(pattern))
    }

    pub fn may_rerun_with_retest(&self, job: &str) -> bool {
        any_matches(&self.rerun_with_retests, job)
    }

    pub fn decides_environment(&self, path: &str) -> bool {
        any_matches(&self.environment_paths, path)
    }
}

fn any_matches(patterns: &[String], text: &str) -> bool {
    patterns.iter().any(|pattern| WildMatch::new(pattern).matches(text))
}
