//! The same environment: which runs can be compared.

use crate::model::clock::days;
use crate::model::{Environment, Policy, Run};
use hashbrown::HashMap;
use jiff::Timestamp;
use std::cell::RefCell;

/// So many of a lane's environments are looked at side by side. A fleet has far more.
pub const NEAR_ENVIRONMENTS: usize = 12;
/// Every run in a window is loaded, so all environments together get no more than so many times the room of one.
pub const MOST_WINDOWS: usize = 4;

/// Equal for environments that differ in nothing but soft keys.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EnvironmentId(usize);

/// Gives each environment its id.
pub struct EnvironmentIds<'a> {
    policy: &'a Policy,
    /// Each environment's id, and its exact one.
    known: RefCell<HashMap<Environment, [EnvironmentId; 2]>>,
    by_hard_part: RefCell<HashMap<Environment, EnvironmentId>>,
}

impl<'a> EnvironmentIds<'a> {
    /// It knows no environment yet.
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, known: RefCell::default(), by_hard_part: RefCell::default() }
    }

    /// The id that `environment` shares with all that are the same.
    pub fn id(&self, environment: &Environment) -> EnvironmentId {
        self.ids(environment)[0]
    }

    /// An id that it shares with no other, and that `id` never gives.
    pub fn exact_id(&self, environment: &Environment) -> EnvironmentId {
        self.ids(environment)[1]
    }

    fn ids(&self, environment: &Environment) -> [EnvironmentId; 2] {
        let mut known = self.known.borrow_mut();
        if let Some(ids) = known.get(environment) {
            return *ids;
        }
        let [next, exact] = [0, 1].map(|offset| EnvironmentId(2 * known.len() + offset));
        let id =
            *self.by_hard_part.borrow_mut().entry(self.policy.soft_environment.hard_part(environment)).or_insert(next);
        known.insert(environment.clone(), [id, exact]);
        [id, exact]
    }
}

/// The environment of each of a lane's runs, found once.
pub struct RunEnvironments {
    pub ids: Vec<EnvironmentId>,
    by_hard_part: HashMap<Environment, EnvironmentId>,
}

impl RunEnvironments {
    pub fn of(runs: &[&Run], policy: &Policy) -> Self {
        let known = EnvironmentIds::new(policy);
        Self {
            ids: runs.iter().map(|run| known.id(&run.environment)).collect(),
            by_hard_part: known.by_hard_part.take(),
        }
    }

    /// `None` if none of the runs has it.
    pub fn find(&self, environment: &Environment, policy: &Policy) -> Option<EnvironmentId> {
        self.by_hard_part.get(&policy.soft_environment.hard_part(environment)).copied()
    }
}

/// Whether an environment that was last used at `last_use` is retired by the time of a run that began at `now`.
pub fn is_retired(last_use: Timestamp, now: Timestamp, policy: &Policy) -> bool {
    now.duration_since(last_use) > days(policy.retire_days)
}

/// A lane's latest runs, oldest first: the last `overall`, and for each environment that is not retired up to `room`.
/// `runs` are newest first.
pub fn window<'a>(
    runs: impl Iterator<Item = &'a Run>,
    overall: usize,
    room: usize,
    policy: &'a Policy,
) -> Vec<&'a Run> {
    let most = (MOST_WINDOWS * overall).max(NEAR_ENVIRONMENTS * (policy.clean_runs + 1));
    let (ids, mut taken, mut newest) = (EnvironmentIds::new(policy), Vec::new(), Timestamp::MIN);
    let mut counts: HashMap<EnvironmentId, usize> = HashMap::new();
    for run in runs {
        newest = newest.max(run.time);
        let is_recent = taken.len() < overall;
        if !is_recent && (is_retired(run.time, newest, policy) || taken.len() == most) {
            break;
        }
        let count = counts.entry(ids.id(&run.environment)).or_default();
        if is_recent || *count < room {
            *count += 1;
            taken.push(run);
        }
    }
    taken.reverse();
    taken
}
