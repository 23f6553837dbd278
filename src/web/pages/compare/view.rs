//! What a comparison shows, as a page, JSON and CSV.

use crate::model::text::count;
use crate::model::{Conclusion, EnvironmentChange, IssueId, Kind, Lane, Status};
use crate::report::comparison::Effect;
use crate::web::csv::{self, Table};
use crate::web::site::{Named, RunSummary, Site, clipped};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::{BTreeMap, BTreeSet};

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "pages/compare.html")]
pub struct Compare {
    #[serde(skip)]
    pub(super) site: Site,
    /// Without a question: for each key that has changed on some lane, its values.
    pub(super) choices: BTreeMap<String, Vec<String>>,
    /// "toolkit 12.4 → 13.0".
    pub(super) question: String,
    pub(super) pairs: Vec<Pair>,
    /// The lanes that have not run both versions.
    pub(super) untried: Vec<Untried>,
    /// The open issues that blame the new version.
    pub(super) blamed_by: Vec<IssueId>,
    /// `success` only if every lane has shown that nothing breaks. Null without a question.
    pub(super) conclusion: Option<Conclusion>,
    pub(super) answer: String,
    pub(super) effects: Vec<Listing>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Untried {
    #[serde(flatten)]
    pub(super) lane: Lane,
    pub(super) reason: String,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Pair {
    pub(super) lane: Lane,
    pub(super) base: RunSummary,
    pub(super) head: RunSummary,
    pub(super) code_differs: bool,
    pub(super) environment_changes: Vec<EnvironmentChange>,
    /// Why one of the runs says less than it should.
    pub(super) problems: Vec<String>,
    /// Whether the earlier and the later side are incomplete.
    pub(super) incomplete: [bool; 2],
    /// How many of its tests break.
    pub(super) breaks: usize,
    /// How many of its benchmarks an upgrade slows past the limit, and how many more it may.
    pub(super) slower: usize,
    pub(super) maybe_slower: usize,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Listing {
    pub(super) effect: Effect,
    /// Each test counts once for each lane.
    pub(super) count: usize,
    /// The first of each lane; the CSV has all.
    pub(super) changes: Vec<Difference>,
}

#[derive(Serialize, JsonSchema)]
pub(super) struct Difference {
    pub(super) test: Named,
    /// Its place in `pairs`.
    pub(super) pair: usize,
    pub(super) before: Option<Status>,
    pub(super) after: Option<Status>,
    pub(super) remark: String,
    /// For an XFAIL that can go, the lanes that still need it.
    #[serde(skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) still_needed_on: BTreeSet<Lane>,
}

impl Difference {
    /// Such a loss may hide a failure.
    pub(super) fn is_lost_while_red(&self) -> bool {
        self.before.is_some_and(Status::is_red) && !self.after.is_some_and(Status::ran)
    }
}

impl Compare {
    fn count(&self, effect: Effect) -> usize {
        self.effects.iter().find(|listing| listing.effect == effect).map_or(0, |listing| listing.count)
    }

    /// It is green only where whole runs on every lane show it.
    pub(super) fn conclude(&self) -> (Conclusion, String) {
        let lanes = count(BTreeSet::from_iter(self.pairs.iter().map(|pair| &pair.lane)).len(), "lane");
        let hidden = self.count(Effect::Lost) + self.count(Effect::Marked);
        let (slower, maybe_slower) =
            self.pairs.iter().fold((0, 0), |sums, pair| (sums.0 + pair.slower, sums.1 + pair.maybe_slower));
        let doubt = match self.count(Effect::Breaks) {
            0 if slower > 0 => {
                return (Conclusion::Failure, format!("{} across {lanes}.", Kind::Slower.counted(slower)));
            }
            0 if !self.blamed_by.is_empty() => {
                return (
                    Conclusion::Failure,
                    format!("The new version is blamed by {}.", count(self.blamed_by.len(), "open issue")),
                );
            }
            0 if self.pairs.is_empty() => "No lane has run both.".to_owned(),
            0 if self.pairs.iter().any(|pair| !pair.problems.is_empty()) => {
                "Nothing breaks in what was run, but some runs are not whole, or not steady.".to_owned()
            }
            0 if !self.untried.is_empty() => {
                format!("No failure is new on {lanes}, with {} untested.", count(self.untried.len(), "more lane"))
            }
            0 if hidden > 0 => {
                format!("Nothing fails anew on {lanes}, but {} went missing or became XFAIL.", count(hidden, "result"))
            }
            0 if self.count(Effect::Flaky) > 0 => {
                format!(
                    "Nothing fails for good on {lanes}, but {} failed once, which more runs will settle.",
                    count(self.count(Effect::Flaky), "test")
                )
            }
            0 if maybe_slower > 0 => format!(
                "Nothing breaks on {lanes}, but {} may be slower, which more runs will settle.",
                count(maybe_slower, "benchmark")
            ),
            0 => return (Conclusion::Success, format!("Nothing breaks on {lanes}.")),
            breaks => return (Conclusion::Failure, format!("{} across {lanes}.", count(breaks, "new failure"))),
        };
        (Conclusion::Incomplete, doubt)
    }

    pub(super) fn table(&self) -> Table {
        let changes =
            self.effects.iter().flat_map(|listing| listing.changes.iter().map(|change| (listing.effect, change)));
        let row = |(effect, change): (Effect, &Difference)| {
            [
                effect.to_string(),
                change.test.name.clone(),
                self.pairs[change.pair].lane.to_string(),
                csv::cell(change.before),
                csv::cell(change.after),
                Vec::from_iter(
                    [change.remark.clone()]
                        .into_iter()
                        .filter(|remark| !remark.is_empty())
                        .chain(change.still_needed_on.iter().map(|lane| format!("still needed on {lane}"))),
                )
                .join("; "),
            ]
        };
        let doubt = |effect: &str, lane: &Lane, why: &String| {
            [effect.to_owned(), String::new(), lane.to_string(), String::new(), String::new(), why.clone()]
        };
        let untested = self.untried.iter().map(|untried| doubt("untested", &untried.lane, &untried.reason));
        let incomplete =
            self.pairs.iter().flat_map(|pair| pair.problems.iter().map(|why| doubt("incomplete", &pair.lane, why)));
        csv::table(
            ["effect", "test", "lane", "before", "after", "remark"],
            changes.map(row).chain(untested).chain(incomplete),
        )
    }
}
