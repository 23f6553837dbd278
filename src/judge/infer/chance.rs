//! What some code's own results say of a failure, once chance is counted.

use super::odds::is_improbable;
use super::presence::{Basis, Citation, Inferred, Missing, Presence};
use crate::judge::observe::{FailureId, Observation, Sample};
use crate::judge::runs::code::Code;
use crate::judge::runs::environment::EnvironmentId;
use crate::judge::thresholds::{REPEATED, STEADY_FAILURES};
use crate::model::Policy;

/// How likely a failure is by chance.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Odds {
    /// Nothing is put down to chance.
    Never,
    /// The test has no flaky history. One failure can be chance all the same, and two cannot.
    Once,
    /// Chance strikes its binary, at another case each time. One failure must run again, and two are no chance.
    Elsewhere,
    Rate(f64),
}

/// Weighs the samples of one failure.
pub struct Scales<'s> {
    /// By their code, and then their turn.
    pub samples: &'s [Sample],
    pub failure: FailureId,
    pub odds: Odds,
    pub policy: &'s Policy,
}

/// Trunk's runs that fail one after another, and the result after them.
pub struct Row<'s> {
    failures: Vec<&'s Sample>,
    pub next: Option<&'s Sample>,
}

impl<'s> Scales<'s> {
    /// `None` if the code has shown nothing in that environment.
    pub fn weigh(&self, code: Code, environment: EnvironmentId) -> Option<Inferred> {
        let from = self.samples.partition_point(|sample| sample.code < code);
        let of_code = self.samples[from..].iter().take_while(|sample| sample.code == code);
        let (here, elsewhere): (Vec<&Sample>, Vec<&Sample>) =
            of_code.filter(|sample| !sample.shows_nothing()).partition(|sample| sample.environment == environment);
        let (red, mut clean): (Vec<&Sample>, Vec<&Sample>) = here.iter().partition(|sample| sample.shows(self.failure));
        let inferred = |presence: Presence, clean: Vec<&Sample>| {
            let [red, clean] = [&red, &clean].map(|samples| samples.iter().map(|one| Citation::from(*one)).collect());
            Inferred { presence, basis: Basis::Own, red, clean }
        };
        if red.is_empty() {
            return (!clean.is_empty()).then(|| inferred(Presence::Absent, clean));
        }
        // An attempt that shows trunk's old failure has passed as far as it can. One with a failure of its own has not.
        let is_old = |other: &Sample| {
            self.samples.iter().any(|old| old.is_run_of_commit() && old.observation == other.observation)
        };
        let other_failures =
            clean.iter().filter(|other| matches!(other.observation, Observation::Red(_)) && !is_old(other)).count();
        clean.retain(|other| other.is_clean() || (code.is_proposed() && !other.is_trial() && is_old(other)));
        set_other_runners_aside(&red, &mut clean);

        // A change is one piece of code in any environment, and a commit is one with those around it that fail too.
        let (failures, pass_nearby) = match self.row(code, environment) {
            Some(Row { failures: row, next }) => {
                // An earlier pass never excuses two failures in a row: something that is not recorded has changed.
                clean.retain(|pass| row.len() == 1 || (pass.code, pass.turn) >= (row[0].code, row[0].turn));
                (row.len() + red.iter().filter(|red| red.is_trial()).count(), next.filter(|next| next.is_clean()))
            }
            None if code.is_proposed() => {
                let failures_elsewhere = elsewhere.iter().filter(|other| other.shows(self.failure)).count();
                (red.len() + other_failures + failures_elsewhere, elsewhere.into_iter().rfind(|other| other.is_clean()))
            }
            None => (red.len(), None),
        };
        let of = failures + clean.len();
        let is_chance = match self.odds {
            Odds::Never => false,
            Odds::Once => failures < REPEATED && !clean.is_empty(),
            Odds::Elsewhere => failures < REPEATED,
            Odds::Rate(rate) => !is_improbable(failures, of, rate, self.policy),
        };
        // A known flake needs only to show that it can still pass.
        clean.extend(if is_chance && clean.is_empty() { pass_nearby } else { None });
        let presence = match (clean.is_empty(), is_chance) {
            (true, false) => Presence::Present,
            (true, true) => Presence::Unknown(Missing::Repeat),
            (false, _) => Presence::Sometimes { red: failures, of: failures + clean.len(), is_chance },
        };
        Some(inferred(presence, clean))
    }

    /// Whether a commit's failure stands, and has shown twice: at that commit, or in the runs that follow it.
    pub fn has_repeated(&self, code: Code, environment: EnvironmentId) -> bool {
        let is_in_row = self.row(code, environment).is_some_and(|row| row.failures.len() >= REPEATED);
        self.weigh(code, environment)
            .is_some_and(|own| own.presence.stands() && (is_in_row || own.red.len() >= REPEATED))
    }

    /// The longest row that a commit's failures are part of: in their environment, or through all environments.
    pub fn row(&self, code: Code, environment: EnvironmentId) -> Option<Row<'s>> {
        let from = self.samples.partition_point(|sample| sample.code < code);
        let of_code = (from..self.samples.len()).take_while(|at| self.samples[*at].code == code);
        let is_run = |sample: &Sample| sample.is_run_of_commit() && !sample.shows_nothing();
        let is_own_failure =
            |sample: &Sample| is_run(sample) && sample.environment == environment && sample.shows(self.failure);
        let longest = |is_counted: &dyn Fn(&Sample) -> bool| {
            let row_through = |at: usize| {
                let [before, after] = [&self.samples[..at], &self.samples[at..]]
                    .map(|side| side.iter().filter(|sample| is_run(sample) && is_counted(sample)));
                let mut failures = Vec::from_iter(before.rev().take_while(|sample| sample.shows(self.failure)));
                failures.reverse();
                let mut after = after.peekable();
                failures.extend(std::iter::from_fn(|| after.next_if(|sample| sample.shows(self.failure))));
                Row { failures, next: after.next() }
            };
            let own = of_code.clone().filter(|at| is_own_failure(&self.samples[*at]));
            own.map(row_through).max_by_key(|row| row.failures.len())
        };
        if code.is_proposed() {
            return None;
        }
        let (here, anywhere) = (longest(&|sample| sample.environment == environment)?, longest(&|_| true)?);
        Some(if anywhere.failures.len() > here.failures.len() { Row { next: here.next, ..anywhere } } else { here })
    }
}

/// Passes on other runners are no sign of chance on one that fails every repeat.
fn set_other_runners_aside(red: &[&Sample], clean: &mut Vec<&Sample>) {
    let runner = red[0].runner;
    let is_steady = red.iter().filter(|red| red.runner == runner && red.is_trial()).count() >= STEADY_FAILURES as usize;
    if is_steady && runner.is_some() && clean.iter().all(|pass| pass.runner.is_some() && pass.runner != runner) {
        clean.clear();
    }
}
