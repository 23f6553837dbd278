//! Everything that someone should look at, so that it can drain to zero.

use super::posts::{Heading, open_issues};
use crate::judge::trend::Flips;
use crate::model::{Cause, Lane, Outcomes, Run, RunId, Status, StatusSet, TestId};
use crate::store::{History, Notice, Packed, Want};
use crate::web::csv::{self, Table};
use crate::web::problem::Problem;
use crate::web::site::{Named, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use std::collections::BTreeSet;

const ROWS: usize = 50;
/// How many of a lane's latest runs are searched for incidents.
const RECENT: usize = 10;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/triage.html")]
pub struct Triage {
    #[serde(skip)]
    site: Site,
    findings: Vec<OpenIssue>,
    /// Those that flip most.
    flaky: Ranked,
    /// Tests that ran lately and no longer do, the latest losses first.
    lost: Ranked,
    stale_expectations: Vec<Remark>,
    incidents: Vec<Remark>,
    /// Posts that GitHub refused, and work that was given up.
    refusals: Vec<Notice>,
    /// The runs that have been asked for and have not come.
    requests: Vec<String>,
    queue: Vec<QueuedJob>,
}

#[derive(Serialize, JsonSchema)]
struct OpenIssue {
    issue: Heading,
    causes: BTreeSet<Cause>,
    tests: usize,
    lanes: usize,
    /// How many findings are skipped or marked, and so not fixed.
    disabled: usize,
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
    /// Its flips, or the runs since it last ran.
    count: usize,
    /// How many runs were looked at.
    of: usize,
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

impl Ranked {
    fn add(&mut self, lane: &Lane, of: usize, found: Vec<(TestId, usize)>) {
        self.total += found.len();
        self.tests.extend(found.into_iter().map(|(id, count)| RankedTest {
            test: Named { id, name: String::new() },
            lane: lane.clone(),
            count,
            of,
        }));
    }

    async fn finish<K: Ord>(&mut self, visit: &Visit, rank: impl Fn(&RankedTest) -> K) -> Result<(), Problem> {
        let (bot, repo) = visit.parts();
        self.tests.sort_by_key(rank);
        self.tests.truncate(visit.room(ROWS));
        for suite in self.tests.iter().map(|it| it.lane.suite.clone()).collect::<BTreeSet<String>>() {
            let ids = self.tests.iter().filter(|it| it.lane.suite == suite).map(|it| it.test.id).collect();
            let names = bot.store.names_of(repo.id, &suite, ids).await?;
            self.tests
                .iter_mut()
                .filter(|it| it.lane.suite == suite)
                .for_each(|it| it.test.name = names.get(&it.test.id).cloned().unwrap_or_default());
        }
        Ok(())
    }
}

/// The tests that flip, with how often, and those that the latest whole run lacks or skips, with for how many runs.
fn scan(runs: &[&Run], packed: &[&Packed]) -> [Vec<(TestId, usize)>; 2] {
    let (sets, whole) = (Packed::status_sets(packed), runs.iter().rposition(|run| run.is_whole()));
    let [passing, failing, retried, ran] =
        [Status::is_passing, Status::is_failing, |status| status == Status::Flaky, Status::ran].map(StatusSet::of);
    let (flips, mut flaky, mut lost) = (Flips::over(runs), Vec::new(), Vec::new());
    for (test, set) in (0..).map(TestId).zip(sets).filter(|(_, set)| set.is_mixed() || set.meets(retried)) {
        if set.meets(retried) || (set.meets(passing) && set.meets(failing)) {
            let statuses: Vec<Option<Status>> = packed.iter().map(|results| results.status(test)).collect();
            flaky.extend(Some((test, flips.of(&statuses))).filter(|(_, flips)| *flips > 0));
        }
        let last_ran =
            packed.iter().rposition(|results| results.status(test).is_some_and(Status::ran)).filter(|_| set.meets(ran));
        lost.extend(last_ran.filter(|at| Some(*at) < whole).map(|at| (test, runs.len() - 1 - at)));
    }
    [flaky, lost]
}

impl Triage {
    async fn add_lane(&mut self, visit: &Visit, lane: &Lane, history: &History) -> Result<(), Problem> {
        let ((bot, repo), timeline) = (visit.parts(), history.timeline());
        let mut runs = timeline.latest(&repo.default_branch, repo.policy.flake_window);
        let remark = |run: &Run, text: String| Remark { lane: lane.clone(), run: run.id, text };
        self.stale_expectations.extend(
            runs.last().into_iter().flat_map(|run| run.warnings.iter().map(|warning| remark(run, warning.clone()))),
        );
        let mut recent = runs[runs.len().saturating_sub(RECENT)..].to_vec();
        recent.retain(|run| !run.is_calm(&repo.policy));
        for (run, brief) in recent.iter().zip(bot.briefs(repo, &timeline, &recent).await?) {
            self.incidents.extend(brief.verdict.incidents.iter().map(|incident| remark(run, incident.to_string())));
        }
        // An incident's victims fail once between two passes too.
        if runs.iter().any(|run| !run.mishap) {
            runs.retain(|run| !run.mishap);
        }
        let results = bot.store.results(&Vec::from_iter(runs.iter().map(|run| run.id)), Want::Statuses).await?;
        let [flaky, lost] =
            tokio::task::block_in_place(|| scan(&runs, &Vec::from_iter(runs.iter().map(|run| &results[&run.id]))));
        self.flaky.add(lane, runs.len(), flaky);
        self.lost.add(lane, runs.len(), lost);
        Ok(())
    }

    fn table(&self) -> Table {
        let row = |list: &str, lane: String, what: &str, count: Option<usize>| {
            [list.to_owned(), lane, what.to_owned(), csv::cell(count)]
        };
        let mut rows: Vec<[String; 4]> =
            self.findings.iter().map(|it| row("issue", String::new(), &it.issue.title, Some(it.tests))).collect();
        for (list, ranked) in [("flaky", &self.flaky), ("lost", &self.lost)] {
            rows.extend(ranked.tests.iter().map(|it| row(list, it.lane.to_string(), &it.test.name, Some(it.count))));
        }
        for (list, remarks) in [("expectation", &self.stale_expectations), ("incident", &self.incidents)] {
            rows.extend(remarks.iter().map(|it| row(list, it.lane.to_string(), &it.text, None)));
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
        let findings = open_issues(visit).await?.into_iter().take(visit.room(200)).map(|(issue, outline)| OpenIssue {
            issue,
            tests: outline.tests.values().map(BTreeSet::len).sum(),
            lanes: outline.lanes.len(),
            causes: outline.causes,
            disabled: outline.disabled,
        });
        let queue = bot.store.queued(repo.id).await?.into_iter().map(|job| QueuedJob {
            task: job.task.replace(['{', '}', '"'], "").replace(':', " "),
            due: job.due.strftime("%Y-%m-%dT%H:%M:%SZ").to_string(),
            failures: job.failures,
            error: job.error,
        });
        let (flaky, lost, stale_expectations, incidents) = Default::default();
        let mut view = Self {
            site: visit.site(),
            findings: findings.collect(),
            flaky,
            lost,
            stale_expectations,
            incidents,
            refusals: [bot.store.refusals(repo.id).await?, bot.store.notices(repo.id).await?].concat(),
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
            view.add_lane(visit, &lane.lane, &history).await?;
        }
        view.flaky.finish(visit, |it| Reverse(it.count)).await?;
        view.lost.finish(visit, |it| it.count).await?;
        view.incidents.sort_by_key(|incident| Reverse(incident.run));
        view.incidents.truncate(visit.room(ROWS));
        view.stale_expectations.truncate(visit.room(2 * ROWS));
        Ok(view)
    }

    fn title(&self) -> String {
        "Triage".to_owned()
    }
}
