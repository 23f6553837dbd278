//! A test can need others to run first, to fail or to pass. So what it shows alone excuses nothing until that is
//! ruled out.

use super::history::{History, RunIndex, TestResult};
use super::trials::Tried;

impl<'a> History<'a> {
    /// Whether a trial ran fewer tests than the run that it is for.
    pub fn ran_alone(&self, trial: RunIndex, red: TestResult) -> bool {
        self.run(trial).is_filtered() && !self.run(red.run).is_filtered()
    }

    /// Passes alone at the failure's own commit count once it has failed alone too, or passed among the others.
    pub fn without_doubtful_passes(&self, red: TestResult, trials: Vec<Tried<'a>>) -> Vec<Tried<'a>> {
        self.without_doubtful(red, trials, |trial| !trial.is_red && trial.commit == self.commit(red.run))
    }

    /// Failures alone at an older commit count once it has passed alone too, or failed there among the others.
    pub fn without_doubtful_failures(&self, red: TestResult, trials: Vec<Tried<'a>>) -> Vec<Tried<'a>> {
        self.without_doubtful(red, trials, |trial| trial.is_red && trial.commit != self.commit(red.run))
    }

    fn without_doubtful(
        &self,
        red: TestResult,
        trials: Vec<Tried<'a>>,
        excuses: impl Fn(&Tried<'_>) -> bool,
    ) -> Vec<Tried<'a>> {
        let confirms = |other: &Tried<'_>, trial: &Tried<'_>| match self.ran_alone(other.run, red) {
            true => other.is_red != trial.is_red,
            false => other.is_red == trial.is_red && other.commit == trial.commit,
        };
        let counts = |trial: &&Tried<'a>| !excuses(trial) || trials.iter().any(|other| confirms(other, trial));
        trials.iter().filter(counts).copied().collect()
    }
}
