//! One lane's tests against its trunk runs.

use crate::model::{EnvironmentChange, Lane, Outcomes, RunId, Status, TestId};
use crate::store::Want;
use crate::web::problem::Problem;
use crate::web::site::{RunSummary, Site};
use crate::web::view::{View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/history.html")]
pub struct History {
    #[serde(skip)]
    site: Site,
    lane: Lane,
    columns: Vec<Column>,
    rows: Vec<Row>,
}

#[derive(Serialize, JsonSchema)]
struct Column {
    run: RunSummary,
    environment_changes: Vec<EnvironmentChange>,
}

#[derive(Serialize, JsonSchema)]
struct Row {
    name: String,
    cells: Vec<Option<Status>>,
}

#[derive(Deserialize, JsonSchema)]
pub struct HistoryQuery {
    lane: String,
}

impl View for History {
    const PATH: &'static str = "/history";
    type Query = HistoryQuery;

    async fn load(visit: &Visit, query: HistoryQuery) -> Result<Self, Problem> {
        let (bot, repo, lane) = (&visit.app.bot, &visit.access.repo, visit.lane(&query.lane).await?);
        let history = bot.history(repo, lane.id).await?;
        let runs = history.timeline().latest(&repo.default_branch, 30);
        let ids: Vec<RunId> = runs.iter().map(|run| run.id).collect();
        let results = bot.store.results(&ids, Want::Statuses).await?;
        let cells = |test: TestId| ids.iter().map(|run| results[run].status(test)).collect::<Vec<Option<Status>>>();
        let span = results.values().map(Outcomes::span).max().unwrap_or(0);
        let eventful =
            |test: &TestId| cells(*test).iter().flatten().any(|status| !matches!(status, Status::Pass | Status::Skip));
        let tests: Vec<TestId> = (0..span).map(TestId::at).filter(eventful).take(100).collect();
        let mut names = bot.store.names_of(repo.id, &lane.lane.suite, tests.clone()).await?;
        let rows = tests
            .iter()
            .map(|test| Row { name: names.remove(test).unwrap_or_default(), cells: cells(*test) })
            .collect();
        let column = |at: usize| Column {
            run: RunSummary::of(runs[at]),
            environment_changes: runs[at].environment.changes_since(&runs[at.saturating_sub(1)].environment),
        };
        Ok(Self { site: visit.site(), lane: lane.lane, columns: (0..runs.len()).map(column).collect(), rows })
    }

    fn title(&self) -> String {
        self.lane.to_string()
    }
}
