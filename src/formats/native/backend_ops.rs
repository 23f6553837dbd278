//! The console output of ggml's `test-backend-ops`. Until July 2025 a case's name comes before its
//! diagnostic, and since then after it.

use super::add;
use crate::formats::crash::{blame_earlier_run, last_words};
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::{Fault, number};
use crate::model::benchmark_id::GGML_PERF;
use crate::model::text::Excerpt;
use crate::model::{Case, Measurement, Report, Status, Timing, Unfinished};
use std::collections::HashMap;

patterns! {
    HEADER = r"^Testing \d+ (?:devices|backends)$";
    SECTION = r"^Backend \d+/\d+(?:: (.+)| \((.+)\))$";
    NAME = r"(?:^ ?|  )([A-Z][A-Za-z0-9_+.-]*\([^\r]*?\)):(?: |$)";
    TOTAL = r"^ *(\d+)/(\d+) (tests|backends) passed$";
    ERROR = r"\b(ERR|NMSE|MAA) = (\S+) > ([\d.,eE+-]+)";
    DIAGNOSTIC = r"\[\w+\] (?:ERR|NMSE|MAA|NaN|inf)\b|sentinel mismatch";
    NO_MEMORY = r"failed to allocate tensors \[[^\]]*\]";
    FRAME = r"^ *(?:Device description|Device memory|Backend name|Backend \S+): |^ *Skipping";
    UNCHECKED = r"^(?:NOT )?SUPPORTED";
    TIMED = r"^\d+ runs - +(\S+) us/run";
    /// In `perf` mode, after which the program goes on, and exits with 0.
    NOT_TIMED = r"^failed to allocate (?:weight )?tensors$|^eval_perf: .* failed";
}

pub const VERIFIES_NOTHING: &str =
    "test-backend-ops ran in `support` mode, which verifies nothing; run it in `test` mode";

pub fn opens(line: &str) -> bool {
    (line.starts_with("Testing ") && HEADER.is_match(line))
        || (line.starts_with("Backend ") && SECTION.is_match(line))
        || (line.contains("(type") && (line.ends_with("OK") || line.ends_with("FAIL")) && NAME.is_match(line))
}

/// A case with its diagnostic, and the error that it measures.
pub fn case(name: &str, status: Status, diagnostic: &str) -> Case {
    let mut case = Case::new(name, status).with_message(diagnostic);
    for found in ERROR.captures_iter(diagnostic) {
        let [value, limit] = [&found[2], &found[3]].map(|text| number::parse(text).ok().flatten());
        if let Some(measured) = value.and_then(|value| Measurement::new(value, limit)) {
            let worst = case.detail.measurements.entry(found[1].to_owned()).or_insert(measured);
            worst.value = worst.value.max(measured.value);
        }
    }
    case
}

/// The time of one run in `perf` mode.
pub fn timing(microseconds: &str) -> Option<Timing> {
    Timing::seconds(number::parse(microseconds).ok()?? / 1e6)
}

/// The problem, if a line says that a case which it does not name could not be timed.
pub fn unnamed_perf_failure(line: &str) -> Option<String> {
    NOT_TIMED.is_match(line).then(|| format!("a case could not be timed, and is not named: {line}"))
}

#[derive(Default)]
pub struct Console {
    /// A run has begun, and its last line has not come.
    open: bool,
    device: Option<String>,
    /// A case that has been named and has no verdict yet.
    pending: Option<String>,
    diagnostic: Excerpt,
    /// All that was printed since the last verdict.
    output: Excerpt,
    cases: usize,
    failures: usize,
    claimed_failures: usize,
    /// How often each name has failed in this section, and is not yet ticked off by the recap.
    unrecapped: HashMap<String, usize>,
    in_recap: bool,
    /// This section is of `perf` mode, which no heading says.
    is_perf: bool,
}

impl Console {
    /// The id of the case that has been named.
    fn take_pending(&mut self) -> Option<String> {
        self.pending.take().map(|name| if self.is_perf { name + GGML_PERF } else { name })
    }

    fn conclude(&mut self, case: Case, report: &mut Report) -> Result<(), Fault> {
        self.cases += 1;
        self.output.finish();
        if case.status.is_failing() {
            self.failures += 1;
            *self.unrecapped.entry(case.id.clone()).or_default() += 1;
        }
        add(report, self.device.as_deref(), case).map(drop)
    }

    /// A case that was named and never judged, since it could not be set up.
    fn abandon(&mut self, report: &mut Report) -> Result<(), Fault> {
        let Some(name) = self.take_pending() else { return Ok(()) };
        let said = self.diagnostic.finish();
        self.conclude(case(&name, Status::Error, &said), report)
    }

    /// Takes text that follows a case's name.
    fn continue_case(&mut self, text: &str, report: &mut Report) -> Result<(), Fault> {
        let text = text.trim();
        let ends = |word: &str| text.strip_suffix(word).filter(|rest| rest.is_empty() || rest.ends_with(' '));
        let timed = TIMED.captures(text);
        // The other modes say which backend does not support a case.
        self.is_perf |= timed.is_some() || text == "not supported" || NOT_TIMED.is_match(text);
        let (status, said) = match (ends("OK"), ends("FAIL")) {
            _ if timed.is_some() => (Status::Pass, String::new()),
            _ if text.starts_with("not supported") || text.starts_with("skipping") => {
                (Status::Skip, text.split(" [").next().unwrap_or(text).to_owned())
            }
            _ if UNCHECKED.is_match(text) => {
                report.problem(VERIFIES_NOTHING);
                (Status::Skip, text.to_owned())
            }
            (Some(_), _) => (Status::Pass, String::new()),
            (_, Some(own)) => {
                self.diagnostic.push(own);
                (Status::Fail, self.diagnostic.finish())
            }
            (None, None) => {
                self.diagnostic.push_line(text);
                self.output.push_line(text);
                return Ok(());
            }
        };
        if matches!(status, Status::Pass | Status::Fail) {
            self.is_perf = timed.is_some();
        }
        let Some(name) = self.take_pending() else { return Ok(()) };
        self.conclude(case(&name, status, &said).with_timing(timed.and_then(|found| timing(&found[1]))), report)
    }

