//! The summary of Julia's Test library. Each row of the table is a test set, and a case: `OUTER: INNER`.

use super::{add, blame_stop, stop_short};
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::limits::{self, Limit};
use crate::model::text::Excerpt;
use crate::model::{Case, Ending, InnerCases, Report, Status};
use std::collections::{HashMap, VecDeque};

/// Later failures have no message.
const KEPT: usize = 10_000;
/// Pkg's line before a package's tests.
const PACKAGE_STARTS: &str = "     Testing Running tests...";

patterns! {
    HEADER = r"^Test Summary: *\|(.*)$";
    CELL = r"\S+";
    /// Test prints a failure as it happens. A parallel runner lists them after the table.
    FAILURE = r"^(?:Error in testset (?<listed>.+):|(?<set>\S.*?): (?<text>(?:Test Failed|Error During Test) at .+))$";
    IN_FAILURE = r"^(?:$|\s|Stacktrace:|Test Failed|Error During Test|caused by)";
    PASSED = r"^ *(?:Testing \S+ tests passed|SUCCESS)$";
    FAILED = r"^ERROR: (?:LoadError: |Some tests did not pass|Package \S+ errored during testing)|^ +FAILURE$";
}

pub fn opens(line: &str) -> bool {
    line == PACKAGE_STARTS
        || (line.starts_with("Test Summary:") && HEADER.is_match(line))
        || (line.contains(": Test Failed at ") || line.contains(": Error During Test at ")) && FAILURE.is_match(line)
}

#[derive(Default, Clone, Copy)]
struct Counts {
    passed: usize,
    failed: usize,
    errors: usize,
    broken: usize,
}

struct TestSet {
    name: String,
    id: String,
    indentation: usize,
    counts: Counts,
    /// Without the sets inside it.
    own: Counts,
}

impl TestSet {
    fn is_outermost(&self) -> bool {
        self.id == self.name
    }

    fn list_inner_cases(&self, inner: &[Self]) -> Box<InnerCases> {
        let ids = |is_wanted: fn(Status) -> bool| {
            Vec::from_iter(inner.iter().filter(|set| is_wanted(set.status())).map(|set| set.id.clone()))
        };
        let ending = if self.own.failed + self.own.errors == 0 { Ending::CasesFailed } else { Ending::OwnFailure };
        Box::new(InnerCases { ending, victim: None, failed: ids(Status::is_failing), passed: ids(Status::is_passing) })
    }

    fn status(&self) -> Status {
        match self.counts {
            _ if self.own.errors > 0 => Status::Error,
            Counts { failed: 1.., .. } | Counts { errors: 1.., .. } => Status::Fail,
            Counts { passed: 1.., .. } => Status::Pass,
            Counts { broken: 1.., .. } => Status::Xfail,
            _ => Status::Skip,
        }
    }
}

#[derive(Default)]
pub struct Console {
    /// The title of each column of the table being read, and where it ends. Cells that would be 0 are empty.
    columns: Option<Vec<(String, usize)>>,
    sets: Vec<TestSet>,
    /// The last set and those around it.
    path: Vec<usize>,
    failures: HashMap<String, VecDeque<String>>,
    failure_count: usize,
    failure: Option<(String, Excerpt)>,
    /// Since the last table.
    output: Excerpt,
    awaits_table: bool,
    awaits_verdict: bool,
    has_failed: bool,
}

fn counts(columns: &[(String, usize)], cells: &str) -> Option<Counts> {
    let (mut counts, mut total) = (Counts::default(), None);
    for cell in CELL.find_iter(cells) {
        let Ok(number) = cell.as_str().parse::<u32>().map(|number| number as usize) else { continue };
        match columns.iter().min_by_key(|(_, end)| end.abs_diff(cell.end()))?.0.as_str() {
            "Pass" => counts.passed = number,
            "Fail" => counts.failed = number,
            "Error" => counts.errors = number,
            "Broken" => counts.broken = number,
            _ => total = total.or(Some(number)),
        }
    }
    let is_empty = cells.contains("None") || cells.contains("No tests");
    let sum = counts.passed + counts.failed + counts.errors + counts.broken;
    (total == Some(sum) || (is_empty && sum == 0)).then_some(counts)
}

impl Console {
    fn row(&mut self, label: &str, counts: Counts) -> Result<(), Limit> {
        let (name, indentation) = (label.trim(), label.len() - label.trim_start().len());
        self.path.retain(|outer| self.sets[*outer].indentation < indentation);
        let mut id = name.to_owned();
        if let Some(outer) = self.path.last().map(|outer| &mut self.sets[*outer]) {
            outer.own.failed = outer.own.failed.saturating_sub(counts.failed);
            outer.own.errors = outer.own.errors.saturating_sub(counts.errors);
            id = format!("{}: {name}", outer.id);
        }
        if id.len() > limits::TEST_ID_BYTES {
            return Err(Limit::TestId);
        }
        if self.sets.len() >= limits::CASES {
            return Err(Limit::Cases);
        }
        self.path.push(self.sets.len());
        self.sets.push(TestSet { name: name.to_owned(), id, indentation, counts, own: counts });
        self.awaits_table = false;
        Ok(())
    }

    fn end_failure(&mut self) {
        if let Some((set, mut text)) = self.failure.take()
            && self.failure_count < KEPT
        {
            self.failure_count += 1;
            self.failures.entry(set).or_default().push_back(text.finish());
        }
    }

