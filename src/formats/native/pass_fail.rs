//! Programs that print PASS or FAIL, as HeCBench's do. Each verdict is a case, named by its
//! section's heading or else by its number.

use super::{add, stop_short};
use crate::formats::Fault;
use crate::formats::lines::{LineReader, Speaker};
use crate::model::text::Excerpt;
use crate::model::{Case, ReadSettings, Report, Status};
use regex::Regex;

patterns! {
    PASS = r"(?:^|[^\w/.-])PASS(?:ED)?(?:$|[^\w/-])";
    FAIL = r"(?:^|[^\w/.-])FAIL(?:ED|URE)?(?:$|[^\w/-])";
    LAST_WORD = r"(?:PASS|FAIL)(?:ED|URE)?[.!\]) ]*$";
    // What differs between runs, or is there only in a failing one, cannot name a test.
    UNSTEADY = r"(?i)\b\d|\btime\b|elapsed|error|mismatch|warning|expected|\bnan\b|\binf\b|^##\[|^[^a-z]*$";
    CRASH = r"Segmentation fault|core dumped|^Aborted|^Killed|^Terminated|^Bus error|^Illegal instruction|^Floating point exception|terminate called|Assertion .* failed|^Memory access fault by GPU|^==\d+==ABORTING";
    EXCEPTION_TEXT = r"^what\(\):";
}

pub struct Verdicts {
    pass: Regex,
    fail: Regex,
    custom: bool,
    /// Some verdict stood where these programs put theirs, so the log can be taken for one of them.
    pub recognised: bool,
    count: usize,
    section: Section,
    /// The heading of the last section that had a verdict.
    last_heading: Option<String>,
    /// Some section had two lines like its heading and one verdict, so such a line need not start a section.
    has_subheadings: bool,
}

#[derive(Default)]
struct Section {
    heading: Option<String>,
    /// The section has gone past its heading.
    in_body: bool,
    said: Excerpt,
    crashed: bool,
}

impl Verdicts {
    pub fn new(settings: &ReadSettings) -> Self {
        Self {
            pass: settings.pass.clone().unwrap_or_else(|| PASS.regex()),
            fail: settings.fail.clone().unwrap_or_else(|| FAIL.regex()),
            custom: settings.pass.is_some() || settings.fail.is_some(),
            recognised: false,
            count: 0,
            section: Section::default(),
            last_heading: None,
            has_subheadings: false,
        }
    }

    fn is_like_last_heading(&self, line: &str) -> bool {
        self.last_heading.as_deref().is_some_and(|last| differ_in_last_word(last, line))
    }

    fn is_in_usual_section(&self) -> bool {
        self.section.heading.as_deref().is_some_and(|heading| self.is_like_last_heading(heading))
    }

    /// Whether a line belongs to the next section, though this one has had no verdict.
    fn interrupts_section(&self, line: &str, has_verdict: bool) -> bool {
        if self.section.crashed {
            let is_last_words = CRASH.is_match(line) || EXCEPTION_TEXT.is_match(line);
            return has_verdict || (is_steady(line) && !is_last_words);
        }
        let is_heading = !has_verdict && !self.has_subheadings && self.is_like_last_heading(line) && is_steady(line);
        is_heading && self.is_in_usual_section()
    }

    fn abort_section(&mut self, report: &mut Report) -> Result<(), Fault> {
        let mut section = std::mem::take(&mut self.section);
        let id = section.heading.as_deref().unwrap_or(Case::HARNESS);
        if !section.crashed {
            report.problem(format!("the section {id:?} has no verdict"));
        }
        // Later sections keep the numbers that they have on a good day.
        self.count += 1;
        add(report, None, Case::new(id, Status::Error).with_message(section.said.finish())).map(drop)
    }

    fn take_text(&mut self, line: &str, report: &mut Report) {
        if CRASH.is_match(line) {
            if !std::mem::replace(&mut self.section.crashed, true) {
                report.problem(format!("the program crashed: {line}"));
            }
            return;
        }
        let may_name_section = !self.section.crashed && is_steady(line);
        let heading = self.section.heading.as_deref();
        self.has_subheadings |= may_name_section && heading.is_some_and(|own| differ_in_last_word(own, line));
        if may_name_section && !self.section.in_body && (self.has_subheadings || !self.is_in_usual_section()) {
            self.section.heading = Some(line.to_owned());
        } else {
            self.section.in_body = self.section.heading.is_some();
        }
    }

