//! The environments that a lane runs in, and which of them are still in use.

use super::attempts::earlier_attempts;
use super::coverage::{has_lost_device_key, may_lack_device};
use super::environment::{EnvironmentId, EnvironmentIds, is_retired};
use crate::judge::thresholds::{REPEATED, UNUSUAL};
use crate::model::{Policy, Run};
use hashbrown::{HashMap, HashSet};
use std::collections::BTreeSet;
use std::ops::Range;

/// A lane that records something new with every build has an environment for each run.
const MOST_UNUSED: usize = 16;

/// One environment's runs, oldest first. Where shards land on unequal hosts, each mix is an environment.
pub struct InEnvironment<'a> {
    pub runs: Vec<&'a Run>,
    /// It is not retired, and some runner that ran it has not left it.
    pub is_in_use: bool,
    /// Each runner that ran it has gone on to another, if only once so far.
    pub is_replaced: bool,
}

/// Those in use and the latest others, with the one that ran last at the end.
/// `runs` are a branch's, oldest first.
pub fn environments<'a>(runs: &[&'a Run], policy: &Policy) -> Vec<InEnvironment<'a>> {
    let group_of = groups(runs, policy);
    let times_left = times_left(runs, &group_of, policy);
    let mut members: HashMap<usize, Vec<&Run>> = HashMap::new();
    runs.iter().zip(&group_of).for_each(|(run, group)| members.entry(*group).or_default().push(run));
    let newest = runs.iter().map(|run| run.time).max().unwrap_or_default();
    let in_environment = |group: &usize| {
        let own = members.remove(group)?;
        let is_recent = own.iter().any(|run| !is_retired(run.time, newest, policy));
        let times_left = if is_recent { times_left.get(group).copied().unwrap_or(0) } else { usize::MAX };
        let workflow_runs = [&own[..], runs].map(|runs| runs.last().and_then(|last| last.workflow_run));
        let is_in_matrix = workflow_runs[0].is_some() && workflow_runs[0] == workflow_runs[1];
        let is_in_use = times_left < policy.clean_runs;
        Some(InEnvironment { is_in_use, is_replaced: !is_in_use || (times_left > 0 && !is_in_matrix), runs: own })
    };
    let latest_first = group_of.iter().rev().filter_map(in_environment).enumerate();
    let mut all =
        Vec::from_iter(latest_first.filter(|(age, one)| *age < MOST_UNUSED || one.is_in_use).map(|(_, one)| one));
    all.reverse();
    all
}

/// The runs of each environment that is in use.
pub fn in_use<'a>(runs: &[&'a Run], policy: &Policy) -> Vec<Vec<&'a Run>> {
    environments(runs, policy).into_iter().filter(|one| one.is_in_use).map(|one| one.runs).collect()
}

/// For each run, a number that it shares with the others of its environment.
fn groups(runs: &[&Run], policy: &Policy) -> Vec<usize> {
    let (ids, mut numbers) = (EnvironmentIds::new(policy), HashMap::<Vec<EnvironmentId>, usize>::new());
    let mut group_of: Vec<usize> = Vec::new();
    for (index, run) in runs.iter().enumerate() {
        let mut mix = Vec::from_iter(run.parts.iter().map(|part| ids.id(run.environment_of(Some(part.shard.index)))));
        if mix.iter().all(|id| *id == mix[0]) {
            mix.truncate(1);
        }
        let earlier = || (0..index).rev();
        // A shard that is run again can land on another host, and a dead GPU records no driver.
        let belongs_with = if run.missing_shards().is_empty() {
            let distance =
                |other: &usize| (runs[*other].runner(None) != run.runner(None), runs[*other].event != run.event);
            // Nearly always the run just before is as near as any, and a page asks this of hundreds.
            let nearest =
                || earlier().find(|other| distance(other) == (false, false)).or_else(|| earlier().min_by_key(distance));
            let previous = if may_lack_device(run) { nearest() } else { None };
            previous.filter(|other| has_lost_device_key(run, runs[group_of[*other]]) && !run.is_accepted)
        } else {
            let retried = earlier_attempts(run, &runs[..index], policy).pop();
            earlier().find(|other| retried.is_some_and(|retried| retried.id == runs[*other].id))
        };
        group_of.push(belongs_with.map_or_else(|| *numbers.entry(mix).or_insert(index), |other| group_of[other]));
    }
    group_of
}

