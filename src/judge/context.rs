//! Picks the runs that bear on one run's verdict.

use super::timeline::{Anchor, Timeline};
use crate::model::{Role, Run, RunId, Settings, Sha};
use hashbrown::HashSet;

/// A nightly on a quiet branch adds an attempt every day; the latest are evidence enough.
const OTHER_RUNS: usize = 60;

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

#[derive(Debug, Clone)]
pub struct Context<'a> {
    pub head: &'a Run,
    pub(super) mode: Mode<'a>,
    /// Trunk around the head, oldest first. The head is in it if it is a trunk run.
    pub(super) trunk: Vec<&'a Run>,
    /// How many of `trunk` can be the head's baseline.
    pub(super) earlier: usize,
    /// Other runs of the same commits: attempts, control runs, other environments.
    pub(super) others: Vec<&'a Run>,
    /// The lane's first trunk run, if it is in `trunk`.
    pub(super) first: Option<RunId>,
}

impl<'a> Context<'a> {
    /// `timeline` has the lane's branch and control runs, and `proposals` the runs of the head's PR.
    pub fn plan(
        head: &'a Run,
        timeline: &Timeline<'a>,
        proposals: &'a [Run],
        default_branch: &'a str,
        policy: &Settings,
    ) -> Self {
        let (mode, branch, anchor) = match &head.role {
            Role::Branch { branch } | Role::Control { branch } if policy.tracks(branch, default_branch) => {
                (Mode::Trunk, branch.as_str(), timeline.anchor(&head.commit, &[], head.committed, head.started))
            }
            Role::Branch { .. } | Role::Control { .. } => {
                let on_trunk: HashSet<&Sha> = timeline.branch(default_branch).map(|run| &run.commit).collect();
                let base = timeline.line(&head.commit).find(|sha| on_trunk.contains(sha));
                (
                    Mode::Proposal { base },
                    default_branch,
                    timeline.anchor(base.unwrap_or(&head.commit), &[], None, head.started),
                )
            }
            Role::Pr { base, .. } | Role::MergeGroup { base } => {
                let seen = proposals.iter().filter(|run| run.role.base() == Some(base)).map(|run| run.started);
                let anchor =
                    timeline.anchor(base, &head.base_ancestors, head.base_committed, seen.fold(head.started, Ord::min));
                (Mode::Proposal { base: Some(base) }, target(head, base, timeline, default_branch, policy), anchor)
            }
        };
        let on_trunk = mode == Mode::Trunk;
        let before = |run: &Run| match on_trunk && run.commit == head.commit {
            true => run.turn() < head.turn() && !run.is_attempt_of(head),
            false => timeline.precedes(&run.commit, &anchor),
        };
        let window = policy.baseline_window.max(policy.flake_window);
        let mut trunk: Vec<&Run> = timeline.branch(branch).rev().filter(|run| before(run)).take(window + 1).collect();
        let first = trunk.last().filter(|_| trunk.len() <= window).map(|run| run.id);
        trunk.truncate(window);
        trunk.reverse();
        let earlier = trunk.len();
        if on_trunk {
            trunk.push(head);
        }
        trunk.extend(next_runs(&trunk, timeline, branch, &anchor));

        let commits: HashSet<&Sha> =
            trunk[..earlier].iter().map(|run| &run.commit).chain([anchor.commit, &head.commit]).collect();
        let taken: HashSet<RunId> = trunk.iter().map(|run| run.id).chain([head.id]).collect();
        let evidence = |run: &&Run| match &run.role {
            Role::Branch { branch: own } => {
                (own == branch && commits.contains(&run.commit)) || (run.role == head.role && run.same_code(head))
            }
            Role::Control { .. } => commits.contains(&run.commit),
            Role::Pr { .. } | Role::MergeGroup { .. } => run.same_code(head),
        };
        let candidates =
            proposals.iter().rev().chain(timeline.around(&anchor, commits.iter().copied()).iter().rev().copied());
        let others = candidates.filter(evidence).filter(|run| !taken.contains(&run.id)).take(OTHER_RUNS).collect();
        Self { head, mode, trunk, earlier, others, first }
    }

    /// Compares two runs with nothing else to go on.
    pub fn pair(base: &'a Run, head: &'a Run, commits: bool) -> Self {
        Self {
            head,
            mode: Mode::Local { commits },
            trunk: vec![base],
            earlier: 1,
            others: Vec::new(),
            first: Some(base.id),
        }
    }

    /// Every run whose results the verdict may need, the head first.
    pub fn runs(&self) -> impl Iterator<Item = &'a Run> {
        let rest = self.trunk.iter().chain(&self.others).copied();
        std::iter::once(self.head).chain(rest.filter(|run| run.id != self.head.id))
    }

    /// Equal for two contexts only if they give the same verdict under one policy.
    pub fn fingerprint(&self) -> String {
        let runs: Vec<(i64, usize)> = self.runs().map(|run| (run.id.0, run.parts.len())).collect();
        format!("{:?} {} {:?} {runs:?}", self.mode, self.earlier, self.first)
    }
}

/// The first later run in each environment: it tells a flake from a break.
fn next_runs<'a>(known: &[&'a Run], timeline: &Timeline<'a>, branch: &str, anchor: &Anchor<'_>) -> Vec<&'a Run> {
    let mut wanted: HashSet<_> = known.iter().map(|run| &run.environment).collect();
    let later =
        timeline.around(anchor, []).iter().copied().filter(|run| run.role.branch() == Some(branch)).filter(|run| {
            !wanted.is_empty() && timeline.follows(&run.commit, anchor) && wanted.remove(&run.environment)
        });
    later.collect()
}

/// The trunk branch that a PR is judged against.
fn target<'a>(
    head: &'a Run,
    base: &Sha,
    timeline: &Timeline<'a>,
    default_branch: &'a str,
    policy: &Settings,
) -> &'a str {
    let tracked = |branch: &&str| policy.tracks(branch, default_branch);
    let at_base = timeline.runs().iter().filter(|run| run.commit == *base).filter_map(|run| run.role.branch());
    let found = at_base.filter(tracked).min_by_key(|branch| *branch != default_branch);
    head.target.as_deref().filter(tracked).or(found).unwrap_or(default_branch)
}
