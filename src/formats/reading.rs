//! Reads the files of one run into one report.

use super::input::{Budget, Input, Stop};
use super::merge::merge;
use super::recognise::{self, FileReport, Format, Source};
use super::{Harness, ReadError};
use crate::model::limits::{self, Limit};
use crate::model::{Case, ReadSettings, Report};
use regex::Regex;
use std::collections::BTreeMap;
use std::io::Read;
use strum::VariantNames;

pub struct Reading {
    format: Option<Format>,
    settings: ReadSettings,
    budget: Budget,
    files: usize,
    cases: usize,
    /// Files of one kind hold different tests; different kinds from one harness hold the same ones.
    kinds: BTreeMap<Harness, BTreeMap<Source, Report>>,
    /// A PASS or FAIL log does not name its program, so among several its file does.
    programs: Vec<(String, Report)>,
    /// Other files of this run come in other uploads.
    pub sharded: bool,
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
            kinds: BTreeMap::new(),
            programs: Vec::new(),
            sharded: false,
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
        self.cases += report.len();
        if self.cases > limits::CASES {
            return Err(over(Limit::Cases));
        }
        report.problems.iter_mut().for_each(|problem| *problem = format!("{name}: {problem}"));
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

    pub fn finish(self) -> Result<Report, ReadError> {
        self.combine().map_err(|limit| ReadError::new("the reports", limit))
    }

    fn combine(self) -> Result<Report, Limit> {
        let mut whole = Report::default();
        for (harness, kinds) in self.kinds {
            let junit_only = kinds.keys().all(|source| matches!(source, Source::Junit | Source::Failures))
                && kinds.contains_key(&Source::Junit);
            let mut kinds = kinds.into_iter();
            let Some((_, first)) = kinds.next() else { continue };
            whole.append(kinds.try_fold(first, |rough, (source, exact)| merge(rough, exact, harness, source))?)?;
            harness.junit_loss().filter(|_| junit_only).into_iter().for_each(|loss| whole.note(loss));
        }
        let several = self.programs.len() > 1 || self.sharded;
        for (program, report) in self.programs {
            let named = |device: Option<&str>, id: &str| (device.map(str::to_owned), format!("{program}: {id}"));
            whole.append(if several { rename(report, named)? } else { report })?;
        }
        if let Some(pattern) = &self.settings.device {
            whole =
                rename(whole, |device, id| lift(pattern, id).unwrap_or((device.map(str::to_owned), id.to_owned())))?;
        }
        whole.filtered |= whole.failures_only;
        whole.devices.retain(|_, cases| !cases.is_empty());
        whole.require_execution();
        Ok(whole)
    }
}

/// The device in a test's name, and the name without it.
fn lift(pattern: &Regex, id: &str) -> Option<(Option<String>, String)> {
    let found = pattern.captures(id)?;
    let (whole, device) = (found.get(0)?, found.get(1).or(found.get(0)).filter(|device| !device.is_empty())?);
    Some((Some(device.as_str().to_owned()), [&id[..whole.start()], &id[whole.end()..]].concat()))
}

fn rename(mut report: Report, place: impl Fn(Option<&str>, &str) -> (Option<String>, String)) -> Result<Report, Limit> {
    for (device, cases) in std::mem::take(&mut report.devices) {
        for case in cases.as_reported() {
            let (device, id) = place(device.as_deref(), &case.id);
            report.push(device.as_deref(), Case { id, ..case })?;
        }
    }
    Ok(report)
}
