//! What one run showed of one test. Nothing after this step reads a message.

use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::model::{Flips, Status};
use jiff::Timestamp;

/// A run's index among those that were observed.
pub type RunIndex = usize;

/// Equal for failures that are alike. An XPASS is a failure too.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub struct FailureId {
    /// What it says.
    pub face: usize,
    /// It is far less of what the history's own failure with that face is.
    pub is_mild: bool,
}

impl FailureId {
    /// The failure that a history was made for.
    pub const JUDGED: Self = Self { face: 0, is_mild: false };
    pub const OTHER: Self = Self { face: 1, is_mild: false };

    /// Whether `other` is what this one grew from.
    pub fn outgrew(self, other: Self) -> bool {
        self.face == other.face && other.is_mild && !self.is_mild
    }
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Observation {
    Clean,
    Red(FailureId),
    /// The test cannot be red there: it does not exist, is always skipped, or is marked otherwise.
    Exempt,
    Nothing(Why),
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Why {
    Skipped,
    NotReached,
    /// A lost device, or a bad runner.
    Machine,
    /// A trial of old code has the head's expectations, and not the one that excused the old code.
    OtherExpectations,
    /// A benchmark's time fits its old speed and its new one.
    BetweenSpeeds,
    /// The failure has other words each time, and this one is too old to be compared with it.
    Unread,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Source {
    /// A tracked branch's own run, so what fails in it has been reported.
    Trunk,
    /// A control run, another branch, a PR or a merge group.
    Other,
    /// A trial that the job of a run made, and that run's code.
    Trial { job: RunIndex, of: Code },
}

#[derive(Debug, Clone, Copy, PartialEq)]
pub struct Sample {
    pub run: RunIndex,
    pub code: Code,
    pub environment: EnvironmentId,
    /// Also differs where only soft keys do.
    pub exact_environment: EnvironmentId,
    /// Equal for one machine.
    pub runner: Option<usize>,
    pub source: Source,
    /// A trial ran it without the rest of its suite.
    pub is_alone: bool,
    /// Its rank by the server's clock.
    pub turn: usize,
    /// By its runner's clock.
    pub began: Timestamp,
    pub observation: Observation,
    /// What people are shown. It decides nothing.
    pub status: Option<Status>,
}

/// All that is known of one test.
#[derive(Debug, Clone)]
pub struct TestHistory {
    /// By their code, and then their turn.
    pub samples: Vec<Sample>,
    /// The result that is judged.
    pub head: Sample,
    /// From this position on, each commit up to the head's is the parent of the next.
    pub first_known_ancestor: usize,
    /// The head's change may have altered the machine that its trials ran on.
    pub head_touches_environment: bool,
    /// Nothing is put down to chance: two reports are compared by hand, or ranks have allowed for it.
    pub rules_out_chance: bool,
    /// How often other cases of its binary have failed by chance, if this failure may be such a one.
    pub strays: Option<Flips>,
}

impl Observation {
    /// By a status alone, where all failures are one and a marked failure is a failure still. A pass on a retry is two.
    pub fn of_status(status: Option<Status>) -> &'static [Self] {
        match status {
            Some(Status::Pass | Status::Xpass) => &[Self::Clean],
            Some(Status::Fail | Status::Error | Status::Timeout | Status::Xfail) => &[Self::Red(FailureId::JUDGED)],
            Some(Status::Flaky) => &[Self::Red(FailureId::JUDGED), Self::Clean],
            Some(Status::Skip) => &[Self::Nothing(Why::Skipped)],
            None => &[Self::Nothing(Why::NotReached)],
        }
    }
}

impl Sample {
    /// A run's, of which no more is known.
    pub fn new(run: RunIndex, code: Code, environment: EnvironmentId, observation: Observation) -> Self {
        Self {
            run,
            code,
            environment,
            exact_environment: environment,
            runner: None,
            source: Source::Other,
            is_alone: false,
            turn: run,
            began: Timestamp::MIN,
            observation,
            status: None,
        }
    }

    pub fn shows(&self, failure: FailureId) -> bool {
        self.observation == Observation::Red(failure)
    }

    pub fn is_clean(&self) -> bool {
        self.observation == Observation::Clean
    }

    pub fn shows_nothing(&self) -> bool {
        matches!(self.observation, Observation::Nothing(_))
    }

    /// For a trial, the code of the run that it was made for.
    pub fn tried_for(&self) -> Option<Code> {
        match self.source {
            Source::Trial { of, .. } => Some(of),
            Source::Trunk | Source::Other => None,
        }
    }

    pub fn is_trial(&self) -> bool {
        self.tried_for().is_some()
    }

    /// Whether it is a trial of other code than its job's own.
    pub fn is_trial_of_old_code(&self) -> bool {
        self.tried_for().is_some_and(|own| own != self.code)
    }

    /// Whether it is of a whole job's run, at a commit with no change on top.
    pub fn is_run_of_commit(&self) -> bool {
        !self.is_trial() && !self.code.is_proposed()
    }
}

impl TestHistory {
    pub fn new(head: Sample, mut samples: Vec<Sample>) -> Self {
        samples.sort_by_key(|sample| (sample.code, sample.turn));
        Self {
            samples,
            head,
            first_known_ancestor: 0,
            head_touches_environment: false,
            rules_out_chance: false,
            strays: None,
        }
    }

    /// The history of the failure that an XPASS's mark expects.
    pub fn of_marked_failure(&self) -> Self {
        let shown = self.samples.iter().filter(|sample| !sample.shows_nothing());
        let by_status = |sample: &Sample| Sample { observation: Observation::of_status(sample.status)[0], ..*sample };
        Self { samples: shown.map(by_status).collect(), ..*self }
    }
}
