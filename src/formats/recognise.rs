//! Tells a file's format from its content, and hands it to that format's reader.

use super::benchmarks::{self, google, llama_bench, nvbench, pytest_benchmark};
use super::consoles::{Consoles, LogKind};
use super::file_report::{FileReport, Format, Source};
use super::input::Input;
use super::lines::{LineReader, Lines, without_test_number};
use super::native::{catch2, ctest, hecbench, lit, meson, opencl_cts, pass_fail};
use super::patterned::Harnesses;
use super::sanitizer::Watch;
use super::unread::Unread;
use super::{Fault, Harness, junit};
use crate::model::{ReadSettings, Report};

pub static CTEST: LogKind = LogKind::console::<ctest::Console>(Format::Ctest, Harness::CTest, ctest::opens);

pub fn read(input: &mut Input<'_>, format: Option<Format>, settings: &ReadSettings) -> Result<FileReport, Fault> {
    let head = String::from_utf8_lossy(input.peek(usize::MAX)).into_owned();
    let head = head.trim_start();
    if head.is_empty() && input.is_drained() {
        return Err(Fault::Unreadable("the file is empty".to_owned()));
    }
    if head.bytes().take(200).filter(|byte| *byte == 0).count() > 20 {
        return Err(Fault::Unreadable("it is binary, or UTF-16 with no byte-order mark; save it as UTF-8".to_owned()));
    }
    match document_format(head, format) {
        Some(format) => read_document(input, format),
        None => read_log(input, format, settings),
    }
}

fn read_document(input: &mut Input<'_>, format: Format) -> Result<FileReport, Fault> {
    let results = |harness: Harness, report: Report| FileReport { harness, source: Source::Results, report };
    let timings = |harness: Harness, report: Report| FileReport { harness, source: Source::Timings, report };
    match format {
        Format::Catch2 => Ok(results(Harness::Catch2, catch2::read(input)?)),
        Format::Lit => Ok(results(Harness::Lit, lit::read_json(input)?)),
        Format::Meson => Ok(results(Harness::Meson, meson::read(input)?)),
        Format::Hecbench => Ok(results(Harness::Other, hecbench::read(input)?)),
        Format::OpenclCts => Ok(results(Harness::OpenclCts, feed(&mut opencl_cts::ResultsFile::default(), input)?)),
        Format::GoogleBenchmark => Ok(results(Harness::GoogleBenchmark, google::json::read(input)?)),
        Format::Nvbench => Ok(results(Harness::Nvbench, nvbench::read(input)?)),
        Format::PytestBenchmark => Ok(timings(Harness::Pytest, pytest_benchmark::read(input)?)),
        Format::LlamaBench => Ok(timings(Harness::LlamaBench, llama_bench::json::read(input)?)),
        _ => read_junit(input),
    }
}

/// The format of an XML or JSON file; `None` for a log.
fn document_format(head: &str, asked: Option<Format>) -> Option<Format> {
    let has = |words: &[&str]| words.iter().any(|word| head.contains(word));
    let benchmark: Option<Format> = benchmarks::json_format(head);
    match (asked, head.chars().next()) {
        (Some(Format::PassFail), _) => None,
        (Some(Format::Junit), _) => asked,
        (_, Some('<')) if has(&["<Catch2TestRun", "<Catch "]) => Some(Format::Catch2),
        (_, Some('<')) if has(&["<?xml", "<testsuite", "<testcase", ":testsuite", "<testrun"]) => Some(Format::Junit),
        (Some(Format::Lit | Format::OpenclCts | Format::Hecbench), Some('{')) | (Some(Format::Meson), _) => asked,
        (Some(Format::GoogleBenchmark | Format::PytestBenchmark | Format::Nvbench), Some('{')) => asked,
        (None, _) if benchmark.is_some() => benchmark,
        (Some(Format::Pytest), _) if benchmark == Some(Format::PytestBenchmark) => benchmark,
        (Some(Format::LlamaBench), _) if benchmark == asked => asked,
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

fn feed(reader: &mut dyn LineReader, input: &mut Input<'_>) -> Result<Report, Fault> {
    let (mut report, mut lines, mut watch) = (Report::default(), Lines::default(), Watch::default());
    while let Some(line) = lines.next(input) {
        watch.line(without_test_number(line), reader, &mut report)?;
    }
    finish(reader, watch, report)
}

fn finish(reader: &mut dyn LineReader, mut watch: Watch, mut report: Report) -> Result<Report, Fault> {
    watch.finish(reader, &mut report)?;
    watch.unowned().fail_harness(&mut report)?;
    Ok(report)
}

fn read_log(input: &mut Input<'_>, format: Option<Format>, settings: &ReadSettings) -> Result<FileReport, Fault> {
    let of_program = |report: Report| FileReport { harness: Harness::PassFail, source: Source::Console, report };
    let mut verdicts = pass_fail::Verdicts::new(settings);
    if matches!(format, Some(Format::PassFail | Format::Hecbench)) {
        return feed(&mut verdicts, input).map(of_program);
    }
    let mut consoles = Consoles::new(format, &CTEST).looking_for(Harnesses::new(format, settings));
    let (mut lines, mut unread) = (Lines::default(), Unread::default());
    let (mut last_resort, mut watch) = (Report::default(), Watch::default());
    loop {
        let ahead = input.peek(benchmarks::JSON_START_BYTES);
        let at_xml = ahead.starts_with(b"<?xml") || ahead.starts_with(b"<testsuite");
        let at_json: bool = benchmarks::begins_json(ahead);
        if at_xml && format.is_none() && !consoles.has_begun() {
            return read_junit(input);
        }
        // A verdict before it must not be lost.
        if at_json && !consoles.has_begun() && !verdicts.recognised {
            let head = String::from_utf8_lossy(input.peek(4096));
            if let Some(format) = document_format(&head, format) {
                return read_document(input, format);
            }
        }
        let Some(line) = lines.next(input) else { break };
        let was_between_runs = consoles.is_between_runs();
        consoles.line(line)?;
        if format.is_some() || !consoles.is_between_runs() {
            continue;
        }
        let line = without_test_number(line.trim_start()).trim_start();
        if was_between_runs {
            unread.line_outside_harness(line);
        }
        if consoles.has_begun() {
            unread.line_after_harness(line);
        } else {
            unread.line_before_harness(line);
            watch.line(line, &mut verdicts, &mut last_resort)?;
        }
    }
    if lines.is_unterminated {
        consoles.end_mid_line();
    }
    match consoles.finish()? {
        Some(read) if read.harness != Harness::Sanitizer => unread.vet(read),
        _ if let Some(refusal) = unread.refusal() => Err(refusal),
        _ if verdicts.recognised => finish(&mut verdicts, watch, last_resort).map(of_program),
        Some(only_sanitizer) => Ok(only_sanitizer),
        None if format.is_some() => {
            Err(Fault::Unreadable("nothing in it is in the format that was asked for".to_owned()))
        }
        None => Err(Fault::Unreadable(
            "not a report in any known format, and it has no PASS or FAIL line; --format names the format".to_owned(),
        )),
    }
}
