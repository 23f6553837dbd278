//! pytest's console output: the progress lines of `-v`, the tracebacks and the summary.

mod crashes;
mod grammar;
mod progress;
mod session;
mod sugar;
#[cfg(test)]
mod tests;
mod tracebacks;

pub use grammar::{WORKER_CRASHED, failure, gave_up, only_counts_subtests};
pub use tracebacks::heading;

use crate::formats::Fault;
use crate::formats::crash::{blame_earlier_run, last_words};
use crate::formats::lines::{LineReader, Speaker};
use crate::model::text::Excerpt;
use crate::model::{Report, Unfinished};
use progress::Progress;
use session::{LogSection, Session};

patterns! {
    RULE = r"^=+ (.+) =+$";
    /// A session can start on the line that a crashed one left open.
    SESSION_STARTS = r"=+ test session starts =+$";
    /// With `-q` there is no header.
    FIRST_OF_QUIET = r"^={20,} (?:FAILURES|ERRORS) ={20,}$";
    QUIET_PROGRESS = r"^[.sxXFER]+ +\[ *\d+%\]$";
    AFTER_TESTS = r"^(?:RERUNS|XFAILURES|warnings summary.*|slowest .*durations|tests coverage)$";
    TOTALS = r"^(?:=+ )?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.,]+s(?: \([\d:]+\))?(?: =+)?$";
}

/// `pytest.exit` with a return code is announced after the totals.
const EXIT: &str = " _pytest.outcomes.Exit: ";

/// With `-q`, xdist's first line.
const WORKERS_START: &str = "bringing up nodes...";

fn starts_quiet_session(line: &str) -> bool {
    line == WORKERS_START || (line.ends_with("%]") && QUIET_PROGRESS.is_match(line))
}

pub fn opens(line: &str) -> bool {
    let is_title = || {
        line.contains("= test session starts =")
            || line.contains("= short test summary info =")
            || FIRST_OF_QUIET.is_match(line)
    };
    (line.starts_with('=') && is_title()) || starts_quiet_session(line) || sugar::opens(line)
}

#[derive(Default)]
enum Section {
    #[default]
    Ended,
    Progress(Box<Progress>),
    /// With the captured output, where a test can print anything.
    Tracebacks,
    /// The captured output of the tests that passed.
    Passes,
    /// pytest-sugar prints each traceback amid the progress.
    Sugar {
        names_tests: bool,
    },
    /// pytest-sugar's totals so far, which have a line each.
    SugarTotals(Vec<String>),
    Summary,
    Other,
}

#[derive(Default)]
pub struct Console {
    section: Section,
    session: Session,
    /// Python's dump, if pytest died while it wrote its report.
    fatal_error: Option<Excerpt>,
}

impl Console {
    fn enter(&mut self, section: Section, report: &mut Report) -> Result<(), Fault> {
        self.session.tracebacks.end();
        self.session.tracebacks.is_in_passes = matches!(section, Section::Passes);
        self.fatal_error = None;
        match std::mem::replace(&mut self.section, section) {
            Section::Progress(mut progress) => progress.end_test(&mut self.session, report),
            Section::Ended => {
                blame_earlier_run(report)?;
                self.session = Session::after(report);
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn section_titled(&self, title: &str, line: &str) -> Option<Section> {
        match (title, &self.section) {
            ("short test summary info" | "rerun test summary info", _) => Some(Section::Summary),
            (_, Section::Ended) => FIRST_OF_QUIET.is_match(line).then_some(Section::Tracebacks),
            ("FAILURES" | "ERRORS", _) => Some(Section::Tracebacks),
            ("PASSES" | "XPASSES", _) => Some(Section::Passes),
            (_, Section::Summary | Section::Other) => Some(Section::Other),
            // Tests print such rules too.
            _ => AFTER_TESTS.is_match(title).then_some(Section::Other),
        }
    }

    fn section_line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        match &mut self.section {
            Section::Ended | Section::SugarTotals(_) => return Ok(()),
            Section::Progress(progress) => return progress.line(line, &mut self.session, report),
            Section::Tracebacks | Section::Passes => self.session.tracebacks.line(line),
            Section::Sugar { .. } => return self.sugar_line(line, report),
            Section::Summary => {
                if let Some((outcome, id, message)) = grammar::outcome_first(line) {
                    self.session.record(LogSection::Summary, outcome, id, message, report)?;
                }
            }
            Section::Other => {}
        }
        if line.starts_with("Fatal Python error") {
            self.fatal_error = Some(Excerpt::default());
        }
        self.fatal_error.iter_mut().for_each(|dump| dump.push_line(line));
        Ok(())
    }

    fn sugar_line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let mut text = line;
        if line.starts_with("collecting ... collected ") {
            self.section = Section::Sugar { names_tests: true };
        }
        if let Some(sugar::Progress { id, outcomes, rest }) = sugar::progress(line) {
            self.session.tracebacks.end();
            (self.fatal_error, text) = (None, rest);
            if let Some(id) = id {
                self.section = Section::Sugar { names_tests: true };
                outcomes
                    .into_iter()
                    .try_for_each(|outcome| self.session.record(LogSection::Progress, outcome, &id, "", report))?;
            }
        }
        self.session.tracebacks.line(text);
        if self.session.tracebacks.speaker().is_none() {
            self.session.crashes.text(text);
            if self.fatal_error.is_some() || (!text.is_empty() && last_words::status(text).is_some()) {
                self.fatal_error.get_or_insert_default().push_line(text);
            }
        }
        Ok(())
    }

    /// Takes a line of an xdist worker, wherever it has landed.
    fn worker_line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        match grammar::outcome_first(line) {
            _ if matches!(self.section, Section::Progress(_)) => self.section_line(line, report),
            Some((outcome, id, _)) => {
                self.session.record(LogSection::Progress, outcome, &id[..grammar::name_length(id)], "", report)
            }
            None => Ok(()),
        }
    }

