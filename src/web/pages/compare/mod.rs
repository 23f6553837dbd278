//! Two runs, or two versions on every lane that has run both: what an upgrade would change.

mod pair;
mod versions;
mod view;

use crate::model::RunId;
use crate::web::csv::Table;
use crate::web::problem::Problem;
use crate::web::view::{View, Visit};
use pair::ROWS;
use schemars::JsonSchema;
use serde::Deserialize;
use std::collections::BTreeMap;
use versions::choices;

pub use view::Compare;

#[derive(Deserialize, JsonSchema)]
pub struct CompareQuery {
    /// The earlier of two runs.
    base: Option<RunId>,
    /// The later of two runs.
    head: Option<RunId>,
    /// The part of the environment to compare, such as `toolkit` or `driver`.
    key: Option<String>,
    /// Its old version.
    from: Option<String>,
    /// Its new version.
    to: Option<String>,
    /// A pattern, such as `h100` or `*/h*`, for the lanes that the upgrade is about.
    lanes: Option<String>,
}

impl View for Compare {
    const PATH: &'static str = "/compare";
    const SUMMARY: &'static str = "Two runs, or two versions on every lane that has run both";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = CompareQuery;

    async fn load(visit: &Visit, query: CompareQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let (question, pairs, untried, blamed_by, effects, conclusion, answer) = Default::default();
        let mut view = Self {
            site: visit.site(),
            choices: BTreeMap::new(),
            question,
            pairs,
            untried,
            blamed_by,
            effects,
            conclusion,
            answer,
        };
        match query {
            CompareQuery { base: Some(base), head: Some(head), .. } => {
                let (base, head) = (
                    visit.access.run(&visit.app, &base.to_string()).await?,
                    visit.access.run(&visit.app, &head.to_string()).await?,
                );
                let (old, lane) =
                    (bot.store.lane(repo.id, base.lane).await?, bot.store.lane(repo.id, head.lane).await?);
                if old.suite != lane.suite {
                    return Err(Problem::bad_request(format!(
                        "The runs are of different suites, {} and {}, which have no tests in common.",
                        old.suite, lane.suite
                    )));
                }
                view.site = visit.site_of(&head.run);
                let on = if old == lane { String::new() } else { format!(" on {}", old.short_name()) };
                view.question = format!("run {}{on} → run {}", base.run.id, head.run.id);
                let stacks =
                    [bot.states().attempt_stack(repo, &base).await?, bot.states().attempt_stack(repo, &head).await?];
                view.add(visit, &lane, &stacks, None, visit.room(ROWS)).await?;
            }
            CompareQuery { base: None, head: None, key: Some(key), from: Some(from), to: Some(to), lanes } => {
                view.add_upgrade(visit, &key, [from.trim(), to.trim()], lanes.as_deref()).await?
            }
            CompareQuery { base: None, head: None, key: None, from: None, to: None, .. } => {
                view.choices = choices(&visit.histories(|_| true).await?)
            }
            _ => {
                return Err(Problem::bad_request(
                    "Give two runs as base and head, or two versions as key, from and to.",
                ));
            }
        }
        if !view.question.is_empty() {
            let (conclusion, answer) = view.conclude();
            (view.conclusion, view.answer) = (Some(conclusion), answer);
        }
        for listing in &mut view.effects {
            listing.changes.sort_by_cached_key(|change| (!change.is_lost_while_red(), change.test.name.clone()));
        }
        Ok(view)
    }

    fn title(&self) -> String {
        format!("Compare {}", self.question)
    }
}
