//! Many changes, on any number of lanes, as a few things to say.

use super::answer::Tested;
use super::group::{self, Label};
use crate::model::distinct;
use crate::model::text::{count, shorten};
use crate::model::{Cause, Change, Finding, Judgement, Kind, Lane, Reason, RunId, Sha, Square, TestId, full_statement};
use std::collections::{BTreeMap, BTreeSet};

/// One test's change on one lane.
#[derive(Debug, Clone)]
pub struct Item<'a> {
    pub test: TestId,
    pub name: &'a str,
    /// The other tests that it stands for.
    pub unnamed: &'a [TestId],
    pub lane: &'a Lane,
    pub kind: Kind,
    pub cause: Option<Cause>,
    pub signature: &'a str,
    pub reason: Option<&'a Reason>,
    pub excerpt: &'a str,
    pub square: Option<&'a Square>,
    pub runs: Vec<RunId>,
    /// Those of `runs` that are trials.
    pub trials: &'a [RunId],
    pub culprit: Option<&'a Sha>,
}

impl<'a> Item<'a> {
    /// The changes that are `wanted`, from every lane.
    pub fn all(judgements: &'a [Judgement], wanted: impl Fn(&Change) -> bool) -> Vec<Self> {
        let changes = judgements
            .iter()
            .flat_map(|judgement| judgement.verdict.changes.iter().map(move |change| (judgement, change)));
        changes
            .filter(|(_, change)| wanted(change) && !change.is_echo())
            .map(|(judgement, change)| Self::of_change(judgement, change))
            .collect()
    }

    fn of_change(judgement: &'a Judgement, change: &'a Change) -> Self {
        let evidence = change.evidence.as_deref();
        let mut runs = evidence.map(|evidence| evidence.runs.clone()).unwrap_or_default();
        if !runs.contains(&judgement.run.id) {
            runs.push(judgement.run.id);
        }
        Self {
            test: change.test,
            name: judgement.name(change.test),
            unnamed: &[],
            lane: &judgement.lane,
            kind: change.kind,
            cause: change.cause(),
            signature: evidence.map_or("", |evidence| &evidence.signature),
            reason: evidence.map(|evidence| &evidence.reason),
            excerpt: evidence.map_or("", |evidence| &evidence.excerpt),
            square: evidence.and_then(|evidence| evidence.square.as_ref()),
            runs,
            trials: evidence.map_or(&[], |evidence| &evidence.trials),
            culprit: evidence.and_then(|evidence| evidence.culprit.as_ref()),
        }
    }

    fn tests(&self) -> impl Iterator<Item = TestId> {
        std::iter::once(self.test).chain(self.unnamed.iter().copied())
    }

    /// The first few of its runs, each with its name, such as "trial 12".
    pub fn cited(&self) -> Vec<(RunId, String)> {
        let noun = |run: &RunId| if self.trials.contains(run) { "trial" } else { "run" };
        self.runs.iter().take(6).map(|run| (*run, format!("{} {run}", noun(run)))).collect()
    }

    /// The reason in words; empty for a change that has none.
    pub fn sentence(&self) -> String {
        self.reason.map(Reason::to_string).unwrap_or_default()
    }

    /// What the test said. Without an excerpt the signature serves, but only if nothing in it is masked.
    fn words(&self) -> String {
        let brief = |line: &str| ggml_diagnosis(line).unwrap_or(line).to_owned();
        match self.excerpt {
            _ if self.kind == Kind::NewXpass => String::new(),
            "" => Some(brief(self.signature)).filter(|words| !words.contains('#')).unwrap_or_default(),
            excerpt => brief(&full_statement(excerpt)),
        }
    }

    pub fn of_finding(finding: &'a Finding) -> Self {
        Self {
            test: finding.test,
            name: &finding.name,
            unnamed: &finding.unnamed,
            lane: &finding.onset.lane,
            kind: finding.kind,
            cause: Some(finding.cause),
            signature: &finding.signature,
            reason: Some(&finding.reason),
            excerpt: &finding.excerpt,
            square: finding.square.as_ref(),
            runs: vec![finding.onset.first_bad.0],
            trials: &[],
            culprit: finding.culprit(),
        }
    }
}

/// Tests that changed in one way, for one cause.
#[derive(Debug)]
pub struct Topic<'a> {
    label: Label,
    pub tests: BTreeMap<&'a str, TestId>,
    /// Those too that have no name, in order.
    pub ids: Vec<TestId>,
    pub lanes: BTreeSet<&'a Lane>,
    /// The member with the most to show.
    pub sample: Item<'a>,
}

