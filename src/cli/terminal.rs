//! Text for a terminal. anstream drops the colour where there is none.

use crate::model::text::{one_line, shorten};
use crate::model::{Conclusion, EnvironmentChange, Judgement, Kind, Square, Status};
use crate::report::published::sentences;
use crate::report::topic::{Item, topics};
use crate::runner::console::Inert;
use anstyle::{AnsiColor, Style};
use std::io::{self, BufWriter, Write};

pub fn stdout() -> impl Write {
    Inert::text(BufWriter::new(anstream::stdout()))
}

pub fn stderr() -> impl Write {
    Inert::text(anstream::stderr())
}

pub const BOLD: Style = Style::new().bold();
pub const DIM: Style = Style::new().dimmed();
const RED: Style = AnsiColor::Red.on_default().bold();
const YELLOW: Style = AnsiColor::Yellow.on_default();
const GREEN: Style = AnsiColor::Green.on_default();

pub fn status_style(status: Status) -> Style {
    match status {
        Status::Pass => GREEN,
        Status::Fail | Status::Error | Status::Timeout => RED,
        Status::Xpass | Status::Flaky => YELLOW,
        Status::Skip | Status::Xfail => DIM,
    }
}

fn kind_style(kind: Kind) -> Style {
    match kind {
        Kind::NewFail | Kind::NewXpass | Kind::Slower => RED,
        Kind::NewFlaky | Kind::MaybeSlower | Kind::Lost | Kind::Marked | Kind::Loosened | Kind::Drift => YELLOW,
        Kind::Fixed | Kind::Faster => GREEN,
        Kind::MaybeFaster | Kind::Renamed | Kind::StillFailing | Kind::Added => DIM,
    }
}

pub fn conclusion(conclusion: Conclusion) -> String {
    let style = match conclusion {
        Conclusion::Success => GREEN,
        Conclusion::Incomplete => YELLOW,
        Conclusion::Failure => RED,
    };
    format!("{style}{} {conclusion}{style:#}", conclusion.glyph())
}

/// Why a run is incomplete, and what else its reader should know.
pub fn remarks(out: &mut impl Write, problems: &[String], notes: &[String]) -> io::Result<()> {
    problems.iter().try_for_each(|problem| writeln!(out, "{YELLOW}incomplete:{YELLOW:#} {}", one_line(problem)))?;
    notes.iter().try_for_each(|note| writeln!(out, "{DIM}note:{DIM:#} {}", one_line(note)))
}

/// One lane's changes, grouped by cause.
pub fn judgement(out: &mut impl Write, judgement: &Judgement) -> io::Result<()> {
    const LISTED: usize = 20;
    let verdict = &judgement.verdict;
    if !verdict.environment_changes.is_empty() {
        writeln!(out, "environment: {}", one_line(&EnvironmentChange::list(&verdict.environment_changes)))?;
    }
    let found = topics(Item::all(std::slice::from_ref(judgement), |change| change.kind.is_eventful()));
    for (at, topic) in found.iter().enumerate() {
        let (sample, style) = (&topic.sample, kind_style(topic.sample.kind));
        writeln!(
            out,
            "{style}{:12}{style:#} {}",
            sample.kind.label(),
            topic.headline(&|text| one_line(&shorten(text, 300)))
        )?;
        for name in topic.tests.keys().take(if topic.needs_list() { LISTED } else { 0 }) {
            writeln!(out, "{:14} {}", "", one_line(name))?;
        }
        if topic.tests.len() > LISTED {
            writeln!(out, "{:14} and {} more; --json lists all", "", topic.tests.len() - LISTED)?;
        }
        // One explanation serves a row of topics.
        if sample.reason.is_some() && found.get(at + 1).is_none_or(|next| next.sample.reason != sample.reason) {
            let cause = sample.cause.map(|cause| format!("cause: {cause}. ")).unwrap_or_default();
            writeln!(out, "{:12} {DIM}{cause}{}{DIM:#}", "", one_line(&sample.sentence()))?;
            sample.square.into_iter().try_for_each(|cells| square(out, cells))?;
        }
    }
    remarks(out, &sentences(&verdict.problems), &sentences(&verdict.notes))?;
    writeln!(out, "{}: {}", conclusion(verdict.conclusion), judgement.gist())
}

fn square(out: &mut impl Write, square: &Square) -> io::Result<()> {
    let (old, new) = (one_line(&square.old_environment), one_line(&square.new_environment));
    let width = old.chars().count().max(7);
    writeln!(out, "{:22} {old:width$}  {new}", "")?;
    [("old code", &square.old_code), ("new code", &square.new_code)].iter().try_for_each(|(name, cells)| {
        let [left, right] = cells.map(|cell| {
            cell.map_or("not run".to_owned(), |(_, status)| {
                status.map_or("absent".to_owned(), |status| status.to_string())
            })
        });
        writeln!(out, "{:12} {name:9} {left:width$}  {right}", "")
    })
}
