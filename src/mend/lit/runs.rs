//! Each lit suite of each run, with the features that it had.

use super::expression::{is_among, parse};
use super::script::Script;
use crate::mend::checkout::{Checkout, Version};
use crate::mend::condition::Condition;
use crate::mend::features::{Fact, Features};
use crate::mend::mark::Kept;
use crate::mend::proof::TestedOn;
use crate::mend::source::{LIT_LOCAL, Source};
use crate::model::Status;
use std::collections::{BTreeMap, BTreeSet};

pub type Scripts<'a> = BTreeMap<&'a str, Script<'a>>;

patterns! {
    CHANGES_FEATURES = r"available_features\s*(?:\.(?:add|remove|discard|clear|\w*update)\b|[-+|&]?=[^=])";
    GATED = r"^Test (?:(?<lacks>requires the following unavailable)|does not support the following) features[^:]*: (?<list>.*)";
}

pub struct TestResult {
    pub status: Status,
    /// What lit said of the features for which it skipped the test.
    gates: Vec<Fact>,
    /// `LIT_XFAIL` or `--xfail` names the test.
    pub is_listed: bool,
}

/// By the path of the test's file.
type Results<'a> = BTreeMap<&'a str, Vec<TestResult>>;

/// One configuration of a project's tests: a suite, or a folder of it that has features of its own.
pub struct SuiteRun<'a> {
    /// The index of its place in the proof.
    pub place: usize,
    pub results: Results<'a>,
    pub features: Features,
    /// Some test with no mark was expected to fail, so a list that we were not told of may name any.
    has_unseen_list: bool,
}

fn gates(message: &str) -> Vec<Fact> {
    let Some(found) = GATED.captures(message) else { return Vec::new() };
    found["list"].split(',').filter_map(|item| Some((parse(item.trim())?, found.name("lacks").is_none()))).collect()
}

/// The nearest `lit.local.cfg` that changes a file's features, or that was not read.
fn own_configuration(path: &str, checkout: &Checkout<'_>) -> Option<String> {
    let may_change = |configuration: &String| {
        let bytes = checkout.sources.files.get(configuration);
        bytes.is_none_or(|bytes| CHANGES_FEATURES.is_match(&String::from_utf8_lossy(bytes)))
    };
    checkout.listing.above(path, &LIT_LOCAL).into_iter().rfind(may_change)
}

/// `windows` and `system-linux`, by the system that was recorded.
fn by_system(place: &TestedOn, feature: &str) -> Option<bool> {
    let os = place.environment.get("os")?.to_lowercase();
    match feature.to_lowercase().trim_start_matches("system-") {
        "windows" => Some(os.contains("windows")),
        "darwin" => Some(os.contains("darwin") || os.contains("mac")),
        "linux" => Some(!["windows", "darwin", "mac", "bsd"].iter().any(|other| os.contains(other))),
        _ => None,
    }
}

/// What a run tells of the features that marks use or that any run lists.
fn shown(place: &TestedOn, all: &[TestedOn], scripts: &Scripts<'_>) -> BTreeMap<String, bool> {
    let conditions = scripts.values().flat_map(|script| {
        script.items.iter().flatten().map(|item| &item.condition).chain(&script.required).chain(&script.unsupported)
    });
    let (own, is_whole_list) = place.features();
    let comparable = all.iter().map(TestedOn::features).filter(|(_, is_whole)| *is_whole == is_whole_list);
    let listed_anywhere = BTreeSet::from_iter(comparable.flat_map(|(listed, _)| listed));
    let value = |feature: &str| match is_among(feature, &own) {
        Some(true) => Some(true),
        Some(false) if !own.is_empty() && (is_whole_list || listed_anywhere.contains(feature)) => Some(false),
        _ => by_system(place, feature),
    };
    let all_listed = all.iter().flat_map(|other| other.features().0);
    let features = BTreeSet::from_iter(conditions.flat_map(Condition::features).chain(all_listed));
    features.into_iter().filter_map(|feature| Some((feature.to_owned(), value(feature)?))).collect()
}