/// ggml's `[EXP] inf mismatch: SYCL0=inf CPU=2.3` is "inf mismatch" on every backend.
fn ggml_diagnosis(line: &str) -> Option<&str> {
    let (_, diagnostic) = line.strip_prefix('[')?.split_once("] ")?;
    diagnostic.split([':', '(']).next().map(str::trim)
}

/// The part of a signature that the members of a topic share.
fn theme(line: &str) -> &str {
    match ggml_diagnosis(line) {
        Some(diagnosis) => diagnosis,
        // Past its first numbers, a masked line is mostly masks.
        None if line.matches('#').count() > 3 => {
            let opening = &line[..line.match_indices('#').nth(2).map_or(line.len(), |(at, _)| at)];
            &opening[..[" at ", ": ", ", ", " ("]
                .iter()
                .filter_map(|mark| opening.rfind(mark))
                .max()
                .unwrap_or(opening.len())]
        }
        None => line,
    }
}

/// Ordered by kind and cause, and within those largest first.
pub fn topics(items: Vec<Item<'_>>) -> Vec<Topic<'_>> {
    let mut by_cause: BTreeMap<_, Vec<Item<'_>>> = BTreeMap::new();
    for item in items {
        by_cause.entry((item.kind, item.cause, &item.lane.suite)).or_default().push(item);
    }
    let mut topics = Vec::new();
    for ((kind, cause, _), items) in by_cause {
        // What an incident's victims print is beside the point; a changed number is its sentence.
        let key = |item: &'_ Item<'_>| match (kind, cause) {
            _ if kind.is_of_speed() => item.name.to_owned(),
            (_, Some(Cause::Machine)) | (Kind::Loosened | Kind::Drift, _) => item.sentence(),
            _ => theme(item.signature).to_owned(),
        };
        let keys: Vec<String> = items.iter().map(key).collect();
        let tests: Vec<(&str, &str)> = items.iter().zip(&keys).map(|(item, key)| (item.name, key.as_str())).collect();
        for group in group::groups(&tests, if cause == Some(Cause::Machine) { 0 } else { 8 }) {
            let members = || group.members.iter().map(|at| &items[*at]);
            let sample = members().find(|item| !item.excerpt.is_empty()).unwrap_or(&items[group.members[0]]).clone();
            let (tests, lanes) =
                (members().map(|item| (item.name, item.test)).collect(), members().map(|item| item.lane).collect());
            let ids = distinct(members().flat_map(Item::tests));
            let is_named = members().all(|item| item.unnamed.is_empty());
            topics.push(Topic { label: if is_named { group.label } else { Label::Mixed }, tests, ids, lanes, sample });
        }
    }
    topics
}

/// Topics under their titles. Some have none.
pub struct Sections<'a> {
    /// What blocks, or may.
    pub open: Vec<(String, Vec<Topic<'a>>)>,
    pub folded: Vec<(String, Vec<Topic<'a>>)>,
}

/// Sorts the changes of all lanes under titles, by their cause. Those of speed have a table instead.
pub fn sections<'a>(judgements: &'a [Judgement], tested: Tested) -> Sections<'a> {
    let found = |wanted: &dyn Fn(&Change) -> bool| {
        topics(Item::all(judgements, |change| wanted(change) && !change.kind.is_of_speed()))
    };
    let blocking = |cause: Cause| found(&|change| change.blocks() && change.cause() == Some(cause));
    let noun = tested.noun();
    let open = [
        (format!("Caused by this {noun}"), blocking(Cause::Code)),
        (format!("Caused by this {noun} and the environment together"), blocking(Cause::Both)),
        ("Caused by the new environment".to_owned(), blocking(Cause::Environment)),
        ("No longer expected".to_owned(), blocking(Cause::Expectation)),
        ("Cause unknown".to_owned(), blocking(Cause::Unknown)),
        ("Waiting for a retest".to_owned(), found(&Change::awaits_retest)),
    ];
    let excused = |cause: Cause| {
        found(&|change| {
            let is_told_elsewhere = change.blocks() || change.awaits_retest() || change.is_quarantined();
            change.kind.is_newly_red() && !is_told_elsewhere && change.cause() == Some(cause)
        })
    };
    let of_kind = |kind: Kind| found(&|change| change.kind == kind);
    let folded = [
        ("Quarantined".to_owned(), found(&Change::is_quarantined)),
        (format!("Caused by the environment, not by this {noun}"), excused(Cause::Environment)),
        ("Expectation lapsed".to_owned(), excused(Cause::Expectation)),
        ("Down to the machine".to_owned(), excused(Cause::Machine)),
        ("Flaky".to_owned(), excused(Cause::Flaky)),
        ("Lost coverage".to_owned(), of_kind(Kind::Lost)),
        ("Marked XFAIL".to_owned(), of_kind(Kind::Marked)),
        ("Limits loosened".to_owned(), of_kind(Kind::Loosened)),
        ("Drifting towards the limit".to_owned(), of_kind(Kind::Drift)),
        ("Fixed".to_owned(), of_kind(Kind::Fixed)),
        ("Renamed".to_owned(), of_kind(Kind::Renamed)),
    ];
    Sections { open: open.into(), folded: folded.into() }
}

