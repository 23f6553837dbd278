//! Reads the files of one run into one report.

use super::input::{Budget, Input, Stop};
use super::{ReadError, junit};
use crate::model::{ReadSettings, Report};
use std::io::Read;

#[derive(Default)]
pub struct Reading {
    budget: Budget,
    report: Report,
}

impl Reading {
    pub fn new(_format: Option<&str>, _settings: &ReadSettings) -> Result<Self, ReadError> {
        Ok(Self::default())
    }

    pub fn add(&mut self, name: &str, file: impl Read) -> Result<(), ReadError> {
        let mut input = Input::new(file, &self.budget);
        if input.peek(1).is_empty() {
            return Err(ReadError::unreadable(name, "the file is empty"));
        }
        let (harness, mut report) = junit::read(&mut input).map_err(|fault| ReadError::new(name, fault))?;
        match input.stop {
            Some(Stop::Limit(limit)) => return Err(ReadError::new(name, limit)),
            Some(Stop::Damaged(error)) => report.problem(format!("the file is damaged: {error}")),
            None => {}
        }
        report.problems.iter_mut().for_each(|problem| *problem = format!("{name}: {problem}"));
        report.notes.extend(harness.junit_loss().map(str::to_owned));
        self.report.append(report).map_err(|limit| ReadError::new(name, limit))
    }

    pub fn finish(mut self) -> Result<Report, ReadError> {
        self.report.require_execution();
        Ok(self.report)
    }
}