    /// Takes text that no name precedes on its line.
    fn loose_text(&mut self, text: &str, report: &mut Report) -> Result<(), Fault> {
        if self.pending.is_some() {
            let outcome = self.continue_case(text, report);
            if self.pending.is_none() {
                self.diagnostic.finish();
            }
            return outcome;
        }
        unnamed_perf_failure(text).into_iter().for_each(|problem| report.problem(problem));
        if !text.is_empty() && !FRAME.is_match(text) {
            self.output.push_line(text);
        }
        // Under -j a diagnostic can be parted from its case; it waits for the next one that fails.
        if DIAGNOSTIC.is_match(text) {
            self.diagnostic.push_line(NO_MEMORY.replace_all(text, "").trim());
        }
        Ok(())
    }

    fn end_section(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.abandon(report)?;
        if self.claimed_failures > self.failures {
            let device = self.device.as_deref().unwrap_or("the backend");
            report.problem(format!(
                "{device} counts {} failed, but the log names {}",
                self.claimed_failures, self.failures
            ));
        }
        *self = Self { open: self.open, ..Self::default() };
        Ok(())
    }

    fn open_run(&mut self, report: &mut Report) -> Result<(), Fault> {
        if !std::mem::replace(&mut self.open, true) {
            self.output.finish();
            blame_earlier_run(report)?;
        }
        Ok(())
    }

    /// A later program's OK must not close the case in which this one died.
    fn finish_if_dead(&mut self, text: &str, report: &mut Report) -> Result<(), Fault> {
        if self.open && last_words::is_final(text) { self.finish(report) } else { Ok(()) }
    }

    fn recap(&mut self, name: &str, report: &mut Report) -> Result<(), Fault> {
        match self.unrecapped.get_mut(name).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            // A case that could not allocate its tensors is named nowhere else.
            None => {
                self.failures += 1;
                add(
                    report,
                    self.device.as_deref(),
                    case(name, Status::Error, "listed as failing, with no result of its own"),
                )?;
            }
        }
        Ok(())
    }
}

impl LineReader for Console {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let names: Vec<_> = NAME.captures_iter(line).filter_map(|found| Some((found.get(0)?, found.get(1)?))).collect();
        if let Some((first, _)) = names.first() {
            self.open_run(report)?;
            self.in_recap = false;
            self.loose_text(&line[..first.start()], report)?;
            for (at, (whole, name)) in names.iter().enumerate() {
                self.abandon(report)?;
                self.pending = Some(name.as_str().to_owned());
                self.continue_case(
                    &line[whole.end()..names.get(at + 1).map_or(line.len(), |(next, _)| next.start())],
                    report,
                )?;
            }
            return self.finish_if_dead(&line[names[names.len() - 1].0.end()..], report);
        }
        // An allocation failure ends no line, so the total can follow it on the same one.
        let (before, line) = NO_MEMORY.find_iter(line).last().map_or(("", line), |found| line.split_at(found.end()));
        self.loose_text(before, report)?;
        if HEADER.is_match(line) {
            self.finish(report)?;
            self.open_run(report)?;
        } else if let Some(section) = SECTION.captures(line) {
            self.end_section(report)?;
            self.open_run(report)?;
            self.device = section.get(1).or(section.get(2)).map(|name| name.as_str().to_owned());
        } else if let Some(total) = TOTAL.captures(line) {
            let [passed, all] = [&total[1], &total[2]].map(|count| count.parse::<usize>().unwrap_or(usize::MAX));
            self.abandon(report)?;
            if &total[3] == "tests" {
                self.claimed_failures = all.saturating_sub(passed);
                if passed > self.cases {
                    report.problem(format!("the log counts {passed} passed, but names {} cases", self.cases));
                }
                return Ok(());
            }
            self.end_section(report)?;
            self.open = false;
            if passed < all && report.counts().matching(Status::is_failing) == 0 {
                report.problem("a backend failed with no failing case; it may not have started");
            }
        } else if line == "Failing tests:" {
            self.in_recap = true;
        } else if self.in_recap && line.starts_with("  ") && line.ends_with(')') {
            self.recap(line.trim(), report)?;
        } else if line.trim_start().starts_with("Failed to initialize") {
            report.problem(line.trim());
        } else {
            self.loose_text(line, report)?;
            self.finish_if_dead(line, report)?;
        }
        Ok(())
    }

    fn speaker(&self) -> Speaker {
        // Newer versions name a case only once it has run.
        Speaker::next_case_if(self.open)
    }

    fn is_between_runs(&self) -> bool {
        !self.open
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if std::mem::take(&mut self.open) {
            report.problem("the log is cut short, or test-backend-ops aborted: there is no `backends passed` line");
            let (device, test, output) = (self.device.clone(), self.take_pending(), self.output.finish());
            report.unfinished = Some(Unfinished { device, test, output });
        }
        self.end_section(report)
    }
}