impl<'a> Topic<'a> {
    /// All the items as one topic, whatever their messages.
    pub fn whole(items: &[Item<'a>]) -> Option<Self> {
        let mut sample = items.iter().find(|item| !item.excerpt.is_empty()).or(items.first())?.clone();
        if items.iter().any(|item| theme(item.signature) != theme(sample.signature)) {
            (sample.signature, sample.excerpt) = ("", "");
        }
        let names: Vec<&str> = items.iter().map(|item| item.name).collect();
        let lanes = items.iter().map(|item| item.lane).collect();
        Some(Self {
            label: group::label(&names),
            ids: distinct(items.iter().flat_map(Item::tests)),
            tests: items.iter().map(|item| (item.name, item.test)).collect(),
            lanes,
            sample,
        })
    }

    pub fn test_count(&self) -> usize {
        self.ids.len().max(self.tests.len())
    }

    /// "14 XPASS under Matrix/", "EXP with type=f16: inf mismatch". `quote` gets all untrusted text.
    pub fn headline(&self, quote: &dyn Fn(&str) -> String) -> String {
        let many = match self.sample.kind {
            Kind::NewFail => format!("{} FAIL", self.test_count()),
            Kind::NewXpass => format!("{} XPASS", self.test_count()),
            _ => count(self.test_count(), "test"),
        };
        let xpass = if self.sample.kind == Kind::NewXpass { "XPASS of " } else { "" };
        let what = match &self.label {
            Label::One(name) => format!("{xpass}{}", quote(name)),
            Label::Family { name, shared } if shared.is_empty() => format!("{many} in {}", quote(name)),
            Label::Family { name, shared } => format!("{xpass}{} with {}", quote(name), quote(&shared.join(","))),
            Label::Under(prefix) => format!("{many} under {}", quote(prefix)),
            Label::Mixed => many,
        };
        match self.sample.words() {
            stated if stated.is_empty() || (self.sample.cause == Some(Cause::Machine) && self.test_count() > 1) => what,
            stated => format!("{what}: {}", quote(&shorten(&stated, 160))),
        }
    }

    /// "on arc-a750 only", "on 5 of 7 lanes". `all` are the lanes that could have shown it.
    pub fn whereabouts(&self, all: &[&Lane], quote: &dyn Fn(&str) -> String) -> String {
        let suite = &self.sample.lane.suite;
        let witnesses =
            all.iter().filter(|lane| lane.suite == *suite).chain(&self.lanes).collect::<BTreeSet<_>>().len();
        let several_suites = all.iter().any(|lane| lane.suite != *suite);
        let name = |lane: &&Lane| quote(&if several_suites { lane.to_string() } else { lane.short_name() });
        match (self.lanes.len(), witnesses) {
            (shown @ ..=3, _) => {
                let names: Vec<String> = self.lanes.iter().map(name).collect();
                format!("on {}{}", names.join(" and "), if shown < witnesses { " only" } else { "" })
            }
            (shown, all) if shown == all => format!("on all {all} lanes"),
            (shown, all) => format!("on {shown} of {all} lanes"),
        }
    }

    /// Whether the headline leaves the tests' names unsaid.
    pub fn needs_list(&self) -> bool {
        self.test_count() > 1
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn headline(signature: &str, excerpt: &str) -> String {
        let lane = Lane::new("ops", "h100", "").unwrap();
        let item = |name| Item {
            test: TestId::at(0),
            name,
            unnamed: &[],
            lane: &lane,
            kind: Kind::NewFail,
            cause: Some(Cause::Code),
            signature,
            reason: None,
            excerpt,
            square: None,
            runs: Vec::new(),
            trials: &[],
            culprit: None,
        };
        Topic::whole(&[item("exp"), item("log")]).unwrap().headline(&str::to_owned)
    }

    #[test]
    fn a_headline_never_shows_a_mask() {
        assert_eq!(headline("max error # ulp", "max error 7 ulp"), "2 FAIL: max error 7 ulp");
        assert_eq!(headline("max error # ulp", ""), "2 FAIL");
        assert_eq!(headline("[EXP] inf mismatch: #=inf CPU=#", ""), "2 FAIL: inf mismatch");
    }
}
