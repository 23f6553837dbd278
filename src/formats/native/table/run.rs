//! One run of a harness that patterns describe.

use crate::formats::crash::{blame_earlier_run, last_words};
use crate::formats::native::{ENDED_EARLY, add, amend, blame_stop, stop_short};
use crate::formats::patterned::fits;
use crate::formats::{Fault, number};
use crate::model::text::Excerpt;
use crate::model::{Case, HarnessPatterns, Report, Status};
use regex::{Captures, Regex};
use std::sync::Arc;

#[derive(Default)]
pub struct Run {
    harness: Arc<HarnessPatterns>,
    groups: Vec<String>,
    /// The names of the running test, and of the one inside it.
    running: Vec<String>,
    /// Since the last start or result.
    output: Excerpt,
    has_crashed: bool,
    /// A line has come that is not `first`, of which there can be several in a row.
    is_past_first: bool,
    is_in_recap: bool,
    pub has_ended: bool,
    last_row: Option<usize>,
    results: usize,
    failures: usize,
}

/// The words that a pattern's groups captured, but for the groups with a meaning of their own.
fn name(pattern: &Regex, found: &Captures<'_>) -> String {
    let groups = pattern.capture_names().zip(found.iter()).skip(1);
    let parts = groups.filter(|(group, _)| HarnessPatterns::is_part_of_id(*group)).filter_map(|(_, part)| part);
    parts.flat_map(|part| part.as_str().split_whitespace()).collect::<Vec<_>>().join(" ")
}

/// Most lines fit no pattern, and that is quicker to find out without the groups.
fn captures<'a>(pattern: &Regex, line: &'a str) -> Option<Captures<'a>> {
    pattern.is_match(line).then(|| pattern.captures(line))?
}

fn name_in(pattern: Option<&Regex>, line: &str) -> Option<String> {
    Some(name(pattern?, &captures(pattern?, line)?))
}

impl Run {
    pub fn new(harness: Arc<HarnessPatterns>) -> Self {
        Self { harness, ..Self::default() }
    }

    /// Whether a line with which `harness` can begin is that of another run.
    pub fn is_ended_by(&self, harness: &Arc<HarnessPatterns>, line: &str) -> bool {
        if !Arc::ptr_eq(&self.harness, harness) {
            // A test can print another harness's lines.
            return self.running.is_empty();
        }
        self.has_ended || (self.is_past_first && fits(&harness.first, line))
    }

    pub fn may_be_over(&self) -> bool {
        self.has_ended || (self.harness.end.is_none() && self.running.is_empty() && self.results > 0)
    }

