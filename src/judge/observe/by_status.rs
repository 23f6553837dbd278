//! Histories from statuses alone, for the pages that look at every test of a suite.

use super::sample::{Observation, Sample, Why};
use crate::judge::runs::code::{Code, Line};
use crate::judge::runs::environment::{EnvironmentId, EnvironmentIds};
use crate::model::{Policy, Run, Status};

/// A row of runs, oldest first.
pub struct StatusObserver(Vec<Sample>);

impl StatusObserver {
    pub fn new(runs: &[&Run], policy: &Policy) -> Self {
        let (mut line, environments) = (Line::default(), EnvironmentIds::new(policy));
        let mut blanks = Vec::new();
        for (index, run) in runs.iter().enumerate() {
            let (code, environment) = (Code::commit(line.push(Some(&run.commit))), environments.id(&run.environment));
            blanks.push(Sample::new(index, code, environment, Observation::Nothing(Why::NotReached)));
        }
        Self(blanks)
    }

    /// For runs that are taken to be of one environment, whatever their shards landed on.
    pub fn in_one_environment(runs: &[&Run], policy: &Policy) -> Self {
        let blanks = Self::new(runs, policy).0.into_iter();
        Self(
            blanks
                .map(|blank| Sample::new(blank.run, blank.code, EnvironmentId::default(), blank.observation))
                .collect(),
        )
    }

    /// A test's samples, given its status in each run.
    pub fn samples(&self, statuses: impl IntoIterator<Item = Option<Status>>) -> Vec<Sample> {
        let mut samples = Vec::with_capacity(self.0.len());
        for (blank, status) in self.0.iter().zip(statuses) {
            for &observation in Observation::of_status(status) {
                samples.push(Sample { status, observation, ..*blank });
            }
        }
        samples
    }
}
