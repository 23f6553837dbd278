//! A lane's state on a branch, as the overview, triage and the badge show it.

use crate::judge::Timeline;
use crate::judge::decide::state::Condition;
use crate::model::{Environment, Lane, RunId};
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, clipped};
use crate::web::view::Visit;
use schemars::JsonSchema;
use serde::Serialize;

#[derive(Serialize, JsonSchema)]
pub struct LaneState {
    pub lane: Lane,
    pub branch: String,
    /// The worst of its environments. Only `success` is green, and `known` has red tests of which none is new.
    pub state: Condition,
    /// The state in a few words.
    pub summary: String,
    /// The run that the state rests on.
    pub run: Option<RunId>,
    /// It never blocks a PR.
    pub advisory: bool,
    /// The branch's latest runs, oldest first.
    pub recent: Vec<JudgedRun>,
    #[serde(skip)]
    environments: Vec<Environment>,
}

impl LaneState {
    pub async fn load(
        visit: &Visit,
        lane: &Lane,
        timeline: &Timeline<'_>,
        branch: &str,
        recent: usize,
    ) -> Result<Self, Problem> {
        let ((bot, repo), runs) = (visit.parts(), timeline.latest(branch, recent));
        let has_outage =
            branch == repo.default_branch && visit.cards().await?.iter().any(|(_, card)| card.outages.contains(lane));
        let (now, gists) = (
            bot.states().branch_state(repo, timeline, branch, has_outage).await?,
            bot.verdicts().gists(repo, timeline, &runs).await?,
        );
        Ok(Self {
            lane: lane.clone(),
            branch: branch.to_owned(),
            state: now.state.as_ref().map_or(Condition::Stale, |state| state.condition),
            summary: now.state.as_ref().map_or("no runs".to_owned(), ToString::to_string),
            run: now.state.map(|state| state.run),
            advisory: repo.policy.is_advisory(lane),
            recent: runs.iter().zip(&gists).map(|(run, gist)| JudgedRun::of(run, gist)).collect(),
            environments: now.environments.iter().map(|one| one.stack.top().run.environment.clone()).collect(),
        })
    }

    pub fn is_stale(&self) -> bool {
        self.state == Condition::Stale
    }

    pub fn needs_attention(&self) -> bool {
        !matches!(self.state, Condition::Success | Condition::Known) && self.run.is_some()
    }

    /// A key's values in the environments that are in use.
    pub fn value(&self, key: &str) -> String {
        let mut values = Vec::from_iter(self.environments.iter().filter_map(|environment| environment.get(key)));
        values.sort_unstable();
        values.dedup();
        clipped(&values.join(", "))
    }
}
