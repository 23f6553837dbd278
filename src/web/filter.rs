//! Which tests a grid shows, and which page of them.

use super::problem::Problem;
use super::site::Named;
use super::view::Visit;
use crate::model::{StatusSet, TestId};
use crate::report::grid::share_a_cell;
use regex::RegexBuilder;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::num::NonZeroUsize;
use strum::VariantArray;
use tokio::task::block_in_place;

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
    /// Only the tests in the same cell of the pivot as the test with this id.
    pub like: Option<String>,
    /// The pivot's parameter, such as `type_a`; `dtype`, the default, is the data type that sets a test apart.
    pub by: Option<String>,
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
    pub fn by(&self) -> &str {
        self.by.as_deref().unwrap_or("dtype")
    }

    pub async fn names(&self, visit: &Visit, suite: &str) -> Result<impl Fn(&str) -> bool + use<'_>, Problem> {
        let (bot, repo) = visit.parts();
        let like = self
            .like
            .as_deref()
            .map(str::parse)
            .transpose()
            .map_err(|_| Problem::bad_request("like is a test's id."))?;
        let model = bot.store.names_of(repo.id, suite, Vec::from_iter(like.map(TestId))).await?.into_values().next();
        let is_alike = move |name: &str| {
            like.is_none() || model.as_deref().is_some_and(|model| share_a_cell(name, model, self.by()))
        };
        let pattern =
            self.q.as_deref().map(|text| text.trim().split('*').map(regex::escape).collect::<Vec<String>>().join(".*"));
        let pattern = pattern.map(|pattern| RegexBuilder::new(&pattern).case_insensitive(true).build()).transpose();
        let pattern = pattern.map_err(|_| Problem::bad_request("The text to look for is too long."))?;
        Ok(move |name: &str| {
            self.under.as_ref().is_none_or(|under| name.starts_with(under))
                && pattern.as_ref().is_none_or(|pattern| pattern.is_match(name))
                && is_alike(name)
        })
    }

    /// The first tests that a search finds among those that have no status in `sets`.
    pub async fn named_but_absent(
        &self,
        visit: &Visit,
        suite: &str,
        sets: &[StatusSet],
    ) -> Result<Vec<Named>, Problem> {
        let ((bot, repo), mut found) = (visit.parts(), Vec::new());
        if self.q.is_none() {
            return Ok(found);
        }
        let (present, known) = (Show::All.filter(), bot.store.room_for_names(repo.id, suite).await?);
        let absent =
            Vec::from_iter((0..known).filter(|test| !sets.get(*test).is_some_and(|set| present(*set))).map(TestId::at));
        let (names, wanted) = (bot.store.names(repo.id, suite, &absent).await?, self.names(visit, suite).await?);
        let mut gather = |id: TestId, name: &str| {
            found.extend((found.len() < 20 && wanted(name)).then(|| Named { id, name: name.to_owned() }))
        };
        block_in_place(|| names.each_of(&absent, &mut gather))?;
        Ok(found)
    }

    /// Cuts `rows` to the page that is asked for.
    pub fn paged<T>(&self, rows: &mut Vec<T>, size: usize) -> Result<Paging, Problem> {
        Paging::cut(rows, self.page.as_ref(), size)
    }
}

#[derive(Serialize, JsonSchema)]
pub struct Paging {
    pub page: usize,
    pub pages: usize,
}

impl Paging {
    /// Cuts `rows` to one page.
    pub fn cut<T>(rows: &mut Vec<T>, page: Option<&Page>, size: usize) -> Result<Self, Problem> {
        let paging = Self { page: page.map_or(1, |page| page.0.get()), pages: rows.len().div_ceil(size).max(1) };
        if paging.page > paging.pages {
            return Err(Problem::not_found(format!("There is no page {}; the last is {}.", paging.page, paging.pages)));
        }
        rows.truncate(paging.page * size);
        rows.drain(..(paging.page - 1) * size);
        Ok(paging)
    }
}