    pub fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let harness = self.harness.clone();
        let is_first = fits(&harness.first, line);
        self.is_past_first |= !is_first;
        if let Some(end) = harness.end.as_ref().and_then(|end| captures(end, line)) {
            return self.end(&end, report);
        }
        self.is_in_recap |= fits(&harness.recap, line);
        if self.is_in_recap {
            return Ok(());
        }
        let result = harness.results().find_map(|(status, pattern)| Some((status, pattern, captures(pattern, line)?)));
        let group = || (0..).zip(&harness.groups).find_map(|(level, group)| Some((level, name_in(Some(group), line)?)));
        if let Some((status, pattern, found)) = result {
            self.result(status, name(pattern, &found), &found, line, report)?;
        } else if self.has_ended {
            // Only a verdict on the whole run can still come.
        } else if let Some(name) = name_in(harness.start.as_ref(), line) {
            self.start(0, name, report)?;
        } else if let Some(name) = name_in(harness.inner_start.as_ref(), line) {
            self.start(1, name, report)?;
        } else if let Some((level, name)) = group() {
            self.abandon(0, report)?;
            self.groups.resize(level, String::new());
            self.groups.push(name);
        } else if !is_first && !fits(&harness.ignore, line) {
            self.output.push_line(line);
        }
        self.has_crashed |= fits(&harness.crash, line);
        Ok(())
    }

    /// The id of the innermost running test.
    fn id(&self) -> String {
        let test = self.running.join(": ");
        let parts = self.groups.iter().chain([&test]).filter(|part| !part.is_empty());
        parts.map(String::as_str).collect::<Vec<_>>().join(" ")
    }

    fn start(&mut self, depth: usize, name: String, report: &mut Report) -> Result<(), Fault> {
        self.abandon(depth, report)?;
        self.running.push(name);
        self.output = Excerpt::default();
        Ok(())
    }

    /// Ends the tests from a depth on, which will get no result.
    fn abandon(&mut self, depth: usize, report: &mut Report) -> Result<(), Fault> {
        while self.running.len() > depth {
            report.problem(format!("{} has no result", self.id()));
            let message = format!("{ENDED_EARLY}\n{}", self.output.finish());
            self.close(Case::new(self.id(), Status::Error).with_message(message), report)?;
        }
        Ok(())
    }

    fn close(&mut self, case: Case, report: &mut Report) -> Result<(), Fault> {
        self.running.pop();
        self.has_crashed = false;
        self.results += 1;
        self.failures += usize::from(case.status.is_red());
        self.last_row = Some(add(report, None, case)?);
        Ok(())
    }

    fn result(
        &mut self,
        status: Status,
        name: String,
        found: &Captures<'_>,
        line: &str,
        report: &mut Report,
    ) -> Result<(), Fault> {
        let own_words = found.name("message").map_or(line, |message| message.as_str().trim());
        match (self.running.iter().rposition(|running| *running == name), self.last_row) {
            (Some(depth), _) => self.abandon(depth + 1, report)?,
            (None, _) if !name.is_empty() => {
                self.abandon(0, report)?;
                self.running.push(name);
            }
            (None, _) if !self.running.is_empty() => {}
            (None, None) => self.running.push(self.harness.name.clone()),
            // A further line about the last test, which can only make it worse.
            (None, Some(row)) if status.is_red() => {
                self.failures += usize::from(!report.cases(None)?.status(row).is_red());
                return amend(report, None, row, |case| {
                    case.status = status;
                    case.detail.message.extend(["\n", own_words]);
                });
            }
            (None, Some(_)) => return Ok(()),
        }
        let time = |group: &str| number::seconds(found.name(group)?.as_str());
        let seconds = time("seconds").or_else(|| Some(time("ms")? / 1000.0));
        let message = format!("{}\n{own_words}", self.output.finish());
        self.close(Case { seconds, ..Case::new(self.id(), status).with_message(message) }, report)
    }

    fn end(&mut self, totals: &Captures<'_>, report: &mut Report) -> Result<(), Fault> {
        self.abandon(0, report)?;
        (self.has_ended, self.is_in_recap) = (true, false);
        // A word in place of the number says that at least one failed.
        let count = |group: &str| Some(totals.name(group)?.as_str().trim().parse().unwrap_or(1));
        let (name, results, failures) = (&self.harness.name, self.results, self.failures);
        if let Some(failed) = count("failed").filter(|failed: &usize| *failed > failures) {
            report.problem(format!("{name} counts {failed} failed, but the log names {failures}"));
        }
        if let Some(total) = count("total").filter(|total| *total != results) {
            report.problem(format!("{name} counts {total} tests, but the log has the results of {results}"));
        }
        Ok(())
    }

    pub fn finish(mut self, report: &mut Report) -> Result<(), Fault> {
        let output = self.output.finish();
        let has_died = self.has_crashed || last_words::status(&output).is_some();
        // What a shell says of a death between two runs has been given to `(harness)` already.
        let is_blamed = self.may_be_over() && report.cases(None)?.find(Case::HARNESS).is_some();
        if self.has_ended || is_blamed || (self.may_be_over() && !has_died) {
            return Ok(());
        }
        let test = (!self.running.is_empty()).then(|| self.id());
        stop_short(report, &format!("the log is cut short, or {} crashed", self.harness.name), test, output)?;
        if self.has_crashed { blame_stop(report, Status::Error, ENDED_EARLY) } else { Ok(()) }
    }

    pub fn finish_before_another(self, report: &mut Report) -> Result<(), Fault> {
        self.finish(report)?;
        Ok(blame_earlier_run(report)?)
    }
}
