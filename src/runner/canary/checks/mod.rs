//! The tests. A check runs one kernel, and one or more tests judge its results.

mod atomic;
mod contraction;
mod convert;
mod math;
mod matmul;
mod quantise;
mod reduce;
#[cfg(test)]
mod tests;

use super::bench::Bench;
use super::device::{Build, Feature};
use super::finding::Finding;
use crate::model::{Case, Metric};
use anyhow::Result;

/// Gives one finding for each test.
type Observe = Box<dyn Fn(&mut Bench<'_>) -> Result<Vec<Finding>>>;

pub struct Check {
    /// Ids are history: they are the same on every device, and never change.
    pub tests: Vec<(String, Metric)>,
    pub build: Build,
    pub kernel: String,
    pub needs: Option<Feature>,
    observe: Observe,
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

/// Checks that share a build are neighbours.
pub fn all() -> Vec<Check> {
    let families = [
        math::checks,
        quantise::checks,
        contraction::checks,
        convert::checks,
        reduce::checks,
        atomic::checks,
        matmul::checks,
    ];
    families.into_iter().flat_map(|checks| checks()).collect()
}