    fn end_session(&mut self, totals: &str, report: &mut Report) -> Result<(), Fault> {
        self.enter(Section::Ended, report)?;
        self.session.check_totals(totals, report)?;
        std::mem::take(&mut self.session).end(report)
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if let Section::SugarTotals(totals) = &mut self.section {
            if line.starts_with("   ") {
                totals.extend(sugar::count(line).map(str::to_owned));
                totals.truncate(20);
                return Ok(());
            }
            self.finish(report)?;
        }
        let is_running = !self.is_between_runs();
        if let Some(start) = line.ends_with('=').then(|| SESSION_STARTS.find(line)).flatten() {
            self.section_line(line[..start.start()].trim_end(), report)?;
            self.finish(report)?;
            self.enter(Section::Progress(Box::default()), report)
        } else if sugar::opens(line) {
            self.finish(report)?;
            self.enter(Section::Sugar { names_tests: false }, report)?;
            self.session.is_sugared = true;
            Ok(())
        } else if !is_running && starts_quiet_session(line) {
            self.enter(Section::Progress(Box::default()), report)
        } else if let Some(totals) = TOTALS.captures(line)
            && is_running
        {
            self.end_session(&totals[1], report)
        } else if sugar::starts_totals(line) && self.session.is_sugared {
            self.enter(Section::SugarTotals(Vec::new()), report)
        } else if let Some(problem) = gave_up(line) {
            report.problem(problem);
            self.session.tracebacks.end();
            Ok(())
        } else if let Some(section) = RULE.captures(line).and_then(|rule| self.section_titled(&rule[1], line)) {
            self.enter(section, report)
        } else if line.starts_with("!!!") && line.ends_with("!!!") && (is_running || line.contains(EXIT)) {
            report.problem(format!("pytest stopped early: {}", line.trim_matches(['!', ' '])));
            Ok(())
        } else if let Some((before, from_worker)) = grammar::split_worker_line(line)
            && (self.session.is_parallel || matches!(self.section, Section::Progress(_)))
        {
            if !before.is_empty() {
                self.section_line(before, report)?;
            }
            self.worker_line(from_worker, report)
        } else {
            self.section_line(line, report)
        }
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let place = match std::mem::take(&mut self.section) {
            Section::Ended => return Ok(()),
            Section::SugarTotals(totals) if !totals.is_empty() => {
                self.session.check_totals(&totals.join(", "), report)?;
                return std::mem::take(&mut self.session).end(report);
            }
            Section::Progress(progress) => progress.stop(&mut self.session, report)?,
            _ => Unfinished { output: self.fatal_error.take().unwrap_or_default().finish(), ..Unfinished::default() },
        };
        report.problem("the log is cut short, or pytest crashed: its last line, with the totals, is missing");
        report.unfinished = Some(place);
        std::mem::take(&mut self.session).end(report)
    }

    fn is_between_runs(&self) -> bool {
        matches!(self.section, Section::Ended | Section::SugarTotals(_))
    }

    fn speaker(&self) -> Speaker {
        self.session.tracebacks.speaker().unwrap_or_else(|| match &self.section {
            Section::Progress(progress) => progress.speaker(),
            Section::Sugar { names_tests } => Speaker::next_case_if(*names_tests),
            Section::Summary | Section::Other => Speaker::Nested,
            Section::Ended | Section::SugarTotals(_) | Section::Tracebacks | Section::Passes => Speaker::Harness,
        })
    }
}
