//! Whether a new trunk run can change a PR's verdict. With a thousand PRs open, it changes few.

use super::position::CONTEMPORARIES;
use super::timeline::Timeline;
use crate::model::{Conclusion, Gist, Kind, Policy, Run, Sha};
use jiff::Timestamp;

#[derive(Debug, Clone, Copy, PartialEq)]
pub enum EffectOnPull {
    None,
    /// Only through a test that is red in the PR, and has another status than in the `previous` run.
    ThroughChangedTests,
    Direct,
}

/// A trunk run that has just come.
pub struct NewTrunkRun<'t, 'a> {
    run: &'a Run,
    /// The run before it, on its branch and in its environment.
    pub previous: Option<&'a Run>,
    /// A PR's run from before this time has all the later runs that its verdict looks at.
    horizon: Timestamp,
    timeline: &'t Timeline<'a>,
}

impl<'t, 'a> NewTrunkRun<'t, 'a> {
    pub fn new(run: &'a Run, timeline: &'t Timeline<'a>, policy: &Policy) -> Self {
        let before = || {
            timeline.branch(run.role.branch().unwrap_or_default()).rev().skip_while(|other| other.id != run.id).skip(1)
        };
        let previous =
            before().find(|other| policy.soft_environment.same_environment(&other.environment, &run.environment));
        let horizon = before()
            .nth(CONTEMPORARIES)
            .zip(previous)
            .map_or(Timestamp::MIN, |(old, previous)| old.time.min(previous.time));
        Self { run, previous, horizon, timeline }
    }

    /// `verdict` is the PR's last, with whether it has an unknown.
    pub fn effect_on(&self, base: &Sha, received: Timestamp, verdict: Option<(&Gist, bool)>) -> EffectOnPull {
        let anchor = self.timeline.anchor(base, &[], None, received);
        let is_old_code =
            |run: &Run| self.timeline.time(base).is_none() || self.timeline.precedes(&run.commit, &anchor);
        if is_old_code(self.run) {
            return EffectOnPull::Direct;
        }
        let is_red = |kind: &Kind| kind.is_newly_red() || *kind == Kind::StillFailing;
        if received < self.horizon || verdict.is_some_and(|(gist, _)| !gist.tally.0.keys().any(is_red)) {
            return EffectOnPull::None;
        }
        let is_settled = verdict.is_some_and(|(gist, has_unknown)| {
            !has_unknown
                && gist.conclusion != Conclusion::Incomplete
                && gist.excused.is_empty()
                && gist.quarantined == 0
                && gist.tally.of(Kind::NewFlaky) == 0
        });
        // The first run after a base that has none stands in for it.
        let repeats_what_is_known =
            self.previous.is_some_and(|previous| previous.commit == *base || !is_old_code(previous));
        if is_settled && repeats_what_is_known { EffectOnPull::ThroughChangedTests } else { EffectOnPull::Direct }
    }
}
