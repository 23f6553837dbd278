//! Many changes, on any number of lanes, as a few things to say.

use super::group::{self, Subject};
use crate::model::text::{count, shorten};
use crate::model::{Cause, Change, Finding, Judgement, Kind, Lane, RunId, Square, TestId, statement};
use std::collections::{BTreeMap, BTreeSet};

/// One test's change on one lane.
#[derive(Debug, Clone)]
pub struct Item<'a> {
    pub test: TestId,
    pub name: &'a str,
    pub lane: &'a Lane,
    pub kind: Kind,
    pub cause: Option<Cause>,
    pub signature: &'a str,
    pub sentence: &'a str,
    pub excerpt: &'a str,
    pub square: Option<&'a Square>,
    pub runs: Vec<RunId>,
}

impl<'a> Item<'a> {
    /// The changes that are `wanted`, from every lane.
    pub fn all(judgements: &'a [Judgement], wanted: impl Fn(&Change) -> bool) -> Vec<Self> {
        let changes = judgements
            .iter()
            .flat_map(|judgement| judgement.verdict.changes.iter().map(move |change| (judgement, change)));
        changes
            .filter(|(_, change)| wanted(change))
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
            lane: &judgement.lane,
            kind: change.kind,
            cause: change.cause(),
            signature: evidence.map_or("", |evidence| &evidence.signature),
            sentence: evidence.map_or("", |evidence| &evidence.sentence),
            excerpt: evidence.map_or("", |evidence| &evidence.excerpt),
            square: evidence.and_then(|evidence| evidence.square.as_ref()),
            runs,
        }
    }

    pub fn of_finding(finding: &'a Finding) -> Self {
        Self {
            test: finding.test,
            name: &finding.name,
            lane: &finding.lane,
            kind: finding.kind,
            cause: Some(finding.cause),
            signature: &finding.signature,
            sentence: &finding.sentence,
            excerpt: &finding.excerpt,
            square: finding.square.as_ref(),
            runs: vec![finding.first_bad.0],
        }
    }
}

/// Tests that changed in one way, for one cause.
#[derive(Debug)]
pub struct Topic<'a> {
    subject: Subject,
    pub tests: BTreeMap<&'a str, TestId>,
    pub lanes: BTreeSet<&'a Lane>,
    /// The member with the most to show.
    pub sample: Item<'a>,
}

/// ggml's `[EXP] inf mismatch: SYCL0=inf CPU=2.3` is "inf mismatch" on every backend.
fn gist(line: &str) -> &str {
    match line.strip_prefix('[').and_then(|rest| rest.split_once("] ")) {
        Some((_, diagnostic)) => diagnostic.split([':', '(']).next().unwrap_or(diagnostic).trim(),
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
            (_, Some(Cause::Machine)) | (Kind::Loosened | Kind::Drift, _) => item.sentence.to_owned(),
            _ => gist(item.signature).to_owned(),
        };
        let keys: Vec<String> = items.iter().map(key).collect();
        let tests: Vec<(&str, &str)> = items.iter().zip(&keys).map(|(item, key)| (item.name, key.as_str())).collect();
        for group in group::groups(&tests, if cause == Some(Cause::Machine) { 0 } else { 8 }) {
            let members = || group.members.iter().map(|at| &items[*at]);
            let sample = members().find(|item| !item.excerpt.is_empty()).unwrap_or(&items[group.members[0]]).clone();
            let (tests, lanes) =
                (members().map(|item| (item.name, item.test)).collect(), members().map(|item| item.lane).collect());
            topics.push(Topic { subject: group.subject, tests, lanes, sample });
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

/// `subject` is "This PR" or the like.
pub fn sections<'a>(judgements: &'a [Judgement], subject: &str) -> Sections<'a> {
    let found = |wanted: &dyn Fn(&Change) -> bool| topics(Item::all(judgements, wanted));
    let blocking = |cause: Cause| found(&|change| change.blocks() && change.cause() == Some(cause));
    let subject = subject.replacen("This", "this", 1);
    let open = [
        (format!("Caused by {subject}"), blocking(Cause::Code)),
        (format!("Caused by {subject} and the environment together"), blocking(Cause::Both)),
        ("Caused by the new environment".to_owned(), blocking(Cause::Environment)),
        ("No longer expected".to_owned(), blocking(Cause::Expectation)),
        ("Cause unknown".to_owned(), blocking(Cause::Unknown)),
        ("Waiting for a retest".to_owned(), found(&Change::awaits_retest)),
    ];
    let excused = |cause: Cause| {
        found(&|change| {
            change.kind <= Kind::NewFlaky
                && !change.blocks()
                && !change.awaits_retest()
                && change.cause() == Some(cause)
        })
    };
    let of_kind = |kind: Kind| found(&|change| change.kind == kind);
    let folded = [
        (format!("Caused by the environment, not by {subject}"), excused(Cause::Environment)),
        ("Expectation lapsed".to_owned(), excused(Cause::Expectation)),
        ("Down to the machine".to_owned(), excused(Cause::Machine)),
        ("Flaky".to_owned(), excused(Cause::Flaky)),
        ("Lost coverage".to_owned(), of_kind(Kind::Lost)),
        ("Marked XFAIL".to_owned(), of_kind(Kind::Marked)),
        ("Limits loosened".to_owned(), of_kind(Kind::Loosened)),
        ("Drifting towards the limit".to_owned(), of_kind(Kind::Drift)),
        ("Fixed".to_owned(), of_kind(Kind::Fixed)),
    ];
    Sections { open: open.into(), folded: folded.into() }
}

