//! Verdicts' changes, grouped by cause, as the pages of a run and of a PR show them.

use super::site::{Named, Site, clipped};
use crate::model::TestId;
use crate::model::text::shorten;
use crate::model::{Cause, Judgement, Kind, Lane, RunId, Sha, SquareCell};
use crate::report::answer::Tested;
use crate::report::published::{PublishedSquare, sentences};
use crate::report::speed::worst_first;
use crate::report::topic::{Item, Topic, sections};
use askama::Template;
use schemars::JsonSchema;
use serde::Serialize;
use std::collections::BTreeMap;

const TOPICS: usize = 12;
const TESTS: usize = 10;

#[derive(Template, Serialize, JsonSchema)]
#[template(path = "parts/findings.html")]
pub struct Findings {
    #[serde(skip)]
    site: Site,
    sections: Vec<Section>,
    /// Why runs are incomplete, machine incidents, and other remarks.
    remarks: Vec<String>,
}

#[derive(Serialize, JsonSchema)]
struct Section {
    title: String,
    /// It blocks, or may.
    urgent: bool,
    /// The largest groups, of `group_count`.
    groups: Vec<Group>,
    group_count: usize,
}

#[derive(Serialize, JsonSchema)]
struct Group {
    headline: String,
    #[serde(skip)]
    html: String,
    suite: String,
    cause: Option<Cause>,
    evidence: String,
    /// The runs that the evidence rests on.
    runs: Vec<RunId>,
    #[serde(skip)]
    cited: Vec<(RunId, String)>,
    /// The trunk commit that is proved to have brought it.
    culprit: Option<Sha>,
    square: Option<PublishedSquare>,
    excerpt: String,
    /// The first, of `test_count`.
    tests: Vec<Named>,
    test_count: usize,
    /// For each of `tests`, a run that has its result.
    #[serde(skip)]
    shown_in: Vec<Option<RunId>>,
}

fn rows(square: &PublishedSquare) -> [(&'static str, [SquareCell; 2]); 2] {
    [("Old code", square.old_code), ("New code", square.new_code)]
}

fn code(text: &str) -> String {
    format!("<code>{}</code>", quick_xml::escape::escape(clipped(text)))
}

impl Group {
    fn of(topic: &Topic<'_>, judgements: &[Judgement]) -> Self {
        let lanes: Vec<&Lane> = judgements.iter().map(|judgement| &judgement.lane).collect();
        let said = |quote: &dyn Fn(&str) -> String| match lanes.len() {
            1 => topic.headline(quote),
            _ => format!("{}, {}", topic.headline(quote), topic.whereabouts(&lanes, quote)),
        };
        let sample = &topic.sample;
        let shown_in = |test: &TestId| {
            judgements.iter().filter(|each| topic.lanes.contains(&each.lane)).find_map(|each| {
                let change =
                    each.verdict.changes.iter().find(|change| change.test == *test && change.kind == sample.kind)?;
                change.after.map(|_| change.shown_in(each.run.id))
            })
        };
        Self {
            headline: said(&str::to_owned),
            html: said(&code),
            suite: sample.lane.suite.clone(),
            cause: sample.cause,
            evidence: shorten(&sample.sentence(), 1000),
            runs: sample.runs.iter().copied().take(6).collect(),
            cited: sample.cited(),
            culprit: sample.culprit.cloned(),
            square: sample.square.cloned().map(PublishedSquare::from),
            excerpt: sample.excerpt.to_owned(),
            tests: topic
                .tests
                .iter()
                .take(TESTS)
                .map(|(name, id)| Named { id: *id, name: (*name).to_owned() })
                .collect(),
            test_count: topic.tests.len(),
            shown_in: topic.tests.values().take(TESTS).map(shown_in).collect(),
        }
    }
}

impl Findings {
    pub fn new(site: Site, judgements: &[Judgement], tested: Tested) -> Self {
        let mut found = sections(judgements, tested);
        let speeds = |blocks: bool| {
            let items = Item::all(judgements, |change| change.kind.is_of_speed() && change.blocks() == blocks);
            Vec::from_iter(worst_first(items).into_iter().filter_map(|item| Topic::whole(&[item])))
        };
        found.open.push(("Slower".to_owned(), speeds(true)));
        found.folded.insert(0, ("Changes of speed that do not block".to_owned(), speeds(false)));
        let mut by_suite: BTreeMap<&str, Vec<Item<'_>>> = BTreeMap::new();
        for item in Item::all(judgements, |change| change.kind == Kind::StillFailing) {
            by_suite.entry(&item.lane.suite).or_default().push(item);
        }
        found.folded.push((
            "Already failing".to_owned(),
            by_suite.into_values().filter_map(|items| Topic::whole(&items)).collect(),
        ));
        let all = found
            .open
            .into_iter()
            .map(|section| (true, section))
            .chain(found.folded.into_iter().map(|section| (false, section)));
        let sections = all.filter(|(_, (_, topics))| !topics.is_empty()).map(|(urgent, (title, topics))| Section {
            title,
            urgent,
            groups: topics.iter().take(TOPICS).map(|topic| Group::of(topic, judgements)).collect(),
            group_count: topics.len(),
        });
        let mut remarks: Vec<String> = Vec::new();
        for judgement @ Judgement { lane, verdict, .. } in judgements {
            let on = if judgements.len() > 1 { format!(" on {lane}") } else { String::new() };
            remarks.extend(verdict.problems.iter().map(|problem| format!("Incomplete{on}: {problem}")));
            remarks.extend(verdict.incidents.iter().map(|incident| {
                let first = incident
                    .first_victim
                    .map(|test| format!(" The first was {}.", clipped(judgement.name(test))))
                    .unwrap_or_default();
                format!("Machine incident{on}: {incident}.{first}")
            }));
            remarks.extend(
                sentences(&verdict.notes).into_iter().filter(|note| !remarks.contains(note)).collect::<Vec<String>>(),
            );
        }
        remarks.truncate(50);
        Self { site, sections: sections.collect(), remarks }
    }
}
