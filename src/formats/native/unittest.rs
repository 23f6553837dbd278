//! The console of Python's unittest, also as xmlrunner prints it for PyTorch. Subtests count for their test, since
//! only the failed ones are named.

use super::{add, amend, parse_count, stop_short};
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::{Fault, number, parts};
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};
use std::collections::{HashMap, HashSet};

patterns! {
    /// With a docstring, the dots come on the next line.
    START = r"^ *([\w.-]+) \((\w+(?:\.[\w<>-]+)+)\)(?:( [\[(].*?[\])])? \.\.\.(?: |$)|$)";
    FIRST_START = r"^(?:test|runTest|setUp)\S* \(\w+(?:\.[\w<>-]+)+\)(?: \.\.\.|$)";
    OUTCOME = r#"(ok|FAIL|ERROR|expected failure|unexpected success|skipped ['"].*|skip: .*?|skip)(?: \(([\d.]+)s\))?$"#;
    HEADING = r"^(FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (\S+) \(([\w.<>-]+)\)(.*)";
    FIRST_HEADING = r"^(?:FAIL|ERROR|UNEXPECTED SUCCESS)(?: \[[\d.]+s\])?: (?:test[\w.-]* \([\w<>-]+\.|(?:setUp|tearDown)(?:Class|Module) \()[\w.<>-]+\)";
    RULE = r"^(?:={70}|-{70})$";
    RAN = r"^Ran (\d+) tests? in [\d.]+s$";
    TOTALS = r"^(OK|FAILED|NO TESTS RAN)(?: \((.*)\))?$";
}

pub fn opens(line: &str) -> bool {
    FIRST_START.is_match(line) || FIRST_HEADING.is_match(line) || RAN.is_match(line)
}

/// `module.Class.method`. Since Python 3.11 the part in brackets has the method too.
fn test_id(method: &str, place: &str) -> String {
    let place = place.strip_prefix("__main__.").unwrap_or(place);
    let has_method = place == method || place.strip_suffix(method).is_some_and(|class| class.ends_with('.'));
    if has_method { place.to_owned() } else { format!("{place}.{method}") }
}

fn status_of(word: &str) -> Status {
    match word {
        "ok" => Status::Pass,
        "FAIL" => Status::Fail,
        "ERROR" => Status::Error,
        "expected failure" => Status::Xfail,
        "unexpected success" | "UNEXPECTED SUCCESS" => Status::Xpass,
        _ => Status::Skip,
    }
}

struct Started {
    id: String,
    output: Excerpt,
    outcome: Option<Case>,
    /// An outcome at the end of a line of the test's own. It holds if nothing else is printed.
    glued_outcome: Option<Case>,
}

impl Started {
    fn text(&mut self, text: &str) {
        let Some(found) = OUTCOME.captures(text) else {
            self.glued_outcome.take_if(|_| !text.is_empty());
            return self.output.push_line(text);
        };
        let seconds = found.get(2).and_then(|seconds| number::seconds(seconds.as_str()));
        let mut case = Case { seconds, ..Case::new(&self.id, status_of(&found[1])) };
        if case.status == Status::Skip {
            case.detail.message =
                found[1].split_once(' ').map_or("", |(_, why)| why.trim_matches(['\'', '"'])).to_owned();
        }
        let before = &text[..text.len() - found[0].len()];
        if before.is_empty() || before.ends_with(" ... ") {
            self.outcome = Some(case);
        } else {
            self.glued_outcome = Some(case);
            self.output.push_line(text);
        }
    }
}

#[derive(Default, PartialEq)]
enum Stage {
    #[default]
    Idle,
    Testing,
    Tracebacks,
    /// `Ran N tests` has come.
    Totals(usize),
}

/// The state of one run.
#[derive(Default)]
pub struct Console {
    stage: Stage,
    started: Option<Started>,
    rows: HashMap<String, usize>,
    passes: HashSet<String>,
    /// Tests with no outcome, and so far no traceback.
    undecided: HashSet<String>,
    /// The row whose traceback is being printed, the traceback's name, and whether it is a subtest's.
    explained: Option<(usize, String, bool)>,
    /// Rows whose message is made of tracebacks.
    have_traceback: HashSet<usize>,
    text: Excerpt,
    headings: usize,
    unexpected_successes: usize,
}

impl Console {
    fn add_case(&mut self, case: Case, report: &mut Report) -> Result<usize, Fault> {
        self.unexpected_successes += usize::from(case.status == Status::Xpass);
        let id = case.id.clone();
        if case.status == Status::Pass {
            self.passes.insert(id.clone());
        }
        let row = add(report, None, case)?;
        self.rows.insert(id, row);
        Ok(row)
    }

