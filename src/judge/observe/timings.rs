//! What each run showed of one benchmark's speed. Once a change is measured, "at the new speed" is a failure like any
//! other, with a history.

use super::observer::Observer;
use super::results::HEAD;
use super::sample::{FailureId, Observation, RunIndex, Sample, Source, TestHistory, Why};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::judge::speed::duel::{Duel, Side, Turns};
use crate::judge::speed::ranks::median;
use crate::judge::speed::screen::Usual;
use crate::judge::speed::series::{Reading, by_rig};
use crate::judge::speed::steps::{Lasting, Step};
use crate::judge::thresholds::{DECISIVE, FAR_SPREADS, LASTING_RUNS, LEAST_CHANGE, USUAL_RUNS};
use crate::model::{Status, TestId, Timing};
use std::collections::BTreeMap;
use std::ops::Range;

/// Until a runner has so many runs in an environment, those in its last one stand before them. Likewise for its next one.
const SETTLED_IN: usize = 8;
/// The rig of all runners that have no name, or a new one for each job.
const NAMELESS: usize = 0;

#[derive(Debug, Clone, Copy)]
struct Timed {
    sample: Sample,
    level: f64,
}

/// One benchmark in the runs of a context.
pub struct Timings<'o, 'a> {
    observer: &'o Observer<'a>,
    test: TestId,
    pub timing: &'a Timing,
    head: Timed,
    /// By their code, and then their turn.
    all: Vec<Timed>,
    /// Trunk's runs that can be compared with the head's environment, oldest first, and which runs those are.
    pub series: Vec<Reading>,
    runs: Vec<RunIndex>,
    /// The rig that each runner is, in each environment of the series.
    rigs: BTreeMap<(Option<usize>, EnvironmentId), usize>,
}

/// How a history tells the old speed from the new.
pub struct Contrast {
    pub step: Step,
    /// The readings at the old speed, and those that are known to be at the new one.
    pub old: Range<usize>,
    pub new: Range<usize>,
    /// A commit that trials have shown to be at the old speed.
    pub cleared: Option<Code>,
}

impl From<&Lasting> for Contrast {
    fn from(Lasting { old, new, shift, spread, .. }: &Lasting) -> Self {
        Self { step: Step { size: shift.size(), spread: *spread }, old: old.clone(), new: new.clone(), cleared: None }
    }
}

impl<'o, 'a> Timings<'o, 'a> {
    /// `None` unless the test is a benchmark that the head has passed.
    pub fn of(observer: &'o Observer<'a>, test: TestId) -> Option<Self> {
        let results = observer.results();
        let timing_in = |run: RunIndex| {
            let passed = results.reported(run, test).filter(|result| result.status.is_passing())?;
            results.detail(passed).timing.as_deref()
        };
        let timing = timing_in(HEAD)?;
        let timed = |sample: Sample| {
            Some(Timed { sample, level: timing_in(sample.run).filter(|own| own.has_unit_of(timing))?.level() })
        };
        let mut all = Vec::from_iter(observer.samples_of_timed_runs(test).filter_map(timed));
        all.sort_by_key(|one| (one.sample.code, one.sample.turn));
        let head = *all.iter().find(|one| one.sample.run == HEAD)?;
        let (series, runs, rigs) = Default::default();
        let mut timings = Self { observer, test, timing, head, all, series, runs, rigs };
        timings.line_up();
        Some(timings)
    }

    fn is_before_head(&self, one: &Timed) -> bool {
        (one.sample.code, one.sample.turn) < (self.head.sample.code, self.head.sample.turn)
    }

