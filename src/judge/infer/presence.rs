//! What is inferred of a failure, and from what.

use crate::judge::observe::{RunIndex, Sample};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::model::Status;

/// Whether some code, in some environment, has a failure.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Presence {
    Absent,
    Present,
    /// It comes and goes. Unless `is_chance`, it does so more often than older code explains.
    Sometimes {
        red: usize,
        of: usize,
        is_chance: bool,
    },
    Unknown(Missing),
}

/// The trial that would settle an unknown.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Missing {
    /// A run of that code in that environment.
    Run,
    /// It has failed, but a flaky test would too.
    Repeat,
    /// Its trials fail, but nothing shows that they tested that code.
    Control,
    /// The same, although an older commit has passed: not yet often enough.
    MoreControl,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Basis {
    /// Runs or trials of that very code, in that very environment.
    Own,
    /// Trunk before and after it, and other changes on top of it.
    Neighbours,
    /// The failure has come and gone with the environment ever since.
    FollowsEnvironment,
}

/// A result that a verdict may point to.
#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Citation {
    pub run: RunIndex,
    pub code: Code,
    pub environment: EnvironmentId,
    /// `None` where the test does not exist.
    pub status: Option<Status>,
    pub is_trial: bool,
}

impl From<&Sample> for Citation {
    fn from(sample: &Sample) -> Self {
        let Sample { run, code, environment, status, .. } = *sample;
        Self { run, code, environment, status, is_trial: sample.is_trial() }
    }
}

#[derive(Debug, Clone)]
pub struct Inferred {
    pub presence: Presence,
    pub basis: Basis,
    /// The results that show the failure, and those that do not, oldest first.
    pub red: Vec<Citation>,
    pub clean: Vec<Citation>,
}

/// A failure in an environment's latest code, by all of its recent runs.
#[derive(Debug, Clone, Copy)]
pub struct Lately {
    pub presence: Presence,
    /// In how many of the runs it showed.
    pub red: usize,
    pub of: usize,
}

impl Presence {
    /// Whether the failure is there, more often than chance explains.
    pub fn stands(self) -> bool {
        matches!(self, Self::Present | Self::Sometimes { is_chance: false, .. })
    }

    /// Whether the test can pass there.
    pub fn can_pass(self) -> bool {
        matches!(self, Self::Absent | Self::Sometimes { .. })
    }
}

impl Inferred {
    pub fn unknown(missing: Missing) -> Self {
        Self { presence: Presence::Unknown(missing), basis: Basis::Own, red: Vec::new(), clean: Vec::new() }
    }

    /// The latest result that speaks for the presence. A whole job's run comes before a trial.
    pub fn witness(&self) -> Option<Citation> {
        let cited = if self.presence == Presence::Present || self.clean.is_empty() { &self.red } else { &self.clean };
        cited.iter().rfind(|cited| !cited.is_trial).or(cited.first()).copied()
    }
}
