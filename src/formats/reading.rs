//! Reads the files of one run into one report.

use super::benchmarks::{declared, pytest_benchmark};
use super::crash::{Crash, Ending, blame};
use super::file_report::{FileReport, Format, Source};
use super::input::{Budget, Input, Stop};
use super::merge::merge;
use super::recognise;
use super::sanitizer::Findings;
use super::{Harness, ReadError, rename, supplement};
use crate::model::limits::{self, Limit};
use crate::model::{Manifest, ReadSettings, Report, Status};
use std::collections::BTreeMap;
use std::io::Read;
use strum::VariantNames;

/// More than the runner keeps of a console.
const CONSOLE_BYTES: u64 = 32 << 20;

pub struct Reading {
    format: Option<Format>,
    settings: ReadSettings,
    budget: Budget,
    files: usize,
    cases: usize,
    /// With several, a filter would leave some of them empty, and an empty file is refused.
    google_benchmark_files: usize,
    /// Files of one kind hold different tests; different kinds from one harness hold the same ones.
    kinds: BTreeMap<Harness, BTreeMap<Source, Report>>,
    /// A PASS or FAIL log does not name its program, so among several its file does.
    programs: Vec<(String, Report)>,
    /// Logs with a sanitizer's output and no tests.
    sanitizer_logs: Report,
    /// Other files of this run come in other uploads.
    sharded: bool,
    /// How the command ended, if it was ours to run and ended badly.
    ending: Option<Ending>,
    /// Some file has shown where the command stopped.
    has_stopped_short: bool,
}

impl Reading {
    pub fn new(format: Option<&str>, settings: &ReadSettings) -> Result<Self, ReadError> {
        let unknown = |name: &str| {
            ReadError::unreadable(
                &format!("format {name:?}"),
                format!("it must be one of {}", Format::VARIANTS.join(", ")),
            )
        };
        Ok(Self {
            format: format.map(|name| name.parse().map_err(|_| unknown(name))).transpose()?,
            settings: settings.clone(),
            budget: Budget::default(),
            files: 0,
            cases: 0,
            google_benchmark_files: 0,
            kinds: BTreeMap::new(),
            programs: Vec::new(),
            sanitizer_logs: Report::default(),
            sharded: false,
            ending: None,
            has_stopped_short: false,
        })
    }

    /// For the files that a manifest describes. It ends with `finish_run`.
    pub fn of_run(manifest: &Manifest, settings: &ReadSettings) -> Result<Self, ReadError> {
        Ok(Self {
            sharded: manifest.shard.is_some_and(|shard| shard.total > 1),
            ending: Ending::of(manifest),
            ..Self::new(manifest.format.as_deref(), settings)?
        })
    }

    pub fn add(&mut self, name: &str, file: impl Read) -> Result<(), ReadError> {
        let over = |limit: Limit| ReadError::new(name, limit);
        self.files += 1;
        if self.files > limits::FILES {
            return Err(over(Limit::Files));
        }
        let mut input = Input::new(file, &self.budget);
        let read = recognise::read(&mut input, self.format, &self.settings);
        let FileReport { harness, source, mut report } = match (read, input.stop) {
            (_, Some(Stop::Limit(limit))) => return Err(over(limit)),
            (Err(_), Some(Stop::Damaged(error))) => {
                return Err(ReadError::unreadable(name, format!("the file is cut short or damaged: {error}")));
            }
            (Err(fault), None) => return Err(ReadError::new(name, fault)),
            (Ok(mut read), Some(Stop::Damaged(error))) => {
                read.report.problem(format!("the file is cut short or damaged: {error}"));
                read
            }
            (Ok(read), None) => read,
        };
        self.has_stopped_short |= report.unfinished.is_some();
        self.blame_stop(&mut report, harness).map_err(over)?;
        self.cases += report.len();
        self.google_benchmark_files += usize::from((harness, source) == (Harness::GoogleBenchmark, Source::Results));
        if self.cases > limits::CASES {
            return Err(over(Limit::Cases));
        }
        report.problems.iter_mut().for_each(|problem| *problem = format!("{name}: {problem}"));
        if harness == Harness::Sanitizer {
            return self.sanitizer_logs.append(report).map_err(over);
        }
        if harness == Harness::PassFail {
            self.programs.push((
                name.trim_end_matches(".gz").trim_end_matches(".log").trim_end_matches(".txt").to_owned(),
                report,
            ));
            return Ok(());
        }
        // Files from unknown harnesses have nothing to do with one another.
        let source = if harness == Harness::Other { Source::Junit } else { source };
        self.kinds.entry(harness).or_default().entry(source).or_default().append(report).map_err(over)
    }

    fn blame_stop(&self, report: &mut Report, harness: Harness) -> Result<(), Limit> {
        let Some(place) = &report.unfinished else { return Ok(()) };
        // These have no handler that speaks when they die, so a test left open is all that a crash shows.
        let died_silently = place.test.is_some() && matches!(harness, Harness::BackendOps | Harness::OpenclCts);
        let known = self.ending.as_ref().map(|ending| ending.crash.clone());
        blame(report, known.or(died_silently.then(Crash::unexplained)).as_ref())
    }

