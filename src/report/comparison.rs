//! What differs between two states of a lane.

use crate::judge::ResultsByRun;
use crate::judge::decide::kind::change_kind;
use crate::judge::decide::state::Stack;
use crate::judge::decide::upgrade::{Setback, Shift};
use crate::judge::observe::are_alike;
use crate::model::text::{duration, number};
use crate::model::{Cause, Detail, Extent, Policy, RunId, SpeedChange, Statuses, Verdict};
use crate::model::{Kind, Outcomes, Status, TestId, statement};
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::HashMap;

/// In the order that matters to someone who wants to upgrade.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Effect {
    Breaks,
    Lost,
    Marked,
    Flaky,
    ErrorGrew,
    Loosened,
    Slower,
    MaybeSlower,
    XfailCanGo,
    Fixed,
    Faster,
    MaybeFaster,
    Added,
}

impl Effect {
    pub fn of_speed(kind: Kind) -> Self {
        match kind {
            Kind::Slower => Self::Slower,
            Kind::Faster => Self::Faster,
            Kind::MaybeFaster => Self::MaybeFaster,
            _ => Self::MaybeSlower,
        }
    }

    pub fn title(self) -> &'static str {
        match self {
            Self::Breaks => "What breaks",
            Self::Lost => "No longer run",
            Self::Marked => "Marked XFAIL",
            Self::Flaky => "Newly flaky",
            Self::ErrorGrew => "Errors that grew",
            Self::Loosened => "Limits loosened",
            Self::Slower => "Slower",
            Self::MaybeSlower => "Maybe slower, unconfirmed",
            Self::Faster => "Faster",
            Self::MaybeFaster => "Maybe faster, unconfirmed",
            Self::XfailCanGo => "XFAILs that can go",
            Self::Fixed => "What is fixed",
            Self::Added => "Newly run",
        }
    }
}

/// Shorter tests are mostly start-up and noise.
const NOTICEABLE_SECONDS: f32 = 0.25;

/// `exhaustive` says that a test absent `after` is gone.
fn differences(before: &dyn Outcomes, after: &dyn Outcomes, test: TestId, exhaustive: bool) -> Vec<(Effect, String)> {
    let ([old, new], [was, now]) =
        ([before, after].map(|run| run.detail(test)), [before, after].map(|run| run.status(test)));
    let is_worse = || Extent::of(new).exceeds(&Extent::of(old));
    let alike =
        || was.zip(now).is_some_and(|(was, now)| are_alike([(was, &old.message), (now, &new.message)])) && !is_worse();
    let effect = match change_kind(was, now, exhaustive, alike) {
        Some(Kind::NewFail) => Some((Effect::Breaks, new)),
        Some(Kind::NewXpass) => Some((Effect::XfailCanGo, new)),
        Some(Kind::Fixed) if was == Some(Status::Xpass) && now == Some(Status::Xfail) => Some((Effect::Marked, new)),
        Some(Kind::Fixed) if was == Some(Status::Xfail) => Some((Effect::XfailCanGo, old)),
        Some(Kind::Fixed) => Some((Effect::Fixed, old)),
        Some(Kind::Lost) => Some((Effect::Lost, new)),
        Some(Kind::Marked) => Some((Effect::Marked, new)),
        Some(Kind::NewFlaky) => Some((Effect::Flaky, new)),
        Some(Kind::Added) => Some((Effect::Added, new)),
        Some(Kind::StillFailing | Kind::Renamed | Kind::Loosened | Kind::Drift) | None => None,
        Some(Kind::Slower | Kind::MaybeSlower | Kind::Faster | Kind::MaybeFaster) => None,
    };
    let mut found = Vec::from_iter(effect.map(|(effect, detail)| (effect, statement(&detail.message).to_owned())));
    for (name, from, to) in
        new.measurements.iter().filter_map(|(name, to)| Some((name, old.measurements.get(name)?, to)))
    {
        // Only a number with a limit is known to be an error.
        let Some(limit) = to.limit else { continue };
        if to.value.abs() > from.value.abs() && to.value.abs() >= 2.0 * from.value.abs() {
            found.push((
                Effect::ErrorGrew,
                format!("{name} {} → {}, of a limit of {}", number(from.value), number(to.value), number(limit)),
            ));
        }
        found.extend(
            from.limit
                .filter(|old| *old < limit)
                .map(|old| (Effect::Loosened, format!("{name}: {} → {}", number(old), number(limit)))),
        );
    }
    if let (Some(from), Some(to), true) =
        (before.seconds(test), after.seconds(test), was == now && new.timing.is_none())
        && to >= 2.0 * from
        && to - from >= NOTICEABLE_SECONDS
    {
        found.push((Effect::Slower, format!("{} → {}", duration(from.into()), duration(to.into()))));
    }
    found
}

