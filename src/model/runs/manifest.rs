//! What a runner says about an upload.

use crate::model::RunId;
use crate::model::{Environment, Invalid, Lane, RepoName, Sha};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;
use std::str::FromStr;
use std::sync::Arc;

/// A bundle's `manifest.json`, and so a stored format: fields can be added, and their JSON names never change.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct Manifest {
    pub repo: Option<RepoName>,
    pub suite: Option<String>,
    pub device: Option<String>,
    pub variant: Option<String>,
    pub commit: Option<Sha>,
    pub committed: Option<Timestamp>,
    /// The commit's first parent, then that one's, as far as known.
    pub ancestors: Vec<Sha>,
    pub branch: Option<String>,
    pub control: bool,
    pub pr: Option<u64>,
    pub base: Option<Sha>,
    pub base_committed: Option<Timestamp>,
    pub base_ancestors: Vec<Sha>,
    /// The branch that a PR is to be merged into.
    pub target: Option<String>,
    /// The files that a PR changes.
    pub changed: Vec<String>,
    /// What started the workflow, in GitHub's words: `push`, `schedule` and so on.
    pub event: Option<String>,
    pub environment: Environment,
    pub attempt: Option<u32>,
    pub shard: Option<Shard>,
    pub started: Option<Timestamp>,
    pub workflow_run: Option<u64>,
    pub job: Option<u64>,
    /// The server's request that a dispatched run answers.
    pub request: Option<u64>,
    /// The run that this is a trial for.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub trial_of: Option<RunId>,
    /// That run's commit or, for a search before a PR, its base. After a restore, the number can be another run's.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub tried_commit: Option<Sha>,
    pub runner: Option<String>,
    pub command: Option<String>,
    /// What `--build` and `--report` said.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub build: Option<String>,
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub reports: Vec<String>,
    /// The command's `LIT_XFAIL` and `LIT_OPTS`, each as `NAME=VALUE`.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub lit_variables: Vec<String>,
    /// For how many more seconds the job may send trials.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub settles_for: Option<u32>,
    /// Overrides recognition of the reports' format.
    pub format: Option<String>,
    pub filtered: bool,
    /// Old history, which opens no issue until a run comes that is not.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub backfill: bool,
    /// The server's own finding, which no upload can say.
    #[serde(skip)]
    pub from_fork: bool,
    /// A replay's own finding: tests that have passed, if the log ran to its end and does not name them.
    #[serde(skip)]
    pub passes_unless_named: Option<Arc<BTreeSet<String>>>,
    /// Why the runner knows the run to be incomplete.
    pub problems: Vec<String>,
    /// What the runner could not find out.
    pub notes: Vec<String>,
    /// The command's exit code, if it ended by itself and did not succeed. Signal n is 128 + n.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub exit_code: Option<i32>,
    /// The seconds after which the runner stopped the command.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub timed_out_after: Option<f64>,
    /// The end of the command's output, when it ended badly.
    pub log_tail: Option<String>,
    /// What the health check said after the run, if it failed.
    #[serde(rename = "sickness")]
    pub health_failure: Option<String>,
}

/// Why a run was made.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    Branch {
        branch: String,
    },
    Control {
        branch: String,
    },
    Pr {
        pr: u64,
        base: Sha,
    },
    MergeGroup {
        base: Sha,
    },
    /// Some tests of another run, again or at another commit. It is evidence for that run, and part of no history.
    Trial {
        of: RunId,
    },
}

impl Role {
    pub fn pr(&self) -> Option<u64> {
        match self {
            Self::Pr { pr, .. } => Some(*pr),
            _ => None,
        }
    }

    /// The trunk commit that proposed code was tested on.
    pub fn base(&self) -> Option<&Sha> {
        match self {
            Self::Pr { base, .. } | Self::MergeGroup { base } => Some(base),
            Self::Branch { .. } | Self::Control { .. } | Self::Trial { .. } => None,
        }
    }

    /// The run that a trial was made for.
    pub fn tried(&self) -> Option<RunId> {
        if let Self::Trial { of } = self { Some(*of) } else { None }
    }

    /// The branch whose history the run is part of.
    pub fn branch(&self) -> Option<&str> {
        match self {
            Self::Branch { branch } => Some(branch),
            _ => None,
        }
    }
}

