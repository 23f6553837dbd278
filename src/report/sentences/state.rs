//! A lane's state, and why a run's new failures do not count.

use crate::judge::decide::state::{Condition, LaneState};
use crate::model::{Cause, Gist, Kind, Status};
use std::fmt::{Display, Formatter, Result};

/// A few words, as for a badge.
impl Display for LaneState {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let [fail, xpass] = [Kind::NewFail, Kind::NewXpass].map(|kind| self.changes.of(kind));
        match (self.condition, self.red.matching(Status::is_failing), self.red.executed()) {
            (Condition::Failure, ..) if fail + xpass == 0 => write!(f, "{} slower", self.changes.of(Kind::Slower)),
            (Condition::Failure, ..) if fail == 0 => write!(f, "{xpass} new XPASS"),
            (Condition::Failure, ..) => write!(f, "{fail} new FAIL"),
            (Condition::Incomplete | Condition::Stale, ..) => self.condition.fmt(f),
            (Condition::Success, ..) => f.write_str("passing"),
            (Condition::Known, 0, 0) => f.write_str("failing"),
            (Condition::Known, 0, xpass) => write!(f, "{xpass} XPASS"),
            (Condition::Known, failing, _) => write!(f, "{failing} failing"),
        }
    }
}

/// "2 new FAIL. Not counted: 1 flaky, 1 down to the machine".
impl Display for Gist {
    fn fmt(&self, f: &mut Formatter<'_>) -> Result {
        let why = |(cause, tests): (&Cause, &usize)| match cause {
            Cause::Flaky => format!("{tests} flaky"),
            Cause::Machine => format!("{tests} down to the machine"),
            Cause::Environment => format!("{tests} caused by the environment and not by this code"),
            Cause::Expectation => format!("{tests} failing as before, under an expectation that has lapsed"),
            Cause::Code | Cause::Both | Cause::Unknown => format!("{tests} waiting for a retest"),
        };
        self.tally.fmt(f)?;
        let quarantined = (self.quarantined > 0).then(|| format!("{} quarantined", self.quarantined));
        match Vec::from_iter(self.excused.iter().map(why).chain(quarantined))[..] {
            [] => Ok(()),
            ref reasons => write!(f, ". Not counted: {}", reasons.join(", ")),
        }
    }
}
