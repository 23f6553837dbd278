//! Gathers junit-parser's cases into a report.

use super::aside::{Aside, Suite};
use super::{dialect, status};
use crate::formats::native::{amend, pytest};
use crate::formats::properties::measure;
use crate::formats::sanitizer::Findings;
use crate::formats::tidy::tidy;
use crate::formats::{Fault, Harness, parts};
use crate::model::{Case, Report, Status};
use junit_parser::TestCase;

#[derive(Default)]
pub struct Gatherer {
    pub report: Report,
    harness: Harness,
    /// The suite being read, and the row of its first case.
    suite: (usize, usize),
    beyond_collection: bool,
    /// The suite of the last case, and its row.
    last: Option<(usize, usize)>,
    /// Sanitizers' reports in the output of whole suites.
    unowned: Findings,
}

impl Gatherer {
    pub fn add(&mut self, parsed: &TestCase, aside: &Aside) -> Result<(), Fault> {
        let suite = &aside.suite;
        self.harness = suite.harness;
        self.beyond_collection |= aside.class.as_deref() != Some("");
        let Some(status) = status::status(parsed, aside, &mut self.report) else {
            return Ok(());
        };
        let mut case =
            Case::new(dialect::id(parsed, aside), status).with_message(status::message(parsed, suite.harness));
        case.seconds = aside.seconds;
        if !parsed.properties.vec.is_empty() {
            measure(&mut case.detail, &parsed.properties.vec, &mut self.report);
        }
        if status.is_red() {
            // pytest counts lines from zero.
            let line = parsed.line.map(|line| line + u64::from(suite.harness == Harness::Pytest));
            (case.detail.file, case.detail.line) = (parsed.file.clone(), line.and_then(|line| line.try_into().ok()));
        }
        if status.is_failing() {
            case.detail.add_output(status::without_preamble(parsed.system_out.as_deref().unwrap_or_default()));
        }
        aside.findings.fail(&mut case);
        let case = tidy(case);
        if suite.harness == Harness::Pytest {
            let cases = self.report.cases(None)?;
            if self.suite.0 != suite.number {
                self.suite = (suite.number, cases.len());
            }
            if let Some(row) = cases.find(&case.id).filter(|row| *row >= self.suite.1) {
                cases.replace(row, tidy(pytest_repeat(cases.get(row), case)));
                return Ok(());
            }
        }
        self.last = Some((suite.number, self.report.push(suite.device.as_deref(), case)?));
        Ok(())
    }

    /// The output of a suite with one case is that case's, as in the file that Bazel writes for a plain program.
    pub fn add_suite_output(&mut self, suite: &Suite, cases: usize, output: &str) -> Result<(), Fault> {
        let findings = Findings::of(output);
        let Some((_, row)) = self.last.filter(|(number, _)| *number == suite.number && cases == 1) else {
            self.unowned.append(findings);
            return Ok(());
        };
        amend(&mut self.report, suite.device.as_deref(), row, |case| {
            if case.status.is_failing() && status::says_nothing(&case.detail.message) {
                case.detail.message.extend(["\n", status::without_preamble(output)]);
            }
            case.detail.add_output(status::without_preamble(output));
            findings.fail(case);
        })
    }

    pub fn finish(mut self) -> Result<(Harness, Report), Fault> {
        let report = &mut self.report;
        report.hides_xfail = matches!(self.harness, Harness::Lit | Harness::Deqp);
        match self.harness {
            // Both can write their failures alone, and nothing in the file says so.
            Harness::Lit | Harness::Deqp => report.failures_only = report.is_all_red(),
            Harness::Pytest if !self.beyond_collection && report.counts().matching(Status::is_failing) > 0 => {
                report.problem("pytest stopped at an error during collection");
            }
            _ => {}
        }
        self.unowned.fail_harness(&mut self.report)?;
        Ok((self.harness, self.report))
    }
}

/// pytest writes a test again for a teardown error, and once, bare, for each failed try of a rerun.
fn pytest_repeat(mut earlier: Case, later: Case) -> Case {
    match (earlier.status, later.status) {
        (Status::Pass | Status::Flaky, Status::Pass) => Case { status: Status::Flaky, ..later },
        (status, Status::Error) if status.is_failing() && later.detail.message.starts_with("failed on teardown") => {
            let name = format!("ERROR at teardown of {}", pytest::heading(&later.id));
            parts::add(&mut earlier.detail.message, &name, &later.detail.message);
            earlier
        }
        (status, _) if status.is_failing() => earlier,
        (Status::Xpass, status) if !status.is_failing() => earlier,
        _ => later,
    }
}
