//! Tests against runs: filtered, rolled up by name, and paged.

use super::csv::{self, Table};
use super::problem::Problem;
use super::site::{Named, RunSummary, Site, clipped};
use super::view::Visit;
use crate::judge::rollup::Rollup;
use crate::model::{EnvironmentChange, Lane, Outcomes, Run, Status, StatusSet, TestId};
use crate::store::{Packed, Want};
use askama::Template;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::cmp::Reverse;
use std::num::NonZeroUsize;
use strum::VariantArray;
use tokio::task::block_in_place;

/// A page has at most so many cells, and a hundred rows.
const CELLS: usize = 3000;

/// Which tests are shown.
#[derive(Debug, Clone, Copy, PartialEq, Deserialize, JsonSchema, strum::Display, VariantArray)]
#[serde(rename_all = "kebab-case")]
#[strum(serialize_all = "kebab-case")]
pub enum Show {
    NotGreen,
    Differing,
    Failing,
    All,
    Pass,
    Fail,
    Error,
    Timeout,
    Skip,
    Xfail,
    Xpass,
    Flaky,
}

impl Show {
    pub fn filter(self) -> impl Fn(StatusSet) -> bool {
        let wanted = StatusSet::of(|status| match self {
            Self::Failing => status.is_failing(),
            Self::All | Self::NotGreen | Self::Differing => true,
            one => one.to_string() == status.to_string(),
        });
        move |set| {
            set.meets(wanted)
                && (self != Self::NotGreen || !set.is_quiet())
                && (self != Self::Differing || set.is_mixed())
        }
    }
}

#[derive(Deserialize, JsonSchema)]
pub struct Filter {
    /// Text in a test's name, in any case. `*` stands for anything.
    pub q: Option<String>,
    /// The tests that have this in any of the runs.
    pub status: Option<Show>,
    /// Only the names that start so.
    pub under: Option<String>,
    /// Lists tests one by one, however many there are.
    pub flat: Option<Flat>,
    /// Which rows, from 1.
    pub page: Option<Page>,
}

/// Flattened queries give every value as text.
#[derive(Deserialize, JsonSchema, PartialEq)]
pub enum Flat {
    #[serde(rename = "true", alias = "on", alias = "1")]
    Yes,
    #[serde(rename = "false", alias = "0")]
    No,
}

#[derive(Deserialize, JsonSchema)]
#[serde(try_from = "String")]
pub struct Page(NonZeroUsize);

impl TryFrom<String> for Page {
    type Error = &'static str;

    fn try_from(text: String) -> Result<Self, Self::Error> {
        text.parse().map(Self).map_err(|_| "page must be a number from 1")
    }
}

impl Filter {
    pub fn names(&self) -> Result<impl Fn(&str) -> bool, Problem> {
        let pattern =
            self.q.as_deref().map(|text| text.trim().split('*').map(regex::escape).collect::<Vec<String>>().join(".*"));
        let pattern = pattern.map(|pattern| RegexBuilder::new(&pattern).case_insensitive(true).build()).transpose();
        let pattern = pattern.map_err(|_| Problem::bad_request("The text to look for is too long."))?;
        Ok(move |name: &str| {
            self.under.as_ref().is_none_or(|under| name.starts_with(under))
                && pattern.as_ref().is_none_or(|pattern| pattern.is_match(name))
        })
    }

