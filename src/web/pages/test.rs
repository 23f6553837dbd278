//! One test on every lane of its suite.

use super::posts::{Heading, with_headings};
use crate::judge::Timeline;
use crate::judge::infer::flakiness::count_flips;
use crate::judge::observe::by_status::StatusObserver;
use crate::model::Case;
use crate::model::{EnvironmentChange, Lane, Measurement, Run, RunId, Sha, Status, TestId, Timing, statement};
use crate::report::trend::last_pass_and_first_failure;
use crate::store::{LaneHistory, StoredLane, Want};
use crate::web::csv::{self, Table};
use crate::web::plot::{Plot, Point, Unit};
use crate::web::problem::Problem;
use crate::web::site::{Named, RunSummary, Site, clipped};
use crate::web::timing_plots::timing_plots;
use crate::web::view::{View, Visit, each_lane, unknown};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet, HashMap};

const MOST_RUNS: usize = 1000;
/// How many of a lane's latest runs have their numbers read.
const PLOTTED: usize = 50;
/// How many older runs are read at a time, in search of the last pass.
const BATCH: usize = 200;
/// The page's size is bounded by its cells and its plots.
const CELLS: usize = 2000;
const PLOTS: usize = 24;
const NO_SUCH_TEST: &str =
    "No run has had this test. Its name must be whole; the matrix and a lane's history can search for a part of one.";

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/test.html")]
pub struct TestPage {
    #[serde(skip)]
    site: Site,
    /// Null where no suite was asked for, and several have a test of this name. Each one's lanes are listed then.
    suite: Option<String>,
    branch: String,
    test: Named,
    /// The open issues that own it.
    issues: Vec<Heading>,
    /// Worst first.
    lanes: Vec<OnLane>,
}

#[derive(Serialize, JsonSchema)]
struct OnLane {
    lane: Lane,
    /// The test's id in this lane's suite.
    test: TestId,
    /// The worst of its environments. Null if it is absent, or passed in a run that is incomplete.
    status: Option<Status>,
    /// A run that speaks for the lane is incomplete.
    incomplete: bool,
    /// It never blocks a PR.
    advisory: bool,
    message: String,
    expectation: Option<String>,
    last_pass: Option<RunSummary>,
    /// The first since the last pass, however long ago.
    first_failure: Option<RunSummary>,
    /// At how many commits it flipped, among `results`.
    flips: usize,
    /// Oldest first. The latest 50 have their duration and measurements.
    results: Vec<InRun>,
    #[serde(skip)]
    timing_plots: Vec<Plot>,
}

#[derive(Serialize, JsonSchema)]
struct InRun {
    run: RunId,
    commit: Sha,
    status: Option<Status>,
    seconds: Option<f32>,
    measurements: BTreeMap<String, Measurement>,
    /// A benchmark's.
    #[serde(skip_serializing_if = "Option::is_none")]
    timing: Option<Timing>,
    runner: Option<String>,
    environment_changes: Vec<EnvironmentChange>,
    /// The measurements that were NaN or infinite.
    #[serde(skip_serializing_if = "BTreeMap::is_empty")]
    non_finite: BTreeMap<String, String>,
    /// The run was cut short, or tested too little.
    incomplete: bool,
}

#[derive(Deserialize, JsonSchema)]
pub struct TestQuery {
    /// Every suite that has the name, if not given.
    suite: Option<String>,
    name: Option<String>,
    /// Instead of the name.
    id: Option<TestId>,
    /// Only this lane, or the lanes of this device.
    lane: Option<String>,
    /// The default branch, if not given.
    branch: Option<String>,
    /// How many of the branch's latest runs, up to 1000; 50 if not given.
    runs: Option<std::num::NonZeroUsize>,
}

/// A test's result in each run, under any of its `ids`.
async fn cases(
    visit: &Visit,
    ids: &[TestId],
    wanted: &[(RunId, Want)],
    with_details: BTreeSet<RunId>,
) -> Result<HashMap<RunId, Case>, Problem> {
    let mut cases = HashMap::new();
    for id in ids.iter().rev() {
        cases.extend(visit.app.bot.store.one_test(*id, wanted, with_details.clone()).await?);
    }
    Ok(cases)
}

