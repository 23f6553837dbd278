//! The part of a session in which tests run: which have started, how they ended, and what was printed meanwhile.

use super::grammar::{self, Outcome, Word};
use super::session::{LogSection, Session};
use crate::formats::Fault;
use crate::formats::crash::last_words;
use crate::formats::lines::Speaker;
use crate::model::text::Excerpt;
use crate::model::{Report, Unfinished};
use std::collections::HashSet;

/// Each xdist worker runs one test at a time.
const RUNNING_AT_ONCE: usize = 4096;

patterns! {
    COLLECTED = r"^(?:collecting \.\.\. )?collected \d+ item|^Running \d+ items in this shard";
    XDIST = r"^(?:scheduling tests via |\[gw\d+\] )";
    NODE_DOWN = r"^\[(gw\d+)\] node down: ";
    /// Without `-v`, a letter for each test.
    LETTERS = r"^(?:\S+\.py(?: |$))?(?:[.sxX]|[FERu,]+(?:$|[.sxX ]))*(?: *\[ *\d+%\])?";
    /// A frame in Python's dump of the stack.
    IN_TEARDOWN = r"in pytest_runtest_teardown\b";
}

/// The test whose id was printed last. Its teardown lasts until the next one starts.
struct Current {
    id: String,
    outcome: Option<Outcome>,
    /// What it printed before that, where output is not captured.
    printed: String,
}

#[derive(Default)]
pub struct Progress {
    /// The session's header is over.
    has_begun: bool,
    current: Option<Current>,
    running_in_parallel: HashSet<String>,
    /// A worker that has crashed. Its test's outcome comes next.
    crashed_worker: Option<String>,
    /// Since the last outcome, not since the id: a line of standard error can overtake the unfinished line of the id.
    output: Excerpt,
}

impl Progress {
    pub fn line(&mut self, line: &str, session: &mut Session, report: &mut Report) -> Result<(), Fault> {
        session.is_parallel |= XDIST.is_match(line);
        if let Some((id, rest)) = grammar::started(line) {
            self.end_test(session, report)?;
            self.has_begun = true;
            if !session.is_parallel {
                self.current = Some(Current { id: id.to_owned(), outcome: None, printed: String::new() });
            } else if self.running_in_parallel.len() < RUNNING_AT_ONCE {
                self.running_in_parallel.insert(id.to_owned());
            }
            self.text(rest, session);
        } else if let Some((outcome, id, _)) = line.starts_with("[gw").then(|| grammar::outcome_first(line)).flatten() {
            // Another worker's output can follow on the line.
            let length = if self.running_in_parallel.contains(id) { id.len() } else { grammar::name_length(id) };
            self.worker_outcome(outcome, &id[..length], session, report)?;
            self.text(id[length..].trim_start(), session);
        } else if let Some(down) = NODE_DOWN.captures(line) {
            self.crashed_worker = Some(down[1].to_owned());
            self.output = Excerpt::default();
            session.crashes.worker_died();
        } else if COLLECTED.is_match(line) || line.starts_with("scheduling tests via ") {
            self.has_begun = true;
        } else if self.has_begun || last_words::status(line).is_some() {
            self.has_begun = true;
            self.text(line, session);
        }
        Ok(())
    }

    fn text(&mut self, text: &str, session: &mut Session) {
        let is_verbose = self.current.is_some();
        let awaiting = self.current.as_mut().filter(|test| test.outcome.is_none_or(|outcome| !outcome.is_certain));
        let said = match awaiting.and_then(|test| Some((test, grammar::outcome(text)?))) {
            // Of words that the test may have printed itself, the last is pytest's.
            Some((test, (outcome, rest))) => {
                test.outcome = Some(outcome);
                test.printed += &self.output.finish();
                rest
            }
            None if is_verbose => text,
            None => without_letters(text),
        };
        if !said.is_empty() {
            self.output.push_line(said);
            if !is_verbose {
                session.crashes.text(said);
            }
        }
    }

    fn worker_outcome(
        &mut self,
        outcome: Outcome,
        id: &str,
        session: &mut Session,
        report: &mut Report,
    ) -> Result<(), Fault> {
        if !outcome.word.is_of_subtest() {
            self.running_in_parallel.remove(id);
        }
        let crash = self.crashed_worker.take();
        let crash = if outcome.word == Word::Failed { crash } else { None };
        let message = crash.map(|worker| format!("worker '{worker}' crashed while running '{id}'"));
        session.crashes.test_ended();
        self.output = Excerpt::default();
        session.record(LogSection::Progress, outcome, id, &message.unwrap_or_default(), report)
    }

    pub fn speaker(&self) -> Speaker {
        let only_running =
            if self.running_in_parallel.len() == 1 { self.running_in_parallel.iter().next() } else { None };
        self.current.as_ref().map(|test| &test.id).or(only_running).cloned().map_or(Speaker::Harness, Speaker::Named)
    }

    pub fn end_test(&mut self, session: &mut Session, report: &mut Report) -> Result<(), Fault> {
        match self.current.take() {
            Some(Current { id, outcome: Some(outcome), printed }) => {
                session.record(LogSection::Progress, outcome, &id, "", report)?;
                session.add_output(&id, &printed, report)
            }
            _ => Ok(()),
        }
    }

    /// Where the session was when its log stopped.
    pub fn stop(mut self, session: &mut Session, report: &mut Report) -> Result<Unfinished, Fault> {
        let output = self.output.finish();
        let is_running = |test: &mut Current| {
            test.outcome.is_none_or(|outcome| outcome.word.is_of_subtest() || outcome.word == Word::Rerun)
                || IN_TEARDOWN.is_match(&output)
        };
        let running = self.current.take_if(is_running).map(|test| test.id);
        self.end_test(session, report)?;
        let is_alone = self.running_in_parallel.len() == 1;
        let test = running.or(if is_alone { self.running_in_parallel.into_iter().next() } else { None });
        Ok(Unfinished { device: None, test, output })
    }
}

fn without_letters(text: &str) -> &str {
    let letters = LETTERS.find(text).map_or("", |letters| letters.as_str());
    let rest = &text[letters.len()..];
    // A word of the output can start with one of the letters.
    if rest.is_empty() || letters.contains('.') { rest } else { text }
}
