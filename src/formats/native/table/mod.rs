//! Harnesses that print one line for each result. Patterns describe them: the built-in ones, and the settings' own.

mod run;
#[cfg(test)]
mod tests;

use crate::formats::lines::{LineReader, Speaker};
use crate::formats::{Fault, Format};
use crate::model::{HarnessPatterns, ReadSettings, Report};
use regex::Regex;
use run::Run;
use std::sync::{Arc, LazyLock};

static BUILT_IN: LazyLock<Vec<(Format, Arc<HarnessPatterns>)>> = LazyLock::new(|| {
    let settings: ReadSettings = toml::from_str(include_str!("harnesses.toml")).expect("fixed patterns");
    settings.harness.into_iter().map(|harness| (harness.name.parse().expect("a format"), Arc::new(harness))).collect()
});

/// The harnesses to look for. The default is all the built-in ones.
#[derive(Clone, Default)]
pub struct Harnesses {
    asked: Option<Format>,
    custom: Vec<Arc<HarnessPatterns>>,
}

impl Harnesses {
    pub fn new(asked: Option<Format>, settings: &ReadSettings) -> Self {
        // `--format ctest` names the outer harness alone.
        let asked = asked.filter(|format| *format != Format::Ctest);
        Self { asked, custom: settings.harness.iter().cloned().map(Arc::new).collect() }
    }

    /// The harness whose output can begin with this line.
    pub fn opened_by(&self, line: &str) -> Option<&Arc<HarnessPatterns>> {
        let custom = self.custom.iter().map(|harness| (Format::Custom, harness));
        let all = custom.chain(BUILT_IN.iter().map(|(format, harness)| (*format, harness)));
        let mut wanted = all.filter(|(format, _)| self.asked.is_none_or(|asked| asked == *format));
        wanted.find(|(_, harness)| fits(&harness.first, line) || fits(&harness.sign, line)).map(|(_, harness)| harness)
    }
}

fn fits(pattern: &Option<Regex>, line: &str) -> bool {
    pattern.as_ref().is_some_and(|pattern| pattern.is_match(line))
}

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