impl OnLane {
    /// `count` of the branch's runs are shown.
    async fn load(
        visit: &Visit,
        lane: &Lane,
        timeline: &Timeline<'_>,
        (branch, count): (&str, usize),
        test: TestId,
    ) -> Result<Self, Problem> {
        let ((bot, repo), all) = (visit.parts(), timeline.latest(branch, usize::MAX));
        let ids = &bot.store.ids_of_test(repo.id, &lane.suite, test).await?;
        let (older, runs) = all.split_at(all.len().saturating_sub(count));
        let stacks = bot.states().stacks_in_use(repo, timeline, branch).await?;
        let speaking = Vec::from_iter(stacks.iter().flat_map(|stack| stack.layers()).map(|layer| layer.run.id));
        let level_at = |at: usize| if runs.len() - at <= PLOTTED { Want::Durations } else { Want::Statuses };
        let mut wanted: BTreeMap<RunId, Want> = (0..runs.len()).map(|at| (runs[at].id, level_at(at))).collect();
        wanted.extend(speaking.iter().map(|run| (*run, Want::Everything)));
        let plotted = if runs.iter().any(|run| run.measured || run.is_timed) { runs } else { &[] };
        let with_details = plotted.iter().map(|run| run.id).chain(speaking).collect();
        let mut cases = cases(visit, ids, &Vec::from_iter(wanted), with_details).await?;

        let states = stacks.iter().filter_map(|stack| stack.test_state(|run| Some(cases.get(&run)?.status)));
        let state = states.max_by_key(|(status, _)| status.severity());
        let failing = state
            .filter(|(status, _)| status.is_failing())
            .and_then(|(_, id)| all.iter().copied().find(|run| run.id == id));
        let turn = |runs: &[&Run], cases: &HashMap<RunId, Case>| {
            let statuses = Vec::from_iter(runs.iter().map(|run| (*run, cases.get(&run.id).map(|case| case.status))));
            let (pass, failure) = last_pass_and_first_failure(&statuses, failing, &repo.policy);
            (pass.map(RunSummary::of), failure.map(RunSummary::of))
        };
        let (mut ends, mut start) = (turn(runs, &cases), older.len());
        for batch in older.rchunks(BATCH).take(if failing.is_some() { usize::MAX } else { MOST_RUNS / BATCH }) {
            if ends.0.is_some() || (failing.is_none() && !cases.is_empty()) {
                break;
            }
            let wanted = Vec::from_iter(
                batch.iter().filter(|run| !cases.contains_key(&run.id)).map(|run| (run.id, Want::Statuses)),
            );
            cases.extend(self::cases(visit, ids, &wanted, BTreeSet::new()).await?);
            start -= batch.len();
            ends = turn(&all[start..], &cases);
        }

        let result = |at: usize| {
            let (run, case) = (runs[at], cases.get(&runs[at].id));
            let before = &runs[at.saturating_sub(1)].environment;
            InRun {
                run: run.id,
                commit: run.commit.clone(),
                status: case.map(|case| case.status),
                seconds: case.and_then(|case| case.seconds),
                measurements: case.map(|case| case.detail.measurements.clone()).unwrap_or_default(),
                non_finite: case.map(|case| case.detail.non_finite.clone()).unwrap_or_default(),
                timing: case.and_then(|case| case.detail.timing.as_deref().cloned()),
                runner: run.runner(None).map(str::to_owned),
                incomplete: !run.is_filtered() && !timeline.sets_usual_count(run),
                environment_changes: if *before == run.environment {
                    Vec::new()
                } else {
                    run.environment.changes_since(before)
                },
            }
        };
        let results = Vec::from_iter((0..runs.len()).map(result));
        let timed = runs.iter().zip(&results).filter_map(|(run, result)| Some((*run, result.timing.as_ref()?)));
        let timing_plots = timing_plots(&Vec::from_iter(timed));
        let (shown, incomplete) =
            (state.and_then(|(_, run)| cases.get(&run)), stacks.iter().any(|stack| stack.incomplete().is_some()));
        Ok(Self {
            lane: lane.clone(),
            test,
            status: state
                .map(|(status, _)| status)
                .filter(|status| !incomplete || status.is_red() || !status.is_passing()),
            incomplete,
            advisory: repo.policy.is_advisory(lane),
            message: shown.map(|case| clipped(statement(&case.detail.message))).unwrap_or_default(),
            expectation: shown.and_then(|case| case.detail.expected.as_ref()).map(ToString::to_string),
            last_pass: ends.0,
            first_failure: ends.1,
            flips: count_flips(
                &StatusObserver::new(runs, &repo.policy).samples(results.iter().map(|result| result.status)),
            ),
            results,
            timing_plots,
        })
    }