/// For each environment, how many times in a row each runner that ran it has run others since, for the same event.
/// So a rollback ends an alarm, and a push does not end a nightly's.
fn times_left<'a>(runs: &[&'a Run], group_of: &[usize], policy: &Policy) -> HashMap<usize, usize> {
    let runners = |run: &'a Run| BTreeSet::from_iter(run.parts.iter().map(|part| part.runner.as_deref()));
    // Containers have a new name for each job.
    let mut seen = HashSet::new();
    let are_named = runs.iter().flat_map(|run| runners(run)).flatten().any(|name| !seen.insert(name));
    let mut by_user: HashMap<_, Vec<usize>> = HashMap::new();
    for (index, run) in runs.iter().enumerate() {
        let event = if run.is_push() { None } else { run.event.as_deref() };
        let runners = if are_named { runners(run) } else { BTreeSet::from([None]) };
        runners.into_iter().for_each(|runner| by_user.entry((runner, event)).or_default().push(index));
    }
    let mut least: HashMap<usize, (bool, usize)> = HashMap::new();
    for ((_, event), own) in &by_user {
        let turns = Turns::of(own.iter().map(|index| (runs[*index], group_of[*index])));
        for group in turns.of_group.keys() {
            // Nobody runs it again by hand to show that it is gone.
            let times = (*event == Some("workflow_dispatch"), turns.times_left(*group, are_named, policy));
            least.entry(*group).and_modify(|least| *least = times.min(*least)).or_insert(times);
        }
    }
    least.into_iter().map(|(group, (_, times))| (group, times)).collect()
}

/// The runs of one runner for one event, oldest first.
#[derive(Default)]
struct Turns {
    /// Each one's environment, and how many commits came before its own.
    all: Vec<(usize, usize)>,
    of_group: HashMap<usize, Vec<usize>>,
}

impl Turns {
    fn of<'a>(runs: impl Iterator<Item = (&'a Run, usize)>) -> Self {
        let (mut turns, mut commits, mut last) = (Self::default(), 0, None);
        for (turn, (run, group)) in runs.enumerate() {
            commits += usize::from(last.replace(&run.commit).is_some_and(|last| *last != run.commit));
            turns.all.push((group, commits));
            turns.of_group.entry(group).or_default().push(turn);
        }
        turns
    }

    /// A matrix runs many environments at one commit, and a quiet trunk runs one commit many times.
    fn count_times(&self, pause: Range<usize>) -> usize {
        let Some(((_, first), (group, last))) = self.all[pause.clone()].first().zip(self.all[pause.clone()].last())
        else {
            return 0;
        };
        let [start, end] = [pause.start, pause.end].map(|end| self.of_group[group].partition_point(|turn| *turn < end));
        (last - first + 1).max(end - start)
    }

    fn times_left(&self, group: usize, are_named: bool, policy: &Policy) -> usize {
        let own = &self.of_group[&group];
        let now = self.count_times(own[own.len() - 1] + 1..self.all.len());
        // A pool comes back to each of its environments, so a pause counts once it is far longer than before.
        let is_habit = !are_named || own.len() > REPEATED;
        let before = own.windows(2).rev().take(policy.baseline_window);
        let longest = before.map(|pair| self.count_times(pair[0] + 1..pair[1])).max();
        let is_usual = is_habit && longest.is_some_and(|pause| now <= usize::from(UNUSUAL) * pause);
        if is_usual { 0 } else { now }
    }
}

/// The run of trunk that a PR's environment replaces, if the PR answers for its own: it touches a file that decides the
/// environment, and that is not one which trunk asks for. `trunk` is oldest first.
pub fn replaced_by<'a>(pr: &Run, trunk: &[&'a Run], policy: &Policy) -> Option<&'a Run> {
    if !pr.touches_environment {
        return None;
    }
    // A nightly may try any environment unless nothing else tests trunk, and so may a run that is started by hand.
    let rank = |run: &Run| (!run.is_push(), run.event.as_deref() == Some("workflow_dispatch"));
    let first = trunk.iter().map(|run| rank(run)).min()?;
    let usual = Vec::from_iter(trunk.iter().copied().filter(|run| rank(run) == first));
    let asked_for = in_use(&usual, policy).concat();
    // An alarm outlasts a rollback by some runs, and an excuse must not.
    let still_run =
        Vec::from_iter(environments(trunk, policy).into_iter().filter(|one| !one.is_replaced).flat_map(|one| one.runs));
    let is_among = |runs: &[&Run], own| {
        runs.iter().flat_map(|run| run.environments()).any(|other| policy.soft_environment.same_environment(own, other))
    };
    let is_usual = |own| is_among(&asked_for, own) && is_among(&still_run, own);
    if pr.environments().all(is_usual) { None } else { usual.last().copied() }
}
