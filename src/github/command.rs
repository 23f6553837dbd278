//! Commands in a comment.

use crate::model::text::shorten;
use jiff::civil::Date;
use pulldown_cmark::{Event, Options, Parser, Tag};
use serde::{Deserialize, Serialize};

/// The lines of a comment that are its author's own words: not quoted, not code, not HTML.
fn own_lines(comment: &str) -> impl Iterator<Item = &str> {
    let mut depth = 0_usize;
    let paragraphs = Parser::new_ext(comment, Options::empty()).into_offset_iter().filter_map(move |(event, range)| {
        let starts_line = comment[..range.start].rsplit('\n').next().is_some_and(|before| before.trim().is_empty());
        match event {
            Event::Start(Tag::Paragraph) => {}
            Event::Start(_) => depth += 1,
            Event::End(pulldown_cmark::TagEnd::Paragraph) => {}
            Event::End(_) => depth -= 1,
            Event::Text(text) if depth == 0 && text.starts_with('/') && starts_line => {
                return comment[range.start..].lines().next();
            }
            _ => {}
        }
        None
    });
    paragraphs.map(str::trim)
}

#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum Command {
    Help,
    Retest {
        /// Runs the PR's base instead of the PR.
        base: bool,
        /// Patterns. With none, the lanes that are not green.
        lanes: Vec<String>,
    },
    Bisect {
        /// Patterns. With none, one lane that is not green.
        lanes: Vec<String>,
    },
    OnIssue(IssueCommand),
}

/// What is to be done about one of the bot's issues.
#[derive(Debug, Clone, Copy, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "kebab-case")]
pub enum IssueCommand {
    Mend,
    Accept { until: Option<Date> },
    Link(u64),
    Quarantine { until: Option<Date> },
    Unquarantine,
}

impl Command {
    pub const RETEST: Self = Self::Retest { base: false, lanes: Vec::new() };
}

pub const HELP: &str = "\
| Command | What it does |
|---|---|
| `/retest` | Runs the failing and incomplete lanes again. On one of kernelwatch's issues, runs its lanes again on trunk. |
| `/retest all` | Runs every lane again |
| `/retest h100 arc-*` | Runs the lanes that match again |
| `/retest base` | Runs the PR's base on the failing lanes, or on those named after it, to tell the code from the environment |
| `/bisect` | Starts one job that searches trunk for the commit that brought the failures. A lane can be named after it. |
| `/kernelwatch mend` | On an issue of XPASSes, opens a PR that removes the outdated marks |
| `/kernelwatch accept until 2027-06-01` | On an issue, opens a PR that expects its failures until that day; without a date, for 90 days. On one of slower benchmarks, takes the new speed as normal. |
| `/kernelwatch quarantine until 2027-06-01` | On an issue, stops its failures from blocking PRs at once, for up to 90 days; without a date, for 14 |
| `/kernelwatch unquarantine` | Lifts that |
| `/kernelwatch link #12` | Moves an issue's findings to that open issue |
| `/kernelwatch help` | Shows this |

A command starts a line, and needs write access.";

/// The first few commands in a comment.
pub fn commands(comment: &str) -> Vec<Command> {
    let mut found: Vec<Command> = own_lines(comment).filter_map(parse).take(5).collect();
    found.dedup();
    found
}

fn on_issue(words: &[&str]) -> Option<IssueCommand> {
    let until = |rest: &[&str]| match rest {
        [] => Some(None),
        ["until", date] => date.trim_end_matches('.').parse().ok().map(Some),
        _ => None,
    };
    Some(match words {
        ["mend"] => IssueCommand::Mend,
        ["unquarantine"] | ["quarantine", "lift" | "off"] => IssueCommand::Unquarantine,
        ["accept", rest @ ..] => IssueCommand::Accept { until: until(rest)? },
        ["quarantine", rest @ ..] => IssueCommand::Quarantine { until: until(rest)? },
        ["link", number] => {
            IssueCommand::Link(number.trim_start_matches('#').trim_end_matches('.').parse::<u32>().ok()?.into())
        }
        _ => return None,
    })
}

fn parse(line: &str) -> Option<Command> {
    let words = line.split(|c: char| c.is_whitespace() || c == ',').map(|word| word.trim_matches('`'));
    let words: Vec<&str> = words.filter(|word| !word.is_empty()).take(60).collect();
    let rest = match &words[..] {
        ["/retest", rest @ ..] | ["/kernelwatch", "retest", rest @ ..] => rest,
        ["/bisect", rest @ ..] | ["/kernelwatch", "bisect", rest @ ..] => {
            return Some(Command::Bisect { lanes: rest.iter().map(|word| shorten(word, 200)).collect() });
        }
        ["/kernelwatch", rest @ ..] => return Some(on_issue(rest).map_or(Command::Help, Command::OnIssue)),
        _ => return None,
    };
    let lanes = rest
        .iter()
        .filter(|word| **word != "base")
        .map(|word| if *word == "all" { "*".to_owned() } else { shorten(word, 200) });
    Some(Command::Retest { base: rest.contains(&"base"), lanes: lanes.collect() })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_command_starts_a_line_of_the_authors_own() {
        for comment in ["/retest", "Looks flaky.\r\n/retest \r\n", "> /retest all\n\n/retest", "/retest\n/retest"] {
            assert_eq!(commands(comment), [Command::RETEST], "{comment:?}");
        }
        let quoted = [
            "> /retest",
            "> said\n/retest",
            "`/retest`",
            "```\n/retest\n```",
            "    /retest",
            "<!--\n/retest\n-->",
            "- /retest",
        ];
        for comment in quoted.into_iter().chain(["try /retest", "/retesting", "/retest-all", "`a\n/retest`", HELP]) {
            assert_eq!(commands(comment), [], "{comment:?}");
        }
    }

    #[test]
    fn lanes_keep_their_wildcards() {
        let retest = |base: bool, lanes: &[&str]| {
            [Command::Retest { base, lanes: lanes.iter().map(|lane| (*lane).to_owned()).collect() }]
        };
        assert_eq!(commands("/retest h100, *arc-* `mi300`"), retest(false, &["h100", "*arc-*", "mi300"]));
        assert_eq!(commands("/retest base all"), retest(true, &["*"]));
        assert_eq!(commands("/kernelwatch what"), [Command::Help]);
    }
}
