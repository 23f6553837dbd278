//! The results that marks are weighed against. The API gives it, so fields can be added but never renamed.

use super::mark::Kept;
use crate::model::Sha;
use crate::model::{Case, Environment, Lane, Status};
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
    /// At least each test that does not simply pass somewhere.
    pub tests: BTreeMap<String, Status>,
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

    /// Whether it can tell one feature from another, as a raw report cannot.
    pub fn has_names(&self) -> bool {
        self.lane.is_some() || !self.environment.0.is_empty()
    }

    /// Whether a file's name has each word of its device's.
    pub fn is_named_in(&self, file: &str) -> bool {
        self.lane.as_ref().is_some_and(|lane| words(&lane.device).iter().all(|word| words(file).contains(word)))
    }
}

impl Proof {
    /// The commits at which the sought tests have passed.
    pub fn tested_commits(&self) -> BTreeSet<&Sha> {
        let has_xpass =
            |place: &&TestedOn| self.sought.iter().any(|test| place.tests.get(test) == Some(&Status::Xpass));
        self.places
            .iter()
            .filter(|place| !place.is_replaced)
            .filter(has_xpass)
            .filter_map(|place| place.commit.as_ref())
            .collect()
    }

    /// The live places of the suites that have a test. A raw report can be of any suite.
    pub fn places_of(&self, test: &str) -> Vec<&TestedOn> {
        let suite = |place: &TestedOn| place.lane.as_ref().map(|lane| lane.suite.clone());
        let suites = BTreeSet::from_iter(self.places.iter().filter(|place| place.tests.contains_key(test)).map(suite));
        let may_have_it =
            |place: &TestedOn| place.lane.is_none() || suites.contains(&None) || suites.contains(&suite(place));
        self.places.iter().filter(|place| !place.is_replaced && may_have_it(place)).collect()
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
