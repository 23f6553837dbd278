//! One test on every lane of its suite.

use super::posts::{Heading, open_issues};
use crate::judge::trend::{Flips, turn};
use crate::model::{EnvironmentChange, Lane, Measurement, Run, RunId, Sha, Status, TestId, statement};
use crate::store::{History, StoredLane, Want};
use crate::web::csv::{self, Table};
use crate::web::plot::{Plot, Point};
use crate::web::problem::Problem;
use crate::web::site::{Named, RunSummary, Site, clipped};
use crate::web::view::{View, Visit, each_lane, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

const MOST_RUNS: usize = 1000;
/// How many of a lane's latest runs have their numbers read.
const PLOTTED: usize = 50;
/// The page's size is bounded by its cells and its plots.
const CELLS: usize = 2000;
const PLOTS: usize = 24;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/test.html")]
pub struct TestPage {
    #[serde(skip)]
    site: Site,
    suite: String,
    test: Named,
    /// The open issues that own it.
    issues: Vec<Heading>,
    /// Worst first.
    lanes: Vec<OnLane>,
}

#[derive(Serialize, JsonSchema)]
struct OnLane {
    lane: Lane,
    /// In the latest run.
    status: Option<Status>,
    message: String,
    expectation: Option<String>,
    last_pass: Option<RunSummary>,
    /// The first since the last pass.
    first_failure: Option<RunSummary>,
    /// At how many commits it flipped, among `results`.
    flips: usize,
    /// Oldest first. The latest 50 have their duration and measurements.
    results: Vec<InRun>,
}

#[derive(Serialize, JsonSchema)]
struct InRun {
    run: RunId,
    commit: Sha,
    status: Option<Status>,
    seconds: Option<f32>,
    measurements: BTreeMap<String, Measurement>,
    environment_changes: Vec<EnvironmentChange>,
}

#[derive(Deserialize, JsonSchema)]
pub struct TestQuery {
    /// Needed where several suites have the name.
    suite: Option<String>,
    name: Option<String>,
    /// Instead of the name.
    id: Option<TestId>,
    /// Only this lane.
    lane: Option<String>,
    /// How many of the default branch's latest runs, up to 1000; 50 if not given.
    runs: Option<std::num::NonZeroUsize>,
}

impl OnLane {
    async fn load(visit: &Visit, lane: &Lane, runs: &[&Run], test: TestId) -> Result<Self, Problem> {
        let want = |at: usize| match runs.len() - at {
            1 => Want::Everything,
            ..=PLOTTED => Want::Durations,
            _ => Want::Statuses,
        };
        let wanted: Vec<(RunId, Want)> = (0..runs.len()).map(|at| (runs[at].id, want(at))).collect();
        let with_details: BTreeSet<RunId> =
            runs.iter().filter(|run| run.measured).chain(runs.last()).map(|run| run.id).collect();
        let cases = visit.app.bot.store.one_test(test, &wanted, with_details).await?;
        let statuses: Vec<(&Run, Option<Status>)> =
            runs.iter().map(|run| (*run, cases.get(&run.id).map(|case| case.status))).collect();
        let (last_pass, first_failure) = turn(&statuses);
        let result = |at: usize| {
            let (run, case) = (runs[at], cases.get(&runs[at].id));
            let before = &runs[at.saturating_sub(1)].environment;
            InRun {
                run: run.id,
                commit: run.commit.clone(),
                status: statuses[at].1,
                seconds: case.and_then(|case| case.seconds),
                measurements: case.map(|case| case.detail.measurements.clone()).unwrap_or_default(),
                environment_changes: if *before == run.environment {
                    Vec::new()
                } else {
                    run.environment.changes_since(before)
                },
            }
        };
        let latest = runs.last().and_then(|run| cases.get(&run.id));
        Ok(Self {
            lane: lane.clone(),
            status: latest.map(|case| case.status),
            message: latest.map(|case| clipped(statement(&case.detail.message))).unwrap_or_default(),
            expectation: latest.and_then(|case| case.detail.expected.as_ref()).map(ToString::to_string),
            last_pass: last_pass.map(RunSummary::of),
            first_failure: first_failure.map(RunSummary::of),
            flips: Flips::over(runs).of(&Vec::from_iter(statuses.iter().map(|(_, status)| *status))),
            results: (0..runs.len()).map(result).collect(),
        })
    }

    fn plots(&self, room: usize) -> Vec<Plot> {
        let results = &self.results[self.results.len().saturating_sub(PLOTTED)..];
        let points = |number: &dyn Fn(&InRun) -> Option<Measurement>| {
            let point = |it: &InRun| Point {
                run: it.run,
                commit: it.commit.short().to_owned(),
                status: it.status,
                value: number(it).map(|number| number.value),
                limit: number(it).and_then(|number| number.limit),
                upgrade: crate::model::text::shorten(&EnvironmentChange::list(&it.environment_changes), 44),
            };
            results.iter().map(point).collect()
        };
        let names: BTreeSet<(bool, &String)> =
            results.iter().flat_map(|it| &it.measurements).map(|(name, it)| (it.limit.is_none(), name)).collect();
        let measured = names
            .into_iter()
            .filter_map(|(_, name)| Plot::new(name, false, points(&|it| it.measurements.get(name).copied())));
        let duration = Plot::new("duration", true, points(&|it| Measurement::new(it.seconds?.into(), None)));
        measured.take(room.saturating_sub(1)).chain(duration).take(room).collect()
    }
}

impl TestPage {
    fn plots(&self, at: &usize) -> Vec<Plot> {
        let room = (PLOTS / self.lanes.len()).max(2);
        self.lanes[*at].plots(if (at + 1) * room <= PLOTS { room } else { 0 })
    }

    fn table(&self) -> Table {
        let results = self.lanes.iter().flat_map(|on| on.results.iter().map(move |result| (on, result)));
        let rows = results.flat_map(|(on, it)| {
            let numbers = it.measurements.iter().map(Some).chain(it.measurements.is_empty().then_some(None));
            numbers.map(move |number| {
                let (name, value, limit) =
                    (number.map(|it| it.0), number.map(|it| it.1.value), number.and_then(|it| it.1.limit));
                [
                    on.lane.to_string(),
                    it.run.to_string(),
                    it.commit.to_string(),
                    csv::cell(it.status),
                    csv::cell(it.seconds),
                    csv::cell(name),
                    csv::cell(value),
                    csv::cell(limit),
                ]
            })
        });
        csv::table(["lane", "run", "commit", "status", "seconds", "measurement", "value", "limit"], rows)
    }
}

async fn find(visit: &Visit, query: &TestQuery, only: Option<&Lane>) -> Result<(String, Named), Problem> {
    let (bot, repo) = visit.parts();
    let suites: BTreeSet<String> = bot.store.lanes(repo.id).await?.into_iter().map(|lane| lane.lane.suite).collect();
    let wanted = only.map(|lane| &lane.suite).or(query.suite.as_ref());
    if let Some(suite) = wanted.filter(|suite| !suites.contains(*suite)) {
        return Err(unknown("suite", suite, suites));
    }
    for suite in suites.iter().filter(|suite| wanted.is_none_or(|wanted| wanted == *suite)) {
        let found = match (&query.name, query.id) {
            (Some(name), _) => bot.store.test_named(repo.id, suite, name).await?.map(|id| (id, name.clone())),
            (None, Some(id)) => bot.store.names_of(repo.id, suite, vec![id]).await?.into_iter().next(),
            (None, None) => return Err(Problem::bad_request("Give the test's name.")),
        };
        if let Some((id, name)) = found {
            return Ok((suite.clone(), Named { id, name }));
        }
    }
    Err(Problem::not_found(
        "No run has had this test. Its name must be whole; the matrix and a lane's history can search for a part of one.",
    ))
}

impl View for TestPage {
    const PATH: &'static str = "/test";
    const SUMMARY: &'static str = "One test's history on every lane";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = TestQuery;

    async fn load(visit: &Visit, query: TestQuery) -> Result<Self, Problem> {
        let repo = &visit.access.repo;
        let only = match &query.lane {
            Some(name) => Some(visit.lane(name).await?.lane),
            None => None,
        };
        let (suite, test) = find(visit, &query, only.as_ref()).await?;
        let histories =
            visit.histories(|it| it.lane.suite == suite && only.as_ref().is_none_or(|only| *only == it.lane)).await?;
        let count = query
            .runs
            .map_or(PLOTTED, usize::from)
            .min(MOST_RUNS)
            .min((visit.room(CELLS) / histories.len().max(1)).max(5));
        let on_lane = async |(lane, history): &(StoredLane, History)| {
            OnLane::load(visit, &lane.lane, &history.timeline().latest(&repo.default_branch, count), test.id).await
        };
        let mut lanes = each_lane(histories.iter().map(on_lane).collect()).await?;
        lanes.retain(|on| on.results.iter().any(|result| result.status.is_some()));
        lanes.sort_by_key(|on| std::cmp::Reverse((on.status.map(Status::severity), on.flips)));
        let mut issues = open_issues(visit).await?;
        issues.retain(|(_, outline)| outline.tests.get(&suite).is_some_and(|tests| tests.contains(&test.id)));
        Ok(Self {
            site: visit.site(),
            suite,
            test,
            issues: issues.into_iter().map(|(heading, _)| heading).collect(),
            lanes,
        })
    }

    fn title(&self) -> String {
        clipped(&self.test.name)
    }
}