    fn has_the_test(&self) -> bool {
        self.status.is_some() || self.last_pass.is_some() || self.results.iter().any(|result| result.status.is_some())
    }

    /// The numbers with a limit come first, and the duration last.
    fn plots(&self, room: usize) -> Vec<Plot> {
        let results = &self.results[self.results.len().saturating_sub(PLOTTED)..];
        let points = |name: Option<&String>| {
            let point = |result: &InRun| {
                let number = name.map_or_else(
                    || Measurement::new(result.seconds?.into(), None),
                    |name| result.measurements.get(name).copied(),
                );
                // torch and ggml put a NaN into the message alone.
                let unmeasured = (number.is_none() && result.status.is_some_and(Status::is_failing))
                    .then(|| "no finite value".to_owned());
                Point {
                    run: result.run,
                    commit: result.commit.short().to_owned(),
                    status: result.status,
                    value: number.map(|number| number.value),
                    limit: number.and_then(|number| number.limit),
                    band: None,
                    off_scale: name.and_then(|name| result.non_finite.get(name).cloned().or(unmeasured)),
                    upgrade: crate::model::text::shorten(&EnvironmentChange::list(&result.environment_changes), 44),
                }
            };
            results.iter().map(point).collect()
        };
        let mut names =
            BTreeMap::from_iter(results.iter().flat_map(|result| result.non_finite.keys()).map(|name| (name, false)));
        names.extend(
            results.iter().flat_map(|result| &result.measurements).map(|(name, number)| (name, number.limit.is_none())),
        );
        let names = BTreeSet::from_iter(names.into_iter().map(|(name, is_unlimited)| (is_unlimited, name)));
        let measured = names.into_iter().filter_map(|(_, name)| Plot::new(name, Unit::None, points(Some(name))));
        measured.take((room - 1).max(1)).chain(Plot::new("duration", Unit::Seconds, points(None))).take(room).collect()
    }
}

impl TestPage {
    /// The test's page for one lane alone.
    fn all_of(&self, on: &OnLane) -> String {
        let page = self.site.test(&on.lane.suite, &Named { id: on.test, name: self.test.name.clone() });
        let lane = String::from_iter(url::form_urlencoded::byte_serialize(on.lane.to_string().as_bytes()));
        format!("{page}&runs={MOST_RUNS}&lane={lane}")
    }

    fn plots(&self, at: &usize) -> Vec<Plot> {
        let (on, room) = (&self.lanes[*at], (PLOTS / self.lanes.len()).max(1));
        // A benchmark's duration is only how long its harness chose to run it.
        if on.timing_plots.is_empty() { on.plots(room) } else { on.timing_plots.iter().take(room).cloned().collect() }
    }

