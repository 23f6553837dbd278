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
        let of_run = |(blank, status): (&Sample, Option<Status>)| {
            let blank = Sample { status, ..*blank };
            Observation::of_status(status).iter().map(move |observation| Sample { observation: *observation, ..blank })
        };
        self.0.iter().zip(statuses).flat_map(of_run).collect()
    }
}
