//! Where a run stands in its lane's history, and which runs are near it.

use super::environment::{EnvironmentId, MOST_WINDOWS, NEAR_ENVIRONMENTS, is_retired};
use super::timeline::{Anchor, Timeline};
use crate::judge::thresholds::NEAREST;
use crate::model::{Policy, Role, Run, RunId, Sha};
use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;

/// How many runs of each environment but the head's are looked at, beyond the lane's latest.
const ELSEWHERE: usize = 5;
/// How many later runs can revise a failure's cause.
pub const LATER: usize = 10;
/// A nightly on a quiet branch adds an attempt every day; the latest are evidence enough.
const RERUNS: usize = 60;
/// Of a commit's runs in other environments, the first so many are evidence. Or each upload in a fleet would have all
/// the others judged again.
const FIRST_ATTEMPTS: usize = 24;
const PEERS: usize = 20;
/// Small changes of speed add up over months. Of so many runs before the window, one in so many is looked at.
const DISTANT: [usize; 2] = [400, 8];
/// No walk along trunk goes past so many runs or commits.
const FARTHEST: usize = 1000;
/// The most commits that a range lists.
pub const LONGEST_RANGE: usize = 250;
/// How many commits a peer's base can be after the head's, or before the last one that was tested.
pub const NEAR_BASE: usize = 10;
/// How many trunk runs, on each side of a PR's own time, tell how the runners were then.
pub(super) const CONTEMPORARIES: usize = 15;

/// What kind of run is judged.
#[derive(Debug, Clone, Copy, PartialEq)]
pub enum Mode<'a> {
    Trunk,
    /// Code that is not on trunk yet: a PR, a merge group or an untracked branch.
    Proposal {
        base: Option<&'a Sha>,
    },
    /// Two runs compared by hand. Raw reports have no commits.
    Local {
        commits: bool,
    },
}

/// Where the head stands in the lane's history.
pub(super) struct Position<'t, 'a> {
    head: &'a Run,
    pub mode: Mode<'a>,
    branch: &'a str,
    anchor: Anchor<'a>,
    timeline: &'t Timeline<'a>,
}

impl<'t, 'a> Position<'t, 'a> {
    pub fn of(
        head: &'a Run,
        timeline: &'t Timeline<'a>,
        proposals: &[Run],
        default_branch: &'a str,
        policy: &Policy,
    ) -> Self {
        let (mode, branch, anchor) = match &head.role {
            Role::Branch { branch } | Role::Control { branch } if policy.tracks(branch, default_branch) => {
                (Mode::Trunk, branch.as_str(), timeline.anchor(&head.commit, &[], head.committed, head.time))
            }
            Role::Branch { .. } | Role::Control { .. } => {
                let on_trunk: HashSet<&Sha> = timeline.branch(default_branch).map(|run| &run.commit).collect();
                let base = timeline.line(&head.commit).find(|sha| on_trunk.contains(sha));
                let anchor = timeline.anchor(base.unwrap_or(&head.commit), &[], None, head.time);
                (Mode::Proposal { base }, default_branch, anchor)
            }
            Role::Trial { .. } => {
                (Mode::Proposal { base: None }, default_branch, timeline.anchor(&head.commit, &[], None, head.time))
            }
            Role::Pr { base, .. } | Role::MergeGroup { base } => {
                let on_this_base = proposals.iter().filter(|run| run.role == head.role);
                let first_seen = on_this_base.map(|run| run.time).fold(head.time, Ord::min);
                let anchor = timeline.anchor(base, &head.base_ancestors, head.base_committed, first_seen);
                (Mode::Proposal { base: Some(base) }, target(head, base, timeline, default_branch, policy), anchor)
            }
        };
        Self { head, mode, branch, anchor, timeline }
    }

    fn is_old_code(&self, run: &Run) -> bool {
        if run.commit == self.head.commit && self.head.role.base().is_none() {
            return self.mode == Mode::Trunk && run.order_in_commit() < self.head.order_in_commit();
        }
        // Times stand in for unknown ancestry on the branch itself only.
        match run.role.branch() == Some(self.branch) {
            true => self.timeline.precedes(&run.commit, &self.anchor),
            false => self.timeline.is_ancestor(&run.commit, &self.anchor),
        }
    }

