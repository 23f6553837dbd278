//! JUnit XML. `mend` streams the file into small, regular batches, junit-parser turns those into
//! cases, and `dialect` says what each case means for the harness that wrote it.

mod dialect;
mod mend;
mod status;
mod write;

pub use write::write;

use super::input::Input;
use super::{Fault, Harness, number, tidy::tidy, xml};
use crate::model::{Case, Measurement, Report, Status};
use junit_parser::TestCase;
use mend::{Aside, Mender};
use std::collections::BTreeMap;

pub fn read(input: &mut Input<'_>) -> Result<(Harness, Report), Fault> {
    let mut mender = Mender::default();
    let cut = xml::walk(input, &mut mender)?;
    let Some(mut cases) = mender.finish()? else {
        let why = cut.unwrap_or_else(|| "it has no <testsuites>, <testsuite> or <testcase>".to_owned());
        return Err(Fault::Unreadable(format!("not a JUnit report: {why}")));
    };
    cases.report.problems.splice(..0, cut);
    Ok(cases.finish())
}

/// Gathers junit-parser's cases into a report.
#[derive(Default)]
struct Gatherer {
    report: Report,
    harness: Harness,
    /// The suite being read, and the row of its first case.
    suite: (usize, usize),
    beyond_collection: bool,
}

impl Gatherer {
    fn add(&mut self, parsed: &TestCase, aside: &Aside) -> Result<(), Fault> {
        let suite = &aside.suite;
        self.harness = suite.harness;
        self.beyond_collection |= aside.class.as_deref() != Some("");
        let Some(status) = status::status(parsed, aside, &mut self.report) else {
            return Ok(());
        };
        let mut case =
            Case::new(dialect::id(parsed, aside), status).with_message(status::message(parsed, suite.harness));
        case.seconds = aside.timed.then_some(parsed.time as f32);
        case.detail.measurements = measurements(&parsed.properties.vec, &mut self.report);
        if status.is_red() {
            // pytest counts lines from zero.
            let line = parsed.line.map(|line| line + u64::from(suite.harness == Harness::Pytest));
            (case.detail.file, case.detail.line) = (parsed.file.clone(), line.and_then(|line| line.try_into().ok()));
        }
        let case = tidy(case);
        if suite.harness == Harness::Pytest {
            let cases = self.report.cases(None)?;
            if self.suite.0 != suite.number {
                self.suite = (suite.number, cases.len());
            }
            if let Some(row) = cases.find(&case.id).filter(|row| *row >= self.suite.1) {
                cases.replace(row, pytest_repeat(cases.get(row), case));
                return Ok(());
            }
        }
        self.report.push(suite.device.as_deref(), case)?;
        Ok(())
    }

    fn finish(mut self) -> (Harness, Report) {
        let report = &mut self.report;
        match self.harness {
            // Both can write their failures alone, and nothing in the file says so.
            Harness::Lit | Harness::Deqp => report.failures_only = report.is_all_red(),
            Harness::Pytest if !self.beyond_collection && report.counts().matching(Status::is_failing) > 0 => {
                report.problem("pytest stopped at an error during collection");
            }
            _ => {}
        }
        (self.harness, self.report)
    }
}

/// pytest writes a test again for a teardown error, and once, bare, for each failed try of a rerun.
fn pytest_repeat(earlier: Case, later: Case) -> Case {
    match (earlier.status, later.status) {
        (Status::Pass | Status::Flaky, Status::Pass) => Case { status: Status::Flaky, ..later },
        (status, _) if status.is_failing() => earlier,
        (Status::Xpass, status) if !status.is_failing() => earlier,
        _ => later,
    }
}

/// Numeric properties, with `NAME.limit` as the limit of `NAME`.
pub fn measurements(properties: &[(String, String)], report: &mut Report) -> BTreeMap<String, Measurement> {
    let mut numbers: BTreeMap<&str, f64> = BTreeMap::new();
    for (name, text) in properties {
        match number::parse(text) {
            Ok(value) => numbers.extend(value.map(|value| (name.as_str(), value))),
            Err(number::Ambiguous) => report.note(format!(
                "the property {name}={text} is not used: its comma could be a decimal or a thousands mark; write it with a point"
            )),
        }
    }
    let measured = numbers.iter().filter(|(name, _)| !name.ends_with(".limit")).filter_map(|(name, value)| {
        let limit = numbers.get(format!("{name}.limit").as_str()).copied();
        Some(((*name).to_owned(), Measurement::new(*value, limit)?))
    });
    measured.collect()
}
