//! The results of one pytest session. A test can be named several times: as it runs, per phase, and in the summary.

use super::crashes::Crashes;
use super::grammar::{Outcome, WORKER_CRASHED, Word, failure};
use super::tracebacks::{Tracebacks, heading};
use crate::formats::Fault;
use crate::formats::native::{add, amend};
use crate::model::{Case, Report, Status};
use std::collections::{BTreeMap, HashMap, HashSet};

#[derive(Clone, Copy, PartialEq)]
pub enum LogSection {
    Progress,
    Summary,
}

#[derive(Default)]
pub struct Session {
    pub tracebacks: Tracebacks,
    pub crashes: Crashes,
    pub is_parallel: bool,
    pub is_sugared: bool,
    first_row: usize,
    /// The rows of tests that an earlier session in the log had too.
    repeated: HashMap<String, usize>,
    /// The id of each failure and error, in the order of their tracebacks. A row has one for each failed subtest.
    red: BTreeMap<usize, (String, usize)>,
    red_in_progress: usize,
    red_in_summary: usize,
    /// A test can count several times, since its subtests and its teardown do.
    green_in_progress: usize,
    green_in_summary: usize,
    rerun: HashSet<String>,
    /// Some part of these failed as expected, so they need their marks even where pytest says XPASS too.
    xfailed: HashSet<String>,
}

impl Session {
    pub fn after(report: &Report) -> Self {
        Self { first_row: report.len(), ..Self::default() }
    }

    fn row(&self, id: &str, report: &mut Report) -> Result<Option<usize>, Fault> {
        let own = report.cases(None)?.find(id).filter(|row| *row >= self.first_row);
        Ok(own.or_else(|| self.repeated.get(id).copied()))
    }

    pub fn record(
        &mut self,
        place: LogSection,
        outcome: Outcome,
        id: &str,
        message: &str,
        report: &mut Report,
    ) -> Result<(), Fault> {
        if matches!(outcome.word, Word::Xfail | Word::SubtestXfail) {
            self.xfailed.insert(id.to_owned());
        }
        if matches!(outcome.word, Word::Passed | Word::Xpass | Word::Xfail | Word::SubtestXfail) {
            match place {
                LogSection::Progress => self.green_in_progress += 1,
                LogSection::Summary => self.green_in_summary += 1,
            }
        }
        let status = match outcome.word {
            Word::Subtest | Word::SubtestXfail => return Ok(()),
            Word::Rerun => {
                self.rerun.insert(id.to_owned());
                return Ok(());
            }
            Word::Passed => Status::Pass,
            Word::Skipped => Status::Skip,
            Word::Xfail => Status::Xfail,
            Word::Xpass => Status::Xpass,
            Word::Error => Status::Error,
            Word::Failed => failure(message).unwrap_or(Status::Fail),
        };
        let row = match self.row(id, report)? {
            Some(row) => {
                amend(report, None, row, |case| update(case, outcome, status, message))?;
                row
            }
            None => {
                let is_repeated = report.cases(None)?.find(id).is_some();
                let case = Case { seconds: outcome.seconds, ..Case::new(id, status).with_message(message) };
                let row = add(report, None, case)?;
                self.repeated.extend(is_repeated.then(|| (id.to_owned(), row)));
                row
            }
        };
        if matches!(outcome.word, Word::Failed | Word::Error) {
            let (_, mentions) = self.red.entry(row).or_insert_with(|| (id.to_owned(), 0));
            match place {
                LogSection::Progress => self.red_in_progress += 1,
                LogSection::Summary => (self.red_in_summary, *mentions) = (self.red_in_summary + 1, *mentions + 1),
            }
        }
        Ok(())
    }

    pub fn add_output(&self, id: &str, printed: &str, report: &mut Report) -> Result<(), Fault> {
        if printed.is_empty() {
            return Ok(());
        }
        match self.row(id, report)? {
            Some(row) if self.red.contains_key(&row) => {
                amend(report, None, row, |case| case.detail.add_output(printed))
            }
            _ => Ok(()),
        }
    }

