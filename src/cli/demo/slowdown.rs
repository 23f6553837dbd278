//! A pool of two H200s on which a commit slows one kernel. Every timing is recorded, and none is used twice.

use super::story::{COMMITS, Staged, on_trunk, recording};
use crate::formats::write_junit;
use crate::judge::search::speed::{SpeedSearch, TimedTrial};
use crate::judge::search::{Bench, GOOD_END, Point};
use crate::model::{Case, Manifest, Policy, Report, RunId, Status, Timing};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};

const RUNNERS: [&str; 2] = ["h200-a", "h200-b"];
pub const CULPRIT: u32 = COMMITS - 6;
const KERNEL: &str = "newton/f32";
/// The recordings last for three turns.
const MOST_TRIALS: usize = 16;

/// The recorded processes of each runner that are not used yet.
pub struct Pool {
    kernels: Vec<String>,
    left: Vec<Vec<csv::StringRecord>>,
}

impl Pool {
    pub fn new() -> Result<Self> {
        let mut pool = Self { kernels: Vec::new(), left: Vec::new() };
        for runner in RUNNERS {
            let file = recording(&format!("speed/{runner}.csv"))?;
            let mut rows = csv::Reader::from_reader(&file[..]);
            pool.kernels = rows.headers()?.iter().skip(1).map(str::to_owned).collect();
            pool.left.push(rows.records().collect::<Result<_, _>>()?);
        }
        Ok(pool)
    }

    /// The next process of a commit's build, in the job of commit `job`.
    fn process(&mut self, commit: u32, job: u32) -> Result<(Report, Manifest)> {
        let (runner, build) = (job as usize % RUNNERS.len(), if commit < CULPRIT { "same" } else { "more-steps" });
        let next = self.left[runner].iter().position(|row| &row[0] == build).context("the recordings are used up")?;
        let mut report = Report::default();
        for (kernel, microseconds) in self.kernels.iter().zip(self.left[runner].remove(next).iter().skip(1)) {
            let timing = Timing::seconds(microseconds.parse::<f64>()? / 1e6);
            report.push(None, Case::new(kernel, Status::Pass).with_timing(timing))?;
        }
        let mut manifest = Manifest {
            suite: Some("speed".to_owned()),
            device: Some("h200".to_owned()),
            runner: Some(RUNNERS[runner].to_owned()),
            started: Some(Timestamp::now() - SignedDuration::from_hours((1 + COMMITS - job).into())),
            command: Some("build/kernels --benchmark_format=json".to_owned()),
            build: Some("cmake --build build".to_owned()),
            ..on_trunk(commit)?
        };
        manifest.environment.set("gpu", "NVIDIA H200");
        Ok((report, manifest))
    }

    pub fn runs(&mut self, commits: std::ops::RangeInclusive<u32>) -> Result<Vec<Staged>> {
        commits.map(|commit| staged(self.process(commit, commit)?)).collect()
    }

    /// The trials that the culprit's job makes for its run, as the real planner asks for them.
    pub fn trials(&mut self, run: RunId) -> Result<Vec<Staged>> {
        let (head, mut trials) = (Point { commit: 1, ..GOOD_END }, Vec::new());
        let mut search = SpeedSearch::new(head, 1, &Policy::default());
        while trials.len() < MOST_TRIALS
            && let Some(point) = search.next(Bench { built: Some(head), build_price: 0.0 })
        {
            let (report, manifest) = self.process(CULPRIT - u32::from(point == GOOD_END), CULPRIT)?;
            let cases = &report.devices[&None];
            let level = cases.find(KERNEL).and_then(|row| Some((0, cases.detail(row).timing.as_ref()?.level())));
            search.trials.push(TimedTrial { point, levels: level.into_iter().collect(), ran: Some(cases.len()) });
            trials.push(staged((report, Manifest { trial_of: Some(run), ..manifest }))?);
        }
        Ok(trials)
    }
}

fn staged((report, manifest): (Report, Manifest)) -> Result<Staged> {
    let mut bytes = Vec::new();
    write_junit(&report, &mut bytes)?;
    Ok(Staged { manifest, report: bytes })
}
