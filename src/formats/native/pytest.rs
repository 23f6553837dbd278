//! pytest's console output: the `-rA` summary, and the progress lines of `-v`.

use super::{add, amend};
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::{Case, Report, Status};

patterns! {
    RULE = r"^=+ (.+) =+$";
    OUTCOME = r"^(?:\[gw\d+\] (?:\[ *\d+%\] )?)?(PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED|RERUN|SUBFAIL\w*(?:\(.*?\)|\[.*?\])?) (?:at (?:setup|teardown) of )?([^\s\[]+(?:\.py|::).*)$";
    PROGRESS = r"^(\S+\.py::.+?) (PASSED|FAILED|ERROR|XFAIL|XPASS|SKIPPED|RERUN)(?: \(.*\))?(?: +\[[ \d/%]+\])?$";
    TOTALS = r"^(?:=+ )?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.,]+s(?: \([\d:]+\))?(?: =+)?$";
}

pub fn opens(line: &str) -> bool {
    line.starts_with('=') && (line.contains("= test session starts =") || line.contains("= short test summary info ="))
}

/// What pytest's message for a failed test says it really was.
pub fn failure(message: &str) -> Option<Status> {
    let message = message.strip_prefix("Failed: ").map_or((false, message), |rest| (true, rest));
    match message {
        (_, text) if text.starts_with("[XPASS(") || text.starts_with("Unexpected success") => Some(Status::Xpass),
        (true, text) if text.starts_with("Timeout >") || text.starts_with("Timeout (>") => Some(Status::Timeout),
        (false, text) if text.starts_with("worker 'gw") => Some(Status::Error),
        _ => None,
    }
}

/// A node id and the message after it. A parameter can hold the separator too.
fn split(text: &str) -> (&str, &str) {
    let outside_brackets = |(at, _): &(usize, &str)| !text[..*at].contains('[') || text[..*at].ends_with(']');
    text.match_indices(" - ").find(outside_brackets).map_or((text, ""), |(at, _)| (&text[..at], &text[at + 3..]))
}

#[derive(Default, PartialEq)]
enum Section {
    #[default]
    Ended,
    Progress,
    /// Tracebacks and captured output, where a test can print anything.
    Details,
    Summary,
}

#[derive(Default)]
pub struct Console {
    section: Section,
    /// The row of this session's first case.
    first_row: usize,
    red_lines: [usize; 2],
    rerun: std::collections::HashSet<String>,
}

impl Console {
    fn outcome(&mut self, word: &str, id: &str, message: &str, report: &mut Report) -> Result<(), Fault> {
        let status = match word {
            "RERUN" => {
                self.rerun.insert(id.to_owned());
                return Ok(());
            }
            "PASSED" => Status::Pass,
            "SKIPPED" => Status::Skip,
            "XFAIL" => Status::Xfail,
            "XPASS" => Status::Xpass,
            "ERROR" => Status::Error,
            _ => failure(message).unwrap_or(Status::Fail),
        };
        let failed = word == "FAILED" || word.starts_with("SUBFAIL");
        self.red_lines[usize::from(self.section == Section::Summary)] += usize::from(failed || word == "ERROR");
        let Some(row) = report.cases(None)?.find(id).filter(|row| *row >= self.first_row) else {
            return add(report, None, Case::new(id, status).with_message(message)).map(drop);
        };
        // A test that fails and then errs in teardown is a failure.
        amend(report, None, row, |case| {
            if failed || (case.status != Status::Fail && status.severity() >= case.status.severity()) {
                (case.status, case.detail.message) = (status, message.to_owned());
            }
        })
    }

    fn totals(&mut self, totals: &str, report: &mut Report) -> Result<(), Fault> {
        let counts = || {
            totals
                .split(", ")
                .filter_map(|part| part.split_once(' '))
                .filter_map(|(n, word)| Some((n.parse::<usize>().ok()?, word)))
        };
        let count = |words: &[&str]| {
            counts().filter(|(_, word)| words.contains(word)).fold(0_usize, |sum, (n, _)| sum.saturating_add(n))
        };
        let (red, named) = (count(&["failed", "error", "errors"]), self.red_lines[0].max(self.red_lines[1]));
        if red > named {
            report.problem(format!("pytest counts {red} failed, but the log names {named}; run it with -rA"));
        }
        report.filtered |= count(&["deselected"]) > 0;
        if count(&["passed", "xfailed", "xpassed"])
            > report.counts().matching(|status| !matches!(status, Status::Fail | Status::Skip))
        {
            report.failures_only = true;
            report.note("this pytest log does not name every test; run it with -rA");
        }
        for id in std::mem::take(&mut self.rerun) {
            if let Some(row) = report.cases(None)?.find(&id) {
                amend(report, None, row, |case| {
                    case.status = if case.status == Status::Pass { Status::Flaky } else { case.status }
                })?;
            }
        }
        *self = Self { first_row: report.len(), ..Self::default() };
        Ok(())
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if let Some(totals) = TOTALS.captures(line).filter(|_| self.section != Section::Ended) {
            return self.totals(&totals[1], report);
        }
        if let Some(rule) = RULE.captures(line) {
            self.section = match &rule[1] {
                "test session starts" => {
                    self.finish(report)?;
                    Section::Progress
                }
                "short test summary info" | "rerun test summary info" => Section::Summary,
                _ if self.section == Section::Ended => Section::Ended,
                _ => Section::Details,
            };
        } else if line.starts_with("!!!") && line.ends_with("!!!") && self.section != Section::Ended {
            report.problem(format!("pytest stopped early: {}", line.trim_matches(['!', ' '])));
        } else if let Some(found) =
            OUTCOME.captures(line).filter(|_| self.section == Section::Summary || line.starts_with("[gw"))
        {
            let (id, message) = split(&found[2]);
            self.outcome(&found[1], id, message, report)?;
        } else if let Some(found) = PROGRESS.captures(line).filter(|_| self.section == Section::Progress) {
            self.outcome(&found[2], &found[1], "", report)?;
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.section != Section::Ended {
            report.problem("the log is cut short, or pytest crashed: its last line, with the totals, is missing");
        }
        Ok(())
    }
}
