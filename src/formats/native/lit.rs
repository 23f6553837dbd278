//! lit's console output and the JSON of `-o`.

use super::{add, amend};
use crate::formats::input::Input;
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::{Fault, json, properties};
use crate::model::Detail;
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status};
use serde::Deserialize;
use serde_json::Value;
use std::collections::BTreeMap;

patterns! {
    HEADER = r"^-- Testing: (\d+)( of \d+)? tests";
    RESULT = r"^([A-Z]+): (.+ :: .+) \(\d+ of \d+(?:, \d+ of \d+ attempts)?\)$";
    BANNER = r"^\*{10,} TEST '(.+)' (FAILED|RESULTS) \*{10,}$";
    LIST = r"^([A-Z][A-Za-z ]+) Tests \(\d+\):$";
    COUNT = r"^ +([A-Z][A-Za-z ]+?) *: +(\d+)( \([\d.,]+%\))?$";
}

/// Each code, and its label in the summary.
const CODES: [(&str, &str); 10] = [
    ("PASS", "Passed"),
    ("FLAKYPASS", "Passed With Retry"),
    ("XFAIL", "Expectedly Failed"),
    ("UNSUPPORTED", "Unsupported"),
    ("SKIPPED", "Skipped"),
    ("EXCLUDED", "Excluded"),
    ("FAIL", "Failed"),
    ("XPASS", "Unexpectedly Passed"),
    ("TIMEOUT", "Timed Out"),
    ("UNRESOLVED", "Unresolved"),
];

fn code_of(label: &str) -> &'static str {
    CODES.iter().find(|(_, known_label)| *known_label == label).map_or("UNRESOLVED", |(code, _)| code)
}

/// `None` for a test that was left out or never reached.
fn status(code: &str, report: &mut Report) -> Option<Status> {
    Some(match code {
        "PASS" => Status::Pass,
        "FLAKYPASS" => Status::Flaky,
        "XFAIL" => Status::Xfail,
        "UNSUPPORTED" => Status::Skip,
        "FAIL" | "FIXED" => Status::Fail,
        "XPASS" => Status::Xpass,
        "TIMEOUT" => Status::Timeout,
        "EXCLUDED" => {
            report.filtered = true;
            return None;
        }
        "SKIPPED" => {
            report.problem(INTERRUPTED);
            return None;
        }
        // UNRESOLVED, and the codes that a test format adds for what it could not build or run.
        _ => Status::Error,
    })
}

pub const INTERRUPTED: &str = "lit was interrupted, or stopped at --max-failures or --max-time";

pub fn opens(line: &str) -> bool {
    (line.starts_with("-- Testing") && HEADER.is_match(line))
        || (line.contains(" :: ") && (RESULT.is_match(line) || BANNER.is_match(line)))
        || (line.ends_with("):")
            && LIST.captures(line).is_some_and(|list| CODES.iter().any(|(_, label)| *label == &list[1])))
        || line.starts_with("Total Discovered Tests: ")
}

enum Block {
    Transcript(Excerpt),
    Metrics(Vec<(String, String)>),
}

#[derive(Default)]
pub struct Console {
    /// A run has begun and its summary is not yet whole.
    open: bool,
    /// How many tests the summary must account for; unknown under `-q`.
    announced: Option<usize>,
    in_summary: bool,
    has_total: bool,
    counted: BTreeMap<Status, usize>,
    accounted: usize,
    /// The row that a block belongs to.
    last: Option<usize>,
    last_id: Option<String>,
    block: Option<Block>,
    list: Option<&'static str>,
}

impl Console {
    fn close_block(&mut self, report: &mut Report) -> Result<(), Fault> {
        let (Some(block), Some(row)) = (self.block.take(), self.last) else { return Ok(()) };
        let mut measured = Detail::default();
        if let Block::Metrics(metrics) = &block {
            properties::measure(&mut measured, metrics, report);
        }
        amend(report, None, row, |case| match block {
            Block::Transcript(mut text) => case.detail.message = text.finish(),
            Block::Metrics(_) => {
                (case.detail.measurements, case.detail.non_finite) = (measured.measurements, measured.non_finite)
            }
        })
    }

    fn end_run(&mut self, report: &mut Report) {
        if !self.is_between_runs() {
            report.problem("the log is cut short: lit's summary is missing or unfinished");
        }
        (self.open, self.announced, self.in_summary, self.has_total, self.accounted) = (false, None, false, false, 0);
    }

