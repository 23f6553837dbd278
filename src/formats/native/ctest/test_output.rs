//! One ctest test as cases: its own, and those of any harness in its output, as `TEST: CASE`.

use super::verdict::Verdict;
use crate::formats::Fault;
use crate::formats::consoles::Consoles;
use crate::formats::crash::last_words;
use crate::formats::native::{ENDED_EARLY, add};
use crate::formats::patterned::Harnesses;
use crate::formats::sanitizer::Findings;
use crate::model::limits::{self, Limit};
use crate::model::text::Excerpt;
use crate::model::{Case, Ending, Failure, InnerCases, Report, Status, Unfinished, stopped_line};

patterns! {
    /// What `-V` says of a test before it runs.
    PREAMBLE = r"^(?:Test command: |Working Directory: |Environment variable|Test timeout | [^\s=]+=)";
    /// ctest breaks the line of a result after each regular expression that it quotes, and after an exit code.
    REST_OF_RESULT = r"^(?:\]|\*\*\*Exception:) +[\d.,]+ sec$";
    /// The last lines of GoogleTest and of unittest.
    SUMMARY = r"^(?:\[[ A-Z=-]{10}\] | ?\d+ FAILED TESTS?$|FAILED \()";
    ONE_GTEST = r"^Note: Google Test filter = [^*?:]+$";
}

const PASSES_LEFT_OUT: &str = "ctest shows the output of failed tests only, so the cases that passed inside them \
                               are left out; run it with -V to keep every inner case";

/// Of one red test's passing cases, so many are remembered for the sake of those that had failed.
const MOST_PASSES: usize = 200_000;

pub struct Test {
    name: String,
    output: Excerpt,
    has_printed: bool,
    inner: Consoles,
    /// The output is there whatever the result, as under `-V`.
    always_shown: bool,
    /// GoogleTest was asked for one test, as `gtest_discover_tests` does.
    is_one_gtest: bool,
    /// What was printed after its harness had ended.
    afterwards: Excerpt,
    earlier_failure: Option<String>,
}

impl Test {
    pub fn new(name: &str, harnesses: &Harnesses) -> Result<Self, Limit> {
        if name.len() > limits::TEST_ID_BYTES {
            return Err(Limit::TestId);
        }
        Ok(Self::named(name.to_owned(), harnesses))
    }

    fn named(name: String, harnesses: &Harnesses) -> Self {
        Self {
            name,
            output: Excerpt::default(),
            has_printed: false,
            inner: Consoles::inside_ctest().looking_for(harnesses.clone()),
            always_shown: false,
            is_one_gtest: false,
            afterwards: Excerpt::default(),
            earlier_failure: None,
        }
    }

