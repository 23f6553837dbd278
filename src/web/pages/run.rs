//! One run and its verdict.

use crate::judge::published::PublishedVerdict;
use crate::model::Lane;
use crate::web::problem::Problem;
use crate::web::site::{RunSummary, Site};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/run.html")]
pub struct RunPage {
    #[serde(skip)]
    site: Site,
    lane: Lane,
    run: RunSummary,
    verdict: PublishedVerdict,
}

impl View for RunPage {
    const PATH: &'static str = "/runs/{id}";
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let (bot, repo) = (&visit.app.bot, &visit.access.repo);
        let stored = visit.access.run(&visit.app, visit.access.param("id")).await?;
        let lane = bot.store.lane(repo.id, stored.lane).await?;
        let mut judgement = bot.judgement(repo, &lane, &stored).await?;
        judgement.verdict.changes.truncate(200);
        let verdict = PublishedVerdict::new(judgement.verdict, judgement.tally, &judgement.names);
        Ok(Self { site: visit.site(), lane, run: RunSummary::of(&stored.run), verdict })
    }

    fn title(&self) -> String {
        format!("Run {}", self.run.id)
    }
}
