//! What needs attention, and each device's lanes.

use super::posts::Heading;
use crate::judge::trend::is_stale;
use crate::model::{Conclusion, Kind, Lane, Status};
use crate::store::{History, StoredLane};
use crate::web::csv::{self, Table};
use crate::web::problem::Problem;
use crate::web::site::{JudgedRun, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use jiff::Timestamp;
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
    open_issues: Vec<Heading>,
    /// The PRs whose checks changed last.
    pulls: Vec<Heading>,
    /// Posts that GitHub refused, and work that keeps failing.
    troubles: usize,
}

#[derive(Serialize, JsonSchema)]
pub struct LaneState {
    lane: Lane,
    /// The default branch's latest runs, oldest first.
    recent: Vec<JudgedRun>,
    /// It has been silent for much longer than usual.
    stale: bool,
}

impl LaneState {
    pub async fn load(visit: &Visit, lane: &StoredLane, history: &History) -> Result<Self, Problem> {
        let ((bot, repo), timeline) = (visit.parts(), history.timeline());
        let runs = timeline.latest(&repo.default_branch, RECENT);
        let recent =
            runs.iter().zip(bot.briefs(repo, &timeline, &runs).await?).map(|(run, brief)| JudgedRun::of(run, &brief));
        Ok(Self { lane: lane.lane.clone(), recent: recent.collect(), stale: is_stale(&runs, Timestamp::now()) })
    }

    /// A class and a few words. Only a fresh, complete run with nothing red is green.
    pub fn headline(&self) -> (&'static str, String) {
        let Some(last) = self.recent.last() else { return ("stale", "no runs".to_owned()) };
        let new = last.changes.of(Kind::NewFail) + last.changes.of(Kind::NewXpass);
        match (last.conclusion, last.run.counts.matching(Status::is_failing), last.run.counts.matching(Status::is_red))
        {
            (Conclusion::Failure, ..) if last.changes.of(Kind::NewFail) == 0 => ("failure", format!("{new} new XPASS")),
            (Conclusion::Failure, ..) => ("failure", format!("{} new FAIL", last.changes.of(Kind::NewFail))),
            (Conclusion::Incomplete, ..) => ("incomplete", "incomplete".to_owned()),
            _ if self.stale => ("stale", "stale".to_owned()),
            (_, 0, 0) => ("success", "passing".to_owned()),
            (_, 0, xpass) => ("known", format!("{xpass} XPASS")),
            (_, failing, _) => ("known", format!("{failing} failing")),
        }
    }

    fn value(&self, key: &str) -> String {
        clipped(self.recent.last().and_then(|last| last.run.environment.get(key)).unwrap_or_default())
    }
}

impl Overview {
    /// Worst first.
    fn attention(&self) -> Vec<(&LaneState, &JudgedRun)> {
        let latest = self.lanes.iter().filter_map(|state| Some((state, state.recent.last()?)));
        let mut found: Vec<_> =
            latest.filter(|(state, last)| state.stale || last.conclusion != Conclusion::Success).collect();
        found.sort_by_key(|(_, last)| std::cmp::Reverse(last.conclusion));
        found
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
                state.headline().1,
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
        for (lane, history) in visit.histories(|_| true).await? {
            lanes.push(LaneState::load(visit, &lane, &history).await?);
        }
        lanes.sort_by(|a, b| a.lane.device.cmp(&b.lane.device));
        let failing = bot.store.queued(repo.id).await?.iter().filter(|job| job.failures >= 3).count();
        Ok(Self {
            site: visit.site(),
            server: bot.setup.public_url.clone(),
            default_branch: repo.default_branch.clone(),
            lanes,
            open_issues: bot.store.open_issue_posts(repo.id).await?.iter().map(Heading::of).collect(),
            pulls: bot.store.latest_checks(repo.id).await?.iter().map(Heading::of).collect(),
            troubles: bot.store.refusals(repo.id).await?.len() + failing,
        })
    }

    fn title(&self) -> String {
        "Overview".to_owned()
    }
}
