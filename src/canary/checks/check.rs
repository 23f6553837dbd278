//! One kernel, and the tests that judge its results.

use crate::canary::bench::Bench;
use crate::canary::device::{Build, Feature};
use crate::canary::finding::Finding;
use crate::model::{Case, Metric};
use anyhow::Result;

/// Gives one finding for each test.
pub type Observe = Box<dyn Fn(&mut Bench<'_>) -> Result<Vec<Finding>>>;

pub struct Check {
    /// Ids are history: they are the same on every device, and never change.
    pub tests: Vec<(String, Metric)>,
    pub build: Build,
    pub kernel: String,
    pub needs: Option<Feature>,
    pub(super) observe: Observe,
}

impl Check {
    pub fn name(&self) -> &str {
        &self.tests[0].0
    }

    pub fn run(&self, bench: &mut Bench<'_>) -> Result<Vec<Case>> {
        let findings = (self.observe)(bench)?.into_iter().zip(&self.tests);
        Ok(findings.map(|(finding, (id, metric))| finding.judge(id, bench.tolerance(id, *metric))).collect())
    }
}
