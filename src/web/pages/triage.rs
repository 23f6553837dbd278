//! Everything that someone should look at, so that it can drain to zero.

use super::causes::OpenIssue;
use super::lanes::LaneState;
use crate::bot::MOST_RUNS;
use crate::judge::Timeline;
use crate::judge::decide::state::{Layer, Stack};
use crate::judge::runs::environment::window;
use crate::model::{Cause, Lane, Rename, Run, RunId, Status, Statuses, TestId};
use crate::report::trend::Trend;
use crate::store::{Notice, Packed, Want};
use crate::web::csv::{self, Table};
use crate::web::problem::Problem;
use crate::web::site::{Named, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;
use tokio::task::block_in_place;

const ROWS: usize = 50;
/// Of so many tests of equal rank, the first by name are shown.
const NAMED: usize = 2000;
/// How many of a lane's latest runs are searched for incidents.
const RECENT: usize = 10;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/triage.html")]
pub struct Triage {
    #[serde(skip)]
    site: Site,
    findings: Vec<OpenIssue>,
    /// Those that are failing, incomplete or silent, on any tracked branch.
    lanes: Vec<LaneState>,
    /// Tests that are red on trunk, and in no open issue.
    untracked: Ranked,
    /// Those that flip most.
    flaky: Ranked,
    /// Tests that ran lately and no longer do: first those that were red, and then the latest losses.
    lost: Ranked,
    stale_expectations: Vec<Remark>,
    incidents: Vec<Remark>,
    /// Posts that GitHub refused, and work that was given up.
    refusals: Vec<Refusal>,
    /// The runs that have been asked for and have not come.
    requests: Vec<String>,
    queue: Vec<QueuedJob>,
}

#[derive(Default, Serialize, JsonSchema)]
struct Ranked {
    total: usize,
    /// The first of them.
    tests: Vec<RankedTest>,
}

#[derive(Serialize, JsonSchema)]
struct RankedTest {
    test: Named,
    lane: Lane,
    branch: String,
    /// Its red runs, its flips, or the runs since it last ran.
    count: usize,
    /// How many runs were looked at.
    of: usize,
    /// It was lost while it was red.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    was_red: bool,
}

#[derive(Serialize, JsonSchema)]
struct Remark {
    lane: Lane,
    run: RunId,
    text: String,
}

#[derive(Serialize, JsonSchema)]
struct QueuedJob {
    task: String,
    due: String,
    failures: i64,
    error: Option<String>,
}

#[derive(Serialize, JsonSchema)]
#[schemars(rename = "Notice")]
struct Refusal {
    subject: String,
    message: String,
}

impl From<Notice> for Refusal {
    fn from(Notice { key, message }: Notice) -> Self {
        Self { subject: key.to_string(), message }
    }
}

impl Ranked {
    fn add(
        &mut self,
        lane: &Lane,
        branch: &str,
        of: usize,
        found: Vec<(TestId, usize)>,
        was_red: impl Fn(TestId) -> bool,
    ) {
        self.total += found.len();
        self.tests.extend(found.into_iter().map(|(id, count)| RankedTest {
            test: Named { id, name: String::new() },
            lane: lane.clone(),
            branch: branch.to_owned(),
            count,
            of,
            was_red: was_red(id),
        }));
    }

    async fn finish<K: Ord>(&mut self, visit: &Visit, rank: impl Fn(&RankedTest) -> K) -> Result<(), Problem> {
        let (bot, repo) = visit.parts();
        self.tests.sort_by_key(&rank);
        self.tests.truncate(visit.room(NAMED));
        for suite in self.tests.iter().map(|entry| entry.lane.suite.clone()).collect::<BTreeSet<String>>() {
            let ids = self.tests.iter().filter(|entry| entry.lane.suite == suite).map(|entry| entry.test.id).collect();
            let names = bot.store.names_of(repo.id, &suite, ids).await?;
            self.tests
                .iter_mut()
                .filter(|entry| entry.lane.suite == suite)
                .for_each(|entry| entry.test.name = names.get(&entry.test.id).cloned().unwrap_or_default());
        }
        self.tests.sort_by_cached_key(|entry| (rank(entry), entry.test.name.clone()));
        self.tests.truncate(visit.room(ROWS));
        Ok(())
    }
}

/// No issue opens for a test that was red from a lane's first run, or from long before its history was uploaded.
async fn red_with_no_issue(visit: &Visit, lane: &Lane, stacks: &[Stack]) -> Result<BTreeSet<TestId>, Problem> {
    // The victims of a lost device are red too.
    let with_coverage = |stack: &Stack| {
        let layers = stack.layers().iter().skip_while(|layer| !layer.gist.problems.is_empty());
        Stack::new(layers.map(|layer| (layer.run.clone(), layer.gist.clone())))
    };
    let stacks = Vec::from_iter(stacks.iter().filter_map(with_coverage).filter(Stack::may_be_red));
    let states = visit.parts().0.states().test_states(&Vec::from_iter(&stacks)).await?;
    let on_lane = visit.outlines().await?.iter().filter(|outline| outline.lanes.contains(lane));
    let tracked = Vec::from_iter(on_lane.filter_map(|outline| outline.tests.get(&lane.suite)));
    let red = |states: &Packed| {
        Vec::from_iter(
            (0..states.span()).map(TestId::at).filter(|test| states.status(*test).is_some_and(Status::is_red)),
        )
    };
    let all = block_in_place(|| Vec::from_iter(states.of_stacks().into_iter().flat_map(red)));
    let echoes = BTreeSet::from_iter(stacks.iter().flat_map(|stack| stack.top().run.nesting.echoes()));
    Ok(all
        .into_iter()
        .filter(|test| !echoes.contains(test) && !tracked.iter().any(|tests| tests.contains(test)))
        .collect())
}

impl Triage {
    async fn add_lane(
        &mut self,
        visit: &Visit,
        lane: &Lane,
        timeline: &Timeline<'_>,
        branch: &str,
    ) -> Result<(), Problem> {
        let (bot, repo) = visit.parts();
        self.lanes
            .extend(Some(LaneState::load(visit, lane, timeline, branch, 1).await?).filter(LaneState::needs_attention));
        let newest_first = timeline.latest(branch, MOST_RUNS).into_iter().rev();
        let mut runs = window(newest_first, repo.policy.flake_window, RECENT, &repo.policy);
        let remark = |run: &Run, text: String| Remark { lane: lane.clone(), run: run.id, text };
        let (stacks, mut seen) = (bot.states().stacks_in_use(repo, timeline, branch).await?, BTreeSet::new());
        for Layer { run, .. } in stacks.iter().rev().map(|stack| stack.unfiltered().unwrap_or(stack.top())) {
            let unseen = run.warnings.iter().map(ToString::to_string).filter(|text| seen.insert(text.clone()));
            self.stale_expectations.extend(unseen.map(|text| remark(run, text)));
        }
        let mut recent = runs[runs.len().saturating_sub(RECENT)..].to_vec();
        recent.retain(|run| !run.is_free_of_incidents(&repo.policy));
        for (run, gist) in recent.iter().zip(bot.verdicts().gists(repo, timeline, &recent).await?) {
            self.incidents.extend(gist.incidents.iter().map(|incident| remark(run, incident.to_string())));
        }
        // An incident's victims fail once between two passes too.
        if runs.iter().any(|run| !run.device_trouble) {
            runs.retain(|run| !run.device_trouble);
        }
        let results = bot.store.results(&Vec::from_iter(runs.iter().map(|run| run.id)), Want::Statuses).await?;
        let (packed, renames) =
            (Vec::from_iter(runs.iter().map(|run| &results[&run.id])), bot.store.renames(repo.id, &lane.suite).await?);
        let (flaky, mut lost) = block_in_place(|| {
            let trend =
                Trend { runs: &runs, results: &packed, sets: &Packed::status_sets(&packed), policy: &repo.policy };
            (trend.flaky(), trend.lost(timeline))
        });
        let has_arrived = |rename: &&Rename| packed.iter().any(|run| run.status(rename.new).is_some_and(Status::ran));
        let is_gone = |rename: &&Rename| packed.last().is_some_and(|latest| latest.status(rename.old).is_none());
        let renamed = BTreeSet::from_iter(renames.iter().filter(has_arrived).filter(is_gone).map(|rename| rename.old));
        // Where passes are not printed, a case that is no longer named has stopped failing.
        let printed = runs.iter().filter(|run| run.nesting.hides_passes).flat_map(|run| &run.nesting.outer_tests);
        let is_inner = |test: TestId| printed.clone().any(|outer| outer.has_case(test));
        lost.retain(|(test, _)| !renamed.contains(test) && !is_inner(*test));
        let count_red =
            |test: TestId| (test, packed.iter().filter(|run| run.status(test).is_some_and(Status::is_red)).count());
        self.untracked.add(
            lane,
            branch,
            runs.len(),
            red_with_no_issue(visit, lane, &stacks).await?.into_iter().map(count_red).collect(),
            |_| false,
        );
        self.flaky.add(lane, branch, runs.len(), flaky, |_| false);
        let last_result =
            |test: TestId| packed.iter().rev().find_map(|run| run.status(test).filter(|status| status.ran()));
        self.lost.add(lane, branch, runs.len(), lost, |test| last_result(test).is_some_and(Status::is_red));
        Ok(())
    }

    fn table(&self) -> Table {
        let row = |list: &str, lane: String, what: &str, count: Option<usize>| {
            [list.to_owned(), lane, what.to_owned(), csv::cell(count)]
        };
        let mut rows: Vec<[String; 4]> = self
            .findings
            .iter()
            .map(|finding| row("issue", String::new(), &finding.issue.title, Some(finding.tests)))
            .collect();
        rows.extend(
            self.lanes.iter().map(|state| {
                row("lane", state.lane.to_string(), &format!("{} on {}", state.summary, state.branch), None)
            }),
        );
        for (list, ranked) in [("untracked", &self.untracked), ("flaky", &self.flaky), ("lost", &self.lost)] {
            rows.extend(
                ranked.tests.iter().map(|entry| row(list, entry.lane.to_string(), &entry.test.name, Some(entry.count))),
            );
        }
        for (list, remarks) in [("expectation", &self.stale_expectations), ("incident", &self.incidents)] {
            rows.extend(remarks.iter().map(|remark| row(list, remark.lane.to_string(), &remark.text, None)));
        }
        csv::table(["list", "lane", "what", "count"], rows)
    }
}

impl View for Triage {
    const PATH: &'static str = "/triage";
    const SUMMARY: &'static str =
        "Open findings, flaky tests, lost coverage, stale expectations, incidents and the bot's queue";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let queue = bot.store.queued(repo.id).await?.into_iter().map(|job| QueuedJob {
            task: job.task.replace(['{', '}', '"'], "").replace(':', " "),
            due: job.due.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            failures: job.failures,
            error: job.error,
        });
        let notices = repo
            .policy_notice()
            .into_iter()
            .chain(bot.store.refusals(repo.id).await?)
            .chain(bot.store.notices(repo.id).await?);
        let (untracked, flaky, lost, stale_expectations, incidents) = Default::default();
        let mut view = Self {
            site: visit.site(),
            findings: OpenIssue::all(visit).await?,
            lanes: Vec::new(),
            untracked,
            flaky,
            lost,
            stale_expectations,
            incidents,
            refusals: notices.map(Refusal::from).collect(),
            requests: bot
                .store
                .requests(repo.id, None)
                .await?
                .iter()
                .take(ROWS)
                .map(|request| request.to_string().replace('`', ""))
                .collect(),
            queue: queue.collect(),
        };
        for (lane, history) in visit.histories(|_| true).await? {
            let timeline = history.timeline();
            for branch in BTreeSet::from_iter(timeline.runs().iter().filter_map(|run| run.role.branch()))
                .into_iter()
                .filter(|branch| repo.tracks(branch))
            {
                view.add_lane(visit, &lane.lane, &timeline, branch).await?;
            }
        }
        view.untracked.finish(visit, |entry| Reverse(entry.count)).await?;
        view.flaky.finish(visit, |entry| Reverse(entry.count)).await?;
        view.lost.finish(visit, |entry| (!entry.was_red, entry.count)).await?;
        view.incidents.sort_by_key(|incident| Reverse(incident.run));
        view.incidents.truncate(visit.room(ROWS));
        view.stale_expectations.truncate(visit.room(2 * ROWS));
        Ok(view)
    }

    fn title(&self) -> String {
        "Triage".to_owned()
    }
}
