//! pytest's console output: the progress lines of `-v`, the tracebacks and the summary.

mod grammar;
mod progress;
mod session;
#[cfg(test)]
mod tests;
mod tracebacks;

pub use grammar::failure;

use crate::formats::Fault;
use crate::formats::crash::blame_earlier_run;
use crate::formats::lines::LineReader;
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
    AFTER_TESTS = r"^(?:RERUNS|PASSES|XFAILURES|XPASSES|warnings summary.*|slowest .*durations|tests coverage)$";
    TOTALS = r"^(?:=+ )?((?:\d+ [a-z ]+(?:, )?)+|no tests ran) in [\d.,]+s(?: \([\d:]+\))?(?: =+)?$";
}

/// `pytest.exit` with a return code is announced after the totals.
const EXIT: &str = " _pytest.outcomes.Exit: ";

pub fn opens(line: &str) -> bool {
    line.starts_with('=')
        && (line.contains("= test session starts =")
            || line.contains("= short test summary info =")
            || FIRST_OF_QUIET.is_match(line))
}

#[derive(Default)]
enum Section {
    #[default]
    Ended,
    Progress(Box<Progress>),
    /// With the captured output, where a test can print anything.
    Tracebacks,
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
        self.fatal_error = None;
        match std::mem::replace(&mut self.section, section) {
            Section::Progress(mut progress) => progress.end_test(&mut self.session, report),
            Section::Ended => {
                blame_earlier_run(report)?;
                self.session = Session::after(report);
                Ok(())
            }
            Section::Tracebacks | Section::Summary | Section::Other => Ok(()),
        }
    }

    fn section_titled(&self, title: &str, line: &str) -> Option<Section> {
        match (title, &self.section) {
            ("short test summary info" | "rerun test summary info", _) => Some(Section::Summary),
            (_, Section::Ended) => FIRST_OF_QUIET.is_match(line).then_some(Section::Tracebacks),
            ("FAILURES" | "ERRORS", _) => Some(Section::Tracebacks),
            // Tests print such rules too.
            (_, Section::Progress(_) | Section::Tracebacks) => AFTER_TESTS.is_match(title).then_some(Section::Other),
            (_, Section::Summary | Section::Other) => Some(Section::Other),
        }
    }

    fn section_line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        match &mut self.section {
            Section::Ended => return Ok(()),
            Section::Progress(progress) => return progress.line(line, &mut self.session, report),
            Section::Tracebacks => self.session.tracebacks.line(line),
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
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let is_running = !self.is_between_runs();
        if let Some(start) = line.ends_with('=').then(|| SESSION_STARTS.find(line)).flatten() {
            self.section_line(line[..start.start()].trim_end(), report)?;
            self.finish(report)?;
            self.enter(Section::Progress(Box::default()), report)
        } else if let Some(totals) = TOTALS.captures(line)
            && is_running
        {
            self.enter(Section::Ended, report)?;
            self.session.check_totals(&totals[1], report)?;
            std::mem::take(&mut self.session).end(report)
        } else if let Some(section) = RULE.captures(line).and_then(|rule| self.section_titled(&rule[1], line)) {
            self.enter(section, report)
        } else if line.starts_with("!!!") && line.ends_with("!!!") && (is_running || line.contains(EXIT)) {
            report.problem(format!("pytest stopped early: {}", line.trim_matches(['!', ' '])));
            Ok(())
        } else {
            self.section_line(line, report)
        }
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let place = match std::mem::take(&mut self.section) {
            Section::Ended => return Ok(()),
            Section::Progress(progress) => progress.stop(&mut self.session, report)?,
            Section::Tracebacks | Section::Summary | Section::Other => {
                Unfinished { output: self.fatal_error.take().unwrap_or_default().finish(), ..Unfinished::default() }
            }
        };
        report.problem("the log is cut short, or pytest crashed: its last line, with the totals, is missing");
        report.unfinished = Some(place);
        std::mem::take(&mut self.session).end(report)
    }

    fn is_between_runs(&self) -> bool {
        matches!(self.section, Section::Ended)
    }
}
