//! A PR's comment, which is also its check's summary and the Markdown of a local diff.

use super::fit::fitted;
use super::parts::script;
use super::parts::{bullets, expectations, grid, square, table, topic_list};
use super::{Links, quarantine, speed};
use crate::github::markdown::{code, fence, prose};
use crate::judge::decide::pull::Pull;
use crate::model::text::count;
use crate::model::{Change, Conclusion, EnvironmentChange, Judgement, Kind, Lane, Note};
use crate::report::answer::{Tested, answer};
use crate::report::grid::grids;
use crate::report::reproduce::Setup;
use crate::report::topic::{Item, Sections, Topic, sections};
use askama::Template;
use std::collections::{BTreeMap, BTreeSet};

/// What surrounds the verdicts.
#[derive(Default)]
pub struct Extras {
    pub tested: Tested,
    /// Plain sentences on the runs that have been asked for.
    pub requests: Vec<String>,
    /// The issue of each lane that is broken on trunk, by its number.
    pub outage_issues: BTreeMap<Lane, u64>,
    /// The issues that track what fails already, by their numbers.
    pub trackers: BTreeSet<u64>,
    /// Markdown.
    pub footer: String,
    pub links: Links,
}

#[derive(Template)]
#[template(path = "posts/comment.md", escape = "none")]
struct Comment<'a> {
    glyph: &'a str,
    answer: String,
    sections: Vec<Section>,
    lanes: String,
    notes: String,
    folds: Vec<Section>,
    footer: &'a str,
}

struct Section {
    title: String,
    blocks: Vec<String>,
}

pub fn comment(pull: &Pull<'_>, extras: &Extras) -> askama::Result<String> {
    let Sections { open, folded } = sections(pull.judgements, extras.tested);
    let all: Vec<&Lane> = pull.judgements.iter().map(|judgement| &judgement.lane).collect();
    let section = |(title, found): &(String, Vec<Topic<'_>>), room: usize| {
        let mut blocks = vec![topic_list(found, &all, &extras.links, room)];
        blocks.extend(found.iter().find_map(|topic| topic.sample.square).map(|cells| square(cells, &extras.links)));
        let tests: BTreeSet<_> = found.iter().flat_map(|topic| topic.tests.keys()).collect();
        (!found.is_empty()).then(|| Section { title: format!("{title} ({})", tests.len()), blocks })
    };
    fitted(|room| {
        let mut folds: Vec<Section> = folded.iter().filter_map(|each| section(each, room)).collect();
        folds.extend(still_failing(pull.judgements, &extras.trackers, room));
        folds.extend(messages(open.iter().flat_map(|(_, found)| found), room));
        folds.extend(reproductions(pull.judgements, room));
        folds.extend(expectations(&Item::all(pull.judgements, Change::blocks), room).map(|entries| Section {
            title: "To accept a failure".to_owned(),
            blocks: vec![
                "Add this to `.github/kernelwatch.toml`, with an `issue` and an `expires` date:".to_owned(),
                entries,
            ],
        }));
        let speeds =
            Section { title: "Speed".to_owned(), blocks: speed::of_verdicts(pull.judgements, &extras.links, room) };
        let speeds = Some(speeds).filter(|section| !section.blocks.is_empty());
        Comment {
            glyph: pull.conclusion().map_or("…", Conclusion::glyph),
            answer: answer(pull, extras.tested),
            sections: open.iter().filter_map(|each| section(each, room.min(8))).chain(speeds).collect(),
            lanes: lanes(pull, &extras.links, room),
            notes: notes(pull, extras, room),
            folds,
            footer: &extras.footer,
        }
        .render()
    })
}

fn lanes(pull: &Pull<'_>, links: &Links, room: usize) -> String {
    let mut judgements: Vec<&Judgement> = pull.judgements.iter().collect();
    judgements.sort_by_key(|judgement| (std::cmp::Reverse(judgement.verdict.conclusion), &judgement.lane));
    let row = |judgement: &&Judgement| {
        let (Judgement { lane, run, verdict, .. }, gist) = (judgement, judgement.gist());
        let mut result = links.to_run(&format!("{} {}", verdict.conclusion.glyph(), verdict.conclusion), run.id);
        result += if pull.policy.is_advisory(lane) { " (advisory)" } else { "" };
        let sibling = pull.judgements.iter().find(|other| other.lane == *lane && other.run.id != run.id);
        let environment = match (verdict.baseline, &verdict.environment_changes[..], sibling) {
            (_, [], Some(other)) => prose(&run.environment.contrast(&other.run.environment)),
            (None, ..) => "no baseline".to_owned(),
            (_, [], None) if run.environment.0.is_empty() => "not recorded".to_owned(),
            (_, [], None) => "unchanged".to_owned(),
            (_, changes, _) => prose(&EnvironmentChange::list(changes)),
        };
        let changes = verdict
            .problems
            .first()
            .map_or(gist.to_string(), |problem| format!("{}; {gist}", prose(&problem.to_string())));
        vec![code(&lane.to_string()), result, changes, environment]
    };
    let waiting = if pull.overdue { "◐ never reported" } else { "… waiting" };
    let awaited = pull.awaited.iter().map(|lane| vec![code(lane), waiting.to_owned(), String::new(), String::new()]);
    let mut rows: Vec<Vec<String>> = judgements.iter().map(row).chain(awaited).collect();
    let hidden = rows.split_off(rows.len().min(room * 10)).len();
    if hidden > 0 {
        rows.push(vec![format!("and {hidden} more"), String::new(), String::new(), String::new()]);
    }
    table(&["Lane", "Result", "Changes", "Environment"].map(str::to_owned), rows)
}

