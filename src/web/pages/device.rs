//! A device's lanes and runners, and every change of their environments.

use super::lanes::LaneState;
use crate::model::{Environment, EnvironmentChange, Lane, Run, RunId};
use crate::report::rollout::{Direction, Job, Rollout, rollouts};
use crate::web::csv::{self, Table};
use crate::web::filter::{Page, Paging};
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, RunSummary, Site};
use crate::web::view::{View, Visit, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const RUNS: usize = 60;
const CHANGES: usize = 200;
/// Where each job has a runner of its own, the latest.
const RUNNERS: usize = 300;
/// The time line's size is bounded by its cells.
const CELLS: usize = 6000;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/device.html")]
pub struct Device {
    #[serde(skip)]
    site: Site,
    device: String,
    branch: String,
    lanes: Vec<LaneState>,
    /// Those of all of the branch's history, newest first.
    changes: Vec<MachineChange>,
    paging: Paging,
    runners: BTreeSet<String>,
    /// How each of the `runners` was in its last run.
    machines: Vec<MachineState>,
    /// The branch's latest runs on all the lanes, in the order that they came.
    runs: Vec<DeviceRun>,
}

#[derive(Serialize, JsonSchema)]
struct MachineChange {
    direction: Direction,
    changes: Vec<EnvironmentChange>,
    runner: Option<String>,
    /// Null where the run had only one.
    shard: Option<u32>,
    lanes: BTreeSet<Lane>,
    /// The first run in the new environment, and the last in the old.
    run: RunSummary,
    before: RunId,
}

#[derive(Serialize, JsonSchema)]
struct MachineState {
    runner: String,
    environment: Environment,
    run: RunSummary,
}

#[derive(Serialize, JsonSchema)]
struct DeviceRun {
    lane: Lane,
    run: JudgedRun,
    runners: BTreeSet<String>,
    /// What is new on any of its machines.
    upgrade: Vec<EnvironmentChange>,
}

#[derive(Deserialize, JsonSchema)]
pub struct DeviceQuery {
    device: String,
    /// The default branch, if not given.
    branch: Option<String>,
    /// Which changes, from 1.
    page: Option<Page>,
}

impl MachineChange {
    fn of(Rollout { job, before, changes, direction, lanes }: &Rollout<'_>) -> Self {
        Self {
            direction: *direction,
            changes: changes.clone(),
            runner: job.part.runner.clone(),
            shard: job.shard(),
            lanes: lanes.iter().copied().cloned().collect(),
            run: RunSummary::of(job.run),
            before: before.run.id,
        }
    }
}

impl DeviceRun {
    fn new(lane: &Lane, run: &Run, judged: JudgedRun, rollouts: &[Rollout<'_>]) -> Self {
        let mut upgrade = Vec::new();
        for change in
            rollouts.iter().filter(|rollout| rollout.job.run.id == run.id).flat_map(|rollout| &rollout.changes)
        {
            upgrade.extend((!upgrade.contains(change)).then(|| change.clone()));
        }
        let runners = run.parts.iter().filter_map(|part| part.runner.clone()).collect();
        Self { lane: lane.clone(), run: judged, runners, upgrade }
    }
}

/// By name. `jobs` are oldest first.
fn machines(jobs: &[Job<'_>], most: usize) -> Vec<MachineState> {
    let mut last = BTreeMap::new();
    for job in jobs.iter().rev() {
        if let Some(runner) = &job.part.runner
            && last.len() < most
        {
            last.entry(runner).or_insert(job);
        }
    }
    let state = |(runner, job): (&String, &Job<'_>)| MachineState {
        runner: runner.clone(),
        environment: job.environment().clone(),
        run: RunSummary::of(job.run),
    };
    last.into_iter().map(state).collect()
}

impl Device {
    /// The keys that are shown for each runner: the usual ones, and any in which runners differ.
    fn keys(&self) -> BTreeSet<&str> {
        let values =
            |key: &str| BTreeSet::from_iter(self.machines.iter().filter_map(|machine| machine.environment.get(key)));
        let all = BTreeSet::from_iter(
            self.machines.iter().flat_map(|machine| machine.environment.0.keys().map(String::as_str)),
        );
        all.into_iter().filter(|key| ["driver", "toolkit"].contains(key) || values(key).len() > 1).collect()
    }

    /// The runners that have a row in the time line.
    fn recent_runners(&self) -> BTreeSet<&String> {
        self.runs.iter().flat_map(|run| &run.runners).collect()
    }

    fn table(&self) -> Table {
        let rows = self.changes.iter().flat_map(|each| {
            each.changes.iter().map(|change| {
                [
                    each.run.started.clone(),
                    each.run.id.to_string(),
                    csv::cell(each.runner.as_ref()),
                    csv::cell(each.shard),
                    Vec::from_iter(each.lanes.iter().map(Lane::to_string)).join(" "),
                    each.direction.to_string(),
                    change.key.clone(),
                    csv::cell(change.before.as_ref()),
                    csv::cell(change.after.as_ref()),
                ]
            })
        });
        csv::table(["time", "run", "runner", "shard", "lanes", "direction", "key", "before", "after"], rows)
    }
}

impl View for Device {
    const PATH: &'static str = "/device";
    const SUMMARY: &'static str = "A device's lanes, runners, upgrades and rollbacks";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = DeviceQuery;

    async fn load(visit: &Visit, DeviceQuery { device, branch, page }: DeviceQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let devices = BTreeSet::from_iter(bot.store.lanes(repo.id).await?.into_iter().map(|lane| lane.lane.device));
        if !devices.contains(&device) {
            return Err(unknown("device", &device, devices));
        }
        let branch = branch.unwrap_or_else(|| repo.default_branch.clone());
        let histories = visit.histories(|lane| lane.lane.device == device).await?;
        let all_runs =
            histories.iter().flat_map(|(lane, history)| history.runs.iter().map(|stored| (&lane.lane, &stored.run)));
        let jobs = Job::all(all_runs.filter(|(_, run)| run.role.branch() == Some(&branch)));
        let rollouts = tokio::task::block_in_place(|| rollouts(&jobs));

        let (mut lanes, mut runs) = (Vec::new(), Vec::new());
        let each = (2 * RUNS / histories.len().max(1)).clamp(1, RUNS);
        for (lane, history) in &histories {
            let timeline = history.timeline();
            let mut state = LaneState::load(visit, &lane.lane, &timeline, &branch, each).await?;
            for (run, judged) in timeline.latest(&branch, each).into_iter().zip(std::mem::take(&mut state.recent)) {
                runs.push((run.order_in_commit(), DeviceRun::new(&lane.lane, run, judged, &rollouts)));
            }
            lanes.extend(state.run.is_some().then_some(state));
        }
        runs.sort_by_key(|(order, _)| *order);
        let mut runs = Vec::from_iter(runs.into_iter().map(|(_, run)| run));
        let rows = BTreeSet::from_iter(runs.iter().rev().take(RUNS).flat_map(|run| &run.runners)).len();
        runs.drain(..runs.len().saturating_sub((CELLS / rows.max(1)).clamp(1, RUNS)));

        let mut newest_first = Vec::from_iter(rollouts.iter().rev());
        let paging = Paging::cut(&mut newest_first, page.as_ref(), visit.room(CHANGES))?;
        let machines = machines(&jobs, visit.room(RUNNERS));
        Ok(Self {
            site: visit.site(),
            device,
            branch,
            lanes,
            changes: newest_first.into_iter().map(MachineChange::of).collect(),
            paging,
            runners: machines.iter().map(|machine| machine.runner.clone()).collect(),
            machines,
            runs,
        })
    }

    fn title(&self) -> String {
        self.device.clone()
    }
}
