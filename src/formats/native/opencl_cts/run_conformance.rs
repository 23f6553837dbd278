//! The console and the log file of `run_conformance.py`, which runs the binaries of a list one after the other.
//!
//! Each entry of the list is a case. The console names only the tests that failed inside one, so those go into its
//! message. The log file has every binary's whole output, and its tests are cases named `ENTRY: TEST`.

use crate::formats::Fault;
use crate::formats::crash::{Crash, blame, blame_earlier_run};
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::native::add;
use crate::model::text::{Excerpt, shorten};
use crate::model::{Case, Report, Status, Unfinished};

const TIME: &str = r"\(\d\d-\S+ \d\d:\d\d:\d\d\) +";

patterns! {
    /// Under Python 2 the verdict can follow on the same line.
    BEGIN = &format!(r"^ *{TIME}(?:BEGIN  (.+?) *:(?: +(\(.*))?$|Running Sub Test: (.+))");
    CONSOLE_VERDICT = &format!(r"^[ .:]*{TIME}(PASSED|FAILED) ");
    FILE_VERDICT = &format!(r"^[ *]*{TIME}Test .+ (?:passed in \S+|==> FAILED: (-?\d+))$");
    END = &format!(r"^ *{TIME}Testing complete\. +(\d+) failures");
    KILLED = r"ERROR: test killed/crashed: -(\d+)";
    FAILED_TEST = r"([\w+-][\w.+-]*) FAILED$";
    /// Rules, and totals, which change with the size of the suite.
    FRAME = r"^(?:[-=*]{20,}|(?:PASSED|FAILED) (?:\d+ of \d+ )?(?:sub-)?tests?\.|ERROR: Test returned 0, but.*)$";
}

pub fn opens(line: &str) -> bool {
    line.starts_with("Testing on: ['CL_DEVICE_TYPE_") || (line.trim_start().starts_with('(') && BEGIN.is_match(line))
}

/// An entry of the list that has begun.
#[derive(Default)]
struct Entry {
    name: String,
    /// The binary's output as its own reader takes it, in the log file.
    inner: Option<(super::Console, Report)>,
    output: Excerpt,
    failed_tests: Excerpt,
    first_error: Option<String>,
    signal: Option<u32>,
}

impl Entry {
    fn line(&mut self, line: &str) -> Result<(), Fault> {
        let line = line.trim_start().trim_start_matches("==> ");
        if let Some(killed) = KILLED.captures(line) {
            self.signal = killed[1].parse().ok();
            return Ok(());
        }
        if let Some((console, report)) = &mut self.inner {
            console.line(line, report)?;
        }
        if let Some(failed) = FAILED_TEST.captures(line) {
            self.failed_tests.push(format!("{} ", &failed[1]));
        } else if !line.is_empty() && !FRAME.is_match(line) {
            self.first_error = self.first_error.take().or(line.contains("ERROR").then(|| shorten(line, 500)));
            self.output.push_line(line);
        }
        Ok(())
    }

    /// It starts with the failed tests' names, so that one more of them makes another failure.
    fn message(&mut self) -> String {
        match (self.failed_tests.finish(), self.output.finish()) {
            (names, output) if names.is_empty() => output,
            (names, output) => format!("{names} FAILED: {}\n{output}", self.first_error.as_deref().unwrap_or_default()),
        }
    }

    fn take_inner(&mut self) -> Result<Report, Fault> {
        let Some((mut console, mut report)) = self.inner.take() else { return Ok(Report::default()) };
        console.finish(&mut report).map(|()| report)
    }

    /// Devices are left out: the console names none, and both must give one lane.
    fn add_inner_cases(&self, inner: &Report, report: &mut Report) -> Result<(), Fault> {
        let mut cases = inner.devices.values().flat_map(|cases| cases.as_reported());
        cases.try_for_each(|case| add(report, None, Case { id: self.inner_id(&case.id), ..case }).map(drop))
    }

    fn inner_id(&self, test: &str) -> String {
        format!("{}: {test}", self.name)
    }