    fn take_verdict(&mut self, status: Status, before: &str, report: &mut Report) -> Result<(), Fault> {
        let mut section = std::mem::take(&mut self.section);
        self.count += 1;
        self.last_heading.clone_from(&section.heading);
        let label = Some(before.trim_end_matches([' ', ':', '=', '.', '-', '['])).filter(|label| is_steady(label));
        let id = section.heading.or(label.map(str::to_owned)).unwrap_or_else(|| format!("#{}", self.count));
        add(report, None, Case::new(id, status).with_message(section.said.finish())).map(drop)
    }
}

fn is_steady(text: &str) -> bool {
    text.len() <= 200 && !UNSTEADY.is_match(text)
}

fn differ_in_last_word(one: &str, other: &str) -> bool {
    one.rsplit_once(' ').zip(other.rsplit_once(' ')).is_some_and(|(one, other)| one.0 == other.0 && one.1 != other.1)
}

fn first_word(heading: &str) -> Option<&str> {
    heading.split_whitespace().next()
}

impl LineReader for Verdicts {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let line = line.trim();
        if line.is_empty() {
            return Ok(());
        }
        let failed = self.fail.find(line).map(|found| (Status::Fail, found));
        let verdict = failed.or_else(|| Some((Status::Pass, self.pass.find(line)?)));
        if self.interrupts_section(line, verdict.is_some()) {
            self.abort_section(report)?;
        }
        self.section.said.push_line(line);
        let Some((status, found)) = verdict else {
            self.take_text(line, report);
            return Ok(());
        };
        self.recognised |= self.custom || LAST_WORD.is_match(line);
        self.take_verdict(status, &line[..found.start()], report)
    }

    fn speaker(&self) -> Speaker {
        Speaker::NextCase
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if self.section.crashed {
            return self.abort_section(report);
        }
        let usual_start = self.last_heading.as_deref().and_then(first_word);
        if self.count == 0 {
            report.problem("the program printed no PASS or FAIL, so nothing was verified");
        } else if let Some(heading) = self.section.heading.take().filter(|heading| first_word(heading) == usual_start) {
            let problem = format!("the last section, {heading:?}, has no verdict");
            stop_short(report, &problem, Some(heading), self.section.said.finish())?;
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use crate::formats::tests::{message, read_text, statuses};

    const FIRST: &str = "Input type is FP16\ntime: 1\nPASS\nInput type is BF16\ntime: 2\n";
    const LAST: &str = "Input type is FP32\ntime: 3\nPASS\n";

    #[test]
    fn an_aborted_section_is_a_case_with_only_its_own_words() {
        let crash = "terminate called after throwing an instance of 'E'\n  what():  too large\nAborted (core dumped)\n";
        for ending in [crash, "error 700: too large\n"] {
            let report = read_text(&format!("{FIRST}{ending}{LAST}"));
            assert_eq!(
                statuses(&report),
                ["Input type is FP16 pass", "Input type is BF16 error", "Input type is FP32 pass"]
            );
            let said = message(&report, "Input type is BF16");
            assert!(said.contains("too large") && !said.contains("FP32") && !report.is_complete(), "{said}");
        }
    }

    #[test]
    fn a_crash_outside_any_section_goes_to_the_harness() {
        assert_eq!(statuses(&read_text("PASS\nSegmentation fault\nPASS\n")), ["#1 pass", "(harness) error", "#3 pass"]);
    }

    #[test]
    fn steps_that_share_a_verdict_are_not_aborted_sections() {
        let report = read_text(&"Run kernel A\ntime: 1\nRun kernel B\ntime: 1\nPASS\n".repeat(2));
        assert_eq!(statuses(&report), ["Run kernel A pass", "Run kernel A #2 pass"]);
        assert!(report.is_complete());
    }
}