    /// Cuts `rows` to the page that is asked for.
    pub fn paged<T>(&self, rows: &mut Vec<T>, size: usize) -> Result<Paging, Problem> {
        let paging =
            Paging { page: self.page.as_ref().map_or(1, |page| page.0.get()), pages: rows.len().div_ceil(size).max(1) };
        if paging.page > paging.pages {
            return Err(Problem::not_found(format!("There is no page {}; the last is {}.", paging.page, paging.pages)));
        }
        rows.truncate(paging.page * size);
        rows.drain(..(paging.page - 1) * size);
        Ok(paging)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Paging {
    pub page: usize,
    pub pages: usize,
}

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
}

#[derive(Serialize, JsonSchema)]
pub struct Column {
    pub lane: Lane,
    pub run: RunSummary,
    /// Since the run before, in a history.
    pub environment_changes: Vec<EnvironmentChange>,
}

impl Column {
    pub fn new(lane: &Lane, run: &Run, before: Option<&Run>) -> Self {
        let environment_changes =
            before.map(|before| run.environment.changes_since(&before.environment)).unwrap_or_default();
        Self { lane: lane.clone(), run: RunSummary::of(run), environment_changes }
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
    /// How many tests have it.
    counts: Vec<usize>,
}

impl Row {
    fn named(&self) -> Option<Named> {
        Some(Named { id: self.test?, name: self.name.clone() })
    }
}

/// Each column's worst status among `tests`, and how many have it.
pub fn worst(tests: &[TestId], runs: &[&Packed], sets: &[StatusSet]) -> Vec<(Option<Status>, usize)> {
    // Most tests are the same in every column, and are looked up once.
    let (mut steady, mut mixed) = ([0; 16], Vec::new());
    for test in tests {
        match sets[test.index()] {
            set if set.is_mixed() => mixed.push(*test),
            set => steady[set.0.trailing_zeros() as usize % 16] += 1,
        }
    }
    let column = |run: &&Packed| {
        let mut counts = steady;
        mixed.iter().filter_map(|test| run.status(*test)).for_each(|status| counts[status as usize] += 1);
        let worst = Status::VARIANTS
            .iter()
            .copied()
            .filter(|status| counts[*status as usize] > 0)
            .max_by_key(|status| status.severity());
        (worst, worst.map_or(0, |status| counts[status as usize]))
    };
    runs.iter().map(column).collect()
}

/// Sorts first what changed last, in a history, and then what is worst.
fn interest(cells: &[(Option<Status>, usize)], in_time: bool) -> Reverse<(Option<usize>, u8)> {
    let severity = cells
        .iter()
        .rev()
        .take(if in_time { 1 } else { cells.len() })
        .filter_map(|cell| cell.0)
        .map(Status::severity)
        .max();
    Reverse((cells.windows(2).rposition(|pair| pair[0] != pair[1]).filter(|_| in_time), severity.unwrap_or(0)))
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
        let ((bot, repo), show) = (visit.parts(), filter.status.unwrap_or(usually));
        let suite = columns.first().map(|column| column.lane.suite.clone()).unwrap_or_default();
        let results =
            bot.store.results(&Vec::from_iter(columns.iter().map(|column| column.run.id)), Want::Statuses).await?;
        let runs: Vec<&Packed> = columns.iter().map(|column| &results[&column.run.id]).collect();
        let (sets, shown) = (block_in_place(|| Packed::status_sets(&runs)), show.filter());
        let mut tests: Vec<TestId> = (0..sets.len()).filter(|test| shown(sets[*test])).map(TestId::at).collect();

        let (size, flat) =
            (visit.room((CELLS / runs.len().max(1)).clamp(1, 100)), visit.export || filter.flat == Some(Flat::Yes));
        let mut rollup = Rollup::default();
        if !flat || filter.q.is_some() || filter.under.is_some() {
            let (names, wanted, mut named) =
                (bot.store.names(repo.id, &suite, &tests).await?, filter.names()?, Vec::new());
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
            ([test], false) => interest(&[(runs[0].status(*test), 1)], in_time),
            _ => interest(&worst(tests, &runs, &sets), in_time),
        };
        block_in_place(|| rows.sort_by_cached_key(rank));
        let paging = filter.paged(&mut rows, size)?;

        let lone = |tests: &[TestId]| (tests.len() == 1).then(|| tests[0]);
        let mut names =
            bot.store.names_of(repo.id, &suite, rows.iter().filter_map(|(_, tests)| lone(tests)).collect()).await?;
        let row = |(name, tests): (&str, &[TestId])| {
            let (cells, counts) = worst(tests, &runs, &sets).into_iter().unzip();
            Row {
                name: lone(tests).and_then(|test| names.remove(&test)).unwrap_or_else(|| name.to_owned()),
                test: lone(tests),
                tests: tests.len(),
                cells,
                counts,
            }
        };
        let rows = block_in_place(|| rows.into_iter().map(row).collect());
        Ok(Self { site: visit.site(), suite, show, in_time, columns, rows, tests: total, paging })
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
