//! One lane's tests against its trunk runs.

use crate::model::{Lane, RunId};
use crate::web::csv::Table;
use crate::web::filter::{Filter, Show};
use crate::web::grid::{Column, Grid};
use crate::web::problem::Problem;
use crate::web::site::Site;
use crate::web::view::{View, Visit, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::BTreeSet;

const RUNS: usize = 30;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/history.html")]
pub struct History {
    #[serde(skip)]
    site: Site,
    #[serde(skip)]
    server: String,
    lane: Lane,
    /// It never blocks a PR.
    advisory: bool,
    branch: String,
    /// The branch is not part of trunk.
    is_side_branch: bool,
    /// The trunk branches that the lane has run on.
    branches: BTreeSet<String>,
    #[serde(flatten)]
    grid: Grid,
    /// The `until` of the runs before and after these.
    older: Option<RunId>,
    newer: Option<RunId>,
}

#[derive(Deserialize, JsonSchema)]
pub struct HistoryQuery {
    /// suite/device, or suite/device/variant.
    lane: String,
    /// The default branch, if not given.
    branch: Option<String>,
    /// The last run to show; the latest, if not given.
    until: Option<String>,
    #[serde(flatten)]
    filter: Filter,
}

impl View for History {
    const PATH: &'static str = "/history";
    const SUMMARY: &'static str = "A lane's tests against its trunk runs";
    const TABLE: Option<fn(&Self) -> Table> = Some(|history| history.grid.table());
    type Query = HistoryQuery;

    async fn load(visit: &Visit, query: HistoryQuery) -> Result<Self, Problem> {
        let ((bot, repo), lane) = (visit.parts(), visit.lane(&query.lane).await?);
        let history = bot.store.history(repo.id, lane.id).await?;
        let branches: BTreeSet<&str> = history.runs.iter().filter_map(|stored| stored.run.role.branch()).collect();
        let branch = query.branch.unwrap_or_else(|| repo.default_branch.clone());
        if branch != repo.default_branch && !branches.contains(&*branch) {
            return Err(unknown("branch", &branch, branches));
        }
        let timeline = history.timeline();
        let runs = timeline.latest(&branch, usize::MAX);
        let end = match &query.until {
            Some(id) => {
                1 + runs.iter().position(|run| run.id.to_string() == *id).ok_or_else(|| {
                    Problem::not_found(format!("Run {id} is not in the history of {} on {branch}.", lane.lane))
                })?
            }
            None => runs.len(),
        };
        let start = end.saturating_sub(RUNS);
        let stacks = bot
            .states()
            .attempt_stacks(repo, &timeline, &runs[start..end], &runs[start.saturating_sub(RUNS)..end])
            .await?;
        let column =
            |(at, stack): (usize, _)| Column::new(&lane.lane, stack, at.checked_sub(1).map(|before| runs[before]));
        let columns = (start..).zip(stacks).map(column).collect();
        Ok(Self {
            site: visit.site(),
            server: bot.setup.public_url.clone(),
            grid: Grid::load(visit, columns, true, &query.filter, Show::NotGreen).await?,
            older: runs[..start].last().map(|run| run.id),
            newer: runs[end..].iter().take(RUNS).next_back().map(|run| run.id),
            advisory: repo.policy.is_advisory(&lane.lane),
            lane: lane.lane,
            is_side_branch: visit.is_side_branch(Some(&branch)),
            branch,
            branches: branches.into_iter().filter(|branch| repo.tracks(branch)).map(str::to_owned).collect(),
        })
    }

    fn title(&self) -> String {
        self.lane.to_string()
    }
}
