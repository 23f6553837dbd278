//! Finds the harnesses' output in a log, and hands each stretch of it to its reader. A CI log can have any amount
//! before the first, and can go on to other harnesses.

use super::benchmarks::{google, llama_bench};
use super::crash::blame;
use super::file_report::{FileReport, Format, Source};
use super::lines::{LineReader, Margin, without_test_number};
use super::native::lit_setup::SetupReader;
use super::native::opencl_cts::run_conformance;
use super::native::table;
use super::native::{
    amend, backend_ops, backend_ops_table, deqp, deqp_console, deqp_qpa, gtest, julia, lit, opencl_cts, pytest,
    unittest,
};
use super::patterned::Harnesses;
use super::sanitizer::Watch;
use super::tidy::tidy;
use super::{Fault, Harness};
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};

patterns! {
    /// What a shell prints when a signal has ended a program.
    DEATH = r"^(?:\S+: line \d+: +\d+ )?(?:Segmentation fault|Aborted|Bus error|Illegal instruction|Floating point exception|Killed|Abort trap|Trace/\w+ trap)(?:$|: \d+(?:$| )| +\(core dumped\)|  )|^timeout: the monitored command dumped core";
    /// Python's own word of a signal, or of a fault as it shuts down.
    PYTHON_DEATH = r"^(?:Fatal Python error|Windows fatal exception): ";
    PYTHON_DUMP = r"^(?:$|  |Current thread |Thread 0x|Python runtime state: )";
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

    fn is_table(&self) -> bool {
        self.harness == Harness::Table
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
    LogKind::console::<julia::Console>(Format::Julia, Harness::Julia, julia::opens),
    LogKind::console::<google::console::Console>(
        Format::GoogleBenchmark,
        Harness::GoogleBenchmark,
        google::console::opens,
    ),
    LogKind::console::<llama_bench::table::Table>(
        Format::LlamaBench,
        Harness::LlamaBench,
        llama_bench::table::opens_markdown,
    ),
    LogKind::results::<llama_bench::table::Table>(
        Format::LlamaBench,
        Harness::LlamaBench,
        llama_bench::table::opens_csv_or_sql,
    ),
    // `Harnesses` knows these formats and their first lines.
    LogKind::console::<table::Console>(Format::Custom, Harness::Table, |_| false),
];

/// The lines of one harness.
struct Stretch {
    kind: &'static LogKind,
    reader: Box<dyn LineReader>,
    report: Report,
    /// How many cases there were when a shell last said that a program had died.
    cases_at_death: Option<usize>,
    /// The row of a crash after the summary, and Python's dump while it goes on.
    dump: Option<(usize, Excerpt)>,
}

impl Stretch {
    fn line(&mut self, line: &str, watch: &mut Watch) -> Result<(), Fault> {
        let line = self.kind.text_of(line);
        if self.kind.is_ctest() && !self.reader.is_between_runs() {
            return self.reader.line(line, &mut self.report);
        }
        watch.line(line, self.reader.as_mut(), &mut self.report)?;
        self.notice_death(line)
    }

    fn notice_death(&mut self, line: &str) -> Result<(), Fault> {
        match &mut self.dump {
            Some((_, dump)) if PYTHON_DUMP.is_match(line) => dump.push_line(line),
            _ => self.end_dump()?,
        }
        let is_over = self.reader.is_between_runs();
        // Their tests' output can tell of other programs' deaths.
        let may_be_quoted = match self.kind.harness {
            Harness::CTest | Harness::Lit => true,
            Harness::Pytest => !is_over,
            _ => false,
        };
        let is_python = is_over && PYTHON_DEATH.is_match(line);
        if may_be_quoted || !(is_python || DEATH.is_match(line)) {
            return Ok(());
        }
        // GPU runtimes often crash at exit, after a summary that says all is well.
        if is_over && self.report.is_complete() {
            self.report.problem("a program crashed after the harness's summary");
            let row = self.report.push(None, tidy(Case::new(Case::HARNESS, Status::Error).with_message(line)))?;
            self.dump = is_python.then(|| (row, Excerpt::default()));
        }
        self.cases_at_death = Some(self.report.len());
        Ok(())
    }

    fn end_dump(&mut self) -> Result<(), Fault> {
        let Some((row, mut dump)) = self.dump.take() else { return Ok(()) };
        amend(&mut self.report, None, row, |case| case.detail.message.extend(["\n", &dump.finish()]))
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
    harnesses: Harnesses,
    watch: Watch,
    lit_setup: SetupReader,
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

    /// Also looks for the harnesses that the settings describe.
    pub fn looking_for(self, harnesses: Harnesses) -> Self {
        Self { harnesses, ..self }
    }

    pub fn has_begun(&self) -> bool {
        self.current.is_some()
    }

    pub fn is_between_runs(&self) -> bool {
        self.current.as_ref().is_none_or(|stretch| stretch.reader.is_between_runs())
    }

    fn may_begin(&self, kind: &LogKind) -> bool {
        let is_console = kind.source == Source::Console;
        let is_wanted =
            self.asked.is_none_or(|asked| asked == kind.format || (kind.is_table() && asked != Format::Ctest));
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
        let opens = |kind: &LogKind, line: &str| match kind.text_of(line) {
            text if kind.is_table() => self.harnesses.opened_by(text).is_some(),
            text => (kind.opens)(text),
        };
        self.outer.into_iter().chain(KINDS).filter(|kind| !line.is_empty() && self.may_begin(kind)).find_map(|kind| {
            if opens(kind, line) {
                return Some((kind, Margin::default()));
            }
            let opens_unindented = unindented.len() < line.len() && opens(kind, unindented);
            opens_unindented.then(|| (kind, Margin::of(line)))
        })
    }

    pub fn line(&mut self, line: &str) -> Result<(), Fault> {
        if self.is_between_runs() {
            self.lit_setup.line(line);
        }
        if let Some((kind, margin)) = self.beginning(line) {
            self.end_stretch()?;
            self.margin = margin;
            let mut reader = (kind.new_reader)();
            reader.look_for(&self.harnesses);
            self.current = Some(Stretch { kind, reader, report: Report::default(), cases_at_death: None, dump: None });
        }
        let line = self.margin.strip(line);
        match &mut self.current {
            Some(stretch) => stretch.line(line, &mut self.watch)?,
            None => self.watch.loose_line(without_test_number(line)),
        }
        Ok(())
    }

    pub fn end_mid_line(&mut self) {
        self.current.iter_mut().for_each(|stretch| stretch.reader.end_mid_line());
    }

    fn end_stretch(&mut self) -> Result<(), Fault> {
        let Some(mut stretch) = self.current.take() else { return Ok(()) };
        stretch.end_dump()?;
        let Stretch { kind, mut reader, mut report, .. } = stretch;
        self.watch.finish(reader.as_mut(), &mut report)?;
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

    /// All the cases, under the first harness; `None` if there was no harness that we read, and no sanitizer.
    pub fn finish(mut self) -> Result<Option<FileReport>, Fault> {
        self.end_stretch()?;
        let mut read = self.earlier;
        if read.is_none() && self.watch.scanner.has_spoken {
            let mut report = Report::default();
            if self.watch.scanner.awaits_count {
                report.problem("the log is cut short: compute-sanitizer's summary is missing");
            }
            read = Some(FileReport { harness: Harness::Sanitizer, source: Source::Console, report });
        }
        if let Some(read) = &mut read {
            self.watch.unowned().fail_harness(&mut read.report)?;
            read.report.lit.join(self.lit_setup.finish());
        }
        Ok(read)
    }
}