    fn text(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if !IN_FAILURE.is_match(line) || PASSED.is_match(line) {
            self.end_failure();
        }
        if let Some((_, text)) = &mut self.failure {
            text.push_line(line);
        } else if let Some(found) = FAILURE.captures(line) {
            let mut text = Excerpt::default();
            found.name("text").iter().for_each(|first| text.push_line(first.as_str()));
            self.awaits_table |= found.name("set").is_some();
            self.failure = found.name("set").or(found.name("listed")).map(|set| (set.as_str().to_owned(), text));
        } else if line.trim_start() == PACKAGE_STARTS.trim_start() {
            self.finish(report)?;
            self.awaits_verdict = true;
        } else if PASSED.is_match(line) {
            // Tests of test macros print failures that count for nothing.
            (self.awaits_table, self.awaits_verdict, self.has_failed) = (false, false, false);
        } else {
            if FAILED.is_match(line) && !self.has_failed {
                (self.awaits_verdict, self.has_failed, self.output) = (false, true, Excerpt::default());
            }
            self.output.push_line(line);
        }
        Ok(())
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if let Some(header) = HEADER.captures(line) {
            self.end_failure();
            self.columns =
                Some(CELL.find_iter(&header[1]).map(|cell| (cell.as_str().to_owned(), cell.end())).collect());
            (self.awaits_table, self.output) = (true, Excerpt::default());
            self.path.clear();
            return Ok(());
        }
        if let Some((columns, (label, cells))) = self.columns.as_ref().zip(line.rsplit_once(" |")) {
            match counts(columns, cells) {
                Some(counts) => self.row(label, counts)?,
                None => report.problem(format!("the row of {:?} in Julia's summary does not add up", label.trim())),
            }
            return Ok(());
        }
        self.columns = None;
        self.text(line, report)
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.end_failure();
        let is_whole = self.is_between_runs();
        let mut run = std::mem::take(self);
        for (index, set) in run.sets.iter().enumerate() {
            let mut message = Excerpt::default();
            if let Some(failures) = run.failures.get_mut(&set.name) {
                let own = failures.len().min(set.own.failed + set.own.errors);
                failures.drain(..own).for_each(|failure| message.push_line(&failure));
            }
            if set.status() == Status::Fail && set.own.failed == 0 {
                message.push_line("a test set inside it failed");
            }
            let mut case = Case::new(&set.id, set.status()).with_message(message.finish());
            let inner = &run.sets[index + 1..];
            let inner = &inner[..inner.iter().take_while(|inner| inner.indentation > set.indentation).count()];
            // Unless it is verbose, a set names those inside it only when it fails.
            if set.is_outermost() {
                report.hides_inner_passes |= inner.is_empty() && case.status == Status::Pass;
                case.detail.inner =
                    (case.status.is_failing() && !inner.is_empty()).then(|| set.list_inner_cases(inner));
            }
            add(report, None, case)?;
        }
        if run.has_failed && !run.sets.iter().any(|set| set.status().is_red()) {
            stop_short(report, "Julia stopped at an error outside the test sets", None, run.output.finish())?;
            blame_stop(report, Status::Error, "")?;
        } else if !is_whole {
            stop_short(report, "the log is cut short, or Julia crashed", None, run.output.finish())?;
        }
        Ok(())
    }

    fn is_between_runs(&self) -> bool {
        !self.awaits_table && !self.awaits_verdict
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::samples::{assert_no_prefix_is_complete, fixture, message, read, statuses};

    const PASSING: &str = "Test Summary: | Pass  Total  Time\nfft           |    4      4  0.2s\n";

    #[test]
    fn a_parallel_runner_s_failures_follow_the_table() {
        let log = fixture("harnesses/julia.log");
        let report = read(&log);
        assert_eq!(
            statuses(&report)[..3],
            ["Overall fail", "Overall: core/streams pass", "Overall: core/texture fail"]
        );
        assert_eq!(statuses(&report)[4], "Overall: libraries/sparse error");
        assert!(message(&report, "Overall: core/texture").ends_with("size(fetched) == (4, 4)") && report.is_complete());
        assert_no_prefix_is_complete(&log, "FAILURE");
    }

    #[test]
    fn nested_sets_of_one_name_keep_their_own_failures() {
        let report = read(
            "f16: Test Failed at a.jl:3\n  Expression: first\nStacktrace:\n [1] top\nchatter\n\
             f16: Error During Test at a.jl:9\n  second\n\
             Test Summary: | Pass  Fail  Error  Broken  Total     Time\n\
             all           |    3     1      1       2      7  1m02.0s\n  \
               add         |    3     1                     4     0.1s\n    \
                 f16       |          1                     1     0.1s\n  \
               f16         |                 1              1     0.1s\n  \
               known       |                         2      2     0.1s\n  \
               empty       |                             None     0.0s\n",
        );
        assert_eq!(
            statuses(&report),
            [
                "all fail",
                "all: add fail",
                "all: add: f16 fail",
                "all: f16 error",
                "all: known xfail",
                "all: empty skip"
            ]
        );
        assert!(message(&report, "all: add: f16").ends_with("first\nStacktrace:\n [1] top"));
        assert!(message(&report, "all: f16").ends_with("second") && report.is_complete());
    }

    #[test]
    fn an_error_after_a_passing_set_is_not_green() {
        assert!(read(PASSING).is_complete());
        let report = read(&format!("{PASSING}ERROR: LoadError: UndefVarError: `plan` not defined\n"));
        assert_eq!((statuses(&report)[1].as_str(), report.is_complete()), ("(harness) error", false));
        assert!(!read(&format!("{PASSING}ifft: Test Failed at a.jl:3\n")).is_complete());
    }
}
