//! The matrix, folded by a parameter: operations against data types.

use super::matrix::{Lineup, LineupQuery};
use crate::model::{Lane, Status, TestId};
use crate::report::cell::{Cell, cells};
use crate::report::grid::Folded;
use crate::store::Packed;
use crate::web::csv::{self, Table};
use crate::web::filter::{Paging, Show};
use crate::web::problem::Problem;
use crate::web::site::{Site, clipped};
use crate::web::view::{View, Visit};
use askama::Template;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::collections::BTreeMap;
use strum::VariantArray;
use tokio::task::block_in_place;

const MOST_TESTS: usize = 100_000;
const MOST_VALUES: usize = 40;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/pivot.html")]
pub struct Pivot {
    #[serde(skip)]
    site: Site,
    #[serde(flatten)]
    lineup: Lineup,
    by: String,
    lanes: Vec<Lane>,
    values: Vec<String>,
    /// Worst first.
    rows: Vec<PivotRow>,
    /// There were too many tests or values, and only the first are in it.
    cut: bool,
    paging: Paging,
}

#[derive(Serialize, JsonSchema)]
struct PivotRow {
    name: String,
    /// For each value; null where no test has it.
    cells: Vec<Option<PivotCell>>,
}

#[derive(Serialize, JsonSchema)]
struct PivotCell {
    /// `skip` where a lane is incomplete and nothing is red.
    worst: Status,
    /// The lanes that have the worst status, by their place in `lanes`. All ways of failing count as one.
    on: Vec<usize>,
    /// It is not green because those lanes are incomplete.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    incomplete: bool,
    /// One of its tests.
    #[serde(skip)]
    test: TestId,
}

#[derive(Deserialize, JsonSchema)]
pub struct PivotQuery {
    #[serde(flatten)]
    lineup: LineupQuery,
}

impl PivotCell {
    fn class(&self) -> String {
        if self.incomplete { "incomplete".to_owned() } else { self.worst.to_string() }
    }
}

impl Pivot {
    /// "all", "h100", "3 of 8".
    fn whereabouts(&self, cell: &PivotCell) -> String {
        match cell.on[..] {
            _ if cell.on.len() == self.lanes.len() => "all".to_owned(),
            [only] if self.lanes[only].short_name().len() < 24 => self.lanes[only].short_name(),
            _ => format!("{} of {}", cell.on.len(), self.lanes.len()),
        }
    }

    /// The matrix of a cell's tests.
    fn link(&self, cell: &PivotCell) -> String {
        let kept = ["commit", "runs", "by", "q", "under"].map(|key| (key, self.site.asked(key)));
        let like = cell.test.0.to_string();
        self.site.url(
            "/matrix",
            &[[("suite", self.lineup.suite.as_str()), ("status", "all"), ("like", &like)].as_slice(), &kept].concat(),
        )
    }

    fn table(&self) -> Table {
        let cells = self.rows.iter().flat_map(|row| {
            self.values.iter().zip(&row.cells).filter_map(move |(value, cell)| Some((row, value, cell.as_ref()?)))
        });
        let lanes =
            |cell: &PivotCell| cell.on.iter().map(|at| self.lanes[*at].short_name()).collect::<Vec<String>>().join(" ");
        csv::table(
            ["test", &self.by, "worst", "on"],
            cells.map(|(row, value, cell)| [row.name.clone(), value.clone(), cell.class(), lanes(cell)]),
        )
    }
}

impl View for Pivot {
    const PATH: &'static str = "/pivot";
    const SUMMARY: &'static str = "A suite's operations against a parameter's values";
    const TABLE: Option<fn(&Self) -> Table> = Some(Self::table);
    type Query = PivotQuery;

    async fn load(visit: &Visit, query: PivotQuery) -> Result<Self, Problem> {
        let ((bot, repo), filter) = (visit.parts(), &query.lineup.filter);
        let ((lineup, columns), by) = (Lineup::load(visit, &query.lineup).await?, filter.by().to_owned());
        let states = bot.states().test_states(&Vec::from_iter(columns.iter().map(|column| &column.stack))).await?;
        let runs = states.of_stacks();
        let (sets, present) = (block_in_place(|| Packed::status_sets(&runs)), Show::All.filter());
        let tests: Vec<TestId> = (0..sets.len()).filter(|test| present(sets[*test])).map(TestId::at).collect();

        let (names, wanted) =
            (bot.store.names(repo.id, &lineup.suite, &tests).await?, filter.names(visit, &lineup.suite).await?);
        let (mut folded, mut count) = (Folded::new(&by), 0);
        for tests in tests.chunks(MOST_TESTS / 10) {
            let mut gather = |test: TestId, name: &str| {
                if wanted(name) {
                    count += 1;
                    folded.add(test, name);
                }
            };
            block_in_place(|| names.each_of(tests, &mut gather))?;
            if count > MOST_TESTS {
                break;
            }
        }
        let (families, mut values) = (block_in_place(|| folded.finish()), BTreeMap::<String, usize>::new());
        families.values().flatten().for_each(|(value, tests)| *values.entry(value.clone()).or_default() += tests.len());
        let mut values: Vec<(String, usize)> = values.into_iter().collect();
        let cut = count > MOST_TESTS || values.len() > MOST_VALUES;
        values.sort_by_key(|(_, tests)| Reverse(*tests));
        let mut values: Vec<String> = values.into_iter().take(MOST_VALUES).map(|(value, _)| value).collect();
        values.sort();

        let cell = |tests: &Vec<TestId>| {
            let each = cells(tests, &runs, &sets);
            let worst = each.iter().filter_map(Cell::worst).max_by_key(|status| status.severity())?;
            let incomplete = !worst.is_red() && columns.iter().any(|column| column.incomplete);
            let is_as_bad = |status: Status| status == worst || (status.is_failing() && worst.is_failing());
            let is_on = |at: &usize| {
                if incomplete { columns[*at].incomplete } else { each[*at].worst().is_some_and(is_as_bad) }
            };
            Some(PivotCell {
                worst: if incomplete { Status::Skip } else { worst },
                on: (0..each.len()).filter(is_on).collect(),
                incomplete,
                test: tests[0],
            })
        };
        let shown = filter.status.unwrap_or(Show::All).filter();
        let families =
            families.into_iter().filter(|(_, tests)| tests.values().flatten().any(|test| shown(sets[test.index()])));
        let row = |(name, tests): (String, BTreeMap<String, Vec<TestId>>)| PivotRow {
            name,
            cells: values.iter().map(|value| cell(tests.get(value)?)).collect(),
        };
        let mut rows: Vec<PivotRow> = block_in_place(|| families.map(row).collect());
        rows.sort_by_cached_key(|row| Reverse(row.cells.iter().flatten().map(|cell| cell.worst.severity()).max()));
        let paging = filter.paged(&mut rows, visit.room((1000 / values.len().max(1)).min(100)))?;
        Ok(Self {
            site: visit.site(),
            lineup,
            by,
            lanes: columns.into_iter().map(|column| column.lane).collect(),
            values,
            rows,
            cut,
            paging,
        })
    }

    fn title(&self) -> String {
        "Pivot".to_owned()
    }
}
