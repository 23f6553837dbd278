//! What an upgrade does to a benchmark's speed, by the runners that have run both environments.

use crate::judge::observe::ResultsByRun;
use crate::judge::speed::ranks::{Shift, median};
use crate::judge::speed::screen::Usual;
use crate::judge::speed::series::{Reading, by_rig, plateaus, spread, strata};
use crate::judge::speed::steps::stands_apart;
use crate::judge::thresholds::{CHANCE_IN_TRIALS, FAR_SPREADS, LASTING_RUNS, LEAST_CHANGE};
use crate::model::{Kind, Method, Policy, Run, SpeedChange, TestId, Timing};

/// How many runs of each environment are compared.
const MOST_RUNS: usize = 32;

/// The runs of two environments that are nearest each other in the history, oldest first.
pub struct SpeedSides<'a> {
    pub old: Vec<&'a Run>,
    pub new: Vec<&'a Run>,
    /// Those that have run both. With none, as where each job has a new name, all runs are taken for one runner's.
    runners: Vec<&'a str>,
    /// Runners keep their names, and none has run both. Cards differ by as much as an upgrade does.
    has_other_cards: bool,
}

impl<'a> SpeedSides<'a> {
    /// `line` has the runs of both, in the order of their code.
    pub fn new(old: &[&'a Run], new: &[&'a Run], line: &[&Run]) -> Self {
        let timed = |runs: &[&'a Run]| Vec::from_iter(runs.iter().copied().filter(|run| run.is_timed));
        let (mut old, mut new) = (timed(old), timed(new));
        old.drain(..old.len().saturating_sub(MOST_RUNS));
        let since = line.iter().skip_while(|run| old.first().is_some_and(|first| first.commit != run.commit));
        let first = since.filter_map(|run| new.iter().position(|own| own.id == run.id)).next();
        new.drain(..first.unwrap_or(0).min(new.len().saturating_sub(LASTING_RUNS)));
        new.truncate(MOST_RUNS);
        let mut runners = Vec::from_iter(new.iter().filter_map(|run| run.runner(None)));
        runners.retain(|name| old.iter().any(|run| run.runner(None) == Some(name)));
        let mut names = hashbrown::HashSet::new();
        let has_other_cards =
            runners.is_empty() && old.iter().filter_map(|run| run.runner(None)).any(|name| !names.insert(name));
        Self { old, new, runners, has_other_cards }
    }

    /// The change of each benchmark that has one. `results` must have all the runs.
    pub fn changes(&self, results: &ResultsByRun<'_>, policy: &Policy) -> Vec<(TestId, Kind, SpeedChange)> {
        let Some(first) = self.new.first() else { return Vec::new() };
        let benchmarks = (0..results[&first.id].span()).map(TestId::at);
        let benchmarks = Vec::from_iter(benchmarks.filter_map(|test| Some((test, timing(results, first, test)?))));
        let change = |(test, unit): &(TestId, &Timing)| {
            let reading = |run: &&Run| {
                let rig = self.runners.iter().position(|name| run.runner(None) == Some(name));
                let level = timing(results, run, *test).filter(|own| own.has_unit_of(unit))?.level();
                Some(Reading { rig: rig.or(self.runners.is_empty().then_some(0))?, level })
            };
            let sides = [&self.old, &self.new].map(|runs| Vec::from_iter(runs.iter().filter_map(reading)));
            let (kind, speed) = self.compare(sides, unit, benchmarks.len(), policy)?;
            Some((*test, kind, speed))
        };
        benchmarks.iter().filter_map(change).collect()
    }

    fn compare(
        &self,
        [mut old, mut new]: [Vec<Reading>; 2],
        unit: &Timing,
        benchmarks: usize,
        policy: &Policy,
    ) -> Option<(Kind, SpeedChange)> {
        let spread =
            spread([&old, &new].map(|side| by_rig(side)).iter().flat_map(|rigs| rigs.values().map(Vec::as_slice)));
        if let Some(spread) = spread {
            // A step within one environment is the code's.
            let lasting = |side: &[Reading]| plateaus(side, spread).into_iter().filter(|one| one.len() >= LASTING_RUNS);
            old.drain(..lasting(&old).next_back().map_or(0, |last| last.start));
            new.truncate(lasting(&new).next().map_or(usize::MAX, |first| first.end));
        }
        let (pairs, chance) = (strata(&old, &new), CHANCE_IN_TRIALS / benchmarks as f64);
        let shift = Shift::of(&pairs)?;
        let is_beyond_chance = shift.is_beyond(chance) || spread.is_some_and(|spread| stands_apart(&pairs, spread));

        let is_confirmed = is_beyond_chance && !self.has_other_cards && shift.size().abs() >= LEAST_CHANGE;
        let noise = Usual::of(&pairs[0].old).map_or(0.0, |usual| FAR_SPREADS * usual.spread);
        let is_suspect = shift.size().abs() >= policy.slower_limit().max(noise);
        let (before, counts) = (unit.at_level(median(pairs[0].old.iter().copied())), shift.counts());
        let interval = (counts != [1, 1]).then(|| shift.interval_or_extremes(chance));
        let speed = SpeedChange::new(before, shift.size(), interval, Method::Runs(counts));
        (is_confirmed || is_suspect).then(|| (Kind::of_speed(shift.size() > 0.0, is_confirmed), speed))
    }
}

fn timing<'r>(results: &ResultsByRun<'r>, run: &Run, test: TestId) -> Option<&'r Timing> {
    let own = results[&run.id];
    if own.status(test)?.is_passing() { own.detail(test).timing.as_deref() } else { None }
}
