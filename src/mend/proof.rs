//! The results that marks are weighed against. The API gives it, so fields can be added but never renamed.

use super::mark::Kept;
use super::source::Source;
use crate::model::Sha;
use crate::model::{Case, Environment, Lane, LitSetup, Status};
use jiff::Timestamp;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use std::collections::{BTreeMap, BTreeSet};

#[derive(Debug, Default, Serialize, Deserialize, JsonSchema)]
pub struct Proof {
    /// The tests whose marks are to go.
    pub sought: BTreeSet<String>,
    pub places: Vec<TestedOn>,
}

/// One lane in one environment.
#[derive(Debug, Clone, Default, Serialize, Deserialize, JsonSchema)]
pub struct TestedOn {
    /// How people know it.
    pub name: String,
    /// Null for a raw report.
    pub lane: Option<Lane>,
    pub environment: Environment,
    pub command: Option<String>,
    pub commit: Option<Sha>,
    /// A later environment has replaced it.
    pub is_replaced: bool,
    /// It has coverage and is unfiltered, so a test that it lacks does not run there.
    pub is_whole: bool,
    /// Its report shows an XFAIL as a pass.
    pub hides_xfail: bool,
    /// At least each test that does not simply pass somewhere, as its harness reported it.
    pub tests: BTreeMap<String, Status>,
    /// What pytest gave as the reason for each XFAIL and XPASS, and lit for each skip.
    #[serde(default)]
    pub reasons: BTreeMap<String, String>,
    #[serde(default)]
    pub lit: LitSetup,
    /// When it ran. That tells which version of a file it saw, where a checkout lacks its commit.
    #[schemars(with = "Option<String>")]
    pub time: Option<Timestamp>,
}

pub(super) fn words(text: &str) -> Vec<String> {
    text.split(|c: char| !c.is_alphanumeric()).filter(|word| !word.is_empty()).map(str::to_lowercase).collect()
}

impl TestedOn {
    /// Whether a word is in the name of its device or variant, or of its card or system.
    pub fn goes_by(&self, word: &str) -> bool {
        let of_lane = self.lane.iter().flat_map(|lane| [lane.device.as_str(), &lane.variant]);
        let of_environment =
            ["gpu", "arch", "os", "driver_name"].into_iter().filter_map(|key| self.environment.get(key));
        of_lane.chain(of_environment).any(|name| words(name).contains(&word.to_lowercase()))
    }

    /// Takes in a result, with the reason that its message gives.
    pub fn add(&mut self, test: String, status: Status, message: &str) {
        let line = message.lines().next().unwrap_or_default();
        match (status, Source::of(&test)) {
            (Status::Xfail | Status::Xpass, Some(Source::Python(_))) => {
                self.reasons.insert(test.clone(), line.chars().take(200).collect());
            }
            // A part of a list of features could name another feature.
            (Status::Skip, Some(Source::Lit { .. })) if (1..=200).contains(&line.len()) => {
                self.reasons.insert(test.clone(), line.to_owned());
            }
            _ => {}
        }
        self.tests.insert(test, status);
    }

    /// lit's features as the run or its `features` key lists them, and whether those are all.
    pub fn features(&self) -> (Vec<&str>, bool) {
        match self.environment.get("features") {
            Some(listed) => (listed.split([' ', ',']).filter(|feature| !feature.is_empty()).collect(), true),
            None => (self.lit.features.iter().map(String::as_str).collect(), self.lit.has_all_features),
        }
    }

    /// Whether it is of a suite that has a test, as `having` it shows. A raw report can be of any suite.
    pub fn may_share_tests<'a>(&self, mut having: impl Iterator<Item = &'a Self>) -> bool {
        let Some(own) = &self.lane else { return true };
        having.any(|other| other.lane.as_ref().is_none_or(|lane| lane.suite == own.suite))
    }

    /// Whether a file's name has each word of its device's.
    pub fn is_named_in(&self, file: &str) -> bool {
        self.lane.as_ref().is_some_and(|lane| words(&lane.device).iter().all(|word| words(file).contains(word)))
    }
}

impl Proof {
    /// The places that no later environment has replaced, with their indices.
    pub fn live(&self) -> impl Iterator<Item = (usize, &TestedOn)> {
        self.places.iter().enumerate().filter(|(_, place)| !place.is_replaced)
    }

    pub fn tests(&self) -> BTreeSet<&str> {
        self.live().flat_map(|(_, place)| place.tests.keys()).chain(&self.sought).map(String::as_str).collect()
    }

    /// The live places of the suites that have a test.
    pub fn places_of(&self, test: &str) -> Vec<&TestedOn> {
        let having = || self.places.iter().filter(|place| place.tests.contains_key(test));
        self.live().map(|(_, place)| place).filter(|place| place.may_share_tests(having())).collect()
    }
}

/// Why a mark must stay, by the results of the tests that it `covers` in the `places` that it applies to.
/// A mark of `several` tests needs whole runs, since one that was left out may still fail.
pub fn objection(places: &[&TestedOn], covers: impl Fn(&str) -> bool, several: bool) -> Option<Kept> {
    let statuses = |place: &TestedOn| {
        let covered = place.tests.iter().filter(|(test, _)| covers(test) || covers(Case::reported_id(test)));
        Vec::from_iter(covered.map(|(_, status)| *status))
    };
    let where_ = |holds: &dyn Fn(&TestedOn, &[Status]) -> bool| {
        let names = BTreeSet::from_iter(
            places.iter().filter(|place| holds(place, &statuses(place))).map(|place| place.name.clone()),
        );
        Some(Vec::from_iter(names)).filter(|names| !names.is_empty())
    };
    let is_unknown = |place: &TestedOn, statuses: &[Status]| {
        (place.hides_xfail && statuses.contains(&Status::Pass))
            || (!place.is_whole && (several || !statuses.iter().any(|status| status.ran())))
    };
    where_(&|_, statuses| statuses.iter().any(|status| *status == Status::Xfail || status.is_failing()))
        .map(Kept::NeededOn)
        .or_else(|| where_(&|_, statuses| statuses.contains(&Status::Flaky)).map(Kept::FlakyOn))
        .or_else(|| where_(&is_unknown).map(Kept::UnknownOn))
}
