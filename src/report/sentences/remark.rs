//! What is said of a run as a whole, and of its expectations.

use crate::model::text::{count, shorten};
use crate::model::{
    EnvironmentChange, Expected, Lapse, Note, Problem, QuarantineTerm, Settings, SettingsPart, Warning,
};
use std::fmt::{Display, Formatter, Result};

impl Display for Problem {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Reported { shard, text } if shard.total > 1 => write!(f, "shard {}: {text}", String::from(*shard)),
            Self::Reported { text, .. } => f.write_str(text),
            Self::MissingShards(shards) => {
                let shards: Vec<String> = shards.iter().copied().map(String::from).collect();
                // Runners of release 2870234 gate on these first two words.
                f.write_str(&shorten(&format!("missing shard {}", shards.join(", ")), 200))
            }
            Self::FilteredRetry => f.write_str("this attempt is filtered, and no earlier one was complete"),
            Self::CutOff(tests) => write!(f, "an incident left {} untested", count(*tests, "test")),
            Self::BadRunner(runner) => write!(f, "it ran on {runner}, a bad runner"),
            Self::NonePassed => f.write_str("no test passed"),
            Self::EnvironmentLost(key) => write!(f, "the {key} has gone from its environment"),
            Self::Shrunk { count, usual } => write!(f, "only {count} tests passed, against the lane's usual {usual}"),
            Self::StoppedAtFailure { results, usual } => {
                write!(f, "it stopped at a failure, after {results} of the lane's usual {usual} tests")
            }
        }
    }
}

impl Display for Warning {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::BrokenSettings { part, error } => {
                let consequence = match part {
                    SettingsPart::Expectations => "no expectation applies",
                    SettingsPart::Policy => "the policy is not taken from it",
                    SettingsPart::Read => "reports are read without its [read] table",
                };
                write!(f, "{} is broken, so {consequence}: {error}", Settings::PATH)
            }
            Self::UnmatchedExpectation { entry, lane } => {
                write!(f, "The expectation for {entry} matches no test on {lane}.")
            }
            Self::GrowingNames { new, total } => write!(
                f,
                "This run has {} not seen before, and its suite {total} in all. If a seed or a time is part of them, mask it with [[read.rename]] in {}.",
                count(*new, "test name"),
                Settings::PATH
            ),
            Self::LapsedExpectation(lapsed) => {
                write!(f, "The expectation for {} does not apply: {}.", lapsed.entry, lapsed.lapse)
            }
        }
    }
}

impl Display for Note {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Warning(warning) => warning.fmt(f),
            Self::SuspectRunner(runner) => write!(
                f,
                "Runner {runner} fails tests that pass on other runners with the same device and environment."
            ),
            Self::NotReached { outer, after } => {
                write!(f, "{outer} stopped after {}. Its other cases were not reached.", count(*after, "case"))
            }
            Self::BaseNotRun { base, baseline } => {
                let (base, baseline) = (base.short(), baseline.short());
                write!(f, "The base, {base}, has no run here: what already fails is known from {baseline} only.")
            }
            Self::Quarantine { term, tests } => {
                write!(f, "{} cannot block: {term}.", count(*tests, "failure"))
            }
            Self::PrOwnsEnvironment => f.write_str(
                "This PR changes a file that decides the environment, so it answers for what the new one breaks.",
            ),
            Self::ControlRanElsewhere(changes) => {
                let (control, pr) = (EnvironmentChange::old_side(changes), EnvironmentChange::new_side(changes));
                write!(f, "The control run came back with {control}, so this PR probably brings {pr} itself.")
            }
            Self::TrunkLacksCoverage(run) => {
                write!(f, "This lane is broken on trunk too (run {run}). It can give no verdict until trunk is mended.")
            }
            Self::BaseIncomplete(problem) => write!(f, "The base is incomplete: {problem}"),
            Self::Unscreened { benchmarks, .. } => write!(
                f,
                "The speed of {} is not judged: trunk has too few runs on this runner in this environment, and the job has not tried the old code.",
                count(benchmarks.len(), "benchmark")
            ),
            Self::OneRunEach => f.write_str(
                "One run of each shows little about speed: one build can differ by 10% or more between processes, and \
                 between cards. `kernelwatch bisect` runs both by turns, and can confirm a change.",
            ),
            Self::Reported(text) => f.write_str(text),
        }
    }
}

impl Display for Lapse {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        match self {
            Self::Expired(date) => write!(f, "it expired on {date}"),
            Self::Unrecorded { key, bound } => write!(f, "the run does not record {key}, so {bound} cannot be checked"),
            Self::Unordered { key, actual, limit } => write!(f, "{key} {actual} has no order against {limit}"),
            Self::Outside { key, actual, bound } => write!(f, "{key} {actual} is outside {bound}"),
        }
    }
}

impl Display for Expected {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        f.write_str(&self.entry)?;
        self.lapsed.iter().try_for_each(|lapse| write!(f, "; it no longer applies: {lapse}"))
    }
}

impl Display for QuarantineTerm {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        write!(f, "quarantined until {} by {}, in issue {}", self.until, self.by, self.issue)
    }
}
