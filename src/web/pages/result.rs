//! One test in one run: where a cell leads.

use crate::model::text::{duration, number};
use crate::model::{Lane, Measurement, Status, TestId};
use crate::report::reproduce::Setup;
use crate::store::Want;
use crate::web::problem::Problem;
use crate::web::site::{Named, RunSummary, Site, clipped};
use crate::web::view::{NoQuery, View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/result.html")]
pub struct ResultPage {
    #[serde(skip)]
    site: Site,
    test: Named,
    lane: Lane,
    run: RunSummary,
    /// The run is incomplete, so no pass in it can be relied on.
    incomplete: bool,
    /// The run's branch is not part of trunk.
    is_side_branch: bool,
    status: Status,
    /// Within 3.5%.
    seconds: Option<f64>,
    message: String,
    /// What a failing test printed beside its message.
    output: Option<String>,
    /// For a failure in a run that ended badly, the end of the command's output.
    log_tail: Option<String>,
    measurements: BTreeMap<String, Measurement>,
    /// The measurements that were NaN or infinite.
    non_finite: BTreeMap<String, String>,
    /// The file and line, where the report gives them.
    place: Option<String>,
    expectation: Option<String>,
    /// For a red result, a shell script that runs this test alone.
    reproduction: Option<String>,
}

impl View for ResultPage {
    const PATH: &'static str = "/runs/{id}/tests/{test}";
    const SUMMARY: &'static str = "One test's result in one run";
    type Query = NoQuery;

    async fn load(visit: &Visit, _: NoQuery) -> Result<Self, Problem> {
        let ((bot, repo), stored) = (visit.parts(), visit.access.run(&visit.app, visit.access.param("id")).await?);
        let (lane, run) = (bot.store.lane(repo.id, stored.lane).await?, stored.run.id);
        let absent = || Problem::not_found(format!("Run {run} does not have this test."));
        let id = TestId(visit.access.param("test").parse().map_err(|_| absent())?);
        let stack = bot.states().attempt_stack(repo, &stored).await?;
        let wanted = Vec::from_iter(stack.layers().iter().map(|layer| (layer.run.id, Want::Everything)));
        let mut cases = bot.store.one_test(id, &wanted, wanted.iter().map(|(run, _)| *run).collect()).await?;
        // A retry inherits what it did not run again.
        let (source, case) = wanted.iter().find_map(|(run, _)| cases.remove_entry(run)).ok_or_else(absent)?;
        let stored = if source == run { stored } else { visit.access.run(&visit.app, &source.to_string()).await? };
        let name = bot.store.names_of(repo.id, &lane.suite, vec![id]).await?.remove(&id).unwrap_or_default();
        let detail = case.detail;
        let only_part =
            if let ([only], true) = (&stored.run.parts[..], case.status.is_failing()) { Some(only) } else { None };
        let part = detail.position.and_then(|position| stored.run.part_at(position)).or(only_part);
        let shard = part.map(|part| part.shard.index);
        let incomplete = stack.layers().iter().any(|layer| layer.run.id == source && !layer.gist.problems.is_empty());
        let setup = Setup::of_run(&lane, &stored.run, shard);
        let reproduction =
            case.status.is_red().then(|| [setup.preparation(), vec![setup.test(&name)]].concat().join("\n"));
        Ok(Self {
            site: visit.site_of(&stored.run),
            test: Named { id, name },
            lane,
            run: RunSummary::of(&stored.run),
            incomplete,
            is_side_branch: visit.is_side_branch(stored.run.role.branch()),
            status: case.status,
            seconds: case.seconds.map(f64::from),
            message: detail.message,
            output: detail.output.map(Into::into),
            log_tail: part.and_then(|part| part.log_tail.clone()),
            measurements: detail.measurements,
            non_finite: detail.non_finite,
            place: detail.file.map(|file| detail.line.iter().fold(file, |file, line| format!("{file}:{line}"))),
            expectation: detail.expected.map(|expected| expected.to_string()),
            reproduction,
        })
    }

    fn title(&self) -> String {
        clipped(&self.test.name)
    }
}
