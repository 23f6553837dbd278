//! A made-up lane that is tested only at night, whose job settles what is new by asking the real planner.

use super::story::{COMMITS, Staged, on_trunk};
use crate::formats::write_junit;
use crate::judge::search::{Audience, Bench, Point, Search, Shown, Subject};
use crate::judge::thresholds::PATIENCE;
use crate::model::{Case, Manifest, Report, RunId, Status};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

const SUITE: &str = "nightly";
const NIGHT_BEFORE: u32 = COMMITS - 20;
const CULPRIT: u32 = COMMITS - 7;
const TESTS: [&str; 4] = ["CUMSUM(type=f32)", "CUMSUM(type=f16)", "TOP_K(type=f32)", "TOP_K(type=f16)"];

fn staged(commit: u32, tests: &[&str], hours_ago: i64) -> Result<Staged> {
    let mut report = Report::default();
    for test in tests {
        let case = match *test {
            "CUMSUM(type=f32)" if commit >= CULPRIT => {
                Case::new(*test, Status::Fail).with_message("[CUMSUM] NMSE = 0.0127 > 0.0000001")
            }
            "TOP_K(type=f16)" if commit < COMMITS => {
                Case::new(*test, Status::Fail).with_message("[TOP_K] NMSE = 0.5 > 0.0000001")
            }
            _ => Case::new(*test, Status::Pass),
        };
        report.push(None, case)?;
    }
    let mut manifest = Manifest {
        suite: Some(SUITE.to_owned()),
        device: Some("made-up-d".to_owned()),
        started: Some(Timestamp::now() - SignedDuration::from_hours(hours_ago)),
        command: Some("build/bin/test-backend-ops".to_owned()),
        build: Some("cmake --build build".to_owned()),
        ..on_trunk(commit)?
    };
    manifest.environment.set("gpu", "generated, not measured");
    let mut bytes = Vec::new();
    write_junit(&report, &mut bytes)?;
    Ok(Staged { manifest, report: bytes })
}

pub fn night_before() -> Result<Staged> {
    staged(NIGHT_BEFORE, &TESTS, 26)
}

pub fn last_night() -> Result<Staged> {
    staged(COMMITS, &TESTS, 2)
}

/// The trials that last night's job makes for its run.
pub fn trials(run: RunId) -> Result<Vec<Staged>> {
    let mut built = Point { commit: (COMMITS - NIGHT_BEFORE) as isize, value: 0 };
    let (mut search, mut trials) = (Search::new(built, vec![Subject::default()], PATIENCE), Vec::new());
    search.audience = Audience::Server;
    while let Some(next) = search.next(Bench { built: Some(built), build_price: 25.0 }) {
        built = next.point;
        let commit = NIGHT_BEFORE + built.commit as u32;
        let Staged { manifest, report } = staged(commit, &TESTS[..1], 1)?;
        trials.push(Staged { manifest: Manifest { trial_of: Some(run), filtered: true, ..manifest }, report });
        let shown = if commit >= CULPRIT { Shown::Red } else { Shown::Clean };
        search.trials.push(next.made(|_| shown));
    }
    Ok(trials)
}