    fn line_up(&mut self) {
        let on_trunk = Vec::from_iter(self.all.iter().copied().filter(|one| one.sample.source == Source::Trunk));
        let mut by_rig: BTreeMap<usize, Vec<Timed>> = BTreeMap::new();
        for one in &on_trunk {
            let runs = on_trunk.iter().filter(|other| other.sample.runner == one.sample.runner).count();
            let named = if runs >= LASTING_RUNS { one.sample.runner } else { None };
            by_rig.entry(named.map_or(NAMELESS, |runner| runner + 1)).or_default().push(*one);
        }
        let (here, mut readings) = (self.head.sample.environment, Vec::new());
        for (rig, own) in by_rig {
            let is_here = |one: &Timed| one.sample.environment == here;
            let (earlier, later) = own.split_at(own.partition_point(|one| self.is_before_head(one)));
            let start = earlier.iter().position(is_here).unwrap_or(earlier.len());
            let end = later.iter().rposition(is_here).map_or(own.len(), |at| earlier.len() + at + 1);
            let beside = |side: &[Timed], next: Option<&Timed>| match side.iter().filter(|one| is_here(one)).count() {
                ..SETTLED_IN => next.map(|one| one.sample.environment),
                _ => None,
            };
            let (last, next) = (beside(earlier, own[..start].last()), beside(later, own.get(end)));
            for (at, one) in own.iter().enumerate() {
                let environments = [here].into_iter().chain(last).chain(next);
                self.rigs.extend(environments.map(|environment| ((one.sample.runner, environment), rig)));
                let environment = Some(one.sample.environment);
                if is_here(one) || (at < start && environment == last) || (at >= end && environment == next) {
                    readings.push((one.sample, Reading { rig, level: one.level }));
                }
            }
        }
        readings.sort_by_key(|(sample, _)| (sample.code, sample.turn));
        (self.runs, self.series) = readings.into_iter().map(|(sample, reading)| (sample.run, reading)).unzip();
    }

    fn rig(&self, sample: &Sample) -> Option<usize> {
        self.rigs.get(&(sample.runner, sample.environment)).copied()
    }

    /// The run of a reading.
    pub fn run_at(&self, at: usize) -> RunIndex {
        self.runs[at]
    }

    /// The head's place in the series, if it is trunk's own run.
    pub fn place(&self) -> Option<usize> {
        self.runs.iter().position(|run| *run == HEAD)
    }

    /// The readings of older code than the head's, or of the same code earlier.
    pub fn before_head(&self) -> Range<usize> {
        let is_earlier = |run: &&RunIndex| **run != HEAD && !self.observer.results().later.contains(run);
        0..self.runs.iter().take_while(is_earlier).count()
    }

    /// By the head's own runner, if that has run it often enough.
    pub fn usual_on_runner(&self) -> Option<Usual> {
        let rig = self.rig(&self.head.sample).filter(|rig| *rig != NAMELESS)?;
        Usual::of(by_rig(&self.series[self.before_head()]).get(&rig)?)
    }

    /// The same, or else by the whole lane.
    pub fn usual(&self) -> Option<Usual> {
        let of_lane = || Vec::from_iter(self.series[self.before_head()].iter().map(|reading| reading.level));
        self.usual_on_runner().or_else(|| Usual::of(&of_lane()))
    }

    /// Whether its rig has run it often enough in its environment. Another card or driver may be faster by as much as the
    /// code is slower.
    pub fn has_own_history(&self) -> bool {
        let place = |one: &Timed| (self.rig(&one.sample).unwrap_or(NAMELESS), one.sample.environment);
        let before = &self.runs[self.before_head()];
        let own = self.all.iter().filter(|one| before.contains(&one.sample.run) && place(one) == place(&self.head));
        Usual::of(&Vec::from_iter(own.map(|one| one.level))).is_some()
    }

    /// Whether the head's runner is one of many that come and go, and so may be on any card.
    pub fn is_on_passing_runner(&self) -> bool {
        self.head.sample.runner.is_some() && self.rig(&self.head.sample) == Some(NAMELESS)
    }

    /// The trials that jobs of the head's code made in its environment.
    fn trials(&self) -> impl Iterator<Item = &Timed> {
        let head = &self.head.sample;
        self.all
            .iter()
            .filter(|one| one.sample.tried_for() == Some(head.code) && one.sample.environment == head.environment)
    }

    /// The head's level, and those of its own job's repeats.
    pub fn own_levels(&self) -> Vec<f64> {
        let own = Source::Trial { job: HEAD, of: self.head.sample.code };
        let head = (own, self.head.sample.code, self.head.sample.runner);
        let repeats = self.trials().filter(|one| (one.sample.source, one.sample.code, one.sample.runner) == head);
        [self.head.level].into_iter().chain(repeats.map(|one| one.level)).collect()
    }