    /// Checks the results against the last line, such as `1 failed, 2 passed`.
    pub fn check_totals(&self, totals: &str, report: &mut Report) -> Result<(), Fault> {
        let count = |words: &[&str]| {
            let parts = totals.split(", ").filter_map(|part| part.split_once(' '));
            let counts = parts.filter(|(_, word)| words.contains(word)).filter_map(|(n, _)| n.parse::<usize>().ok());
            counts.fold(0, usize::saturating_add)
        };
        let (red, named) = (count(&["failed", "error", "errors"]), self.red_in_progress.max(self.red_in_summary));
        if red > named {
            report.problem(format!("pytest counts {red} failed, but the log names {named}; run it with -rA"));
        }
        report.filtered |= count(&["deselected"]) > 0;
        let cases = report.cases(None)?;
        let may_have_passed = |row: &usize| !matches!(cases.status(*row), Status::Fail | Status::Skip);
        // pytest-sugar lists a pass whose teardown erred as a failure.
        let listed_as_failed = if self.is_sugared { count(&["error"]) } else { 0 };
        let passed = count(&["passed", "xfailed", "xpassed"]).saturating_sub(listed_as_failed);
        let named = (self.first_row..cases.len()).filter(may_have_passed).count();
        let named_skips = (self.first_row..cases.len()).filter(|row| cases.status(*row) == Status::Skip).count();
        let unnamed_passes = passed.saturating_sub(named.max(self.green_in_progress).max(self.green_in_summary));
        report.unnamed.add(unnamed_passes, count(&["skipped"]).saturating_sub(named_skips));
        if unnamed_passes > 0 {
            report.failures_only = true;
            report.note("this pytest log does not name every test; run it with -rA");
        }
        Ok(())
    }

    /// Gives the failures their tracebacks, and marks the tests that passed when run again.
    pub fn end(mut self, report: &mut Report) -> Result<(), Fault> {
        self.tracebacks.end();
        let mut namesakes: HashMap<String, usize> = HashMap::new();
        self.red.values().for_each(|(id, _)| *namesakes.entry(heading(id)).or_default() += 1);
        let mut crashed = Vec::new();
        for (row, (id, mentions)) in &self.red {
            let said = &report.cases(None)?.detail(*row).message;
            let crash =
                self.tracebacks.crashed.remove(id).or_else(|| said.starts_with(WORKER_CRASHED).then(|| said.clone()));
            if let Some(crash) = crash {
                crashed.push((*row, id.as_str(), crash));
                continue;
            }
            let most = if namesakes[&heading(id)] > 1 { (*mentions).max(1) } else { usize::MAX };
            // Of tests that share a heading, we cannot tell whose output it is.
            let output = if most == usize::MAX { self.tracebacks.take_output(id) } else { None };
            let Some((message, is_error)) = self.tracebacks.take(id, most) else { continue };
            amend(report, None, *row, |case| {
                if case.status == Status::Fail {
                    // pytest-sugar's summary calls an error a failure.
                    case.status = if is_error { Status::Error } else { failure(&message).unwrap_or(Status::Fail) };
                }
                case.detail.message = message;
                case.detail.add_output(&output.unwrap_or_default());
            })?;
        }
        let ids: Vec<&str> = crashed.iter().map(|(_, id, _)| *id).collect();
        for ((row, _, crash), words) in crashed.iter().zip(std::mem::take(&mut self.crashes).of_tests(&ids)) {
            amend(report, None, *row, |case| {
                (case.status, case.detail.message) = (Status::Error, format!("{crash}\n{words}"))
            })?;
        }
        self.restate(&self.rerun, Status::Pass, Status::Flaky, report)?;
        self.restate(&self.xfailed, Status::Xpass, Status::Xfail, report)
    }

    /// Gives another status to those of some tests that have `old`. A strict XPASS has failed the session, and stays.
    fn restate(&self, ids: &HashSet<String>, old: Status, new: Status, report: &mut Report) -> Result<(), Fault> {
        for id in ids {
            if let Some(row) = self.row(id, report)?
                && report.cases(None)?.status(row) == old
                && !(old == Status::Xpass && self.red.contains_key(&row))
            {
                amend(report, None, row, |case| case.status = new)?;
            }
        }
        Ok(())
    }
}

fn update(case: &mut Case, outcome: Outcome, status: Status, message: &str) {
    case.seconds = case.seconds.or(outcome.seconds);
    let replaces = match outcome.word {
        // The summary cuts its message to the terminal's width, and so loses that a worker crashed.
        Word::Failed => !case.detail.message.starts_with(WORKER_CRASHED),
        // A test that fails and then errs in teardown is a failure.
        _ => case.status != Status::Fail && status.severity() >= case.status.severity(),
    };
    if replaces {
        (case.status, case.detail.message) = (status, message.to_owned());
    }
}
