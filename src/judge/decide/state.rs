//! The state of a test on a lane, and of a lane. Pages, badges, JSON and CSV only show these.

use crate::judge::runs::timeline::Timeline;
use crate::judge::thresholds::{STALE_DAYS, STALE_PAUSES};
use crate::model::clock::days;
use crate::model::{Conclusion, Counts, Gist, Kind, Run, RunId, Status, Tally};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::Serialize;

/// Between the latest run and the last whole one.
const MOST_PARTIAL_RUNS: usize = 30;

#[derive(Clone)]
pub struct Layer {
    pub run: Run,
    pub gist: Gist,
    /// It has coverage, or a retry of its missing shards has made up for it.
    has_coverage: bool,
}

/// A run, and those before it in its environment that it leaves something to. Newest first, and never empty.
#[derive(Clone)]
pub struct Stack(Vec<Layer>);

fn has_red(run: &Run) -> bool {
    run.counts.matching(Status::is_red) > 0
}

/// The runs of the last one's stack, newest first. `runs` are of one environment, oldest first.
pub fn stacked<'a>(runs: &[&'a Run], timeline: &Timeline<'_>) -> Vec<&'a Run> {
    let mut older = runs.iter().rev().copied();
    let mut taken = Vec::new();
    while let Some(run) = older.next() {
        let is_floor = timeline.sets_usual_count(run) && !run.device_trouble;
        taken.extend((is_floor || taken.len() < MOST_PARTIAL_RUNS).then_some(run));
        if is_floor {
            // A retry erases no failure that it skipped.
            let may_have_skipped = run.counts.matching(|status| !status.ran()) > 0;
            taken.extend(older.take_while(|other| may_have_skipped && other.same_code(run) && has_red(other)).take(1));
            break;
        }
    }
    taken
}

impl Stack {
    /// `None` for no runs.
    pub fn new(newest_first: impl IntoIterator<Item = (Run, Gist)>) -> Option<Self> {
        let mut layers: Vec<Layer> = Vec::new();
        for (run, gist) in newest_first {
            let completes_it = |retry: &Layer| {
                retry.has_coverage && retry.run.same_code(&run) && !retry.run.missing_shards().is_empty()
            };
            layers.push(Layer { has_coverage: gist.problems.is_empty() || layers.iter().any(completes_it), run, gist });
        }
        (!layers.is_empty()).then_some(Self(layers))
    }

    pub fn layers(&self) -> &[Layer] {
        &self.0
    }

    pub fn top(&self) -> &Layer {
        &self.0[0]
    }

    /// The latest run that is not filtered. A run of a few tests says nothing of the rest.
    pub fn unfiltered(&self) -> Option<&Layer> {
        self.0.iter().find(|layer| !layer.run.is_filtered())
    }

    /// The run for whose sake nothing here can be green.
    pub fn incomplete(&self) -> Option<&Layer> {
        [Some(self.top()), self.unfiltered()]
            .into_iter()
            .flatten()
            .find(|layer| layer.gist.conclusion == Conclusion::Incomplete || !layer.has_coverage)
    }

    /// **The state of a test**, and the run that shows it, given its `status` in each run.
    ///
    /// It is red until a run with coverage shows otherwise. One that the latest run did not reach counts as skipped.
    pub fn test_state(&self, status: impl Fn(RunId) -> Option<Status>) -> Option<(Status, RunId)> {
        let (mut unproved, mut floor) = (None, None::<&Run>);
        for Layer { run, has_coverage, .. } in &self.0 {
            match status(run.id) {
                _ if floor.is_some_and(|floor| !floor.same_code(run)) => break,
                Some(red) if red.is_red() => return Some((red, run.id)),
                Some(shown) if shown.ran() && *has_coverage => {
                    let is_latest = run.id == self.top().run.id;
                    return match floor {
                        Some(_) => unproved,
                        None if is_latest
                            || self
                                .0
                                .iter()
                                .take_while(|newer| newer.run.id != run.id)
                                .all(|newer| newer.has_coverage) =>
                        {
                            Some((shown, run.id))
                        }
                        None => unproved.or(Some((Status::Skip, self.top().run.id))),
                    };
                }
                Some(own) if floor.is_none() => unproved = unproved.or(Some((own, run.id))),
                _ => {}
            }
            floor = floor.or((*has_coverage && run.is_whole()).then_some(run));
        }
        unproved
    }

