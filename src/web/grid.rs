//! Tests against runs: filtered, rolled up by name, and paged.

use super::csv;
use super::csv::Table;
use super::filter::{Filter, Flat, Paging, Show};
use super::problem::Problem;
use super::site::{Named, RunSummary, Site, clipped};
use super::view::Visit;
use crate::judge::decide::state::{Layer, Stack};
use crate::model::{Conclusion, Counts, RunId};
use crate::model::{EnvironmentChange, Lane, Run, Status, Statuses, TestId};
use crate::report::cell::{Cell, cells};
use crate::report::rollup::Rollup;
use crate::store::Packed;
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Reverse;
use strum::VariantArray;
use tokio::task::block_in_place;

/// A page has at most so many cells, and a hundred rows.
const CELLS: usize = 3000;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "parts/grid.html")]
pub struct Grid {
    #[serde(skip)]
    site: Site,
    #[serde(skip)]
    suite: String,
    #[serde(skip)]
    show: Show,
    /// The columns are one lane's runs in order, and not lanes side by side.
    #[serde(skip)]
    in_time: bool,
    pub columns: Vec<Column>,
    /// Those that changed last, or are worst, come first.
    rows: Vec<Row>,
    /// How many tests pass the filter.
    tests: usize,
    paging: Paging,
    /// Some of the tests whose names have the text, and that none of these runs has.
    elsewhere: Vec<Named>,
}

#[derive(Serialize, JsonSchema)]
pub struct Column {
    pub lane: Lane,
    pub run: RunSummary,
    /// Since the run before, in a history.
    pub environment_changes: Vec<EnvironmentChange>,
    /// The run's own.
    pub conclusion: Conclusion,
    /// No pass in this column can be relied on. A test that it did not reach is shown as skipped, or as absent.
    pub incomplete: bool,
    #[serde(skip)]
    pub stack: Stack,
}

impl Column {
    pub fn new(lane: &Lane, stack: Stack, before: Option<&Run>) -> Self {
        let Layer { run, gist, .. } = stack.top();
        let environment_changes =
            before.map(|before| run.environment.changes_since(&before.environment)).unwrap_or_default();
        Self {
            lane: lane.clone(),
            run: RunSummary::of(run),
            environment_changes,
            conclusion: gist.conclusion,
            incomplete: stack.incomplete().is_some(),
            stack,
        }
    }

    /// A cell's class, glyph and name.
    fn look(&self, status: &Option<Status>) -> (String, &'static str, String) {
        match *status {
            Some(status) if status.is_red() || !self.incomplete => {
                (status.to_string(), status.glyph(), status.to_string())
            }
            Some(status) if status.ran() => {
                ("incomplete".to_owned(), status.glyph(), format!("{status}, in an incomplete run"))
            }
            _ if self.incomplete => ("incomplete".to_owned(), "?", "no result, in an incomplete run".to_owned()),
            _ => Default::default(),
        }
    }
}

#[derive(Serialize, JsonSchema)]
struct Row {
    /// A test's name, or the start of several.
    name: String,
    /// Null where the row is several tests.
    test: Option<TestId>,
    tests: usize,
    /// The worst status in each column; null where absent.
    cells: Vec<Option<Status>>,
    /// How many tests have it. For a failure, how many fail in any way.
    counts: Vec<usize>,
    /// Of several tests, how many have each status in each column.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    statuses: Vec<Counts>,
    /// Of one test, the run that has its result in each column.
    #[serde(skip)]
    sources: Vec<Option<RunId>>,
}

impl Row {
    fn named(&self) -> Option<Named> {
        Some(Named { id: self.test?, name: self.name.clone() })
    }
}

/// Sorts first what changed last, in a history, and then what is worst.
fn interest(cells: &[Cell], in_time: bool) -> Reverse<(Option<usize>, u8)> {
    let severity = cells
        .iter()
        .rev()
        .take(if in_time { 1 } else { cells.len() })
        .filter_map(Cell::worst)
        .map(Status::severity)
        .max();
    Reverse((
        if in_time { cells.windows(2).rposition(|pair| pair[0].headline() != pair[1].headline()) } else { None },
        severity.unwrap_or(0),
    ))
}

