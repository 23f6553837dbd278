//! Tells a file's format from its content, and hands it to that format's reader.

use super::input::Input;
use super::lines::{LineReader, Lines};
use super::native::{
    backend_ops, backend_ops_table, catch2, deqp, hecbench, lit, meson, opencl_cts, pass_fail, pytest,
};
use super::{Fault, Harness, junit};
use crate::model::{ReadSettings, Report};

/// What `--format` names. Where a harness has several kinds of output, content still tells which.
#[derive(Debug, Clone, Copy, PartialEq, Eq, strum::EnumString, strum::VariantNames)]
#[strum(serialize_all = "kebab-case")]
pub enum Format {
    Junit,
    Lit,
    BackendOps,
    OpenclCts,
    Deqp,
    PassFail,
    Hecbench,
    Pytest,
    Meson,
    Catch2,
}

/// How much a kind of file can tell, least first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Source {
    Junit,
    Console,
    Failures,
    Results,
}

pub struct FileReport {
    pub harness: Harness,
    pub source: Source,
    pub report: Report,
}

type Opener = (Format, Harness, Source, fn(&str) -> bool, fn() -> Box<dyn LineReader>);

fn boxed<R: LineReader + Default + 'static>() -> Box<dyn LineReader> {
    Box::new(R::default())
}

/// Each line-based format, and how to tell its first line. A CI log can have any amount before it.
const LOGS: [Opener; 6] = [
    (Format::Lit, Harness::Lit, Source::Console, lit::opens, boxed::<lit::Console>),
    (Format::BackendOps, Harness::BackendOps, Source::Console, backend_ops::opens, boxed::<backend_ops::Console>),
    (
        Format::BackendOps,
        Harness::BackendOps,
        Source::Results,
        backend_ops_table::opens,
        boxed::<backend_ops_table::Table>,
    ),
    (Format::OpenclCts, Harness::OpenclCts, Source::Console, opencl_cts::opens, boxed::<opencl_cts::Console>),
    (Format::Pytest, Harness::Pytest, Source::Console, pytest::opens, boxed::<pytest::Console>),
    (Format::Deqp, Harness::Deqp, Source::Results, deqp::opens, boxed::<deqp::Csv>),
];

/// Consoles that print PASS too, but that say less than the report which their harness can write.
const OTHER_CONSOLES: [(&str, &str); 5] = [
    ("[==========] Running", "GoogleTest's console output; run it with --gtest_output=xml:FILE"),
    ("Test project ", "CTest's console output; run it with --output-junit FILE"),
    ("Nextest run ID", "nextest's console output; set `junit.path` in its profile"),
    ("Full log written to ", "Meson's console output; use meson-logs/testlog.json"),
    ("Running dEQP on ", "deqp-runner's console output; use its results.csv"),
];

pub fn read(input: &mut Input<'_>, format: Option<Format>, settings: &ReadSettings) -> Result<FileReport, Fault> {
    let head = String::from_utf8_lossy(input.peek(usize::MAX)).into_owned();
    let head = head.trim_start();
    if head.is_empty() && input.is_drained() {
        return Err(Fault::Unreadable("the file is empty".to_owned()));
    }
    if head.bytes().take(200).filter(|byte| *byte == 0).count() > 20 {
        return Err(Fault::Unreadable("it is binary, or UTF-16 with no byte-order mark; save it as UTF-8".to_owned()));
    }
    let results = |harness: Harness, report: Report| FileReport { harness, source: Source::Results, report };
    match document_format(head, format) {
        Some(Format::Junit) => read_junit(input),
        Some(Format::Catch2) => Ok(results(Harness::Catch2, catch2::read(input)?)),
        Some(Format::Lit) => Ok(results(Harness::Lit, lit::read_json(input)?)),
        Some(Format::Meson) => Ok(results(Harness::Meson, meson::read(input)?)),
        Some(Format::Hecbench) => Ok(results(Harness::Other, hecbench::read(input)?)),
        Some(Format::OpenclCts) => {
            Ok(results(Harness::OpenclCts, feed(&mut opencl_cts::ResultsFile::default(), None, input)?))
        }
        _ => read_log(input, format, settings),
    }
}

