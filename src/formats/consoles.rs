//! Finds the harnesses' output in a log, and hands each stretch of it to its reader. A CI log can have any amount
//! before the first, and can go on to other harnesses.

use super::crash::blame;
use super::file_report::{FileReport, Format, Source};
use super::lines::{LineReader, Margin, without_test_number};
use super::native::opencl_cts::run_conformance;
use super::native::{
    backend_ops, backend_ops_table, deqp, deqp_console, deqp_qpa, gtest, lit, opencl_cts, pytest, unittest,
};
use super::tidy::tidy;
use super::{Fault, Harness};
use crate::model::{Case, Report, Status};

patterns! {
    /// What a shell prints when a signal has ended a program.
    DEATH = r"^(?:\S+: line \d+: +\d+ )?(?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Killed)(?:$|: \d+$| +\(core dumped\)|  )";
}

/// A line-based format.
pub struct LogKind {
    format: Format,
    harness: Harness,
    source: Source,
    /// Whether a line can be the first.
    opens: fn(&str) -> bool,
    new_reader: fn() -> Box<dyn LineReader>,
}

impl LogKind {
    pub const fn console<R: LineReader + Default + 'static>(
        format: Format,
        harness: Harness,
        opens: fn(&str) -> bool,
    ) -> Self {
        Self { format, harness, source: Source::Console, opens, new_reader: || Box::new(R::default()) }
    }

    const fn results<R: LineReader + Default + 'static>(
        format: Format,
        harness: Harness,
        opens: fn(&str) -> bool,
    ) -> Self {
        Self { source: Source::Results, ..Self::console::<R>(format, harness, opens) }
    }

    fn is_ctest(&self) -> bool {
        self.harness == Harness::CTest
    }

    /// Its tests' output can tell of other programs' deaths.
    fn runs_programs(&self) -> bool {
        matches!(self.harness, Harness::CTest | Harness::Lit | Harness::Pytest)
    }

    /// ctest's reader needs the numbers, to tell whose output a line is.
    fn text_of<'a>(&self, line: &'a str) -> &'a str {
        if self.is_ctest() { line } else { without_test_number(line) }
    }
}

static KINDS: &[LogKind] = &[
    LogKind::console::<lit::Console>(Format::Lit, Harness::Lit, lit::opens),
    LogKind::console::<gtest::Console>(Format::Gtest, Harness::GoogleTest, gtest::opens),
    LogKind::console::<backend_ops::Console>(Format::BackendOps, Harness::BackendOps, backend_ops::opens),
    LogKind::results::<backend_ops_table::Table>(Format::BackendOps, Harness::BackendOps, backend_ops_table::opens),
    LogKind::console::<opencl_cts::Console>(Format::OpenclCts, Harness::OpenclCts, opencl_cts::opens),
    LogKind::console::<run_conformance::Log>(Format::OpenclCts, Harness::OpenclCts, run_conformance::opens),
    LogKind::console::<pytest::Console>(Format::Pytest, Harness::Pytest, pytest::opens),
    LogKind::console::<unittest::Console>(Format::Unittest, Harness::Unittest, unittest::opens),
    LogKind::console::<deqp_console::Console>(Format::Deqp, Harness::DeqpBinary, deqp_console::opens),
    LogKind::results::<deqp_qpa::Log>(Format::Deqp, Harness::DeqpBinary, deqp_qpa::opens),
    LogKind::results::<deqp::Csv>(Format::Deqp, Harness::Deqp, deqp::opens),
];

/// The lines of one harness.
struct Stretch {
    kind: &'static LogKind,
    reader: Box<dyn LineReader>,
    report: Report,
    /// How many cases there were when a shell last said that a program had died.
    cases_at_death: Option<usize>,
}

