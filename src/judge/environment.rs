//! The same environment: which runs can be compared, which environments are still in use, and who answers for one.

use crate::model::{Environment, Policy, Run};
use hashbrown::HashMap;
use jiff::{SignedDuration, Timestamp};

/// Equal for environments that differ in nothing but soft keys.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct EnvironmentId(usize);

/// Gives each environment its id.
pub struct SameEnvironment<'a> {
    policy: &'a Policy,
    known: HashMap<Environment, EnvironmentId>,
    by_hard_part: HashMap<Environment, EnvironmentId>,
}

impl<'a> SameEnvironment<'a> {
    /// It knows no environment yet.
    pub fn new(policy: &'a Policy) -> Self {
        Self { policy, known: HashMap::new(), by_hard_part: HashMap::new() }
    }

    /// The id that `environment` shares with all that are the same.
    pub fn id(&mut self, environment: &Environment) -> EnvironmentId {
        if let Some(id) = self.known.get(environment) {
            return *id;
        }
        let next = EnvironmentId(self.by_hard_part.len());
        let id = *self.by_hard_part.entry(self.policy.soft_environment.hard_part(environment)).or_insert(next);
        self.known.insert(environment.clone(), id);
        id
    }
}

/// Whether an environment that was last used at `last_use` is retired by the time of a run that began at `now`.
pub fn is_retired(last_use: Timestamp, now: Timestamp, policy: &Policy) -> bool {
    now.duration_since(last_use) > SignedDuration::from_hours(24 * i64::from(policy.retire_days))
}

/// A lane's latest runs, oldest first: the last `overall`, and for each environment that is not retired as many as
/// `room` gives it. `runs` are newest first.
pub fn window<'a>(
    runs: impl Iterator<Item = &'a Run>,
    overall: usize,
    room: impl Fn(&Run) -> usize,
    policy: &'a Policy,
) -> Vec<&'a Run> {
    // Every run in a window is loaded, so a lane with an environment for each run must not fill it.
    let most = 4 * overall;
    let (mut same, mut taken, mut newest) = (SameEnvironment::new(policy), Vec::new(), Timestamp::MIN);
    let mut counts: HashMap<EnvironmentId, usize> = HashMap::new();
    for run in runs {
        newest = newest.max(run.started);
        let is_recent = taken.len() < overall;
        if !is_recent && (is_retired(run.started, newest, policy) || taken.len() == most) {
            break;
        }
        let count = counts.entry(same.id(&run.environment)).or_default();
        if is_recent || *count < room(run) {
            *count += 1;
            taken.push(run);
        }
    }
    taken.reverse();
    taken
}

/// Whether a PR answers for its environment: it touches a file that decides it, and trunk's pushes have not lately
/// used it. `pushes` are nearest first.
pub fn owns_environment(pr: &Run, pushes: &[&Run], policy: &Policy) -> bool {
    let is_in_it = |push: &Run| policy.soft_environment.same_environment(&push.environment, &pr.environment);
    let recent = pushes
        .iter()
        .take(policy.baseline_window)
        .take_while(|push| !is_retired(push.started, pushes[0].started, policy));
    let uses: Vec<usize> = recent.enumerate().filter(|(_, push)| is_in_it(push)).map(|(index, _)| index).collect();
    // A pool comes back to each of its environments. One that trunk has left, as after a revert, is long overdue.
    let longest_gap = uses.windows(2).map(|pair| pair[1] - pair[0]).max().unwrap_or(1);
    let is_in_use = uses.first().is_some_and(|pushes_since| *pushes_since < 3 * longest_gap);
    pr.touches_environment && !pushes.is_empty() && !is_in_use
}