/// The format of an XML or JSON file; `None` for a log.
fn document_format(head: &str, asked: Option<Format>) -> Option<Format> {
    let has = |words: &[&str]| words.iter().any(|word| head.contains(word));
    match (asked, head.chars().next()) {
        (Some(Format::PassFail), _) => None,
        (Some(Format::Junit), _) => asked,
        (_, Some('<')) if has(&["<Catch2TestRun", "<Catch "]) => Some(Format::Catch2),
        (_, Some('<')) if has(&["<?xml", "<testsuite", "<testcase", ":testsuite", "<testrun"]) => Some(Format::Junit),
        (Some(Format::Lit | Format::OpenclCts | Format::Hecbench), Some('{')) | (Some(Format::Meson), _) => asked,
        (None, Some('{')) if has(&["\"__version__\""]) || (has(&["\"tests\""]) && has(&["\"code\""])) => {
            Some(Format::Lit)
        }
        (None, Some('{')) if has(&["\"cmd\""]) && has(&["\"results\""]) => Some(Format::OpenclCts),
        (None, Some('{')) if has(&["\"name\""]) && has(&["\"stdout\"", "\"returncode\""]) => Some(Format::Meson),
        (None, Some('{')) if has(&["\"compile\"", "\"verification\""]) => Some(Format::Hecbench),
        _ => None,
    }
}

fn read_junit(input: &mut Input<'_>) -> Result<FileReport, Fault> {
    junit::read(input).map(|(harness, report)| FileReport { harness, source: Source::Junit, report })
}

fn feed(reader: &mut dyn LineReader, first: Option<&str>, input: &mut Input<'_>) -> Result<Report, Fault> {
    let (mut report, mut lines) = (Report::default(), Lines::default());
    first.into_iter().try_for_each(|line| reader.line(line, &mut report))?;
    while let Some(line) = lines.next(input) {
        reader.line(line, &mut report)?;
    }
    reader.finish(&mut report).map(|()| report)
}

fn read_log(input: &mut Input<'_>, format: Option<Format>, settings: &ReadSettings) -> Result<FileReport, Fault> {
    let mut verdicts = pass_fail::Verdicts::new(settings);
    if matches!(format, Some(Format::PassFail | Format::Hecbench)) {
        return Ok(FileReport {
            harness: Harness::PassFail,
            source: Source::Console,
            report: feed(&mut verdicts, None, input)?,
        });
    }
    let (mut report, mut lines, mut other_console) = (Report::default(), Lines::default(), None);
    let candidates: Vec<&Opener> = LOGS.iter().filter(|(own, ..)| format.is_none_or(|asked| asked == *own)).collect();
    loop {
        let ahead = input.peek(16);
        if format.is_none() && (ahead.starts_with(b"<?xml") || ahead.starts_with(b"<testsuite")) {
            return read_junit(input);
        }
        let Some(line) = lines.next(input) else { break };
        if line.is_empty() {
            continue;
        }
        if let Some(&&(_, harness, source, _, reader)) = candidates.iter().find(|(.., opens, _)| opens(line)) {
            let report = feed(reader().as_mut(), Some(line), input)?;
            let source = if harness == Harness::Deqp && report.failures_only { Source::Failures } else { source };
            return Ok(FileReport { harness, source, report });
        }
        other_console =
            other_console.or_else(|| OTHER_CONSOLES.iter().find(|(start, _)| line.trim_start().starts_with(start)));
        verdicts.line(line, &mut report)?;
    }
    Err(Fault::Unreadable(match other_console {
        _ if format.is_some() => "nothing in it is in the format that was asked for".to_owned(),
        Some((_, advice)) => format!("this is {advice}"),
        None if verdicts.recognised => {
            verdicts.finish(&mut report)?;
            return Ok(FileReport { harness: Harness::PassFail, source: Source::Console, report });
        }
        None => {
            "not a report in any known format, and it has no PASS or FAIL line; --format names the format".to_owned()
        }
    }))
}