impl<'a> Topic<'a> {
    /// All the items as one topic, whatever their messages.
    pub fn whole(items: &[Item<'a>]) -> Option<Self> {
        let mut sample = items.iter().find(|item| !item.excerpt.is_empty()).or(items.first())?.clone();
        if items.iter().any(|item| gist(item.signature) != gist(sample.signature)) {
            (sample.signature, sample.excerpt) = ("", "");
        }
        let names: Vec<&str> = items.iter().map(|item| item.name).collect();
        let lanes = items.iter().map(|item| item.lane).collect();
        Some(Self {
            subject: group::subject(&names),
            tests: items.iter().map(|item| (item.name, item.test)).collect(),
            lanes,
            sample,
        })
    }

    /// "14 XPASS under Matrix/", "EXP with type=f16: inf mismatch". `quote` gets all untrusted text.
    pub fn headline(&self, quote: &dyn Fn(&str) -> String) -> String {
        let many = match self.sample.kind {
            Kind::NewFail => format!("{} FAIL", self.tests.len()),
            Kind::NewXpass => format!("{} XPASS", self.tests.len()),
            _ => count(self.tests.len(), "test"),
        };
        let xpass = if self.sample.kind == Kind::NewXpass { "XPASS of " } else { "" };
        let what = match &self.subject {
            Subject::One(name) => format!("{xpass}{}", quote(name)),
            Subject::Family { name, shared } if shared.is_empty() => format!("{many} in {}", quote(name)),
            Subject::Family { name, shared } => format!("{xpass}{} with {}", quote(name), quote(&shared.join(","))),
            Subject::Under(prefix) => format!("{many} under {}", quote(prefix)),
            Subject::Mixed => many,
        };
        let exact = Some(statement(self.sample.excerpt)).filter(|line| self.tests.len() == 1 && !line.is_empty());
        match gist(exact.unwrap_or(self.sample.signature)) {
            stated if stated.is_empty() || (self.sample.cause == Some(Cause::Machine) && self.tests.len() > 1) => what,
            stated => format!("{what}: {}", quote(&shorten(stated, 160))),
        }
    }

    /// "on arc-a750 only", "on 5 of 7 lanes". `all` are the lanes that could have shown it.
    pub fn whereabouts(&self, all: &[&Lane], quote: &dyn Fn(&str) -> String) -> String {
        let suite = &self.sample.lane.suite;
        let witnesses =
            all.iter().filter(|lane| lane.suite == *suite).chain(&self.lanes).collect::<BTreeSet<_>>().len();
        let several_suites = all.iter().any(|lane| lane.suite != *suite);
        let name = |lane: &&Lane| quote(&if several_suites { lane.to_string() } else { lane.place() });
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
        self.tests.len() > 1
    }
}
