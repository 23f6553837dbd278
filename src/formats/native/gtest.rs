//! GoogleTest's console output.

use super::{ENDED_EARLY, add, blame_stop, parse_count, stop_short};
use crate::formats::Fault;
use crate::formats::lines::{LineReader, Speaker};
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};
use std::collections::HashSet;

patterns! {
    /// A test's output need not end its line, so a tag can stand anywhere.
    TAG = r"\[( RUN      |       OK |  FAILED  |  SKIPPED | DISABLED |  PASSED  |==========|----------)\] (.+)$";
    OPENING = r"^(?:Running main\(\) from \S*g(?:test|mock)_main|Note: Google Test filter = |\[==========\] (?:Running )?\d+ tests? from |\[(?: RUN      |       OK |  FAILED  )\] \S+\.\S|\[  PASSED  \] \d+ tests?\.)";
    RESULT = r"^(\S+\.\S+?)(?:, where .*?)?(?: \((\d+) ms\))?$";
    RAN = r"^(\d+) tests? from \d+ test \w+ ran\.";
    COUNT = r"^(\d+) tests?[.,]";
    SUITE = r"^\d+ tests? from ([^\s,]+)(?:, where .*)?$";
    FAILURE = r"(?::\d+|unknown file): Failure$|\(\d+\): error: ";
}

/// What GoogleTest's XML calls the suite of a failure in a global set-up or tear-down.
const NO_SUITE: &str = "NonTestSuiteFailure";

pub fn opens(line: &str) -> bool {
    OPENING.is_match(line)
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    /// `main` has spoken, and the list of tests has not been announced.
    Starting,
    Testing,
    Summary,
}

/// The state of one run of one binary.
#[derive(Default)]
pub struct Console {
    stage: Stage,
    suite: Option<String>,
    started: Option<String>,
    /// What was printed since the last tag.
    output: Excerpt,
    output_has_failure: bool,
    failed: HashSet<String>,
    named_passes: usize,
    ran: usize,
    passed: Option<usize>,
    skipped: usize,
    /// The summary says that the run failed, which it can do with no failed test.
    has_failed: bool,
    failed_fixtures: usize,
}

impl Console {
    fn take_output(&mut self) -> String {
        self.output_has_failure = false;
        self.output.finish()
    }

    fn text(&mut self, text: &str) {
        self.output_has_failure |= FAILURE.is_match(text);
        self.output.push_line(text);
    }

    fn stop(&mut self, report: &mut Report) -> Result<(), Fault> {
        let output = self.take_output();
        stop_short(
            report,
            "the log is cut short, or GoogleTest crashed: it has no summary",
            self.started.take(),
            output,
        )
    }

    /// Closes the text between two tests. A failure there belongs to a set-up or a tear-down.
    fn end_interval(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.started.is_some() {
            self.stop(report)?;
            return blame_stop(report, Status::Error, ENDED_EARLY);
        }
        let (has_failure, output) = (self.output_has_failure, self.take_output());
        if has_failure {
            self.failed_fixtures += 1;
            let id = format!("{} (unnamed)", self.suite.as_deref().unwrap_or(NO_SUITE));
            add(report, None, Case::new(id, Status::Error).with_message(output))?;
        }
        Ok(())
    }

    fn begin_run(&mut self, report: &mut Report) -> Result<(), Fault> {
        match self.stage {
            Stage::Idle | Stage::Starting => {}
            Stage::Testing => {
                self.stop(report)?;
                blame_stop(report, Status::Error, ENDED_EARLY)?;
            }
            Stage::Summary => self.finish(report)?,
        }
        *self = Self { stage: Stage::Testing, ..Self::default() };
        Ok(())
    }

    fn start(&mut self, name: &str, report: &mut Report) -> Result<(), Fault> {
        // Under MPI every rank announces the test.
        if self.started.as_deref() == Some(name) {
            return Ok(());
        }
        if self.stage != Stage::Testing {
            self.begin_run(report)?;
        }
        self.end_interval(report)?;
        self.started = Some(name.to_owned());
        Ok(())
    }

    fn result(&mut self, status: Status, text: &str, report: &mut Report) -> Result<(), Fault> {
        let Some(result) = RESULT.captures(text) else { return Ok(()) };
        let name = &result[1];
        if self.started.as_ref().is_some_and(|started| started != name) {
            self.text(text);
            return Ok(());
        }
        (self.stage, self.started) = (Stage::Testing, None);
        self.named_passes += usize::from(status == Status::Pass);
        if status == Status::Fail {
            self.failed.insert(name.to_owned());
        }
        let seconds = result.get(2).and_then(|ms| ms.as_str().parse::<f32>().ok()).map(|ms| ms / 1000.0);
        add(report, None, Case { seconds, ..Case::new(name, status).with_message(self.take_output()) }).map(drop)
    }

    fn summary(&mut self, tag: &str, text: &str, report: &mut Report) -> Result<(), Fault> {
        self.has_failed |= tag == "FAILED";
        match (tag, COUNT.captures(text).map(|count| parse_count(&count[1]))) {
            ("PASSED", Some(count)) => self.passed = Some(count),
            ("SKIPPED", Some(count)) => self.skipped = count,
            ("FAILED", None)
                if let Some(listed) = RESULT.captures(text)
                    && self.failed.insert(listed[1].to_owned()) =>
            {
                add(report, None, Case::new(&listed[1], Status::Fail))?;
            }
            _ => {}
        }
        Ok(())
    }

