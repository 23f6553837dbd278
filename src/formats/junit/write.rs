//! Writes JUnit that other tools can read, and that kernelwatch reads back with all eight statuses.

use crate::formats::properties;
use crate::model::{Cases, Report, Status, statement};
use std::io::{self, Write};

/// Line breaks and tabs are references, since a parser turns literal ones in an attribute into spaces.
fn escape(text: &str) -> String {
    quick_xml::escape::escape(text).replace('\n', "&#10;").replace('\t', "&#9;").replace(char::is_control, "\u{fffd}")
}

pub fn write(report: &Report, out: &mut impl Write) -> io::Result<()> {
    writeln!(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n<testsuites name=\"kernelwatch\">")?;
    for (device, cases) in &report.devices {
        suite(device.as_deref(), cases, out)?;
    }
    if report.filtered || !report.is_complete() {
        writeln!(out, "<testsuite name=\"run\" tests=\"0\" errors=\"{}\">", report.problems.len())?;
        if report.filtered {
            writeln!(out, "<properties><property name=\"filters\" value=\"some tests were left out\"/></properties>")?;
        }
        report
            .problems
            .iter()
            .try_for_each(|problem| writeln!(out, "<error type=\"incomplete\" message=\"{}\"/>", escape(problem)))?;
        writeln!(out, "</testsuite>")?;
    }
    writeln!(out, "</testsuites>")?;
    out.flush()
}

/// The element that other tools judge by.
fn element(status: Status) -> Option<&'static str> {
    match status {
        Status::Pass => None,
        Status::Fail | Status::Xpass => Some("failure"),
        Status::Error | Status::Timeout => Some("error"),
        Status::Skip | Status::Xfail => Some("skipped"),
        Status::Flaky => Some("flakyFailure"),
    }
}

fn suite(device: Option<&str>, cases: &Cases, out: &mut impl Write) -> io::Result<()> {
    let counts = cases.counts();
    let [failures, errors, skipped] =
        ["failure", "error", "skipped"].map(|name| counts.matching(|status| element(status) == Some(name)));
    let name = escape(device.unwrap_or("tests"));
    let device = device.map(|_| format!(" device=\"{name}\"")).unwrap_or_default();
    writeln!(
        out,
        "<testsuite name=\"{name}\"{device} tests=\"{}\" failures=\"{failures}\" errors=\"{errors}\" skipped=\"{skipped}\">",
        cases.len()
    )?;
    for case in cases.as_reported() {
        write!(out, "<testcase classname=\"{name}\" name=\"{}\"", escape(&case.id))?;
        let detail = &case.detail;
        let optional = [
            ("time", case.seconds.map(|time| time.to_string())),
            ("file", detail.file.clone()),
            ("line", detail.line.map(|line| line.to_string())),
        ];
        optional.iter().try_for_each(|(key, value)| {
            value.iter().try_for_each(|value| write!(out, " {key}=\"{}\"", escape(value)))
        })?;
        write!(out, ">")?;
        if !detail.measurements.is_empty() || detail.timing.is_some() {
            write!(out, "<properties>")?;
            if let Some(timing) = &detail.timing {
                write!(
                    out,
                    "<property name=\"{}\" value=\"{:?}\"/>",
                    escape(&properties::name_of(timing)),
                    timing.value
                )?;
            }
            for (name, measured) in &detail.measurements {
                write!(out, "<property name=\"{}\" value=\"{:?}\"/>", escape(name), measured.value)?;
                measured.limit.iter().try_for_each(|limit| {
                    write!(out, "<property name=\"{}.limit\" value=\"{limit:?}\"/>", escape(name))
                })?;
            }
            write!(out, "</properties>")?;
        }
        if let Some(tag) = element(case.status) {
            let brief = if case.status == Status::Flaky { &detail.message } else { statement(&detail.message) };
            write!(
                out,
                "<{tag} type=\"{}\" message=\"{}\">{}</{tag}>",
                case.status,
                escape(brief),
                quick_xml::escape::escape(&detail.message)
            )?;
        }
        if let Some(output) = &detail.output {
            write!(out, "<system-out>{}</system-out>", quick_xml::escape::escape(&**output))?;
        }
        writeln!(out, "</testcase>")?;
    }
    writeln!(out, "</testsuite>")
}
