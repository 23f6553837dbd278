//! Runs the checks on a device.

use super::bench::Bench;
use super::checks::{self, Check};
use super::device::{Build, Device, Program};
use super::inputs::Random;
use super::sources::Sources;
use crate::model::{Case, Report, Status, Tolerance};
use anyhow::{Context, Result, anyhow, bail};
use std::path::PathBuf;
use std::time::Instant;
use wildmatch::WildMatch;

pub struct Suite {
    pub flags: Vec<String>,
    pub tolerances: Vec<Tolerance>,
    /// Patterns of the tests to run; none means all.
    pub only: Vec<String>,
    pub seed: u64,
    /// A folder of kernel files that replace the built-in ones.
    pub kernels: Option<PathBuf>,
}

impl Suite {
    /// Before each check, `starting` gets its name and the report so far.
    pub fn run(&self, device: &dyn Device, mut starting: impl FnMut(&str, &Report) -> Result<()>) -> Result<Report> {
        let mut checks = checks::all();
        self.reject_idle_patterns(&checks)?;
        let filtered = checks.iter().flat_map(|check| &check.tests).any(|(id, _)| !self.wants(id));
        checks.retain(|check| check.tests.iter().any(|(id, _)| self.wants(id)));
        let sources = Sources::new(device.description().api, self.kernels.as_deref())?;
        // A mistake in the flags is the caller's, and must not look like hundreds of broken tests.
        device
            .compile(&sources.empty(), &Build::new("empty", "base"), &self.flags)
            .with_context(|| format!("cannot build an empty kernel with the flags {:?}", self.flags.join(" ")))?;
        let mut report = Report { filtered, ..Report::default() };
        for neighbours in checks.chunk_by(|a, b| a.build == b.build) {
            let mut program = None;
            for check in neighbours {
                starting(check.name(), &report)?;
                let started = Instant::now();
                let cases = match check.needs.and_then(|feature| device.lacks(feature, &self.flags)) {
                    Some(reason) => alike(check, Status::Skip, &reason),
                    None => {
                        let compile = || device.compile(&sources.text(&check.build)?, &check.build, &self.flags);
                        let program =
                            program.get_or_insert_with(compile).as_ref().map_err(|error| anyhow!("{error:#}"));
                        program
                            .and_then(|program| self.observe(check, device, program.as_ref()))
                            .unwrap_or_else(|error| alike(check, Status::Error, &format!("{error:#}")))
                    }
                };
                let seconds = Some(started.elapsed().as_millis() as f32 / 1000.0 / cases.len() as f32);
                for case in cases.into_iter().filter(|case| self.wants(&case.id)) {
                    report.push(None, Case { seconds, ..case })?;
                }
            }
        }
        report.require_execution();
        Ok(report)
    }

    fn observe(&self, check: &Check, device: &dyn Device, program: &dyn Program) -> Result<Vec<Case>> {
        check.run(&mut Bench {
            program,
            kernel: &check.kernel,
            promises: &device.promises(&self.flags),
            tolerances: &self.tolerances,
            random: Random::new(self.seed, check.name()),
        })
    }

    fn wants(&self, test: &str) -> bool {
        self.only.is_empty() || self.only.iter().any(|pattern| WildMatch::new(pattern).matches(test))
    }

    /// A pattern that matches nothing is a slip that would go unnoticed.
    fn reject_idle_patterns(&self, checks: &[Check]) -> Result<()> {
        let tests = || checks.iter().flat_map(|check| &check.tests);
        for pattern in &self.only {
            if !tests().any(|(id, _)| WildMatch::new(pattern).matches(id)) {
                bail!("no test matches {pattern:?}; ids look like math/tanh(type=f32), and * and ? are wildcards");
            }
        }
        for tolerance in &self.tolerances {
            if !tests().any(|(id, metric)| tolerance.covers(id, *metric)) {
                bail!(
                    "the tolerance for {:?} matches no test that measures {}",
                    tolerance.tests,
                    tolerance.measurement
                );
            }
        }
        Ok(())
    }
}

fn alike(check: &Check, status: Status, message: &str) -> Vec<Case> {
    check.tests.iter().map(|(id, _)| Case::new(id, status).with_message(message)).collect()
}
