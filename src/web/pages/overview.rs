//! A repository's lanes.

use crate::model::Lane;
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, Site};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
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
    lanes: Vec<LaneState>,
}

#[derive(Serialize, JsonSchema)]
struct LaneState {
    lane: Lane,
    /// The default branch's latest runs, oldest first.
    recent: Vec<JudgedRun>,
}

impl View for Overview {
    const PATH: &'static str = "";
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let (bot, repo) = (&visit.app.bot, &visit.access.repo);
        let mut lanes = Vec::new();
        for stored in visit.lanes().await? {
            let history = bot.history(repo, stored.id).await?;
            let timeline = history.timeline();
            let runs = timeline.latest(&repo.default_branch, RECENT);
            let briefs = bot.briefs(repo, &timeline, &runs).await?;
            lanes.push(LaneState {
                lane: stored.lane,
                recent: runs.iter().zip(&briefs).map(|(run, brief)| JudgedRun::of(run, brief)).collect(),
            });
        }
        Ok(Self { site: visit.site(), server: bot.setup.public_url.clone(), lanes })
    }

    fn title(&self) -> String {
        "Overview".to_owned()
    }
}