/// One side of a comparison: a stack's states, with what its verdicts excuse.
pub struct Side<'a> {
    pub stack: &'a Stack,
    pub results: &'a ResultsByRun<'a>,
    /// Of the runs that have a flake or an incident.
    pub verdicts: &'a HashMap<RunId, Verdict>,
}

impl Side<'_> {
    fn state(&self, test: TestId) -> Option<(Status, RunId)> {
        self.stack.test_state(|run| self.results[&run].status(test))
    }

    /// `Flaky` or `Machine`, if the test's result is down to that.
    fn excuse(&self, test: TestId) -> Option<Cause> {
        let change = self.verdicts.get(&self.state(test)?.1)?.red_change(test).filter(|change| !change.blocks())?;
        if change.awaits_retest() {
            Some(Cause::Flaky)
        } else {
            change.cause().filter(|cause| matches!(cause, Cause::Flaky | Cause::Machine))
        }
    }

    fn is_exhaustive(&self) -> bool {
        self.stack.incomplete().is_none() && self.stack.unfiltered().is_some()
    }
}

impl Statuses for Side<'_> {
    fn span(&self) -> usize {
        self.stack.layers().iter().map(|layer| self.results[&layer.run.id].span()).max().unwrap_or(0)
    }

    fn status(&self, test: TestId) -> Option<Status> {
        Some(self.state(test)?.0)
    }
}

impl Outcomes for Side<'_> {
    fn detail(&self, test: TestId) -> &Detail {
        self.state(test).map_or(Detail::NONE, |(_, run)| self.results[&run].detail(test))
    }

    fn seconds(&self, test: TestId) -> Option<f32> {
        self.results[&self.state(test)?.1].seconds(test)
    }

    fn is_measured(&self) -> bool {
        self.results[&self.stack.top().run.id].is_measured()
    }
}

/// How one test differs, each with a remark. Chance and the machine break nothing, and fix nothing.
pub fn effects(before: &Side<'_>, after: &Side<'_>, test: TestId) -> Vec<(Effect, String)> {
    let remark = || statement(&after.detail(test).message).to_owned();
    let mut found = match (before.excuse(test), after.excuse(test), after.status(test)) {
        (_, Some(Cause::Machine), _) | (Some(Cause::Flaky), Some(_), _) => Vec::new(),
        (_, Some(_), _) => vec![(Effect::Flaky, remark())],
        (Some(_), None, Some(status)) if status.is_failing() => vec![(Effect::Breaks, remark())],
        (Some(_), None, Some(status)) if status.ran() && status != Status::Xpass => Vec::new(),
        _ => differences(before, after, test, after.is_exhaustive()),
    };
    let needs_coverage = |effect: &Effect| matches!(effect, Effect::Lost | Effect::Fixed | Effect::XfailCanGo);
    found.retain(|(effect, _)| after.stack.incomplete().is_none() || !needs_coverage(effect));
    found
}

/// A benchmark's change between two single runs, which confirm nothing.
pub fn speed_of_pair(
    before: &Side<'_>,
    after: &Side<'_>,
    test: TestId,
    policy: &Policy,
) -> Option<(Kind, SpeedChange)> {
    let [old, new] = [before, after].map(|side| side.detail(test).timing.as_deref());
    let speed = SpeedChange::by_one_run_each(old?, new?, policy)?;
    Some((Kind::of_speed(speed.ratio > 1.0, false), speed))
}

/// The effects of an upgrade: `latest` are by each version's latest results, and the judge has seen all recent ones.
/// `said` is what the new failure says.
pub fn with_shift(mut latest: Vec<(Effect, String)>, shift: Shift, said: &str) -> Vec<(Effect, String)> {
    let how_often =
        |Setback { red, of, .. }: Setback| if red < of { format!(" (in {red} of {of} runs)") } else { String::new() };
    latest.retain(|(effect, _)| match effect {
        Effect::Breaks | Effect::Flaky => false,
        Effect::XfailCanGo => shift.mark_can_go,
        Effect::Fixed => shift.failure.is_none(),
        _ => true,
    });
    if let Some((failure, _)) = shift.failure {
        latest
            .push((if failure.stands { Effect::Breaks } else { Effect::Flaky }, said.to_owned() + &how_often(failure)));
    }
    if let Some(loss) = shift
        .loss
        .filter(|loss| loss.stands && latest.iter().all(|(effect, _)| !matches!(effect, Effect::Lost | Effect::Marked)))
    {
        latest.push((Effect::Lost, format!("skipped, absent or marked{}", how_often(loss))));
    }
    latest
}