    fn table(&self) -> Table {
        let results = self.lanes.iter().flat_map(|on| on.results.iter().map(move |result| (on, result)));
        let rows = results.flat_map(|(on, result)| {
            let finite =
                result.measurements.iter().map(|(name, number)| (Some(name), number.value.to_string(), number.limit));
            let mut numbers = Vec::from_iter(
                finite.chain(result.non_finite.iter().map(|(name, value)| (Some(name), value.clone(), None))),
            );
            numbers.extend(result.timing.iter().map(|timing| (Some(&timing.unit), timing.value.to_string(), None)));
            if numbers.is_empty() {
                numbers.push(Default::default());
            }
            numbers.into_iter().map(move |(name, value, limit)| {
                [
                    on.lane.to_string(),
                    result.run.to_string(),
                    result.commit.to_string(),
                    csv::cell(result.status),
                    csv::cell(result.seconds),
                    csv::cell(name),
                    value,
                    csv::cell(limit),
                ]
            })
        });
        csv::table(["lane", "run", "commit", "status", "seconds", "measurement", "value", "limit"], rows)
    }
}

/// The test in each of the `lanes`' suites that has it.
async fn find(visit: &Visit, query: &TestQuery, lanes: &[StoredLane]) -> Result<BTreeMap<String, Named>, Problem> {
    let ((bot, repo), mut found) = (visit.parts(), BTreeMap::new());
    let mut suites = BTreeSet::from_iter(lanes.iter().map(|lane| &lane.lane.suite));
    if let Some(suite) = &query.suite {
        suites = [suites.get(suite).copied().ok_or_else(|| unknown("suite", suite, &suites))?].into();
    }
    for suite in &suites {
        let test = match (&query.name, query.id) {
            (Some(name), _) => bot.store.test_named(repo.id, suite, name).await?.map(|id| (id, name.clone())),
            (None, Some(_)) if suites.len() > 1 => return Err(Problem::bad_request("An id needs its suite.")),
            (None, Some(id)) => bot.store.names_of(repo.id, suite, vec![id]).await?.into_iter().next(),
            (None, None) => return Err(Problem::bad_request("Give the test's name.")),
        };
        found.extend(test.map(|(id, name)| (String::clone(suite), Named { id, name })));
    }
    Ok(found)
}

impl View for TestPage {
    const PATH: &'static str = "/test";
    const SUMMARY: &'static str = "One test's history on every lane";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = TestQuery;

    async fn load(visit: &Visit, query: TestQuery) -> Result<Self, Problem> {
        let (bot, repo) = visit.parts();
        let asked = match &query.lane {
            Some(name) => visit.lanes(name).await?,
            None => bot.store.lanes(repo.id).await?,
        };
        let tests = find(visit, &query, &asked).await?;
        let (suite, test) = tests.first_key_value().ok_or_else(|| Problem::not_found(NO_SUCH_TEST))?;
        let is_shown = |stored: &StoredLane| {
            tests.contains_key(&stored.lane.suite) && asked.iter().any(|lane| lane.id == stored.id)
        };
        let histories = visit.histories(is_shown).await?;
        let count = query
            .runs
            .map_or(PLOTTED, usize::from)
            .min(MOST_RUNS)
            .min((visit.room(CELLS) / histories.len().max(1)).max(5));
        let branch = query.branch.clone().unwrap_or_else(|| repo.default_branch.clone());
        let on_lane = async |(lane, history): &(StoredLane, LaneHistory)| {
            OnLane::load(visit, &lane.lane, &history.timeline(), (&branch, count), tests[&lane.lane.suite].id).await
        };
        let mut lanes = each_lane(histories.iter().map(on_lane).collect()).await?;
        lanes.retain(OnLane::has_the_test);
        lanes.sort_by_key(|on| {
            std::cmp::Reverse((
                on.status.is_some_and(Status::is_red),
                on.incomplete,
                on.status.map(Status::severity),
                on.flips,
            ))
        });
        let mut issues =
            with_headings(visit, visit.app.bot.store.outlines(repo.id).await?, |outline| outline.home).await?;
        issues.retain(|(.., outline)| {
            tests.iter().any(|(suite, test)| outline.tests.get(suite).is_some_and(|held| held.contains(&test.id)))
        });
        Ok(Self {
            site: visit.site(),
            suite: (tests.len() == 1).then(|| suite.clone()),
            branch,
            test: test.clone(),
            issues: issues.into_iter().map(|(_, heading, _)| heading).collect(),
            lanes,
        })
    }

    fn title(&self) -> String {
        clipped(&self.test.name)
    }
}