    /// The old code's latest runs on branches, newest first: a window of them, and more for each environment that is not
    /// retired. Of a fleet's environments, only the nearest and those of the head's own runner get more.
    fn old_runs_on_branches(&self, policy: &Policy) -> Vec<&'a Run> {
        let (overall, environments) =
            (policy.baseline_window.max(policy.flake_window), self.timeline.environments(policy));
        let own = Vec::from_iter(self.head.environments().filter_map(|own| environments.find(own, policy)));
        let runner = self.head.runner(None);
        let is_on_own_runner = |run: &Run| runner.is_some() && run.runner(None) == runner;
        let (mut taken, mut newest) = (Vec::new(), Timestamp::MIN);
        // How many environments are nearer than each, and how many of its runs are taken.
        let mut seen: HashMap<EnvironmentId, (usize, usize)> = HashMap::new();
        let end = if self.mode == Mode::Trunk {
            self.timeline.count_up_to(&self.head.commit)
        } else {
            environments.ids.len()
        };
        for (run, environment) in self.timeline.runs()[..end].iter().zip(&environments.ids).rev() {
            let (nearer, count) = seen.get(environment).copied().unwrap_or((seen.len(), 0));
            let (is_recent, is_too_old) = (taken.len() < overall, is_retired(run.time, newest, policy));
            let has_room = match own.contains(environment) {
                true => count < overall,
                false => {
                    count < ELSEWHERE
                        && taken.len() < MOST_WINDOWS * overall
                        && (nearer < NEAR_ENVIRONMENTS || is_on_own_runner(run))
                }
            };
            if !(is_recent || is_too_old || has_room) || run.role.branch().is_none() || !self.is_old_code(run) {
                continue;
            }
            if is_too_old && !is_recent {
                break;
            }
            newest = newest.max(run.time);
            seen.insert(*environment, (nearer, count + 1));
            taken.push(*run);
        }
        taken
    }

    /// The other runs of the head's code, latest first.
    pub fn attempts(&self, earlier: &[&'a Run], proposals: &[&'a Run], policy: &Policy) -> Vec<&'a Run> {
        let (head, soft_keys) = (self.head, &policy.soft_environment);
        let is_in = |run: &Run, other: &Run| {
            run.environments().any(|own| other.environments().any(|other| soft_keys.same_environment(own, other)))
        };
        let nearby = self.timeline.around(&self.anchor, [&head.commit]).iter().chain(proposals).copied();
        let mut attempts = Vec::from_iter(nearby.filter(|run| run.same_code(head) && run.id != head.id));
        let rest = attempts.split_off(attempts.len().min(FIRST_ATTEMPTS));
        // Where the last old code did not run here, only a run in one of its environments can tell code from environment.
        let old = Vec::from_iter(earlier.iter().rev().filter(|run| !run.same_code(head)));
        let has_run_here = old.iter().any(|run| run.commit == old[0].commit && is_in(run, head));
        let compared = &old[..if has_run_here { 0 } else { old.len().min(NEAREST) }];
        attempts.extend(rest.into_iter().filter(|run| is_in(run, head) || compared.iter().any(|old| is_in(run, old))));
        attempts.into_iter().rev().take(RERUNS).collect()
    }

    pub fn earlier(&self, proposals: &[&'a Run], policy: &Policy) -> Vec<&'a Run> {
        let on_branches = self.old_runs_on_branches(policy);

        // A control run says nothing of its commit's place, so it needs a known commit.
        let commits: HashSet<&Sha> = on_branches.iter().map(|run| &run.commit).chain([self.anchor.commit]).collect();
        let chosen: HashSet<RunId> = on_branches.iter().map(|run| run.id).collect();
        let is_control = |run: &Run| {
            let is_placed =
                || self.is_old_code(run) || (commits.contains(&run.commit) && run.commit != self.head.commit);
            matches!(run.role, Role::Control { .. }) && is_placed()
        };
        let span = self.timeline.around(&self.anchor, commits.iter().copied());
        let mut earlier: Vec<&Run> =
            span.iter().copied().filter(|run| chosen.contains(&run.id) || is_control(run)).collect();
        earlier.sort_by_key(|run| run.commit == *self.anchor.commit);

        // The base can be a merge group's commit, or the head of the PR that this one is stacked on.
        if self.head.role.base().is_some() && earlier.last().is_none_or(|last| last.commit != *self.anchor.commit) {
            let of_base =
                |run: &&&Run| run.is_trusted && run.commit == *self.anchor.commit && !run.same_code(self.head);
            earlier.extend(proposals.iter().filter(of_base).take(RERUNS));
        }
        earlier
    }

    pub fn distant(&self, earlier: &[&'a Run]) -> Vec<&'a Run> {
        let oldest = earlier.iter().find(|run| run.role.branch() == Some(self.branch));
        let (Some(oldest), Mode::Trunk, true) = (oldest, self.mode, self.head.is_timed) else { return Vec::new() };
        let before = self.timeline.branch(self.branch).rev().skip_while(|run| run.id != oldest.id).skip(1);
        // By a hash of its id, so that a run stays in the sample, and no runner or lane falls out of step with it.
        let hash = |run: &Run| ((run.id.0 as u64).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 40) as usize;
        let is_sampled = |run: &&Run| hash(run).is_multiple_of(DISTANT[1]);
        let mut runs = Vec::from_iter(before.take(DISTANT[0]).filter(is_sampled).filter(|run| self.is_old_code(run)));
        runs.reverse();
        runs
    }

    pub fn later(&self, earlier: &[&'a Run], policy: &Policy) -> Vec<&'a Run> {
        let same = |a: &Run, b: &Run| policy.soft_environment.same_environment(&a.environment, &b.environment);
        let is_later = |run: &&Run| match run.commit == self.head.commit {
            true => self.mode == Mode::Trunk && run.order_in_commit() > self.head.order_in_commit(),
            false => run.role.branch() == Some(self.branch) && self.timeline.follows(&run.commit, &self.anchor),
        };
        let tip = self.timeline.tip_anchor(self.branch);
        let current_tip =
            tip.filter(|tip| self.timeline.follows(tip.commit, &self.anchor) || tip.commit == self.anchor.commit);
        let was_dropped = |run: &Run| match run.role.branch() == Some(self.branch) {
            true => current_tip.as_ref().is_some_and(|tip| !self.timeline.precedes(&run.commit, tip)),
            false => current_tip.is_some() && self.timeline.was_dropped(run),
        };
        let following = self.timeline.around(&self.anchor, []).iter().copied().filter(is_later);
        let mut following = following.filter(|run| !was_dropped(run));
        // A lane with old failures and no news would otherwise be judged again after each of the next runs.
        let previous = earlier.iter().rev().filter(|run| same(run, self.head) && !run.same_code(self.head));
        let like_head = previous.take(LATER).take_while(|run| run.counts == self.head.counts).count();
        let is_steady = self.mode == Mode::Trunk && !self.head.is_timed && like_head == LATER;
        let mut later: Vec<&Run> = following.by_ref().take(if is_steady { 1 } else { LATER }).collect();
        // An environment that runs seldom still gets its next run.
        if !later.iter().any(|run| same(run, self.head)) {
            later.extend(following.take(FARTHEST).find(|run| same(run, self.head)));
        }
        later
    }

    /// The base's ancestors back to a little before the last one that was tested.
    pub fn ancestry(&self, base: &'a Sha, earlier: &[&'a Run]) -> Vec<&'a Sha> {
        let known = Vec::from_iter(self.timeline.line(base).take(FARTHEST));
        let claimed = Vec::from_iter(std::iter::once(base).chain(&self.head.base_ancestors));
        let mut line = if known.len() > claimed.len() { known } else { claimed };
        let last_tested = earlier.last().and_then(|run| line.iter().position(|commit| **commit == run.commit));
        line.truncate(last_tested.map_or(1, |distance| distance + NEAR_BASE));
        line
    }

    pub fn descendants(&self, later: &[&'a Run]) -> Vec<&'a Sha> {
        let line = Vec::from_iter(
            later
                .iter()
                .take(LATER)
                .next_back()
                .into_iter()
                .flat_map(|last| self.timeline.line(&last.commit))
                .take(LONGEST_RANGE),
        );
        let end = line.iter().position(|commit| *commit == self.anchor.commit).unwrap_or(0);
        line[..end].iter().rev().copied().collect()
    }

    pub fn peers(
        &self,
        ancestry: &[&Sha],
        descendants: &[&Sha],
        earlier: &[&'a Run],
        proposals: &[&'a Run],
    ) -> Vec<&'a Run> {
        let distance = |base: &Sha| {
            let after = descendants.iter().take(NEAR_BASE).position(|other| *other == base).map(|index| index + 1);
            ancestry.iter().position(|other| *other == base).or(after)
        };
        let is_peer = |run: &&Run| match &run.role {
            Role::Pr { pr, base } => {
                run.is_trusted
                    && Some(*pr) != self.head.role.pr()
                    && run.commit != self.head.commit
                    && distance(base).is_some()
            }
            _ => false,
        };
        let is_old_code = |run: &&Run| earlier.iter().any(|old| old.id == run.id);
        let mut peers = Vec::from_iter(proposals.iter().rev().copied().filter(is_peer).filter(|run| !is_old_code(run)));
        peers.sort_by_key(|run| run.role.base().and_then(distance));
        peers.truncate(PEERS);
        peers
    }

    pub fn contemporaries(&self) -> Vec<&'a Run> {
        let (mut before, mut after) = (Vec::new(), Vec::new());
        for run in self.timeline.branch(self.branch).rev() {
            if run.time > self.head.time {
                after.push(run)
            } else {
                before.push(run)
            }
            if before.len() == CONTEMPORARIES {
                break;
            }
        }
        before.extend(after.iter().rev().take(CONTEMPORARIES));
        before
    }
}

/// The trunk branch that a PR is judged against.
fn target<'a>(head: &'a Run, base: &Sha, timeline: &Timeline<'a>, default_branch: &'a str, policy: &Policy) -> &'a str {
    let tracked = |branch: &&str| policy.tracks(branch, default_branch);
    let at_base = timeline.runs().iter().filter(|run| run.commit == *base).filter_map(|run| run.role.branch());
    let found = at_base.filter(tracked).min_by_key(|branch| *branch != default_branch);
    head.target.as_deref().filter(tracked).or(found).unwrap_or(default_branch)
}