    fn end_test(&mut self, report: &mut Report) -> Result<(), Fault> {
        let Some(mut test) = self.started.take() else { return Ok(()) };
        let mut case = test.outcome.or(test.glued_outcome).unwrap_or_else(|| {
            self.undecided.insert(test.id.clone());
            Case::new(test.id, Status::Error)
        });
        if case.status.is_failing() {
            case.detail.message = test.output.finish();
        }
        self.add_case(case, report).map(drop)
    }

    fn progress(&mut self, mut line: &str, report: &mut Report) -> Result<(), Fault> {
        // Before Python 3.11, a test with a failed subtest does not end its line.
        while let Some(start) =
            START.captures(line).filter(|start| start[0].contains(" ...") || opens(line.trim_start()))
        {
            let id = test_id(&start[1], &start[2]);
            let is_subtest = start.get(3).is_some() && self.started.as_ref().is_some_and(|test| test.id == id);
            if !is_subtest {
                self.end_test(report)?;
                self.started = Some(Started { id, output: Excerpt::default(), outcome: None, glued_outcome: None });
            }
            self.stage = Stage::Testing;
            line = &line[start[0].len()..];
        }
        if let Some(test) = &mut self.started {
            test.text(line);
        }
        Ok(())
    }

    fn end_traceback(&mut self, report: &mut Report) -> Result<(), Fault> {
        let traceback = self.text.finish();
        let Some((row, name, is_subtest)) = self.explained.take() else { return Ok(()) };
        let is_first = self.have_traceback.insert(row);
        amend(report, None, row, |case| {
            if is_first {
                let printed = std::mem::take(&mut case.detail.message);
                case.detail.add_output(&printed);
            }
            let add = if is_subtest { parts::add_named } else { parts::add };
            add(&mut case.detail.message, &name, &traceback);
        })
    }

    fn heading(&mut self, heading: &regex::Captures<'_>, report: &mut Report) -> Result<(), Fault> {
        let (status, id) = (status_of(&heading[1]), test_id(&heading[2], &heading[3]));
        self.end_test(report)?;
        self.end_traceback(report)?;
        self.stage = Stage::Tracebacks;
        self.headings += usize::from(status.is_failing());
        self.undecided.remove(&id);
        let row = match self.rows.get(&id) {
            Some(row) => *row,
            None => self.add_case(Case::new(id, status), report)?,
        };
        self.explained = Some((row, [&heading[2], &heading[4]].concat(), !heading[4].is_empty()));
        if self.have_traceback.contains(&row) {
            return Ok(());
        }
        amend(report, None, row, |case| case.status = status)
    }