    fn end(mut self, has_passed: bool, report: &mut Report) -> Result<(), Fault> {
        let mut inner = self.take_inner()?;
        let crash = self.signal.map(Crash::of_signal);
        if inner.unfinished.as_ref().is_some_and(|place| place.test.is_some()) && !has_passed {
            blame(&mut inner, Some(crash.as_ref().unwrap_or(&Crash::unexplained())))?;
        }
        if !has_passed {
            inner.problems.iter().for_each(|problem| report.problem(format!("{}: {problem}", self.name)));
        }
        let case = match crash {
            _ if has_passed => Case::new(&self.name, Status::Pass),
            Some(Crash { status, reason }) => {
                report.problem(format!("{} crashed: {reason}", self.name));
                Case::new(self.name.clone(), status).with_message(format!("{reason}\n{}", self.message()))
            }
            None => Case::new(self.name.clone(), Status::Fail).with_message(self.message()),
        };
        self.add_inner_cases(&inner, report)?;
        let is_told_by_inner = inner.len() > 0 && (has_passed || inner.counts().matching(Status::is_red) > 0);
        if is_told_by_inner { Ok(()) } else { add(report, None, case).map(drop) }
    }

    fn stop(mut self, report: &mut Report) -> Result<Unfinished, Fault> {
        let inner = self.take_inner()?;
        self.add_inner_cases(&inner, report)?;
        Ok(match inner.unfinished {
            Some(Unfinished { test: Some(test), output, .. }) => {
                Unfinished { device: None, test: Some(self.inner_id(&test)), output }
            }
            _ => Unfinished { device: None, output: self.message(), test: Some(self.name) },
        })
    }
}

#[derive(Default)]
pub struct Log {
    running: bool,
    entry: Option<Entry>,
    failures: usize,
}

impl Log {
    fn end_entry(&mut self, has_passed: bool, signal: Option<u32>, report: &mut Report) -> Result<(), Fault> {
        let Some(entry) = self.entry.take() else { return Ok(()) };
        self.failures += usize::from(!has_passed);
        Entry { signal: entry.signal.or(signal), ..entry }.end(has_passed, report)
    }
}

impl LineReader for Log {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if opens(line) {
            if self.entry.is_some() {
                self.finish(report)?;
            }
            blame_earlier_run(report)?;
            self.running = true;
        }
        if let Some(begin) = BEGIN.captures(line) {
            let name = begin.get(1).or(begin.get(3)).map_or("", |name| name.as_str()).to_owned();
            self.entry = Some(Entry { name, inner: begin.get(3).map(|_| Default::default()), ..Entry::default() });
            if let Some(verdict) = begin.get(2).and_then(|rest| CONSOLE_VERDICT.captures(rest.as_str())) {
                self.end_entry(&verdict[1] == "PASSED", None, report)?;
            }
        } else if let Some(verdict) = CONSOLE_VERDICT.captures(line) {
            self.end_entry(&verdict[1] == "PASSED", None, report)?;
        } else if let Some(verdict) = FILE_VERDICT.captures(line) {
            // The binary runs under a shell, which passes a signal on as 128 + n.
            let code = verdict.get(1).and_then(|code| code.as_str().parse::<u32>().ok());
            let signal = code.filter(|code| (132..=139).contains(code)).map(|code| code - 128);
            self.end_entry(verdict.get(1).is_none(), signal, report)?;
        } else if let Some(end) = END.captures(line)
            && self.entry.is_none()
        {
            if end[1].parse().unwrap_or(usize::MAX) > self.failures {
                report.problem(format!("the total counts {} failed, but the log names {}", &end[1], self.failures));
            }
            *self = Self::default();
        } else if let Some(entry) = &mut self.entry {
            entry.line(line)?;
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        let Some(entry) = &self.entry else { return Speaker::Harness };
        let inner = entry.inner.as_ref().and_then(|(console, _)| console.open.newest());
        Speaker::Named(inner.map_or_else(|| entry.name.clone(), |test| entry.inner_id(&test)))
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        let run = std::mem::take(self);
        if run.running {
            report.problem("the log is cut short, or run_conformance was stopped: there is no `Testing complete` line");
            report.unfinished = Some(run.entry.map(|entry| entry.stop(report)).transpose()?.unwrap_or_default());
        }
        Ok(())
    }
}
