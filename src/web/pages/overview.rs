//! What needs attention, and each device's lanes.

use super::causes::{DRAWN, OpenIssue};
use super::lanes::LaneState;
use super::posts::Heading;
use crate::judge::decide::state::Condition;
use crate::model::Cause;
use crate::report::stage::Stage;
use crate::web::csv::{self, Table};
use crate::web::problem::Problem;
use crate::web::site::{Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Serialize;

const RECENT: usize = 10;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/overview.html")]
pub struct Overview {
    #[serde(skip)]
    site: Site,
    #[serde(skip)]
    server: String,
    default_branch: String,
    /// By device. Retired lanes, and those that only PRs have run, are left out.
    lanes: Vec<LaneState>,
    /// The PRs whose checks changed last.
    pulls: Vec<Heading>,
    /// Posts that GitHub refused, and work that keeps failing.
    troubles: usize,
    /// One for each open issue, newest first.
    causes: Vec<OpenIssue>,
    /// The branches that have runs, and are not tracked.
    untracked_branches: BTreeSet<String>,
    retired_lanes: usize,
}

impl Overview {
    /// The lanes whose trouble no issue tells of yet, worst first.
    fn attention(&self) -> Vec<&LaneState> {
        let is_told = |state: &LaneState| {
            self.causes.iter().any(|cause| {
                cause.on.contains(&state.lane) && (state.state == Condition::Failure || cause.causes.is_empty())
            })
        };
        let mut found = Vec::from_iter(self.lanes.iter().filter(|state| state.needs_attention() && !is_told(state)));
        found.sort_by_key(|state| std::cmp::Reverse(state.state.severity()));
        found
    }

    fn has_runs(&self) -> bool {
        self.lanes.iter().any(|state| state.run.is_some())
    }

    fn devices(&self) -> impl Iterator<Item = &[LaneState]> {
        self.lanes.chunk_by(|a, b| a.lane.device == b.lane.device)
    }

    fn table(&self) -> Table {
        let row = |state: &LaneState| {
            let last = csv::cell(state.recent.last().map(|last| &last.run.started));
            [
                state.lane.to_string(),
                state.value("gpu"),
                state.value("driver"),
                state.value("toolkit"),
                state.summary.clone(),
                last,
            ]
        };
        csv::table(["lane", "gpu", "driver", "toolkit", "state", "last run"], self.lanes.iter().map(row))
    }
}

impl View for Overview {
    const PATH: &'static str = "";
    const SUMMARY: &'static str = "What needs attention, and each device's lanes";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let ((bot, repo), mut lanes) = (visit.parts(), Vec::new());
        let (causes, mut untracked_branches) = (OpenIssue::all(visit).await?, BTreeSet::new());
        for (lane, history) in visit.histories(|_| true).await? {
            lanes.push(LaneState::load(visit, &lane.lane, &history.timeline(), &repo.default_branch, RECENT).await?);
            let branches = history.runs.iter().rev().take(RECENT).filter_map(|stored| stored.run.role.branch());
            untracked_branches.extend(branches.filter(|branch| !repo.tracks(branch)).map(str::to_owned));
        }
        lanes.sort_by(|a, b| a.lane.device.cmp(&b.lane.device));
        let failing = bot.store.queued(repo.id).await?.iter().filter(|job| job.failures >= 3).count();
        Ok(Self {
            site: visit.site(),
            server: bot.setup.public_url.clone(),
            default_branch: repo.default_branch.clone(),
            lanes,
            causes,
            untracked_branches,
            retired_lanes: bot.store.lanes(repo.id).await?.iter().filter(|lane| lane.retired).count(),
            pulls: bot.store.latest_checks(repo.id).await?.iter().map(Heading::of).collect(),
            troubles: bot.store.refusals(repo.id).await?.len() + failing + usize::from(repo.policy_error.is_some()),
        })
    }

    fn title(&self) -> String {
        "Overview".to_owned()
    }
}
