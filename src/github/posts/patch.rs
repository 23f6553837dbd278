//! The bot's own PRs, and what it answers when it opens none.

pub use super::background::mend_command;
use super::background::tracked_at;
use super::parts::bullets;
use crate::github::markdown::{code, fence, prose};
use crate::mend::{Fate, Mark};
use crate::model::text::count;
use crate::model::{Post, PostKind};
use jiff::civil::Date;

const ROOM: usize = 100;
pub const TURN_ON: &str =
    "For a PR, set `open_prs = true` in `.github/kernelwatch.toml`, and let the App write contents.";

fn line(mark: &Mark) -> String {
    let place = match mark.file.as_ref().zip(mark.line) {
        Some((file, line)) => code(&format!("{file}:{line}")),
        None => Vec::from_iter(mark.tests.iter().take(5).map(|test| code(test))).join(", "),
    };
    let fate =
        if mark.fate == Fate::Removed { String::new() } else { format!(". It is {}.", prose(&mark.fate.to_string())) };
    format!("{place}{}{fate}", tracked_at(&mark.trackers))
}

fn is_kept(mark: &&Mark) -> bool {
    matches!(mark.fate, Fate::Kept(_))
}

pub fn list<'a>(marks: impl Iterator<Item = &'a Mark>) -> String {
    let lines = Vec::from_iter(marks.map(line));
    bullets(lines.clone(), lines.len(), ROOM)
}

/// It has no closing keyword: the issue closes when runs show the fix.
pub fn mend(marks: &[Mark], issue: u64) -> Post {
    let (kept, edited): (Vec<&Mark>, Vec<&Mark>) = marks.iter().partition(is_kept);
    let title = format!("Mend {}", count(edited.len(), "outdated XFAIL mark"));
    let mut body = format!(
        "For #{issue}. These tests pass wherever the marks were meant to hold, so their trackers may be done too.\n\n{}",
        list(edited.into_iter())
    );
    if !kept.is_empty() {
        body += &format!("\n\n#### Left as they are\n\n{}", list(kept.into_iter()));
    }
    Post { issue: Some(issue), ..Post::new(PostKind::Pull, title, body) }
}

pub fn entries(entries: &[String]) -> String {
    let mut bytes = 0;
    let fitting = entries.iter().take_while(|entry| {
        bytes += entry.len() + 1;
        bytes < crate::github::markdown::FENCE_BYTES
    });
    let fitting = Vec::from_iter(fitting.map(String::as_str));
    let more = entries.len().checked_sub(fitting.len() + 1).map(|more| format!("\n\nAnd {} more.", more + 1));
    fence(&fitting.join("\n"), "toml") + &more.unwrap_or_default()
}

pub fn accept(added: &[String], issue: u64, expires: Date) -> Post {
    let title = format!("Expect {} until {expires}", count(added.len(), "failure"));
    let body =
        format!("For #{issue}, which stays open. After that day the failures count again.\n\n{}", entries(added));
    Post { issue: Some(issue), ..Post::new(PostKind::Pull, title, body) }
}
