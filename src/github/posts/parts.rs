//! Pieces that comments and issues share.

use super::Links;
use crate::github::markdown::FENCE_BYTES;
use crate::github::markdown::{cell, code, fence, prose};
use crate::mend::accept::telling_words;
use crate::model::text::count;
use crate::model::{Cause, Kind, Lane, RunId, Square, Status, Tests};
use crate::report::grid::Grid;
use crate::report::topic::{Item, Topic, topics};
use std::collections::HashSet;

pub fn table(header: &[String], rows: impl IntoIterator<Item = Vec<String>>) -> String {
    let line =
        |cells: &[String]| format!("| {} |", cells.iter().map(|text| cell(text)).collect::<Vec<String>>().join(" | "));
    let rule = format!("|{}", "---|".repeat(header.len()));
    [line(header), rule].into_iter().chain(rows.into_iter().map(|row| line(&row))).collect::<Vec<String>>().join("\n")
}

/// A list of at most `room` of `total` items.
pub fn bullets(items: impl IntoIterator<Item = String>, total: usize, room: usize) -> String {
    let mut lines: Vec<String> = items.into_iter().take(room).map(|item| format!("- {item}")).collect();
    if total > lines.len() {
        lines.push(format!("- and {} more", total - lines.len()));
    }
    lines.join("\n")
}

/// A list of topics, each with its evidence, and with its tests where the headline does not name them.
pub fn topic_list(found: &[Topic<'_>], lanes: &[&Lane], links: &Links, room: usize) -> String {
    let entry = |topic: &Topic<'_>| {
        let mut entry = match lanes {
            [only] if !only.is_named() => format!("{}.", topic.headline(&code)),
            _ => format!("{}, {}.", topic.headline(&code), topic.whereabouts(lanes, &code)),
        };
        if topic.sample.reason.is_some() {
            entry += &format!(" {}{}", prose(&topic.sample.sentence()), links.runs(&topic.sample.cited()));
        }
        if topic.needs_list() {
            let names = bullets(topic.tests.keys().map(|name| code(name)), topic.test_count(), room);
            entry += &format!("\n  {}", names.replace('\n', "\n  "));
        }
        entry
    };
    let (shown, others) = found.split_at(room.min(found.len()));
    let tests_of = |topics: &[Topic<'_>]| {
        HashSet::<_>::from_iter(
            topics.iter().flat_map(|topic| topic.ids.iter().map(|id| (topic.sample.lane.suite.clone(), *id))),
        )
        .len()
    };
    let more = (!others.is_empty()).then(|| match tests_of(found) - tests_of(shown) {
        0 => format!("{} of these tests", count(others.len(), "more result")),
        tests => count(tests, "more test"),
    });
    let entries = shown.iter().map(entry).chain(more.map(|more| format!("and {more}")));
    Vec::from_iter(entries.map(|entry| format!("- {entry}"))).join("\n")
}

/// Old and new code on the old and new environment, with what has not been run named.
pub fn square(square: &Square, links: &Links) -> String {
    let shown = |cell: &Option<(RunId, Option<Status>)>| match cell {
        Some((run, status)) => links.to_run(&status.map_or("absent".to_owned(), |status| status.to_string()), *run),
        None => "**not run**".to_owned(),
    };
    let row = |name: &str, cells: &[Option<(RunId, Option<Status>)>; 2]| {
        vec![name.to_owned(), shown(&cells[0]), shown(&cells[1])]
    };
    let header = [String::new(), code(&square.old_environment), code(&square.new_environment)];
    table(&header, [row("old code", &square.old_code), row("new code", &square.new_code)])
}

pub fn grid(grid: &Grid<'_>, room: usize) -> String {
    let header: Vec<String> = std::iter::once(code(&grid.family))
        .chain(grid.lanes.iter().take(room).map(|lane| code(&lane.short_name())))
        .collect();
    let shown = |status: &Option<Status>| match status {
        Some(status) if status.is_failing() => format!("**{status}**"),
        Some(status) => status.to_string(),
        None => "absent".to_owned(),
    };
    table(
        &header,
        grid.rows
            .iter()
            .take(room)
            .map(|(dtype, cells)| std::iter::once(code(dtype)).chain(cells.iter().take(room).map(shown)).collect()),
    )
}

/// An entry for the settings, with the blank line after it.
pub fn expect_entry(test: &str, lane: Option<&Lane>, message: Option<&str>) -> String {
    let mut fields = vec![("tests", Tests::setting_for(test))];
    fields.extend(lane.filter(|lane| lane.is_named()).map(|lane| ("lanes", lane.to_string().into())));
    fields.extend(message.map(|words| ("message", words.into())));
    let fields: String = fields.into_iter().map(|(key, value)| format!("{key} = {value}\n")).collect();
    format!("[[expect]]\n{fields}\n")
}

/// Entries to paste into the settings, for the first few new failures.
pub fn expectations(items: &[Item<'_>], room: usize) -> Option<String> {
    let known_cause =
        |item: &&Item<'_>| item.kind == Kind::NewFail && !matches!(item.cause, Some(Cause::Machine | Cause::Flaky));
    let failures: Vec<Item<'_>> = items.iter().filter(known_cause).cloned().collect();
    let mut text = String::new();
    'topics: for topic in topics(failures.clone()) {
        let message = if topic.test_count() == 1 { telling_words(topic.sample.excerpt) } else { None };
        for item in failures
            .iter()
            .filter(|item| topic.tests.contains_key(item.name) && topic.lanes.contains(item.lane))
            .take(room)
        {
            let message = if item.signature == topic.sample.signature { message.as_deref() } else { None };
            let entry = expect_entry(item.name, Some(item.lane), message);
            if text.len() + entry.len() > 1900 && !text.is_empty() {
                break 'topics;
            } else if entry.len() > 1900 {
                break;
            }
            // A test can have a finding in each of its lane's environments.
            if !text.contains(&entry) {
                text += &entry;
            }
        }
    }
    (!text.is_empty()).then(|| fence(text.trim(), "toml"))
}

/// A fenced script with as many of `commands` as fit. One that is cut could do something else, so none is.
pub fn script(mut lines: Vec<String>, commands: impl IntoIterator<Item = String>) -> String {
    for command in commands {
        let fits = lines.iter().map(|line| line.len() + 1).sum::<usize>() + command.len() < FENCE_BYTES;
        lines.extend((fits && !lines.contains(&command)).then_some(command));
    }
    fence(&lines.join("\n"), "sh")
}