impl Grid {
    /// The columns are of one suite.
    pub async fn load(
        visit: &Visit,
        columns: Vec<Column>,
        in_time: bool,
        filter: &Filter,
        usually: Show,
    ) -> Result<Self, Problem> {
        let ((bot, repo), show) =
            (visit.parts(), filter.status.unwrap_or(if filter.q.is_some() { Show::All } else { usually }));
        let suite = columns.first().map(|column| column.lane.suite.clone()).unwrap_or_default();
        let states = bot.states().test_states(&Vec::from_iter(columns.iter().map(|column| &column.stack))).await?;
        let runs = states.of_stacks();
        let (sets, shown) = (block_in_place(|| Packed::status_sets(&runs)), show.filter());
        let mut tests: Vec<TestId> = (0..sets.len()).filter(|test| shown(sets[*test])).map(TestId::at).collect();

        let (size, flat) =
            (visit.room((CELLS / runs.len().max(1)).clamp(1, 100)), visit.export || filter.flat == Some(Flat::Yes));
        let mut rollup = Rollup::default();
        if !flat || filter.q.is_some() || filter.under.is_some() || filter.like.is_some() {
            let (names, wanted, mut named) =
                (bot.store.names(repo.id, &suite, &tests).await?, filter.names(visit, &suite).await?, Vec::new());
            let mut gather = |test: TestId, name: &str| {
                if wanted(name) {
                    named.push(test);
                    rollup.add(test, name);
                }
            };
            block_in_place(|| names.each_of(&tests, &mut gather))?;
            tests = named;
        }

        let (total, branches) = (tests.len(), rollup.finish());
        let mut rows: Vec<(&str, &[TestId])> = match flat || total <= size {
            true => tests.chunks(1).map(|test| ("", test)).collect(),
            false => branches.iter().map(|branch| (branch.name(), &branch.tests[..])).collect(),
        };
        let rank = |(_, tests): &(&str, &[TestId])| match (tests, sets[tests[0].index()].is_mixed()) {
            ([test], false) => interest(&[Cell::of(runs[0].status(*test))], in_time),
            _ => interest(&cells(tests, &runs, &sets), in_time),
        };
        block_in_place(|| rows.sort_by_cached_key(rank));
        let paging = filter.paged(&mut rows, size)?;

        let lone = |tests: &[TestId]| (tests.len() == 1).then(|| tests[0]);
        let mut names =
            bot.store.names_of(repo.id, &suite, rows.iter().filter_map(|(_, tests)| lone(tests)).collect()).await?;
        let row = |(name, tests): (&str, &[TestId])| {
            let each = cells(tests, &runs, &sets);
            let (cells, counts) = each.iter().map(Cell::headline).unzip();
            let statuses = if tests.len() > 1 { each.into_iter().map(Counts::from).collect() } else { Vec::new() };
            let sources = lone(tests)
                .iter()
                .flat_map(|test| columns.iter().map(|column| states.source(&column.stack, *test)))
                .collect();
            Row {
                name: lone(tests).and_then(|test| names.remove(&test)).unwrap_or_else(|| name.to_owned()),
                test: lone(tests),
                tests: tests.len(),
                cells,
                counts,
                statuses,
                sources,
            }
        };
        let rows = block_in_place(|| rows.into_iter().map(row).collect());
        let elsewhere = filter.named_but_absent(visit, &suite, &sets).await?;
        let sites = columns.iter().map(|column| visit.site_of(&column.stack.top().run));
        let site = sites.reduce(|a, b| if a == b { a } else { visit.site() }).unwrap_or_else(|| visit.site());
        Ok(Self { site, suite, show, in_time, columns, rows, tests: total, paging, elsewhere })
    }

    /// The matrix of a group's tests in one column.
    fn group_link(&self, row: &Row, column: &Column) -> String {
        let (under, status) = (crate::model::text::shorten(&row.name, 300), self.show.to_string());
        let pairs = [
            ("under", under.trim_end_matches('…')),
            ("q", self.site.asked("q")),
            ("status", if self.show == Show::Differing { "all" } else { &status }),
        ];
        self.site.url("/matrix", &[[("runs", column.run.id.to_string().as_str())].as_slice(), &pairs].concat())
    }

    pub fn table(&self) -> Table {
        let headings = self
            .columns
            .iter()
            .map(|column| format!("{} at {}, run {}", column.lane, column.run.commit.short(), column.run.id));
        let rows = self.rows.iter().map(|row| {
            std::iter::once(row.name.clone()).chain(row.cells.iter().map(|cell| csv::cell(*cell))).collect()
        });
        std::iter::once(std::iter::once("test".to_owned()).chain(headings).collect()).chain(rows).collect()
    }
}