    fn check_totals(&self, ran: usize, word: &str, counts: &str, report: &mut Report) {
        let count = |name: &str| {
            counts.split(", ").find_map(|part| part.strip_prefix(name)?.strip_prefix('=')).map_or(0, parse_count)
        };
        let red = count("failures").saturating_add(count("errors"));
        let names_no_cause = word == "FAILED" && self.headings + self.unexpected_successes == 0;
        if names_no_cause || red > self.headings || count("unexpected successes") > self.unexpected_successes {
            report.problem("unittest counts more failures than the log names");
        }
        if let Some(id) = self.undecided.iter().min() {
            report.problem(format!("{id} has no result, so unittest may have crashed in it"));
        }
        if ran < self.passes.len() {
            report.problem("the log names more tests than unittest ran, so an earlier run has no totals");
        }
        if ran > self.rows.len() {
            let skips = count("skipped").min(ran - self.rows.len());
            report.unnamed.add(ran - self.rows.len() - skips, skips);
            report.failures_only = true;
            report.note("this unittest log does not name every test; run it with -v");
        }
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if RULE.is_match(line) {
            return Ok(());
        }
        if let Stage::Totals(ran) = self.stage {
            if let Some(totals) = TOTALS.captures(line) {
                self.check_totals(ran, &totals[1], totals.get(2).map_or("", |counts| counts.as_str()), report);
                *self = Self::default();
            }
            if !opens(line.trim_start()) {
                return Ok(());
            }
            self.finish(report)?;
        }
        if let Some(ran) = RAN.captures(line) {
            self.end_test(report)?;
            self.end_traceback(report)?;
            self.stage = Stage::Totals(parse_count(&ran[1]));
        } else if let Some(heading) = HEADING.captures(line) {
            self.heading(&heading, report)?;
        } else if self.stage == Stage::Tracebacks {
            self.text.push_line(line);
        } else {
            self.progress(line, report)?;
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        match &self.started {
            _ if self.stage == Stage::Tracebacks => Speaker::Nested,
            Some(test) if test.outcome.is_none() => Speaker::Named(test.id.clone()),
            _ => Speaker::Harness,
        }
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.stage != Stage::Idle {
            let running = self.started.take_if(|test| test.outcome.is_none());
            let last_words = self.started.as_ref().map(|test| test.output.clone().finish()).unwrap_or_default();
            let (test, output) = running.map_or((None, last_words), |mut test| (Some(test.id), test.output.finish()));
            self.end_test(report)?;
            self.end_traceback(report)?;
            stop_short(report, "the log is cut short, or unittest crashed: it has no totals", test, output)?;
        }
        *self = Self::default();
        Ok(())
    }

    fn is_between_runs(&self) -> bool {
        self.stage == Stage::Idle
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{fixture, message, read_text, statuses};

    #[test]
    fn every_outcome_is_read_and_tracebacks_are_messages() {
        let report = read_text(&fixture("consoles/unittest-verbose.log"));
        let expected = [
            "TestOps.test_abs pass",
            "TestOps.test_cast fail",
            "TestOps.test_err error",
            "TestOps.test_fp8 skip",
            "TestOps.test_known xfail",
            "TestOps.test_mended xpass",
            "TestOps.test_sizes fail",
            "TestOps.test_sum pass",
            "TestSetUp.setUpClass error",
        ];
        assert_eq!(statuses(&report), expected);
        assert!(report.is_complete() && !report.filtered);
        assert!(message(&report, "TestOps.test_cast").ends_with("AssertionError: 1 != 2"));
        assert_eq!(message(&report, "TestOps.test_fp8"), "no fp8");
    }

    #[test]
    fn every_failed_subtest_is_a_part_of_the_message() {
        let log = "FAIL: test_a (m.T) (n=1)\nodd\nFAIL: test_a (m.T) (n=3)\nlarge\nRan 1 test in 0.1s\n\nFAILED (failures=2)\n";
        assert_eq!(message(&read_text(log), "m.T.test_a"), "___ test_a (n=1) ___\nodd\n___ test_a (n=3) ___\nlarge");
    }

    #[test]
    fn dots_name_only_what_went_wrong() {
        let report = read_text(&fixture("consoles/unittest-dots.log"));
        assert!(report.is_all_red() && report.is_complete() && report.filtered);
        assert_eq!(report.len(), 5);
    }

    #[test]
    fn a_failed_set_up_can_be_all_that_dots_name() {
        for (name, place) in [("setUpClass", "ops.T"), ("tearDownModule", "ops")] {
            let log = format!("E\nERROR: {name} ({place})\nboom\nRan 0 tests in 0.0s\n\nFAILED (errors=1)\n");
            assert_eq!(statuses(&read_text(&log)), [format!("{place}.{name} error")]);
        }
    }

    #[test]
    fn pytorch_indents_and_times_its_tests() {
        let report = read_text(
            "Running tests...\n  test_a (__main__.T) ... ok (0.002s)\n  test_b (__main__.T) ... skip: no fp8 (0.001s)\n  \
             test_c (__main__.T) ... FAIL (0.1s)\n\nFAIL [0.1s]: test_c (__main__.T)\nboom\nRan 3 tests in 1.0s\n\n\
             FAILED (failures=1, skipped=1)\n",
        );
        assert_eq!(statuses(&report), ["T.test_a pass", "T.test_b skip", "T.test_c fail"]);
        assert!(report.is_complete());
    }

    #[test]
    fn the_totals_of_one_run_do_not_end_another() {
        let report = read_text("test_a (m.T) ... ok\ntest_b (n.T) ... ok\nRan 1 test in 0.1s\n\nOK\n");
        assert!(report.problems[0].contains("an earlier run has no totals"));
    }

    #[test]
    fn a_crash_goes_to_the_test_that_had_started() {
        let crashed = "test_a (m.T) ... ok\ntest_b (m.T) ... Fatal Python error: Segmentation fault\n";
        for after in [String::new(), fixture("field/unittest.log")] {
            let report = read_text(&format!("{crashed}{after}"));
            assert_eq!(statuses(&report)[..2], ["m.T.test_a pass", "m.T.test_b error"]);
            assert!(message(&report, "m.T.test_b").contains("Segmentation fault") && !report.is_complete());
        }
    }
}
