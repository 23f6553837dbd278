//! What differs between any two runs, and which two show what an upgrade changes.

use super::kind::kind;
use crate::model::text::{duration, number};
use crate::model::{Environment, Kind, Outcomes, Run, Status, TestId, signature, statement, version};
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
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
    XfailCanGo,
    Fixed,
    Added,
}

impl Effect {
    pub fn title(self) -> &'static str {
        match self {
            Self::Breaks => "What breaks",
            Self::Lost => "No longer run",
            Self::Marked => "Marked XFAIL",
            Self::Flaky => "Newly flaky",
            Self::ErrorGrew => "Errors that grew",
            Self::Loosened => "Limits loosened",
            Self::Slower => "Much slower",
            Self::XfailCanGo => "XFAILs that can go",
            Self::Fixed => "What is fixed",
            Self::Added => "Newly run",
        }
    }
}

/// Shorter tests are mostly start-up and noise.
const NOTICEABLE_SECONDS: f32 = 0.25;

/// How one test differs, each with a remark. `exhaustive` says that a test absent `after` is gone.
pub fn effects(before: &dyn Outcomes, after: &dyn Outcomes, test: TestId, exhaustive: bool) -> Vec<(Effect, String)> {
    let ([old, new], [was, now]) =
        ([before, after].map(|run| run.detail(test)), [before, after].map(|run| run.status(test)));
    let alike = || was == now && signature(&old.message) == signature(&new.message);
    let effect = match kind(was, now, exhaustive, alike) {
        Some(Kind::NewFail) => Some((Effect::Breaks, new)),
        Some(Kind::NewXpass) => Some((Effect::XfailCanGo, new)),
        Some(Kind::Fixed) if was == Some(Status::Xpass) && now == Some(Status::Xfail) => Some((Effect::Marked, new)),
        Some(Kind::Fixed) if was == Some(Status::Xfail) => Some((Effect::XfailCanGo, old)),
        Some(Kind::Fixed) => Some((Effect::Fixed, old)),
        Some(Kind::Lost) => Some((Effect::Lost, new)),
        Some(Kind::Marked) => Some((Effect::Marked, new)),
        Some(Kind::NewFlaky) => Some((Effect::Flaky, new)),
        Some(Kind::Added) => Some((Effect::Added, new)),
        Some(Kind::StillFailing | Kind::Loosened | Kind::Drift) | None => None,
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
    if let (Some(from), Some(to), true) = (before.seconds(test), after.seconds(test), was == now)
        && to >= 2.0 * from
        && to - from >= NOTICEABLE_SECONDS
    {
        found.push((Effect::Slower, format!("{} → {}", duration(from.into()), duration(to.into()))));
    }
    found
}

/// Whether an environment has a version. 13.0 stands for 13.0.88 too.
pub fn has(environment: &Environment, key: &str, wanted: &str) -> bool {
    environment.get(key).is_some_and(|value| version::compare(value, wanted).is_some_and(|order| order.is_eq()))
}

/// A run with each version, of `runs` oldest first: complete ones, of one commit, with as little else
/// changed as there can be, and then the latest that are close together.
pub fn pair<'a>(runs: &[&'a Run], key: &str, [from, to]: [&str; 2]) -> Option<[&'a Run; 2]> {
    let mut sides: HashMap<&Environment, [bool; 2]> = HashMap::new();
    let mut with = |side: usize| -> Vec<(usize, &'a Run)> {
        let is_of = |(_, run): &(usize, &'a Run)| {
            sides.entry(&run.environment).or_insert_with(|| [from, to].map(|wanted| has(&run.environment, key, wanted)))
                [side]
        };
        runs.iter().copied().enumerate().rev().filter(is_of).collect()
    };
    let (olds, news) = (with(0), with(1));
    let nearest = |at: usize| {
        let later = olds.partition_point(|(old, _)| *old > at);
        &olds[later.saturating_sub(4)..olds.len().min(later + 4)]
    };
    let pairs = news
        .iter()
        .flat_map(|new| nearest(new.0).iter().map(move |old| (*old, *new)))
        .filter(|(old, new)| old.0 != new.0);
    let best = pairs.min_by_key(|((old_at, old), (new_at, new))| {
        let others =
            new.environment.0.iter().filter(|(key, value)| old.environment.0.get(*key) != Some(*value)).count();
        (
            !(old.is_whole() && new.is_whole()),
            old.commit != new.commit,
            others,
            old_at.abs_diff(*new_at) > 4,
            Reverse(*new_at),
            old_at.abs_diff(*new_at),
        )
    });
    best.map(|((_, old), (_, new))| [old, new])
}
