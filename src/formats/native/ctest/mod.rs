//! ctest's console. A test's output is numbered line by line under `-V`, and follows its result under
//! `--output-on-failure`.

mod test_output;
#[cfg(test)]
mod tests;
mod verdict;

use super::{add, parse_count, stop_short};
use crate::formats::Fault;
use crate::formats::lines::{LineReader, split_test_number};
use crate::formats::patterned::Harnesses;
use crate::model::limits::Limit;
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};
use regex::Captures;
use std::collections::{BTreeMap, HashSet};
use test_output::Test;
use verdict::Verdict;

patterns! {
    HEADER = r"^Test project (?:/|[A-Za-z]:|\S+$)";
    START = r"^ *Start +(\d{1,6}): (.+?)(?: \(run \d+/\d+\))?$";
    RESULT = r"^ *(?:\d+/(\d+) +)?(?:Test|MemCheck) +#(\d{1,6}): (.+?) \.+( +Passed\b.*|[^.*]*\*\*\*.*|Exit code 0x\w+)$";
    SUMMARY = r"^ *\d+% tests passed(?:, (\d+) tests? failed)? out of (\d+)$";
    NOTHING_TO_RUN = r"^(?:No tests were found!!!|Total Tests: \d+)$";
    LISTED = r"^\s*(\d{1,6}) - (.+) \(([A-Za-z][\w -]*)\)(?: +[^()]*)?$";
    NEXT_TEST = r"^test \d+$";
    /// ctest's own last words. They go to stderr, so a CI log can have them amid a test's output.
    FAREWELL = r#"^(?:Errors while running CTest$|Output from these tests are in: |Use "--rerun-failed )"#;
}

/// Each running test holds its output, so their number is bounded. No machine runs as many at once.
const MOST_RUNNING: usize = 2048;

pub fn opens(line: &str) -> bool {
    let unindented = line.trim_start();
    let is_start = || line.starts_with("    ") && unindented.starts_with("Start ") && START.is_match(line);
    let is_counted = || unindented.starts_with(|c: char| c.is_ascii_digit());
    HEADER.is_match(line) || is_start() || (is_counted() && (RESULT.is_match(line) || SUMMARY.is_match(line)))
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    Testing,
    Summary,
    FailedList,
}

/// The state of one call of ctest.
#[derive(Default)]
pub struct Console {
    harnesses: Harnesses,
    stage: Stage,
    verbose: bool,
    shows_inner_passes: bool,
    running: BTreeMap<u32, Test>,
    /// The test that last started or printed.
    speaker: Option<u32>,
    /// The test whose result came last. Its output may follow, or it may be run again.
    ended: Option<(u32, Test, Verdict)>,
    /// What came since the last start, other than a test's numbered output or the output after a result.
    unnumbered: Excerpt,
    results: usize,
    failed: HashSet<u32>,
    expected_results: usize,
    expected_failures: usize,
}

impl Console {
    fn record_ended(&mut self, report: &mut Report) -> Result<(), Fault> {
        let Some((number, test, verdict)) = self.ended.take() else { return Ok(()) };
        self.results += 1;
        if verdict.status.is_failing() {
            self.failed.insert(number);
        }
        self.shows_inner_passes |= test.record(verdict, report)?;
        Ok(())
    }

    fn continue_call(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.stage != Stage::Testing {
            self.finish(report)?;
            self.stage = Stage::Testing;
        }
        Ok(())
    }

    fn start(&mut self, number: u32, name: &str, report: &mut Report) -> Result<(), Fault> {
        self.continue_call(report)?;
        // `--repeat` starts a test again straight after its result.
        let test = match self.ended.take_if(|(ended, ..)| *ended == number) {
            Some((_, test, verdict)) => test.again(&verdict, &self.harnesses),
            None => Test::new(name, &self.harnesses)?,
        };
        self.record_ended(report)?;
        if self.running.len() < MOST_RUNNING {
            self.running.insert(number, test);
        }
        (self.speaker, self.unnumbered) = (Some(number), Excerpt::default());
        Ok(())
    }

    fn result(&mut self, result: &Captures<'_>, report: &mut Report) -> Result<(), Fault> {
        self.continue_call(report)?;
        self.record_ended(report)?;
        let (number, total) = (test_number(&result[2]), result.get(1).map_or(0, |total| parse_count(total.as_str())));
        self.expected_results = self.expected_results.max(total);
        let test =
            self.running.remove(&number).map_or_else(|| Test::new(&result[3], &self.harnesses), Ok::<_, Limit>)?;
        self.ended = Some((number, test, Verdict::parse(&result[4])));
        Ok(())
    }

