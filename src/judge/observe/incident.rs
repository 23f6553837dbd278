//! The rows of failures that a lost, absent or poisoned device brings about, by one run's own results.

use crate::judge::thresholds::MOST_LOSERS;
use crate::model::text::shorten;
use crate::model::{DeviceError, IncidentTrigger, Outcomes, Policy, Run, Selector, Status, TestId, statement};
use hashbrown::HashMap;

/// How much of a message an incident quotes, in bytes.
const LONGEST_QUOTE: usize = 300;

/// The incidents of one run.
#[derive(Debug, Default)]
pub struct Incidents {
    pub rows: Vec<Row>,
    /// Each victim's incident, by its index in `rows`.
    row_of: HashMap<TestId, usize>,
    /// The first victims of a lost device, and the other tests that say themselves that they lost it.
    pub losers: Vec<TestId>,
}

/// A first victim, and the unbroken row of failures after it.
#[derive(Debug)]
pub struct Row {
    /// In the order that they ran.
    pub victims: Vec<TestId>,
    /// The first victim's.
    pub position: u64,
    pub trigger: IncidentTrigger,
}

impl Row {
    /// Whether the device was there, and then went.
    pub fn is_loss(&self) -> bool {
        matches!(self.trigger, IncidentTrigger::DeviceLost(_) | IncidentTrigger::HealthCheck(_))
    }
}

impl Incidents {
    /// Reads the run's failures, unless it is known to have no incident.
    pub fn find(run: &Run, results: &dyn Outcomes, policy: &Policy) -> Self {
        let mut incidents = Self::default();
        if run.is_free_of_incidents(policy) {
            return incidents;
        }
        // An expectation can have turned a failure into an XFAIL, which keeps its position.
        let mut failures: Vec<(u64, TestId, Option<DeviceError>)> = Vec::new();
        results.each_failure(&mut |test, position, detail| {
            if results.status(test).is_some_and(|status| status.is_failing() || status == Status::Xfail) {
                failures.push((position, test, policy.device_error(&detail.message)));
            }
        });
        failures.sort_unstable_by_key(|(position, test, _)| (*position, *test));
        // Each of ctest's own tests is a process, and a poisoned context ends with it.
        let ends_process = |test: TestId| {
            let is_inner = run.nesting.outer_tests.iter().any(|outer| outer.failed.contains(test));
            run.recipe.selector == Some(Selector::Ctest) && !is_inner
        };
        let is_last_word =
            |test: TestId, error: Option<DeviceError>| error == Some(DeviceError::Poisoned) && ends_process(test);
        for unbroken in failures.chunk_by(|a, b| a.0 + 1 == b.0 && !is_last_word(a.1, a.2)) {
            let first_error = unbroken.iter().enumerate().find_map(|(index, (.., error))| Some((index, (*error)?)));
            let (start, trigger) = match (first_error, failed_health_check(run, unbroken[unbroken.len() - 1].0)) {
                (Some((start, error)), _) => (start, trigger(error, &results.detail(unbroken[start].1).message)),
                (None, Some(said)) => (0, IncidentTrigger::HealthCheck(said.to_owned())),
                (None, None) => continue,
            };
            let victims: Vec<TestId> = unbroken[start..].iter().map(|(_, test, _)| *test).collect();
            let row = Row { victims, position: unbroken[start].0, trigger };
            if row.is_loss() {
                let echoes = unbroken[start + 1..].iter().filter(|(.., error)| *error == Some(DeviceError::Lost));
                incidents.losers.extend([row.victims[0]].into_iter().chain(echoes.map(|(_, test, _)| *test)));
            }
            incidents.row_of.extend(row.victims.iter().map(|test| (*test, incidents.rows.len())));
            incidents.rows.push(row);
        }
        incidents
    }

    /// The incident that a test is a victim of.
    pub fn row_of(&self, test: TestId) -> Option<&Row> {
        Some(&self.rows[*self.row_of.get(&test)?])
    }

    pub fn count_victims(&self) -> usize {
        self.row_of.len()
    }

    /// Whether few tests lost the device, and the same ones in both runs.
    pub fn has_same_few_losers(&self, other: &Self) -> bool {
        self.losers.len() <= MOST_LOSERS
            && self.losers.len() == other.losers.len()
            && self.losers.iter().all(|test| other.losers.contains(test))
    }

    /// Whether the test is the one at which the device was lost.
    pub fn is_first_to_lose(&self, test: TestId) -> bool {
        self.row_of(test).is_some_and(|row| row.is_loss() && row.victims[0] == test)
    }
}

/// What the health check said, if it failed right after the test at `position`.
fn failed_health_check(run: &Run, position: u64) -> Option<&str> {
    let failure = run.part_at(position)?.health_failure.as_ref()?;
    (failure.after == position).then_some(&failure.message)
}

fn trigger(error: DeviceError, message: &str) -> IncidentTrigger {
    let said = shorten(statement(message), LONGEST_QUOTE);
    match error {
        DeviceError::Absent => IncidentTrigger::NoDevice(said),
        DeviceError::Lost => IncidentTrigger::DeviceLost(said),
        DeviceError::Poisoned => IncidentTrigger::PoisonedContext(said),
    }
}

/// Whether an incident took more of a run's tests than a first victim, which may yet be to blame.
pub fn has_followers(run: &Run, results: &dyn Outcomes, policy: &Policy) -> bool {
    let rows = Incidents::find(run, results, policy).rows;
    rows.iter().any(|row| row.victims.len() > 1 || matches!(row.trigger, IncidentTrigger::NoDevice(_)))
}