fn notes(pull: &Pull<'_>, extras: &Extras, room: usize) -> String {
    let incidents = pull.judgements.iter().flat_map(|judgement| {
        judgement.verdict.incidents.iter().map(|incident| {
            let runner =
                incident.runner.as_deref().map(|runner| format!(", runner {}", code(runner))).unwrap_or_default();
            let first = incident
                .first_victim
                .map(|test| format!(", starting with {}", code(judgement.name(test))))
                .unwrap_or_default();
            let (lane, victims) = (code(&judgement.lane.to_string()), count(incident.victims, "test"));
            format!(
                "Machine incident on {lane}{runner}: {}. It took {victims}{first}.",
                prose(&incident.trigger.to_string())
            )
        })
    });
    let added = pull.added_expectations().into_iter().map(|entry| format!("New expectation: {}", code(entry)));
    let outages = pull.broken_on_trunk().map(|(lane, run)| {
        let issue = extras.outage_issues.get(lane).map(|number| format!(", #{number}")).unwrap_or_default();
        let (lane, run) = (code(&lane.to_string()), extras.links.to_run(&format!("run {run}"), run));
        format!("{lane} is broken on trunk too ({run}{issue}). It can give no verdict until trunk is mended.")
    });
    let remarks = pull.judgements.iter().flat_map(|judgement| &judgement.verdict.notes);
    let said: BTreeSet<String> = remarks
        .filter(|note| !matches!(note, Note::TrunkLacksCoverage(_) | Note::Quarantine { .. }))
        .map(Note::to_string)
        .collect();
    let quarantines = pull.quarantines().map(|(term, lane, tests)| quarantine::note(term, tests, &lane.to_string()));
    let notes: Vec<String> = quarantines
        .chain(outages)
        .chain(incidents)
        .chain(added)
        .chain(extras.requests.iter().chain(&said).map(|note| prose(note)))
        .collect();
    let total = notes.len();
    bullets(notes, total, room)
}

fn still_failing(judgements: &[Judgement], trackers: &BTreeSet<u64>, room: usize) -> Option<Section> {
    let items = Item::all(judgements, |change| change.kind == Kind::StillFailing);
    let names: BTreeSet<&str> = items.iter().map(|item| item.name).collect();
    // Only the first of a lane's are named, so the count is at least its own.
    let total = judgements.iter().map(|judgement| judgement.tally.of(Kind::StillFailing)).fold(names.len(), usize::max);
    let mut blocks = vec![bullets(names.iter().map(|name| code(name)), total, room)];
    let trackers = Vec::from_iter(trackers.iter().take(room).map(|number| format!("#{number}")));
    blocks.extend((!trackers.is_empty()).then(|| format!("Tracked in {}.", trackers.join(", "))));
    blocks.extend(grids(judgements).iter().take(room / 4).map(|each| grid(each, room)));
    (total > 0).then(|| Section { title: format!("Already failing ({total})"), blocks })
}

fn messages<'a>(found: impl Iterator<Item = &'a Topic<'a>>, room: usize) -> Option<Section> {
    // A headline already has the whole of a one-line message.
    let longer = found.map(|topic| &topic.sample).filter(|item| item.excerpt.contains('\n'));
    let blocks: Vec<String> =
        longer.take(room / 4).flat_map(|item| [code(item.name), fence(item.excerpt, "text")]).collect();
    (!blocks.is_empty()).then(|| Section { title: "Messages".to_owned(), blocks })
}

/// A command for each new failure, on the first lane that has it.
fn reproductions(judgements: &[Judgement], room: usize) -> Option<Section> {
    let (mut seen, mut blocks) = (BTreeSet::new(), Vec::new());
    for judgement in judgements.iter().filter(|judgement| judgement.lane.is_named()) {
        let Judgement { lane, run, verdict, .. } = judgement;
        let new = verdict.changes.iter().filter(|change| change.blocks() || change.awaits_retest());
        let new = Vec::from_iter(new.filter(|change| seen.insert((&lane.suite, change.test))).take(room));
        if blocks.len() >= room / 2 {
            continue;
        }
        let Some(first) = new.first() else { continue };
        let setup = Setup::of_run(lane, run, first.evidence.as_ref().and_then(|evidence| evidence.shard));
        blocks.push(script(setup.preparation(), new.iter().map(|change| setup.test(judgement.name(change.test)))));
    }
    (!blocks.is_empty()).then(|| Section { title: "To reproduce".to_owned(), blocks })
}