    fn summary(&mut self, summary: &Captures<'_>, report: &mut Report) -> Result<(), Fault> {
        self.continue_call(report)?;
        self.record_ended(report)?;
        self.expected_failures = summary.get(1).map_or(0, |failed| parse_count(failed.as_str()));
        self.expected_results = self.expected_results.max(parse_count(&summary[2]));
        self.stage = Stage::Summary;
        Ok(())
    }

    /// The list after the summary still names a failure whose result is missing from the log.
    fn failed_list(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if self.failed.len() >= self.expected_failures {
            return Ok(());
        }
        let Some(listed) = LISTED.captures(line) else { return Ok(()) };
        if !self.failed.insert(test_number(&listed[1])) {
            return Ok(());
        }
        let status = match &listed[3] {
            "Failed" => Status::Fail,
            "Timeout" => Status::Timeout,
            _ => Status::Error,
        };
        add(report, None, Case::new(&listed[2], status).with_message(&listed[3])).map(drop)
    }

    fn output(&mut self, line: &str) -> Result<(), Fault> {
        if let Some((number, text)) = split_test_number(line)
            && let Some(test) = self.running.get_mut(&number)
            && (self.verbose || self.ended.is_none() || text.starts_with("Test command: "))
        {
            (self.verbose, self.speaker) = (true, Some(number));
            return test.live_output(text);
        }
        if self.verbose && (line.is_empty() || NEXT_TEST.is_match(line)) {
            return Ok(());
        }
        if self.ended.is_none() {
            self.unnumbered.push_line(line);
        }
        match &mut self.ended {
            // With both flags, ctest prints a failed test's output twice.
            Some(_) if self.verbose => Ok(()),
            Some((_, test, _)) => test.output(line),
            None => {
                self.speaker.and_then(|number| self.running.get_mut(&number)).map_or(Ok(()), |test| test.output(line))
            }
        }
    }

    fn stop(&mut self, report: &mut Report) -> Result<(), Fault> {
        // Of several running tests, nothing tells which one is to blame.
        let is_alone = self.running.len() == 1;
        let (mut victim, mut last_words) = (None, self.unnumbered.finish());
        for test in std::mem::take(&mut self.running).into_values() {
            let place = test.abandon(report)?;
            if is_alone {
                (victim, last_words) = (place.test, place.output);
            }
        }
        stop_short(report, "the log is cut short, or ctest was stopped: it has no summary", victim, last_words)
    }

    fn check_counts(&self, report: &mut Report) {
        let (results, expected) = (self.results, self.expected_results);
        if results < expected {
            report.problem(format!("ctest had {expected} tests to run, but the log has the results of {results}"));
        }
        let (named, counted) = (self.failed.len(), self.expected_failures);
        if named < counted {
            report.problem(format!("ctest counts {counted} failed, but the log names {named}"));
        }
    }
}

fn test_number(digits: &str) -> u32 {
    digits.parse().unwrap_or_default()
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if HEADER.is_match(line) {
            self.finish(report)?;
            self.stage = Stage::Testing;
        } else if let Some(start) = if line.starts_with(' ') || matches!(self.stage, Stage::Idle | Stage::Testing) {
            START.captures(line)
        } else {
            None
        } {
            self.start(test_number(&start[1]), &start[2], report)?;
        } else if let Some(result) = RESULT.captures(line) {
            self.result(&result, report)?;
        } else if let Some(summary) = SUMMARY.captures(line) {
            self.summary(&summary, report)?;
        } else {
            let has_no_tests = self.speaker.is_none() && self.ended.is_none();
            match self.stage {
                Stage::Testing if has_no_tests && NOTHING_TO_RUN.is_match(line) => self.stage = Stage::Idle,
                Stage::Testing if FAREWELL.is_match(line) => {}
                Stage::Testing => self.output(line)?,
                Stage::Summary if line.trim_start() == "The following tests FAILED:" => self.stage = Stage::FailedList,
                Stage::FailedList => self.failed_list(line, report)?,
                Stage::Idle | Stage::Summary => {}
            }
        }
        Ok(())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.record_ended(report)?;
        report.hides_inner_passes |= self.results > 0 && !self.shows_inner_passes;
        match self.stage {
            Stage::Idle => {}
            Stage::Testing => self.stop(report)?,
            Stage::Summary | Stage::FailedList => self.check_counts(report),
        }
        *self = Self { harnesses: std::mem::take(&mut self.harnesses), ..Self::default() };
        Ok(())
    }

    fn look_for(&mut self, harnesses: &Harnesses) {
        self.harnesses = harnesses.clone();
    }

    fn is_between_runs(&self) -> bool {
        self.stage != Stage::Testing
    }
}
