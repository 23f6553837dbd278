//! One suite's tests against its lanes, at a commit.

use crate::judge::runs::in_use::environments;
use crate::model::Lane;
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

const MOST_RUNS: usize = 200;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/matrix.html")]
pub struct Matrix {
    #[serde(skip)]
    site: Site,
    #[serde(flatten)]
    lineup: Lineup,
    #[serde(flatten)]
    grid: Grid,
}

/// The runs to put side by side.
#[derive(Deserialize, JsonSchema)]
pub struct LineupQuery {
    /// The suite that ran last, if not given.
    suite: Option<String>,
    /// A commit, or its start. If not given, each lane's state on the default branch, in each of its environments.
    commit: Option<String>,
    /// Runs of one suite, joined by commas, instead of a commit.
    runs: Option<String>,
    #[serde(flatten)]
    pub filter: Filter,
}

#[derive(Serialize, JsonSchema)]
pub struct Lineup {
    pub suite: String,
    pub suites: BTreeSet<String>,
    /// The suite's lanes that have no run at the commit.
    pub missing: Vec<Lane>,
    /// Those whose run is incomplete.
    pub incomplete: BTreeSet<Lane>,
}

impl Lineup {
    fn of(suite: String, suites: BTreeSet<String>, missing: Vec<Lane>, columns: Vec<Column>) -> (Self, Vec<Column>) {
        let incomplete = columns.iter().filter(|column| column.incomplete).map(|column| column.lane.clone()).collect();
        (Self { suite, suites, missing, incomplete }, columns)
    }

    pub async fn load(visit: &Visit, query: &LineupQuery) -> Result<(Self, Vec<Column>), Problem> {
        let ((bot, repo), histories, mut columns) =
            (visit.parts(), visit.histories(|_| true).await?, Vec::<Column>::new());
        let suites: BTreeSet<String> = histories.iter().map(|(lane, _)| lane.lane.suite.clone()).collect();
        if let Some(ids) = &query.runs {
            for id in ids.split(',').take(MOST_RUNS) {
                let stored = visit.access.run(&visit.app, id.trim()).await?;
                columns.push(Column::new(
                    &bot.store.lane(repo.id, stored.lane).await?,
                    bot.states().attempt_stack(repo, &stored).await?,
                    None,
                ));
            }
            let suite = columns[0].lane.suite.clone();
            if columns.iter().any(|column| column.lane.suite != suite) {
                return Err(Problem::bad_request("The runs are of different suites, which have no tests in common."));
            }
            return Ok(Self::of(suite, suites, Vec::new(), columns));
        }

        let last = histories.iter().max_by_key(|(_, history)| history.runs.last().map(|stored| stored.run.id));
        let suite = query.suite.clone().or(last.map(|(lane, _)| lane.lane.suite.clone())).unwrap_or_default();
        if query.suite.is_some() && !suites.contains(&suite) {
            return Err(unknown("suite", &suite, suites));
        }
        let mut missing = Vec::new();
        for (lane, history) in histories.iter().filter(|(lane, _)| lane.lane.suite == suite) {
            let timeline = history.timeline();
            let stacks = match query.commit.as_deref().map(|start| start.trim().to_ascii_lowercase()) {
                Some(start) => {
                    let at_commit = Vec::from_iter(
                        timeline.runs().iter().copied().filter(|run| run.commit.as_str().starts_with(&start)),
                    );
                    bot.states()
                        .stacks(
                            repo,
                            &timeline,
                            &Vec::from_iter(environments(&at_commit, &repo.policy).into_iter().map(|one| one.runs)),
                        )
                        .await?
                }
                None => bot.states().stacks_in_use(repo, &timeline, &repo.default_branch).await?,
            };
            missing.extend(stacks.is_empty().then(|| lane.lane.clone()));
            columns.extend(stacks.into_iter().map(|stack| Column::new(&lane.lane, stack, None)));
        }
        if let Some(commit) = query.commit.as_ref()
            && columns.is_empty()
        {
            return Err(Problem::not_found(format!(
                "No lane of {suite} has run a branch at a commit that starts with “{commit}”."
            )));
        }
        columns.truncate(MOST_RUNS);
        Ok(Self::of(suite, suites, missing, columns))
    }
}

impl View for Matrix {
    const PATH: &'static str = "/matrix";
    const SUMMARY: &'static str = "A suite's tests against its lanes";
    const TABLE: Option<fn(&Self) -> Table> = Some(|matrix| matrix.grid.table());
    type Query = LineupQuery;

    async fn load(visit: &Visit, query: LineupQuery) -> Result<Self, Problem> {
        let (lineup, columns) = Lineup::load(visit, &query).await?;
        let usually = if columns.len() > 1 { Show::Differing } else { Show::NotGreen };
        Ok(Self { site: visit.site(), lineup, grid: Grid::load(visit, columns, false, &query.filter, usually).await? })
    }

    fn title(&self) -> String {
        "Matrix".to_owned()
    }
}