    fn tagged(&mut self, tag: &str, text: &str, report: &mut Report) -> Result<(), Fault> {
        match tag {
            "==========" if text.starts_with("Running ") => self.begin_run(report)?,
            "==========" if let Some(ran) = RAN.captures(text) => {
                self.end_interval(report)?;
                (self.stage, self.ran) = (Stage::Summary, parse_count(&ran[1]));
            }
            "RUN" => self.start(text, report)?,
            _ if self.stage == Stage::Summary => self.summary(tag, text, report)?,
            "----------" if self.started.is_none() => {
                self.end_interval(report)?;
                self.suite = SUITE.captures(text).map(|suite| suite[1].to_owned());
            }
            "OK" => self.result(Status::Pass, text, report)?,
            "FAILED" => self.result(Status::Fail, text, report)?,
            "SKIPPED" => self.result(Status::Skip, text, report)?,
            "DISABLED" => _ = add(report, None, Case::new(text, Status::Skip))?,
            _ => {}
        }
        Ok(())
    }

    fn check_counts(&self, passed: usize, report: &mut Report) {
        let (counted, named) = (self.ran.saturating_sub(passed).saturating_sub(self.skipped), self.failed.len());
        if counted > named {
            report.problem(format!("GoogleTest counts {counted} that did not pass, but the log names {named}"));
        }
        if self.has_failed && named + self.failed_fixtures == 0 {
            report.problem("GoogleTest says that the run failed, but the log does not say where");
        }
        if passed > self.named_passes {
            report.unnamed.add(passed - self.named_passes, 0);
            report.failures_only = true;
            report.note("this GoogleTest log does not name every test; leave out --gtest_brief");
        }
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if let Some(found) = TAG.captures(line) {
            let before = &line[..line.len() - found[0].len()];
            if !before.is_empty() {
                self.text(before);
            }
            return self.tagged(found[1].trim(), &found[2], report);
        }
        let is_greeting = opens(line);
        if is_greeting && self.is_between_runs() {
            self.finish(report)?;
            self.stage = Stage::Starting;
        }
        report.filtered |= line.strip_prefix("Note: Google Test filter = ").is_some_and(|filter| filter != "*");
        // A death test's child greets too.
        if !is_greeting {
            self.text(line);
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        Speaker::next_case_if(self.started.is_some())
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        match (&self.stage, self.passed) {
            (Stage::Idle, _) => {}
            (Stage::Summary, Some(passed)) => self.check_counts(passed, report),
            _ => self.stop(report)?,
        }
        *self = Self::default();
        Ok(())
    }

    fn is_between_runs(&self) -> bool {
        matches!(self.stage, Stage::Idle | Stage::Summary)
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{fixture, message, read_text, statuses};

    const CRASHED: &str = "[==========] Running 2 tests from 1 test suite.\n[ RUN      ] A.B\nlast words\n";

    #[test]
    fn results_are_read_after_unended_output_and_with_parameters() {
        let report = read_text(&fixture("consoles/gtest-failures.log"));
        let expected = [
            "Gemm.Plain pass",
            "Gemm.Tile fail",
            "Gemm.Fp8 skip",
            "Gemm.DISABLED_Slow skip",
            "Small/Size (unnamed) error",
            "Small/Size.Fits/0 skip",
            "Small/Odd.Fits/0 fail",
        ];
        assert_eq!(statuses(&report), expected);
        assert!(report.is_complete() && !report.filtered);
        assert!(message(&report, "Small/Odd.Fits/0").starts_with("k.cc:13: Failure"));
    }

    #[test]
    fn the_console_and_the_xml_name_the_same_tests() {
        let sorted = |ending: &str| {
            let mut all = statuses(&read_text(&fixture(&format!("junit/googletest/gtest1.18-blas.{ending}"))));
            // The console does not name a disabled suite, and tells a failed set-up from a failed test.
            all.retain(|case| !case.starts_with("DISABLED_"));
            all.sort();
            all.join("\n").replace("(unnamed) error", "(unnamed) fail")
        };
        assert_eq!(sorted("console.log"), sorted("xml"));
    }

    #[test]
    fn a_brief_log_names_only_failures() {
        let report = read_text(&fixture("consoles/gtest-brief.log"));
        assert_eq!(statuses(&report), ["Gemm.Tile fail", "Small/Odd.Fits/0 fail"]);
        assert!(report.is_complete() && report.filtered);
    }

    #[test]
    fn a_failure_with_no_failed_test_is_not_green() {
        let report = read_text(
            "[ RUN      ] A.B\n[       OK ] A.B\n[==========] 1 test from 1 test suite ran.\n\
             [  PASSED  ] 1 test.\n[  FAILED  ] 0 tests, listed below:\n",
        );
        assert!(report.problems[0].contains("does not say where"));
    }

    #[test]
    fn a_crash_goes_to_the_test_that_had_started() {
        for after in ["Segmentation fault (core dumped)\n".to_owned(), fixture("field/gtest.log")] {
            let report = read_text(&format!("{CRASHED}{after}"));
            assert_eq!((statuses(&report)[0].as_str(), report.is_complete()), ("A.B error", false));
            let said = message(&report, "A.B");
            assert!(said.contains("last words") && !said.contains("Running main"), "{said}");
        }
    }
}
