//! When each machine of a device changed its environment.

use crate::model::{Environment, EnvironmentChange, Lane, Part, Run, version};
use schemars::JsonSchema;
use serde::Serialize;
use std::cmp::Ordering;
use std::collections::{BTreeSet, HashMap, HashSet};

#[derive(Debug, Clone, Copy, PartialEq, Serialize, JsonSchema, strum::Display)]
#[serde(rename_all = "lowercase")]
#[strum(serialize_all = "lowercase")]
pub enum Direction {
    Upgrade,
    Rollback,
    /// No version went up or down.
    Change,
}

/// One shard of one run.
#[derive(Clone, Copy)]
pub struct Job<'a> {
    pub lane: &'a Lane,
    pub run: &'a Run,
    pub part: &'a Part,
}

/// A change of environment on one machine.
pub struct Rollout<'a> {
    /// The first job in the new environment.
    pub job: Job<'a>,
    /// The last in the old one.
    pub before: Job<'a>,
    pub changes: Vec<EnvironmentChange>,
    pub direction: Direction,
    /// Those that showed it there.
    pub lanes: BTreeSet<&'a Lane>,
}

/// What stands for a machine: its name, or the shard where it has none.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Machine<'a> {
    Runner(&'a str),
    Shard(u32),
}

impl<'a> Job<'a> {
    /// By the server's clock.
    pub fn all(lanes: impl Iterator<Item = (&'a Lane, &'a Run)>) -> Vec<Self> {
        let mut jobs =
            Vec::from_iter(lanes.flat_map(|(lane, run)| run.parts.iter().map(move |part| Self { lane, run, part })));
        jobs.sort_by_key(|job| job.run.order_in_commit());
        jobs
    }

    pub fn environment(&self) -> &'a Environment {
        self.run.environment_of(Some(self.part.shard.index))
    }

    /// `None` where the run has only one.
    pub fn shard(&self) -> Option<u32> {
        (self.part.shard.total > 1).then_some(self.part.shard.index)
    }

    fn machine(&self) -> Machine<'a> {
        self.part.runner.as_deref().map_or(Machine::Shard(self.part.shard.index), Machine::Runner)
    }

    /// Jobs of one run, or of one attempt of a workflow, run side by side.
    fn is_beside(&self, other: &Self) -> bool {
        let turn = |job: &Self| (job.run.workflow_run, job.run.attempt);
        self.run.id == other.run.id || (self.run.workflow_run.is_some() && turn(self) == turn(other))
    }
}

/// The job that one follows, of its machine's `earlier` ones on the lane. A nightly with the next toolkit, and a matrix
/// of toolkits, take turns with the usual environment and do not replace it.
fn predecessor<'a>(job: &Job<'a>, earlier: &[Job<'a>]) -> Option<Job<'a>> {
    let newest_first = || earlier.iter().rev().filter(|other| !other.is_beside(job));
    let last = newest_first().find(|other| other.run.event == job.run.event).or_else(|| newest_first().next())?;
    let distance = |other: &&Job<'_>| job.environment().changes_since(other.environment()).len();
    let alongside = newest_first().skip_while(|other| !other.is_beside(last)).take_while(|other| other.is_beside(last));
    let same_turn = earlier.iter().rev().take_while(|other| other.is_beside(job));
    let repeat = same_turn.filter(|other| other.environment() == job.environment());
    alongside.chain(repeat).min_by_key(distance).copied()
}

fn direction(changes: &[EnvironmentChange], is_return: bool) -> Direction {
    let order = |change: &EnvironmentChange| version::compare(change.before.as_deref()?, change.after.as_deref()?);
    let orders = Vec::from_iter(changes.iter().filter_map(order));
    match (orders.contains(&Ordering::Less), orders.contains(&Ordering::Greater)) {
        (true, false) => Direction::Upgrade,
        (false, true) => Direction::Rollback,
        _ if is_return => Direction::Rollback,
        _ => Direction::Change,
    }
}

/// Oldest first, as `jobs` are.
pub fn rollouts<'a>(jobs: &[Job<'a>]) -> Vec<Rollout<'a>> {
    let last_job: HashMap<Machine<'_>, usize> = jobs.iter().map(Job::machine).zip(0..).collect();
    let mut on_machine = HashMap::<(&Lane, Machine<'_>), Vec<Job<'a>>>::new();
    let mut on_shard = HashMap::<(&Lane, u32), Vec<Job<'a>>>::new();
    let (mut seen, mut latest, mut found) = (HashSet::new(), HashMap::new(), Vec::<Rollout<'a>>::new());
    for (index, job) in jobs.iter().enumerate() {
        let (own, shared) = (
            on_machine.entry((job.lane, job.machine())).or_default(),
            on_shard.entry((job.lane, job.part.shard.index)).or_default(),
        );
        // A runner that is made for one job takes the place of one that has gone.
        let replaced = || predecessor(job, shared).filter(|before| last_job[&before.machine()] < index);
        let before = if own.is_empty() { replaced() } else { predecessor(job, own) };
        own.push(*job);
        shared.push(*job);
        let is_return = !seen.insert((job.lane, job.environment()));
        let Some(before) = before.filter(|before| before.environment() != job.environment()) else { continue };
        let changes = job.environment().changes_since(before.environment());
        match latest.get(&job.machine()).map(|at: &usize| &mut found[*at]) {
            Some(same) if same.changes == changes && !same.lanes.contains(job.lane) => _ = same.lanes.insert(job.lane),
            _ => {
                latest.insert(job.machine(), found.len());
                let direction = direction(&changes, is_return);
                found.push(Rollout { job: *job, before, changes, direction, lanes: [job.lane].into() });
            }
        }
    }
    found
}
