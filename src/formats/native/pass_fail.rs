//! Programs that print PASS or FAIL, as HeCBench's do. Each verdict is a case, named by its
//! section's heading or else by its number.

use super::add;
use crate::formats::Fault;
use crate::formats::lines::LineReader;
use crate::model::text::Excerpt;
use crate::model::{Case, ReadSettings, Report, Status};
use regex::Regex;

patterns! {
    PASS = r"(?:^|[^\w/.-])PASS(?:ED)?(?:$|[^\w/-])";
    FAIL = r"(?:^|[^\w/.-])FAIL(?:ED|URE)?(?:$|[^\w/-])";
    LAST_WORD = r"(?:PASS|FAIL)(?:ED|URE)?[.!\]) ]*$";
    // What differs between runs, or is there only in a failing one, cannot name a test.
    UNSTEADY = r"(?i)\b\d|\btime\b|elapsed|error|mismatch|warning|expected|\bnan\b|\binf\b|^##\[|^[^a-z]*$";
    CRASH = r"Segmentation fault|core dumped|^Aborted|^Killed|^Terminated|terminate called|Assertion .* failed";
}

pub struct Verdicts {
    pass: Regex,
    fail: Regex,
    custom: bool,
    /// Some verdict stood where these programs put theirs, so the log can be taken for one of them.
    pub recognised: bool,
    count: usize,
    heading: Option<String>,
    /// The section has gone past its heading.
    in_body: bool,
    /// The first word of the last section's heading.
    pattern: Option<String>,
    said: Excerpt,
    crash: Option<String>,
}

impl Verdicts {
    pub fn new(settings: &ReadSettings) -> Self {
        Self {
            pass: settings.pass.clone().unwrap_or_else(|| PASS.clone()),
            fail: settings.fail.clone().unwrap_or_else(|| FAIL.clone()),
            custom: settings.pass.is_some() || settings.fail.is_some(),
            recognised: false,
            count: 0,
            heading: None,
            in_body: false,
            pattern: None,
            said: Excerpt::default(),
            crash: None,
        }
    }
}

fn first_word(heading: &str) -> Option<String> {
    heading.split_whitespace().next().map(str::to_owned)
}

impl LineReader for Verdicts {
    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        let line = line.trim();
        if line.is_empty() {
            return Ok(());
        }
        let steady = |text: &str| text.len() <= 200 && !UNSTEADY.is_match(text);
        self.said.push_line(line);
        let verdict = self
            .fail
            .find(line)
            .map(|found| (Status::Fail, found))
            .or_else(|| Some((Status::Pass, self.pass.find(line)?)));
        let Some((status, found)) = verdict else {
            if CRASH.is_match(line) {
                self.crash = Some(line.to_owned());
            } else if !self.in_body && steady(line) {
                self.heading = Some(line.to_owned());
            } else {
                self.in_body = self.heading.is_some();
            }
            return Ok(());
        };
        self.count += 1;
        self.recognised |= self.custom || LAST_WORD.is_match(line);
        self.pattern = self.heading.as_deref().and_then(first_word);
        let label =
            Some(line[..found.start()].trim_end_matches([' ', ':', '=', '.', '-', '['])).filter(|label| steady(label));
        let id = self.heading.take().or(label.map(str::to_owned)).unwrap_or_else(|| format!("#{}", self.count));
        self.in_body = false;
        add(report, None, Case::new(id, status).with_message(self.said.finish())).map(drop)
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        if let Some(line) = &self.crash {
            report.problem(format!("the program crashed: {line}"));
        }
        if self.count == 0 {
            report.problem("the program printed no PASS or FAIL, so nothing was verified");
        } else if let Some(heading) = self.heading.as_deref().filter(|heading| first_word(heading) == self.pattern) {
            report.problem(format!("the last section, {heading:?}, has no verdict"));
        }
        Ok(())
    }
}