    pub fn own_code(&self) -> Code {
        self.head.sample.code
    }

    /// The oldest code that the head's jobs have tried it against.
    pub fn oldest_tried(&self) -> Option<Code> {
        let head = self.head.sample.code;
        let tried = self.trials().map(|one| one.sample.code).filter(|code| *code < head);
        // A search for a failure's control goes back beyond the base.
        tried.filter(|code| !head.is_proposed() || code.position == head.position).min()
    }

    /// The level of that code's first trial, by which a job with no history screens its run.
    pub fn tried_level(&self) -> Option<f64> {
        let old = self.oldest_tried()?;
        self.trials().find(|one| one.sample.code == old).map(|one| one.level)
    }

    /// The trials that can be compared with each other, each in the order that they ran.
    fn jobs(&self) -> impl Iterator<Item = Vec<&Timed>> {
        let mut jobs: BTreeMap<_, Vec<&Timed>> = BTreeMap::new();
        for trial in self.trials() {
            let Sample { source: Source::Trial { job, .. }, runner, is_alone, .. } = trial.sample else { continue };
            jobs.entry((job, runner, is_alone)).or_default().push(trial);
        }
        jobs.values_mut().for_each(|trials| trials.sort_by_key(|trial| trial.sample.turn));
        jobs.into_values()
    }

    /// What the trials of two pieces of code show. The run that raised the suspicion is no part of it.
    pub fn duel(&self, old: Code, new: Code) -> Option<Duel> {
        let side = |code: Code| [(old, Side::Old), (new, Side::New)].into_iter().find(|(own, _)| *own == code);
        let turns = |trials: Vec<&Timed>| -> Turns {
            trials.iter().filter_map(|trial| Some((side(trial.sample.code)?.1, trial.level))).collect()
        };
        let last = self.trials().filter(|trial| trial.sample.code == new).max_by_key(|trial| trial.sample.turn)?;
        let benchmarks = self.observer.results().run(last.sample.run).counts.matching(Status::is_passing);
        Duel::of(&Vec::from_iter(self.jobs().map(turns)), benchmarks)
    }

    /// Each rig's level at the old speed.
    fn old_levels(&self, contrast: &Contrast) -> BTreeMap<usize, f64> {
        let latest = |levels: Vec<f64>| median(levels.into_iter().rev().take(USUAL_RUNS));
        let level = |(rig, levels): (usize, Vec<f64>)| match Usual::of(&levels) {
            Some(usual) if contrast.new.is_empty() => (rig, usual.level),
            _ => (rig, latest(levels)),
        };
        by_rig(&self.series[contrast.old.clone()]).into_iter().map(level).collect()
    }

    /// The level at the old speed on the head's runner.
    pub fn old_level(&self, contrast: &Contrast) -> f64 {
        let own = self.rig(&self.head.sample).and_then(|rig| self.old_levels(contrast).remove(&rig));
        own.unwrap_or(self.head.level - contrast.step.size)
    }