impl Stretch {
    fn line(&mut self, line: &str) -> Result<(), Fault> {
        let line = self.kind.text_of(line);
        self.reader.line(line, &mut self.report)?;
        if self.kind.runs_programs() || !DEATH.is_match(line) {
            return Ok(());
        }
        // GPU runtimes often crash at exit, after a summary that says all is well.
        if self.reader.is_between_runs() && self.report.is_complete() {
            self.report.problem("a program crashed after the harness's summary");
            self.report.push(None, tidy(Case::new(Case::HARNESS, Status::Error).with_message(line)))?;
        }
        self.cases_at_death = Some(self.report.len());
        Ok(())
    }

    /// Whether another harness's first line starts a new stretch, rather than being a test's output.
    fn may_be_over(&self) -> bool {
        self.reader.is_between_runs() || self.cases_at_death == Some(self.report.len())
    }
}

#[derive(Default)]
pub struct Consoles {
    asked: Option<Format>,
    /// ctest, whose tests can print any of the other kinds. `None` inside one of them.
    outer: Option<&'static LogKind>,
    margin: Margin,
    current: Option<Stretch>,
    /// The stretches that have ended.
    earlier: Option<FileReport>,
}

impl Consoles {
    pub fn new(asked: Option<Format>, outer: &'static LogKind) -> Self {
        Self { asked, outer: Some(outer), ..Self::default() }
    }

    /// For the output of one ctest test.
    pub fn inside_ctest() -> Self {
        Self::default()
    }

    pub fn has_begun(&self) -> bool {
        self.current.is_some()
    }

    pub fn is_between_runs(&self) -> bool {
        self.current.as_ref().is_none_or(|stretch| stretch.reader.is_between_runs())
    }

    fn may_begin(&self, kind: &LogKind) -> bool {
        let is_console = kind.source == Source::Console;
        let is_wanted = self.asked.is_none_or(|asked| asked == kind.format);
        let fits_here = self.outer.is_some() || is_console;
        // ctest's lines are never taken for the output of another harness's test.
        let has_turn = self.current.as_ref().is_none_or(|stretch| {
            let is_other = !std::ptr::eq(stretch.kind, kind);
            is_other && is_console && (kind.is_ctest() || stretch.may_be_over())
        });
        is_wanted && fits_here && has_turn
    }

    /// The kind of log that begins with this line, and its margin.
    fn beginning(&self, line: &str) -> Option<(&'static LogKind, Margin)> {
        let unindented = line.trim_start();
        self.outer.into_iter().chain(KINDS).filter(|kind| !line.is_empty() && self.may_begin(kind)).find_map(|kind| {
            if (kind.opens)(kind.text_of(line)) {
                return Some((kind, Margin::default()));
            }
            let opens_unindented = unindented.len() < line.len() && (kind.opens)(kind.text_of(unindented));
            opens_unindented.then(|| (kind, Margin::of(line)))
        })
    }

    pub fn line(&mut self, line: &str) -> Result<(), Fault> {
        if let Some((kind, margin)) = self.beginning(line) {
            self.end_stretch()?;
            self.margin = margin;
            self.current =
                Some(Stretch { kind, reader: (kind.new_reader)(), report: Report::default(), cases_at_death: None });
        }
        let line = self.margin.strip(line);
        self.current.as_mut().map_or(Ok(()), |stretch| stretch.line(line))
    }

    fn end_stretch(&mut self) -> Result<(), Fault> {
        let Some(Stretch { kind, mut reader, mut report, .. }) = self.current.take() else { return Ok(()) };
        reader.finish(&mut report)?;
        let Some(earlier) = &mut self.earlier else {
            let is_failures_csv = kind.harness == Harness::Deqp && report.failures_only;
            let source = if is_failures_csv { Source::Failures } else { kind.source };
            self.earlier = Some(FileReport { harness: kind.harness, source, report });
            return Ok(());
        };
        if earlier.report.unfinished.is_some() {
            blame(&mut earlier.report, None)?;
        }
        Ok(earlier.report.append(report)?)
    }

    /// All the cases, under the first harness; `None` if there was no harness that we read.
    pub fn finish(mut self) -> Result<Option<FileReport>, Fault> {
        self.end_stretch().map(|()| self.earlier)
    }
}