    /// The next attempt, after one that ended in `verdict`.
    pub fn again(mut self, verdict: &Verdict, harnesses: &Harnesses) -> Self {
        let failure = verdict.status.is_failing().then(|| self.message(verdict));
        Self { earlier_failure: failure.or(self.earlier_failure), ..Self::named(self.name, harnesses) }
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
        if self.inner.has_begun() && self.inner.is_between_runs() && !SUMMARY.is_match(line) {
            self.afterwards.push_line(line);
        }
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

    /// Returns whether it would have named its passing cases on a green day too.
    pub fn record(mut self, verdict: Verdict, report: &mut Report) -> Result<bool, Fault> {
        let (status, message) = match self.earlier_failure.take() {
            Some(failure) if verdict.status == Status::Pass => (Status::Flaky, failure),
            _ => (verdict.status, self.message(&verdict)),
        };
        let mut outer = Case { seconds: verdict.seconds, ..Case::new(&self.name, status).with_message(message) };
        let has_harness = self.inner.has_begun();
        let mut inner = self.take_inner()?;
        let stopped = inner.unfinished.take();
        // What is no case's fault, such as a leak that is found at exit, is the binary's.
        let own_failure = inner.devices.values().find_map(|cases| Some(cases.get(cases.find(Case::HARNESS)?)));
        let is_dead = stopped.as_ref().is_some_and(|place| last_words::status(&place.output).is_some());
        if !status.is_failing() {
            outer.status = if is_dead { Status::Error } else { own_failure.as_ref().map_or(status, |own| own.status) };
        }
        // The output may be cut where a sanitizer spoke.
        own_failure.iter().for_each(|own| Findings::of(&own.detail.message).fail(&mut outer));
        let stands_for_inner = self.is_one_gtest && inner.len() <= 1 && (outer.status.is_red() || !inner.is_all_red());
        // A skip pattern that matches one inner test makes ctest skip the whole binary, whatever else failed.
        let is_clean_skip = outer.status == Status::Skip && inner.counts().matching(Status::is_red) == 0;
        if !has_harness || stands_for_inner || is_clean_skip {
            return add(report, None, outer).map(|_| false);
        }
        // What goes wrong inside a test that fails is its failure, and leaves the rest of the run whole.
        for problem in &inner.problems {
            let problem = format!("{}: {problem}", self.name);
            let is_unexplained = stopped.is_some() && !outer.status.is_failing();
            match is_unexplained {
                true => report.problem(problem),
                false if stopped.is_none() || inner.problems.len() > 1 => report.note(problem),
                false => {}
            }
        }
        match stopped {
            Some(place) if outer.status.is_failing() => self.add_crash(outer, &verdict, place, &inner, report)?,
            _ => {
                let is_by_cases = (status, verdict.reason.as_str(), own_failure) == (Status::Fail, "", None)
                    && inner.is_complete()
                    && inner.counts().matching(Status::is_failing) > 0
                    && Failure::of(&self.afterwards.finish()).count_alarms() == Some(0);
                let ending = if is_by_cases { Ending::CasesFailed } else { Ending::OwnFailure };
                outer.detail.inner = outer.status.is_failing().then(|| self.list_inner_cases(&inner, ending, None));
                add(report, None, outer)?;
                self.add_inner_cases(&inner, report)?;
            }
        }
        Ok(self.always_shown && !inner.failures_only)
    }

    /// Adds the cases that ran, and then the crash. Its message is its last words: what came before is the cases'.
    fn add_crash(
        &self,
        outer: Case,
        verdict: &Verdict,
        place: Unfinished,
        inner: &Report,
        report: &mut Report,
    ) -> Result<(), Fault> {
        let (after, reason) = (inner.len(), if verdict.reason.is_empty() { ENDED_EARLY } else { &verdict.reason });
        let said = format!("{reason}\n{}", place.output);
        let victim = place.test.as_ref().map(|case| self.inner_id(place.device.as_deref(), case));
        let mut outer =
            outer.with_message(format!("{}\n{}", said.trim_end(), stopped_line(after, place.test.as_deref())));
        outer.detail.inner = Some(self.list_inner_cases(inner, Ending::Stopped { after }, victim.clone()));
        let status = if outer.status == Status::Timeout { Status::Timeout } else { Status::Error };
        self.add_inner_cases(inner, report)?;
        add(report, None, outer)?;
        victim.into_iter().try_for_each(|id| add(report, None, Case::new(id, status).with_message(&said)).map(drop))
    }

    fn list_inner_cases(&self, inner: &Report, ending: Ending, victim: Option<String>) -> Box<InnerCases> {
        let mut list = InnerCases { ending, victim, failed: Vec::new(), passed: Vec::new() };
        for (device, cases) in &inner.devices {
            for row in 0..cases.len() {
                let id = || self.inner_id(device.as_deref(), Case::reported_id(&cases.id(row)));
                match cases.status(row) {
                    status if status.is_failing() && cases.id(row) != Case::HARNESS => list.failed.push(id()),
                    Status::Pass if !self.always_shown && list.passed.len() < MOST_PASSES => list.passed.push(id()),
                    _ => {}
                }
            }
        }
        Box::new(list)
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
            for case in cases.as_reported().filter(|case| case.id != Case::HARNESS) {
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
