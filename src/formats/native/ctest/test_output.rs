//! One ctest test as cases: its own, and those of any harness in its output, as `TEST: CASE`.

use super::verdict::Verdict;
use crate::formats::Fault;
use crate::formats::consoles::Consoles;
use crate::formats::crash::blame;
use crate::formats::native::{ENDED_EARLY, add, blame_stop};
use crate::model::limits::{self, Limit};
use crate::model::text::Excerpt;
use crate::model::{Case, Report, Status, Unfinished};

patterns! {
    /// What `-V` says of a test before it runs.
    PREAMBLE = r"^(?:Test command: |Working Directory: |Environment variable|Test timeout | [^\s=]+=)";
    /// ctest breaks the line of a result after each regular expression that it quotes, and after an exit code.
    REST_OF_RESULT = r"^(?:\]|\*\*\*Exception:) +[\d.,]+ sec$";
    ONE_GTEST = r"^Note: Google Test filter = [^*?:]+$";
}

const PASSES_LEFT_OUT: &str = "ctest shows the output of failed tests only, so the cases that passed inside them \
                               are left out; run it with -V to keep every inner case";

pub struct Test {
    name: String,
    output: Excerpt,
    has_printed: bool,
    inner: Consoles,
    /// The output is there whatever the result, as under `-V`.
    always_shown: bool,
    /// GoogleTest was asked for one test, as `gtest_discover_tests` does.
    is_one_gtest: bool,
    earlier_failure: Option<String>,
}

impl Test {
    pub fn new(name: &str) -> Result<Self, Limit> {
        if name.len() > limits::TEST_ID_BYTES {
            return Err(Limit::TestId);
        }
        Ok(Self::named(name.to_owned()))
    }

    fn named(name: String) -> Self {
        Self {
            name,
            output: Excerpt::default(),
            has_printed: false,
            inner: Consoles::inside_ctest(),
            always_shown: false,
            is_one_gtest: false,
            earlier_failure: None,
        }
    }

    /// The next attempt, after one that ended in `verdict`.
    pub fn again(mut self, verdict: &Verdict) -> Self {
        let failure = verdict.status.is_failing().then(|| self.message(verdict));
        Self { earlier_failure: failure.or(self.earlier_failure), ..Self::named(self.name) }
    }

    /// Takes a line that `-V` has numbered.
    pub fn live_output(&mut self, line: &str) -> Result<(), Fault> {
        self.always_shown = true;
        if !self.has_printed && PREAMBLE.is_match(line) { Ok(()) } else { self.output(line) }
    }

    pub fn output(&mut self, line: &str) -> Result<(), Fault> {
        if !self.has_printed && (line.is_empty() || REST_OF_RESULT.is_match(line)) {
            return Ok(());
        }
        self.has_printed = true;
        self.is_one_gtest |= ONE_GTEST.is_match(line);
        self.output.push_line(line);
        self.inner.line(line)
    }

    fn message(&mut self, verdict: &Verdict) -> String {
        format!("{}\n{}", verdict.reason, self.output.finish())
    }

    fn take_inner(&mut self) -> Result<Report, Fault> {
        Ok(std::mem::take(&mut self.inner).finish()?.map(|read| read.report).unwrap_or_default())
    }

    /// The device is part of the id, since lanes must not depend on whether ctest showed the output.
    fn inner_id(&self, device: Option<&str>, id: &str) -> String {
        [Some(self.name.as_str()), device, Some(id)].into_iter().flatten().collect::<Vec<_>>().join(": ")
    }

    pub fn record(mut self, verdict: Verdict, report: &mut Report) -> Result<(), Fault> {
        let (status, message) = match self.earlier_failure.take() {
            Some(failure) if verdict.status == Status::Pass => (Status::Flaky, failure),
            _ => (verdict.status, self.message(&verdict)),
        };
        add(report, None, Case { seconds: verdict.seconds, ..Case::new(&self.name, status).with_message(message) })?;

        let mut inner = self.take_inner()?;
        let stopped_short = inner.unfinished.is_some();
        let stands_for_inner = self.is_one_gtest && inner.len() <= 1 && (status.is_red() || !inner.is_all_red());
        // A skip pattern that matches one inner test makes ctest skip the whole binary, whatever else failed.
        let is_clean_skip = status == Status::Skip && inner.counts().matching(Status::is_red) == 0;
        if stands_for_inner || is_clean_skip {
            return Ok(());
        }
        if stopped_short {
            blame_inner(&mut inner, &verdict)?;
        }
        for problem in &inner.problems {
            let problem = format!("{}: {problem}", self.name);
            if status.is_red() || stopped_short { report.problem(problem) } else { report.note(problem) }
        }
        self.add_inner_cases(&inner, report)
    }

    /// Keeps the inner cases of a test that has no result, and returns where it stopped.
    pub fn abandon(mut self, report: &mut Report) -> Result<Unfinished, Fault> {
        let inner = self.take_inner()?;
        self.add_inner_cases(&inner, report)?;
        let (test, output) = match inner.unfinished {
            Some(Unfinished { device, test: Some(test), output }) if !self.is_one_gtest => {
                (self.inner_id(device.as_deref(), &test), output)
            }
            _ => (self.name, self.output.finish()),
        };
        Ok(Unfinished { device: None, test: Some(test), output })
    }

    fn add_inner_cases(&self, inner: &Report, report: &mut Report) -> Result<(), Fault> {
        for (device, cases) in &inner.devices {
            for case in cases.as_reported() {
                // Passes that show only on a red day would count as lost, and as a shrunken suite, on a green one.
                if self.always_shown || case.status.is_red() {
                    add(report, None, Case { id: self.inner_id(device.as_deref(), &case.id), ..case })?;
                } else {
                    report.note(PASSES_LEFT_OUT);
                }
            }
        }
        Ok(())
    }
}

/// Gives ctest's reason to the inner test that had started. With none, ctest's own test is the victim.
fn blame_inner(inner: &mut Report, verdict: &Verdict) -> Result<(), Fault> {
    let has_victim = inner.unfinished.as_ref().is_some_and(|place| place.test.is_some());
    match verdict.status {
        status if status.is_red() && !has_victim => Ok(()),
        Status::Error | Status::Timeout => blame_stop(inner, verdict.status, &verdict.reason),
        Status::Fail => blame_stop(inner, Status::Error, ENDED_EARLY),
        _ => Ok(blame(inner, None)?),
    }
}