    pub fn finish(self) -> Result<Report, ReadError> {
        self.finish_run(&Manifest::default(), None::<&[u8]>)
    }

    /// `console` is the command's output, if that is not among the reports. It is asked where the command stopped,
    /// and for what no report tells.
    pub fn finish_run(mut self, manifest: &Manifest, console: Option<impl Read>) -> Result<Report, ReadError> {
        let finish = move || {
            // One harness's filter says nothing to another.
            let selector = if self.kinds.len() == 1 && self.google_benchmark_files <= 1 {
                self.kinds.keys().next().and_then(|harness| harness.selector())
            } else {
                None
            };
            let mut whole = self.combine()?;
            let mut output = Vec::new();
            // What can be read of a damaged console is still of use.
            _ = console.map(|console| console.take(CONSOLE_BYTES).read_to_end(&mut output));
            let unowned = self.consult_console(&mut whole, manifest, &output)?;
            self.add_sanitizer_logs(&mut whole, unowned)?;
            let mut whole = rename::apply_settings(whole, &self.settings)?;
            declared::add_timings(&mut whole, &self.settings)?;
            if let Some(tests) = &manifest.passes_unless_named
                && manifest.problems.is_empty()
            {
                whole.name_passes(tests)?;
            }
            whole.filtered |= whole.failures_only;
            whole.selector = selector;
            manifest.command.iter().chain(&manifest.lit_variables).for_each(|line| whole.lit.read_xfail(line));
            whole.devices.retain(|_, cases| !cases.is_empty());
            whole.require_execution();
            Ok(whole)
        };
        finish().map_err(|limit: Limit| ReadError::new("the reports", limit))
    }

    /// Returns the sanitizers' findings that belong to none of the reports' tests.
    fn consult_console(&self, whole: &mut Report, manifest: &Manifest, output: &[u8]) -> Result<Findings, Limit> {
        let unblamed = if self.has_stopped_short { None } else { self.ending.as_ref() };
        let unexplained = unblamed.filter(|ending| !ending.is_explained_by(whole, manifest));
        let has_more = supplement::may_be_in(output);
        let has_failure = !output.is_empty() && whole.counts().matching(Status::is_failing) > 0;
        let console = if has_more || has_failure || unexplained.is_some() { self.read_console(output) } else { None };
        if let Some(ending) = unexplained {
            let place = console.as_ref().and_then(|console| console.unfinished.clone());
            ending.blame(whole, place, manifest.log_tail.as_deref().unwrap_or_default())?;
        }
        // The JUnit has hidden no XPASS if the console counts none, or names them.
        let names_all = console.as_ref().is_some_and(|console| !console.failures_only);
        if names_all || !(output.is_empty() || has_more) {
            whole.notes.retain(|note| Some(note.as_str()) != Harness::Pytest.junit_loss());
        }
        match &console {
            Some(console) if has_more || has_failure => supplement::report(whole, console),
            None if has_more => Ok(supplement::findings_in(output)),
            _ => Ok(Findings::default()),
        }
    }

    fn add_sanitizer_logs(&self, whole: &mut Report, mut unowned: Findings) -> Result<(), Limit> {
        for cases in self.sanitizer_logs.devices.values() {
            cases.as_reported().for_each(|case| unowned.append(Findings::of(&case.detail.message)));
        }
        self.sanitizer_logs.problems.iter().for_each(|problem| whole.problem(problem));
        if whole.len() == 0 && unowned.text().contains("ERROR: AddressSanitizer") {
            whole.problem("AddressSanitizer stopped the program before its first result");
        }
        unowned.fail_harness(whole)
    }

    fn read_console(&self, output: &[u8]) -> Option<Report> {
        let read = recognise::read(&mut Input::new(output, &self.budget), None, &self.settings).ok()?;
        // Any output can pass for a PASS or FAIL log, and its headings are not the reports' ids.
        (read.harness != Harness::PassFail).then_some(read.report)
    }

    fn combine(&mut self) -> Result<Report, Limit> {
        let mut whole = Report::default();
        for (harness, kinds) in std::mem::take(&mut self.kinds) {
            let junit_only =
                kinds.keys().all(|source| matches!(source, Source::Junit | Source::Failures | Source::Timings))
                    && kinds.contains_key(&Source::Junit);
            if harness == Harness::Pytest && kinds.keys().eq([&Source::Timings]) {
                whole.note(pytest_benchmark::HIDES_FAILURES);
            }
            let mut kinds = kinds.into_iter();
            let Some((_, first)) = kinds.next() else { continue };
            whole.append(kinds.try_fold(first, |rough, (source, exact)| merge(rough, exact, harness, source))?)?;
            if junit_only && let Some(loss) = harness.junit_loss() {
                whole.note(loss);
            }
        }
        let several = self.programs.len() > 1 || self.sharded;
        for (program, report) in std::mem::take(&mut self.programs) {
            whole.append(if several { rename::with_prefix(report, &program)? } else { report })?;
        }
        Ok(whole)
    }
}