    fn summary(&mut self, line: &str, report: &mut Report) {
        if let Some(total) = line.strip_prefix("Total Discovered Tests: ") {
            self.announced = self.announced.map(|_| total.parse().unwrap_or(usize::MAX)).max(self.announced);
            (self.in_summary, self.has_total) = (true, true);
        } else if line.starts_with("Testing Time: ") {
            self.in_summary = true;
            self.announced.get_or_insert(1);
        } else if let Some(count) =
            COUNT.captures(line).filter(|count| self.in_summary && (!self.has_total || count.get(3).is_some()))
        {
            let tests: usize = count[2].parse().unwrap_or(0);
            self.accounted = self.accounted.saturating_add(tests);
            if let Some(status) = status(code_of(&count[1]), report) {
                let counted = self.counted.entry(status).or_default();
                *counted = counted.saturating_add(tests);
            }
        }
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        match &mut self.block {
            Some(_) if matches!(line.len(), 10 | 20) && line.bytes().all(|byte| byte == b'*') => {
                return self.close_block(report);
            }
            Some(Block::Transcript(text)) => text.push_line(line),
            Some(Block::Metrics(metrics)) if metrics.len() < 1000 => {
                metrics.extend(line.rsplit_once(": ").map(|(name, value)| (name.to_owned(), value.to_owned())));
            }
            _ => {}
        }
        if self.block.is_some() {
            return Ok(());
        }
        if let Some(header) = HEADER.captures(line) {
            self.end_run(report);
            self.announced = header[1].parse().ok();
            report.filtered |= header.get(2).is_some();
        } else if let Some(result) = RESULT.captures(line) {
            self.last_id = Some(result[2].to_owned());
            self.last = status(&result[1], report)
                .map(|status| add(report, None, Case::new(&result[2], status)))
                .transpose()?;
        } else if let Some(banner) = BANNER.captures(line) {
            self.block = Some(if &banner[2] == "FAILED" {
                Block::Transcript(Excerpt::default())
            } else {
                Block::Metrics(Vec::new())
            });
        } else if let Some(list) = LIST.captures(line) {
            self.list = (&list[1] != "Slowest").then_some(code_of(&list[1]));
        } else if let Some((code, name)) = self.list.zip(line.strip_prefix("  ").filter(|name| name.contains(" :: "))) {
            if let Some(status) = if report.devices.values().all(|cases| cases.find(name).is_none()) {
                status(code, report)
            } else {
                None
            } {
                add(report, None, Case::new(name, status))?;
            }
        } else {
            self.list = None;
            self.summary(line, report);
        }
        self.open = true;
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        match (&self.block, &self.last_id) {
            (Some(_), _) => Speaker::Nested,
            // Under `-a` a passing test's output follows its result.
            (None, Some(id)) if !self.in_summary => Speaker::Named(id.clone()),
            (None, _) => Speaker::Harness,
        }
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.close_block(report)?;
        self.end_run(report);
        let named = report.counts();
        for (status, counted) in
            self.counted.iter().filter(|(status, counted)| **counted > named.matching(|each| each == **status))
        {
            if status.is_red() {
                report.problem(format!("lit's summary counts {counted} {status}, but the log names fewer"));
            } else {
                let unnamed = counted - named.matching(|each| each == *status);
                if *status == Status::Skip {
                    report.unnamed.add(0, unnamed)
                } else {
                    report.unnamed.add(unnamed, 0)
                }
                report.failures_only = true;
                report.note("this lit log does not name every test; leave out -s and -q, or add the file from `-o results.json`");
            }
        }
        Ok(())
    }

    fn is_between_runs(&self) -> bool {
        !self.open || (self.in_summary && self.accounted >= self.announced.unwrap_or(0))
    }
}

#[derive(Deserialize)]
struct Test {
    name: String,
    code: String,
    elapsed: Option<f32>,
    output: Option<String>,
    #[serde(default)]
    metrics: BTreeMap<String, Value>,
}

pub fn read_json(input: &mut Input<'_>) -> Result<Report, Fault> {
    let mut report = json::each(input, Some("tests"), |_, test: Test, report| {
        let Some(status) = status(&test.code, report) else { return Ok(()) };
        let mut case = Case {
            seconds: test.elapsed,
            ..Case::new(test.name, status).with_message(test.output.unwrap_or_default())
        };
        let numbers = test
            .metrics
            .into_iter()
            .filter(|(_, value)| value.is_number())
            .map(|(name, value)| (name, value.to_string()));
        properties::measure(&mut case.detail, &numbers.collect::<Vec<_>>(), report);
        add(report, None, case).map(drop)
    })?;
    // `--report-failures-only` leaves no trace in the file.
    report.failures_only = report.is_all_red();
    Ok(report)
}
