//! Reads any harness that prints one line for each result, by the patterns that describe it.

mod run;
#[cfg(test)]
mod tests;

use crate::formats::Fault;
use crate::formats::lines::{LineReader, Speaker};
use crate::formats::patterned::Harnesses;
use crate::model::Report;
use run::Run;

#[derive(Default)]
pub struct Console {
    harnesses: Harnesses,
    run: Option<Run>,
}

impl LineReader for Console {
    fn look_for(&mut self, harnesses: &Harnesses) {
        self.harnesses = harnesses.clone();
    }

    fn line(&mut self, line: &str, report: &mut Report) -> Result<(), Fault> {
        if let Some(harness) = self.harnesses.opened_by(line)
            && self.run.as_ref().is_none_or(|run| run.is_ended_by(harness, line))
            && let Some(earlier) = self.run.replace(Run::new(harness.clone()))
        {
            earlier.finish_before_another(report)?;
        }
        self.run.as_mut().map_or(Ok(()), |run| run.line(line, report))
    }

    fn finish(&mut self, report: &mut Report) -> Result<(), Fault> {
        self.run.take().map_or(Ok(()), |run| run.finish(report))
    }

    fn is_between_runs(&self) -> bool {
        self.run.as_ref().is_none_or(Run::may_be_over)
    }

    fn speaker(&self) -> Speaker {
        Speaker::next_case_if(self.run.as_ref().is_some_and(|run| !run.has_ended))
    }
}