    /// Each runner's level at the old speed, by its name. The head's is always among them.
    pub fn old_levels_by_runner(&self, contrast: &Contrast) -> BTreeMap<&'a str, f64> {
        let name = |run: RunIndex, rig: usize| match rig {
            NAMELESS => "",
            _ => self.observer.results().runner(run, self.test).unwrap_or_default(),
        };
        let (levels, own) = (self.old_levels(contrast), self.rig(&self.head.sample).unwrap_or(NAMELESS));
        let mut by_name = BTreeMap::from([(name(HEAD, own), self.old_level(contrast))]);
        for (run, Reading { rig, .. }) in self.runs.iter().zip(&self.series) {
            if *rig != NAMELESS || own == NAMELESS {
                by_name.extend(levels.get(rig).map(|level| (name(*run, *rig), *level)));
            }
        }
        by_name
    }

    /// The history in which the new speed is `FailureId::JUDGED`. A sample that could be at either shows nothing.
    pub fn history(&self, contrast: &Contrast) -> TestHistory {
        let (trials, old_levels) = (self.observe_trials(contrast), self.old_levels(contrast));
        let of_run = |Timed { sample, level }: &Timed| {
            let place = self.runs.iter().position(|run| *run == sample.run);
            let is_in = |readings: &Range<usize>| place.is_some_and(|at| readings.contains(&at));
            let usual = self.rig(sample).and_then(|rig| old_levels.get(&rig));
            let own = usual.map_or(UNCLEAR, |usual| observation(contrast.step.odds([level - usual])));
            let is_alike = |trial: &&Sample| (trial.code, trial.environment) == (sample.code, sample.environment);
            let by_trials = trials.iter().find(is_alike).map_or(UNCLEAR, |trial| trial.observation);
            match own {
                _ if Some(sample.code) == contrast.cleared => Observation::Clean,
                _ if contrast.cleared.is_some() => by_trials,
                // One spike does not overrule its plateau, and what came before that has no bearing.
                RED if !contrast.new.is_empty() && place.is_some_and(|at| at < contrast.old.end) => UNCLEAR,
                Observation::Clean if is_in(&contrast.new) && self.rig(sample) == self.rig(&self.head.sample) => {
                    UNCLEAR
                }
                UNCLEAR => by_trials,
                own => own,
            }
        };
        let runs = self.all.iter().filter(|one| !one.sample.is_trial() && one.sample.run != HEAD);
        let runs = runs.map(|one| Sample { observation: of_run(one), ..one.sample });
        let head = Sample { observation: RED, ..self.head.sample };
        let samples = runs.chain(trials.iter().copied()).chain([head]).collect();
        TestHistory { rules_out_chance: true, ..self.observer.placed_history(head, samples) }
    }

    /// The same without the runs in between, where each of several steps has brought a part of the change.
    pub fn history_of_ends(&self, contrast: &Contrast) -> TestHistory {
        let (mut history, old) = (self.history(contrast), &self.runs[contrast.old.clone()]);
        let last_old = history.samples.iter().rfind(|one| old.contains(&one.run) && one.is_clean()).map(|one| one.code);
        history.samples.retain(|one| one.code == self.head.sample.code || Some(one.code) == last_old);
        history
    }

    /// Whether the head is one of a step's first runs, and has not gone clearly beyond it.
    pub fn is_at_new_speed(&self, step: &Lasting) -> bool {
        let beyond = self.head.level - self.old_level(&step.into()) - step.shift.size();
        self.place().is_some_and(|at| step.new.contains(&at)) && beyond < LEAST_CHANGE.max(FAR_SPREADS * step.spread)
    }

    /// Whether the head is its runner's first run that is clearly at the new speed.
    pub fn is_first_at_new_speed(&self, contrast: &Contrast) -> bool {
        let Some(at) = self.place() else { return false };
        let Some(usual) = self.old_levels(contrast).remove(&self.series[at].rig) else { return false };
        let is_clear = |other: &usize| {
            let Reading { rig, level } = self.series[*other];
            rig == self.series[at].rig && observation(contrast.step.odds([level - usual])) == RED
        };
        (contrast.old.end..=at).find(is_clear) == Some(at)
    }

    /// A filter changes a benchmark's time, so a trial is measured against its job's trials of the head's code.
    fn observe_trials(&self, Contrast { step, cleared, .. }: &Contrast) -> Vec<Sample> {
        let mut samples = Vec::new();
        for trials in self.jobs() {
            let of = |code: Code| trials.iter().filter(move |one| one.sample.code == code).map(|one| one.level);
            let old_level = median(of(self.head.sample.code)) - step.size;
            if old_level.is_nan() {
                continue;
            }
            samples.extend(trials.iter().map(|Timed { sample, .. }| {
                let observation = match sample.code {
                    code if code == self.head.sample.code => RED,
                    code if Some(code) == *cleared => Observation::Clean,
                    code => observation(step.odds(of(code).map(|level| level - old_level))),
                };
                Sample { observation, is_alone: false, ..*sample }
            }));
        }
        samples
    }
}

const RED: Observation = Observation::Red(FailureId::JUDGED);
const UNCLEAR: Observation = Observation::Nothing(Why::BetweenSpeeds);

fn observation(odds: f64) -> Observation {
    match odds {
        _ if odds >= DECISIVE => RED,
        _ if odds <= -DECISIVE => Observation::Clean,
        _ => UNCLEAR,
    }
}
