//! The environments that a lane runs in, each by the run that speaks for it now.

use super::environment::{SameEnvironment, is_retired};
use crate::model::{Policy, Run};

/// A lane that records something new with every build has an environment for each run.
const MOST_ENVIRONMENTS: usize = 16;

/// One environment's runs, oldest first.
pub struct InEnvironment<'a> {
    pub runs: Vec<&'a Run>,
    /// An upgrade has ended it, though it is not retired yet.
    pub is_replaced: bool,
}

/// Whether `new` began after `old` ended, and on the same runners. A pool or a matrix uses both side by side.
fn replaces(new: &[&Run], old: &[&Run]) -> bool {
    let (Some(first), Some(last)) = (new.first(), old.last()) else { return false };
    let is_one_matrix = || last.workflow_run.is_some() && new.iter().any(|run| run.workflow_run == last.workflow_run);
    let has_moved = |run: &&Run| new.iter().any(|later| later.runner(None) == run.runner(None));
    let recent = || old.iter().rev().take(10).chain(new.iter().take(10));
    // Containers have a new name for each job.
    let are_named =
        || recent().any(|run| recent().any(|other| other.id != run.id && other.runner(None) == run.runner(None)));
    first.started > last.started && !is_one_matrix() && (!are_named() || old.iter().rev().take(10).all(has_moved))
}

/// Those that are not retired, the one that ran last at the end. `runs` are a branch's, oldest first.
pub fn environments<'a>(runs: &[&'a Run], policy: &Policy) -> Vec<InEnvironment<'a>> {
    let (mut same, mut groups) = (SameEnvironment::new(policy), Vec::<(_, Vec<&Run>)>::new());
    for run in runs {
        // A shard that is run again can land on another host.
        let is_retried_by = |(_, own): &&(_, Vec<&Run>)| own.last().is_some_and(|last| last.shares_workflow_run(run));
        let retried = groups.iter().rfind(is_retried_by).filter(|_| !run.missing_shards().is_empty());
        let id = retried.map_or_else(|| same.id(&run.environment), |(id, _)| *id);
        let mut own =
            groups.iter().position(|(other, _)| *other == id).map(|at| groups.remove(at).1).unwrap_or_default();
        own.push(run);
        groups.push((id, own));
    }
    groups.drain(..groups.len().saturating_sub(MOST_ENVIRONMENTS));
    let newest = runs.iter().map(|run| run.started).max().unwrap_or_default();
    let live = groups
        .iter()
        .map(|(_, runs)| runs)
        .filter(|runs| runs.iter().any(|run| !is_retired(run.started, newest, policy)));
    live.map(|runs| InEnvironment {
        runs: runs.clone(),
        is_replaced: groups.iter().any(|(_, new)| replaces(new, runs)),
    })
    .collect()
}