impl std::fmt::Display for Role {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Branch { branch } => f.write_str(branch),
            Self::Control { branch } => write!(f, "control run of {branch}"),
            Self::Pr { pr, .. } => write!(f, "PR {pr}"),
            Self::MergeGroup { .. } => f.write_str("merge queue"),
            Self::Trial { of } => write!(f, "trial for run {of}"),
        }
    }
}

fn missing(name: &str) -> Invalid {
    Invalid(format!("the {name} is missing: give --{name}, or {name}= in the URL"))
}

impl Manifest {
    pub fn commit(&self) -> Result<&Sha, Invalid> {
        self.commit.as_ref().ok_or_else(|| missing("commit"))
    }

    /// The lane of cases that a report puts on `device`, when it names several or none is given.
    pub fn lane(&self, device: Option<&str>) -> Result<Lane, Invalid> {
        let suite = self.suite.as_deref().ok_or_else(|| missing("suite"))?;
        let device = device.or(self.device.as_deref()).ok_or_else(|| missing("device"))?;
        Lane::new(suite, device, self.variant.as_deref().unwrap_or_default())
    }

    /// The lane of one of the devices that a report labels.
    pub fn labelled_lane(&self, label: &str) -> Result<Lane, Invalid> {
        let label = label.replace('/', "-");
        self.lane(Some(&self.device.as_ref().map_or(label.clone(), |device| format!("{device}-{label}"))))
    }

    pub fn role(&self) -> Result<Role, Invalid> {
        if let Some(of) = self.trial_of {
            return Ok(Role::Trial { of });
        }
        let refuse = |text: &str| Err(Invalid(text.to_owned()));
        match (self.branch.clone(), self.pr, self.base.clone()) {
            (Some(_), Some(_), _) => refuse("give a branch or a pr, not both"),
            (None, Some(_), _) if self.control => refuse("a control run has a branch, not a pr"),
            (None, Some(pr), _) if i32::try_from(pr).is_err() || pr == 0 => refuse("the pr is not a PR's number"),
            (None, Some(pr), Some(base)) => Ok(Role::Pr { pr, base }),
            (None, Some(_), None) => Err(missing("base")),
            (None, None, _) => refuse("say where the commit is: give a branch, or a pr and its base"),
            (Some(branch), None, base) => match merge_group(&branch) {
                Some((_, named)) => Ok(Role::MergeGroup { base: base.unwrap_or(named) }),
                None if branch.is_empty() || branch.len() > 255 || branch.contains(char::is_control) => {
                    refuse("the branch must be 1 to 255 bytes, with no control character")
                }
                None if self.control => Ok(Role::Control { branch }),
                None => Ok(Role::Branch { branch }),
            },
        }
    }

    pub fn target(&self) -> Option<&str> {
        self.target.as_deref().or_else(|| Some(merge_group(self.branch.as_deref()?)?.0))
    }
}

/// The target and base in a merge queue's `gh-readonly-queue/TARGET/pr-N-BASE`.
fn merge_group(branch: &str) -> Option<(&str, Sha)> {
    let (target, rest) = branch.strip_prefix("gh-readonly-queue/")?.rsplit_once("/pr-")?;
    Some((target, rest.split_once('-')?.1.parse().ok()?))
}

/// Part `index` of `total`, counted from one.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Shard {
    pub index: u32,
    pub total: u32,
}

impl Shard {
    pub const WHOLE: Self = Self { index: 1, total: 1 };
}

impl FromStr for Shard {
    type Err = Invalid;

    fn from_str(text: &str) -> Result<Self, Invalid> {
        text.split_once('/')
            .and_then(|(i, n)| Some(Self { index: i.trim().parse().ok()?, total: n.trim().parse().ok()? }))
            .filter(|shard| (1..=shard.total).contains(&shard.index) && shard.total <= 1000)
            .ok_or_else(|| Invalid(format!("{text:?} is not a shard: write I/N, from 1/N to N/N, with N at most 1000")))
    }
}

impl TryFrom<String> for Shard {
    type Error = Invalid;

    fn try_from(text: String) -> Result<Self, Invalid> {
        text.parse()
    }
}

impl From<Shard> for String {
    fn from(shard: Shard) -> Self {
        format!("{}/{}", shard.index, shard.total)
    }
}
