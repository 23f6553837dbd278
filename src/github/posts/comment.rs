//! A PR's comment, which is also its check's summary and the Markdown of a local diff.

use super::parts::{bullets, expectations, grid, square, table, topic_list};
use super::{Links, fitted};
use crate::github::markdown::{code, fence, prose};
use crate::judge::grid::grids;
use crate::judge::pull::Pull;
use crate::judge::topic::{Item, Sections, Topic, sections};
use crate::model::text::count;
use crate::model::{Change, Conclusion, EnvironmentChange, Judgement, Kind, Lane};
use askama::Template;
use std::collections::BTreeSet;

/// What surrounds the verdicts.
#[derive(Default)]
pub struct Extras<'a> {
    /// "This PR", "This run".
    pub subject: &'a str,
    /// Plain sentences on the runs that have been asked for.
    pub requests: Vec<String>,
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

pub fn comment(pull: &Pull<'_>, extras: &Extras<'_>) -> askama::Result<String> {
    let Sections { open, folded } = sections(pull.judgements, extras.subject);
    let all: Vec<&Lane> = pull.judgements.iter().map(|judgement| &judgement.lane).collect();
    let section = |(title, found): &(String, Vec<Topic<'_>>), room: usize| {
        let mut blocks = vec![topic_list(found, &all, &extras.links, room)];
        blocks.extend(found.iter().find_map(|topic| topic.sample.square).map(|cells| square(cells, &extras.links)));
        let tests: BTreeSet<_> = found.iter().flat_map(|topic| topic.tests.keys()).collect();
        (!found.is_empty()).then(|| Section { title: format!("{title} ({})", tests.len()), blocks })
    };
    fitted(|room| {
        let mut folds: Vec<Section> = folded.iter().filter_map(|each| section(each, room)).collect();
        folds.extend(still_failing(pull.judgements, room));
        folds.extend(messages(open.iter().flat_map(|(_, found)| found), room));
        folds.extend(expectations(&Item::all(pull.judgements, Change::blocks), room).map(|entries| Section {
            title: "To accept a failure".to_owned(),
            blocks: vec![
                "Add this to `.github/kernelwatch.toml`, with an `issue` and an `expires` date:".to_owned(),
                entries,
            ],
        }));
        Comment {
            glyph: pull.conclusion().map_or("…", Conclusion::glyph),
            answer: pull.answer(extras.subject),
            sections: open.iter().filter_map(|each| section(each, room.min(8))).collect(),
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
        let Judgement { lane, run, verdict, tally, .. } = judgement;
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
        let changes =
            verdict.problems.first().map_or(tally.to_string(), |problem| format!("{}; {tally}", prose(problem)));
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

fn notes(pull: &Pull<'_>, extras: &Extras<'_>, room: usize) -> String {
    let incidents = pull.judgements.iter().flat_map(|judgement| {
        judgement.verdict.incidents.iter().map(|incident| {
            let runner =
                incident.runner.as_deref().map(|runner| format!(", runner {}", code(runner))).unwrap_or_default();
            let first = incident
                .first_victim
                .map(|test| format!(", starting with {}", code(judgement.name(test))))
                .unwrap_or_default();
            let (lane, victims) = (code(&judgement.lane.to_string()), count(incident.victims, "test"));
            format!("Machine incident on {lane}{runner}: {}. It took {victims}{first}.", prose(&incident.reason))
        })
    });
    let added = pull.added_expectations().into_iter().map(|entry| format!("New expectation: {}", code(entry)));
    let said: BTreeSet<&String> = pull.judgements.iter().flat_map(|judgement| &judgement.verdict.notes).collect();
    let notes: Vec<String> =
        incidents.chain(added).chain(extras.requests.iter().chain(said).map(|note| prose(note))).collect();
    let total = notes.len();
    bullets(notes, total, room)
}

fn still_failing(judgements: &[Judgement], room: usize) -> Option<Section> {
    let items = Item::all(judgements, |change| change.kind == Kind::StillFailing);
    let names: BTreeSet<&str> = items.iter().map(|item| item.name).collect();
    // Only the first of a lane's are named, so the count is at least its own.
    let total = judgements.iter().map(|judgement| judgement.tally.of(Kind::StillFailing)).fold(names.len(), usize::max);
    let mut blocks = vec![bullets(names.iter().map(|name| code(name)), total, room)];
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