impl<'a> SuiteRun<'a> {
    /// Those of one place. One that has no results still has a run, for what it tells of its features.
    pub fn all_of(place: usize, checkout: &Checkout<'a>, scripts: &Scripts<'a>) -> Vec<Self> {
        let tested_on = &checkout.proof.places[place];
        let mut suites: BTreeMap<(&str, Option<String>), Results<'a>> = BTreeMap::new();
        let mut unsure = BTreeSet::new();
        for (test, status) in &tested_on.tests {
            let Some(Source::Lit { suite, path: listed }) = Source::of(test) else { continue };
            let files = checkout.listing.files_of(test);
            for (path, _) in files.iter().filter_map(|path| scripts.get_key_value(path.as_str())) {
                let gates = tested_on.reasons.get(test).map(|message| gates(message)).unwrap_or_default();
                let result = TestResult { status: *status, gates, is_listed: tested_on.lit.lists(listed) };
                suites
                    .entry((suite, own_configuration(path, checkout)))
                    .or_default()
                    .entry(path)
                    .or_default()
                    .push(result);
                unsure.extend((files.len() > 1).then_some(*path));
            }
        }
        let (of_suite, of_folder) = (shown(tested_on, &checkout.proof.places, scripts), BTreeMap::new());
        let run = |results: Results<'a>, shown: &BTreeMap<String, bool>| {
            let mut run = Self { place, results, features: Features::default(), has_unseen_list: false };
            let (facts, has_unseen_list) = run.facts(checkout, scripts, &unsure);
            (run.features, run.has_unseen_list) = (Features::infer(tested_on, shown, &facts), has_unseen_list);
            run
        };
        if suites.is_empty() {
            return vec![run(BTreeMap::new(), &of_suite)];
        }
        suites
            .into_iter()
            .map(|((_, own), results)| run(results, if own.is_some() { &of_folder } else { &of_suite }))
            .collect()
    }

    /// The facts by how far they can be trusted, and whether a list that we do not know was at work.
    fn facts(
        &self,
        checkout: &Checkout<'_>,
        scripts: &Scripts<'_>,
        unsure: &BTreeSet<&str>,
    ) -> (Vec<BTreeSet<Fact>>, bool) {
        let hides_xfail = checkout.proof.places[self.place].hides_xfail;
        let ([mut plain, mut xfails, mut xpasses], mut has_unseen_list) = (<[BTreeSet<Fact>; 3]>::default(), false);
        for (path, results) in self.results.iter().filter(|(path, _)| !unsure.contains(*path)) {
            let older;
            let script = match checkout.version_tested(self.place, path) {
                Version::Same => &scripts[path],
                Version::Other(bytes) => {
                    older = Script::read(bytes);
                    &older
                }
                Version::Unknown => continue,
            };
            for TestResult { status, gates, is_listed } in results {
                plain.extend(gates.iter().cloned());
                // lit gives up on some tests before it has looked at their directives.
                if !matches!(status, Status::Skip | Status::Error) {
                    plain.extend(script.required.iter().map(|condition| (condition.clone(), true)));
                    plain.extend(script.unsupported.iter().map(|condition| (condition.clone(), false)));
                }
                let Some(condition) = script.condition() else { continue };
                match status {
                    Status::Xfail | Status::Xpass if *is_listed => {}
                    Status::Xfail | Status::Xpass if script.marks.is_empty() => has_unseen_list = true,
                    Status::Xfail => _ = xfails.insert((condition, true)),
                    Status::Xpass => _ = xpasses.insert((condition, true)),
                    Status::Pass if hides_xfail => {}
                    Status::Pass | Status::Fail => _ = plain.insert((condition, false)),
                    Status::Flaky | Status::Timeout | Status::Error | Status::Skip => {}
                }
            }
        }
        (if has_unseen_list { vec![plain, xfails] } else { vec![plain, xfails, xpasses] }, has_unseen_list)
    }

    /// Why an XPASS may be the work of a list, and not of the test's marks.
    pub fn doubt(&self, result: &TestResult, place: &TestedOn) -> Option<Kept> {
        match (result.is_listed, self.has_unseen_list) {
            (true, _) => Some(Kept::InLitXfail(place.name.clone())),
            (false, true) => Some(Kept::UnseenList(place.name.clone())),
            (false, false) => None,
        }
    }
}
