//! The benchmarks of a search, and their trials.

use super::space::cases_of;
use super::trials::{Made, Trials};
use crate::judge::search::Point;
use crate::judge::search::orders::MOST_TESTS;
use crate::judge::search::speed::{SpeedSearch, TimedTrial};
use crate::model::text::count;
use crate::model::{Cases, Report, Status, Timing};
use crate::runner::console::say;
use anyhow::Result;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Benchmark {
    pub device: Option<String>,
    pub name: String,
    /// The first that the job has seen. Only timings in its unit count.
    pub timing: Option<Timing>,
}

fn timing_at(cases: &Cases, row: usize) -> Option<&Timing> {
    if cases.status(row).is_passing() { cases.detail(row).timing.as_deref() } else { None }
}

impl Benchmark {
    pub fn all_in(report: &Report) -> impl Iterator<Item = Self> {
        report.devices.iter().flat_map(|(device, cases)| {
            (0..cases.len()).filter_map(|row| {
                Some(Self { timing: Some(timing_at(cases, row)?.clone()), device: device.clone(), name: cases.id(row) })
            })
        })
    }

    /// Takes its timing from a report, unless it has one.
    pub fn learn_from(&mut self, report: &Report) {
        self.timing = self.timing.take().or_else(|| self.timing_in(report).cloned());
    }

    fn timing_in<'r>(&self, report: &'r Report) -> Option<&'r Timing> {
        let cases = cases_of(report, &self.device)?;
        timing_at(cases, cases.find(&self.name)?)
    }

    fn level_in(&self, report: &Report) -> Option<f64> {
        let there = self.timing_in(report)?;
        there.has_unit_of(self.timing.as_ref()?).then(|| there.level())
    }
}

/// With no history, one run of the old code is the screen. Returns the worst of those whose shift `is_suspect`.
pub fn screen(benchmarks: Vec<Benchmark>, old: &Report, is_suspect: impl Fn(f64) -> bool) -> Vec<Benchmark> {
    let shifts =
        benchmarks.into_iter().filter_map(|one| Some((one.timing.as_ref()?.level() - one.level_in(old)?, one)));
    let mut suspects = Vec::from_iter(shifts.filter(|(shift, _)| is_suspect(*shift)));
    suspects.sort_by(|a, b| b.0.total_cmp(&a.0));
    if suspects.len() > MOST_TESTS {
        say(&format!("{} benchmarks differ, and only the worst {MOST_TESTS} are measured", suspects.len()));
    }
    suspects.into_iter().take(MOST_TESTS).map(|(_, benchmark)| benchmark).collect()
}

/// Makes a trial at a point and adds it to the search, unless it was stopped.
pub async fn advance(
    search: &mut SpeedSearch,
    point: Point,
    benchmarks: &mut [Benchmark],
    trials: &mut Trials<'_>,
) -> Result<Made> {
    let names = BTreeSet::from_iter(benchmarks.iter().map(|benchmark| benchmark.name.clone()));
    let names = Vec::from_iter(names.iter().map(String::as_str));
    let mut made = trials.make(point, &names).await?;
    let lacks_one = |report: &Report| benchmarks.iter().any(|benchmark| benchmark.timing_in(report).is_none());
    // The first trial is of code that has them all, so the filter has missed them.
    if search.trials.is_empty() && trials.is_filtered && matches!(&made, Made::Ran { report, .. } if lacks_one(report))
    {
        say("the harness's filter does not find the benchmarks, so each trial runs the whole suite");
        trials.is_filtered = false;
        made = trials.make(point, &names).await?;
    }
    let (trial, said) = match &made {
        Made::Stopped => return Ok(made),
        Made::Unbuilt => (TimedTrial { point, levels: [].into(), ran: None }, "not built".to_owned()),
        Made::Ran { report, .. } => {
            benchmarks.iter_mut().for_each(|benchmark| benchmark.learn_from(report));
            let levels = benchmarks.iter().enumerate().filter_map(|(at, one)| Some((at, one.level_in(report)?)));
            let ran = report.devices.values().map(|cases| cases.counts().matching(Status::is_passing)).max();
            let trial = TimedTrial { point, levels: levels.collect(), ran: Some(ran.unwrap_or(0)) };
            let said = match (&*benchmarks, trial.levels.get(&0)) {
                ([Benchmark { timing: Some(only), .. }], Some(level)) => only.at_level(*level).to_string(),
                _ => format!("{} timed", count(trial.levels.len(), "benchmark")),
            };
            (trial, said)
        }
    };
    search.trials.push(trial);
    let builds = count(trials.builds, "build");
    say(&format!("trial {}, {builds}. {}: {said}.", search.trials.len(), trials.space.name(point)));
    Ok(made)
}