    /// Whether any test can be red.
    pub fn may_be_red(&self) -> bool {
        self.0.iter().any(|layer| has_red(&layer.run))
    }
}

/// A lane in one environment that is in use.
pub struct EnvironmentState {
    pub stack: Stack,
    /// The tests whose state is red.
    pub red: Counts,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Condition {
    Success,
    /// Tests are red, and none is new.
    Known,
    Stale,
    Incomplete,
    Failure,
}

impl Condition {
    /// Higher is worse.
    pub fn severity(self) -> u8 {
        match self {
            Self::Success => 0,
            Self::Known => 1,
            Self::Stale => 2,
            Self::Incomplete => 3,
            Self::Failure => 4,
        }
    }

    /// Of one run by itself.
    pub fn of(Gist { conclusion, tally, .. }: &Gist) -> Self {
        match conclusion {
            Conclusion::Failure => Self::Failure,
            Conclusion::Incomplete => Self::Incomplete,
            Conclusion::Success if tally.0.keys().any(|kind| kind.is_new() || *kind == Kind::StillFailing) => {
                Self::Known
            }
            Conclusion::Success => Self::Success,
        }
    }
}

pub struct LaneState {
    pub condition: Condition,
    /// The run that it rests on, and that run's changes.
    pub run: RunId,
    pub changes: Tally,
    pub red: Counts,
}

impl EnvironmentState {
    fn state(&self) -> LaneState {
        let (top, is_red) = (self.stack.top(), self.red.executed() > 0);
        let blocks =
            |layer: &&Layer| layer.gist.conclusion == Conclusion::Failure && (is_red || layer.run.id == top.run.id);
        let latest_whole = self.stack.unfiltered().map(|layer| layer.run.id);
        let since_whole =
            self.stack.0.split_inclusive(|layer| Some(layer.run.id) == latest_whole).next().unwrap_or_default();
        let (condition, layer) = match (since_whole.iter().find(blocks), self.stack.incomplete()) {
            (Some(layer), _) => (Condition::Failure, layer),
            (None, Some(layer)) => (Condition::Incomplete, layer),
            (None, None) => (if is_red { Condition::Known } else { Condition::of(&top.gist) }, top),
        };
        LaneState { condition, run: layer.run.id, changes: layer.gist.tally.clone(), red: self.red.clone() }
    }
}

/// **The state of a lane**: the worst of its environments. `None` if it has none. A lane that is overdue, or has an open
/// issue for an outage, is stale at best.
pub fn lane_state(environments: &[EnvironmentState], is_stale: bool) -> Option<LaneState> {
    let states = environments.iter().map(EnvironmentState::state);
    let worst = states.max_by_key(|state| (state.condition.severity(), state.red.executed()))?;
    let has_no_trouble = matches!(worst.condition, Condition::Success | Condition::Known);
    Some(LaneState { condition: if is_stale && has_no_trouble { Condition::Stale } else { worst.condition }, ..worst })
}

/// Whether a lane has been silent for far longer than it has lately paused.
pub fn is_stale(runs: &[&Run], now: Timestamp) -> bool {
    let longest = runs.windows(2).map(|pair| pair[1].time.duration_since(pair[0].time).abs()).max().unwrap_or_default();
    let allowed = (longest * STALE_PAUSES).clamp(days(STALE_DAYS[0]), days(STALE_DAYS[1]));
    runs.iter().map(|run| run.time).max().is_some_and(|last| now.duration_since(last) > allowed)
}
