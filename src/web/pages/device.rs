//! A device's lanes, runners and upgrades on one time line.

use super::lanes::LaneState;
use crate::model::{EnvironmentChange, Lane, Run};
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, Site, clipped};
use crate::web::view::{View, Visit, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const RUNS: usize = 60;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/device.html")]
pub struct Device {
    #[serde(skip)]
    site: Site,
    device: String,
    lanes: Vec<LaneState>,
    runners: BTreeSet<String>,
    /// The default branch's latest runs on all the lanes, by when they began.
    runs: Vec<DeviceRun>,
}

#[derive(Serialize, JsonSchema)]
struct DeviceRun {
    lane: Lane,
    run: JudgedRun,
    runners: BTreeSet<String>,
    /// What is new on its runner, or else on its lane. Empty if another lane has just shown the same.
    upgrade: Vec<EnvironmentChange>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DeviceQuery {
    device: String,
}

/// `earlier` are the lane's runs, oldest first. Going back to an environment that is in use is no upgrade.
fn upgrade(run: &Run, earlier: &[&Run]) -> Vec<EnvironmentChange> {
    let on_runner = earlier.iter().rfind(|other| other.runner(None) == run.runner(None));
    let is_in_use = earlier.iter().rev().take(10).any(|other| other.environment == run.environment);
    match on_runner.or(earlier.last()) {
        Some(before) if !is_in_use => run.environment.changes_since(&before.environment),
        _ => Vec::new(),
    }
}

impl View for Device {
    const PATH: &'static str = "/device";
    const SUMMARY: &'static str = "A device's lanes, runners and upgrades in time";
    type Query = DeviceQuery;

    async fn load(visit: &Visit, DeviceQuery { device }: DeviceQuery) -> Result<Self, Problem> {
        let ((bot, repo), mut lanes, mut runs) = (visit.parts(), Vec::new(), Vec::new());
        let devices = BTreeSet::from_iter(bot.store.lanes(repo.id).await?.into_iter().map(|lane| lane.lane.device));
        if !devices.contains(&device) {
            return Err(unknown("device", &device, devices));
        }
        let histories = visit.histories(|lane| lane.lane.device == device).await?;
        let each = (2 * RUNS / histories.len().max(1)).clamp(1, RUNS);
        for (lane, history) in &histories {
            let timeline = history.timeline();
            let mut state = LaneState::load(visit, &lane.lane, &timeline, &repo.default_branch, each).await?;
            let own = timeline.latest(&repo.default_branch, each + RUNS);
            for (at, judged) in (own.len() - state.recent.len()..).zip(std::mem::take(&mut state.recent)) {
                let runners = own[at].parts.iter().filter_map(|part| part.runner.clone()).collect();
                runs.push(DeviceRun {
                    lane: lane.lane.clone(),
                    run: judged,
                    runners,
                    upgrade: upgrade(own[at], &own[..at]),
                });
            }
            lanes.push(state);
        }
        runs.sort_by(|a, b| (&a.run.run.started, a.run.run.id).cmp(&(&b.run.run.started, b.run.run.id)));
        runs.drain(..runs.len().saturating_sub(RUNS));
        let mut last = Vec::new();
        for run in runs.iter_mut().filter(|run| !run.upgrade.is_empty()) {
            if run.upgrade == last { run.upgrade.clear() } else { last.clone_from(&run.upgrade) }
        }
        let runners = runs
            .iter()
            .rev()
            .flat_map(|run| &run.runners)
            .cloned()
            .collect::<BTreeSet<String>>()
            .into_iter()
            .take(20)
            .collect();
        Ok(Self { site: visit.site(), device, lanes, runners, runs })
    }

    fn title(&self) -> String {
        self.device.clone()
    }
}
