//! The order of commits and runs: by ancestry, then commit time, then start time.

use crate::model::{Commit, Role, Run, Sha};
use jiff::Timestamp;
use std::collections::{HashMap, HashSet};

/// A commit's time, then the start of its first run.
type Time = (Timestamp, Timestamp);
const UNTIMED: Time = (Timestamp::MIN, Timestamp::MIN);

#[derive(Debug, Clone, Copy)]
struct Node<'a> {
    parent: Option<&'a Sha>,
    /// The oldest known ancestor. Commits with different roots cannot be related by ancestry.
    root: &'a Sha,
    depth: usize,
    own_time: Option<Time>,
    /// Never before the parent's, so that a wrong clock cannot overrule ancestry.
    time: Time,
}

pub struct Timeline<'a> {
    nodes: HashMap<&'a Sha, Node<'a>>,
    /// Oldest first.
    runs: Vec<&'a Run>,
}

/// A commit, with what is needed to tell the runs before it from those after.
pub struct Anchor<'a> {
    pub commit: &'a Sha,
    /// The commit and its known ancestors.
    line: HashSet<&'a Sha>,
    /// A commit of unknown ancestry is an ancestor only if it is older than all in `line`.
    oldest: Time,
    time: Time,
}

impl<'a> Timeline<'a> {
    pub fn new(runs: impl IntoIterator<Item = &'a Run>, commits: &'a [Commit]) -> Self {
        let mut runs: Vec<&Run> = runs.into_iter().collect();
        let mut parents: HashMap<&Sha, &Sha> = commits.iter().map(|commit| (&commit.sha, &commit.parent)).collect();
        parents.extend(runs.iter().filter_map(|run| Some((&run.commit, run.parent.as_ref()?))));
        let mut times: HashMap<&Sha, Time> = HashMap::new();
        // A control run starts long after its commit, so only its commit time says anything.
        for run in runs.iter().filter(|run| run.committed.is_some() || !matches!(run.role, Role::Control { .. })) {
            let time = (run.committed.unwrap_or(run.started), run.started);
            times.entry(&run.commit).and_modify(|held| *held = time.min(*held)).or_insert(time);
        }
        let mut nodes: HashMap<&Sha, Node<'_>> = HashMap::new();
        for start in runs.iter().map(|run| &run.commit).chain(commits.iter().map(|commit| &commit.sha)) {
            // The set guards against an upload that makes a commit its own ancestor.
            let mut seen = HashSet::new();
            let line = std::iter::successors(Some(start), |sha| parents.get(sha).copied());
            let unplaced: Vec<&Sha> = line.take_while(|sha| !nodes.contains_key(sha) && seen.insert(*sha)).collect();
            for sha in unplaced.into_iter().rev() {
                let above = parents.get(sha).and_then(|parent| Some((*parent, *nodes.get(parent)?)));
                let own_time = times.get(sha).copied();
                let node = Node {
                    parent: above.map(|(parent, _)| parent),
                    root: above.map_or(sha, |(_, node)| node.root),
                    depth: above.map_or(0, |(_, node)| node.depth + 1),
                    own_time,
                    time: own_time.unwrap_or(UNTIMED).max(above.map_or(UNTIMED, |(_, node)| node.time)),
                };
                nodes.insert(sha, node);
            }
        }
        runs.sort_by_cached_key(|run| (nodes[&run.commit].time, nodes[&run.commit].depth, &run.commit, run.turn()));
        Self { nodes, runs }
    }

    /// Every run, oldest first.
    pub fn runs(&self) -> &[&'a Run] {
        &self.runs
    }

    pub fn branch(&self, branch: &str) -> impl DoubleEndedIterator<Item = &'a Run> {
        self.runs.iter().copied().filter(move |run| run.role.branch() == Some(branch))
    }

    /// The last `count` runs of a branch as it stands, oldest first, without what a force push dropped.
    pub fn latest(&self, branch: &str, count: usize) -> Vec<&'a Run> {
        let Some(tip) = self.branch(branch).next_back() else { return Vec::new() };
        let anchor = self.anchor(&tip.commit, &[], None, tip.started);
        let mut runs: Vec<&Run> =
            self.branch(branch).rev().filter(|run| self.precedes(&run.commit, &anchor)).take(count).collect();
        runs.reverse();
        runs
    }

    pub fn time(&self, commit: &Sha) -> Option<Timestamp> {
        Some(self.nodes.get(commit)?.time.0)
    }

    /// A commit and its known ancestors, nearest first.
    pub fn line(&self, commit: &'a Sha) -> impl Iterator<Item = &'a Sha> {
        std::iter::successors(Some(commit), |sha| self.nodes.get(sha)?.parent)
    }

    /// `claimed` are ancestors that a PR names; they count only until they meet what trunk has told.
    /// `seen` is a time at which the commit is known to have existed.
    pub fn anchor(
        &self,
        commit: &'a Sha,
        claimed: &'a [Sha],
        committed: Option<Timestamp>,
        seen: Timestamp,
    ) -> Anchor<'a> {
        let mut line = HashSet::new();
        for sha in std::iter::once(commit).chain(claimed) {
            let known = self.nodes.get(sha).is_some_and(|node| node.parent.is_some());
            line.extend(self.line(sha));
            if known {
                break;
            }
        }
        let timed = |sha: &Sha| self.nodes.get(sha).filter(|node| node.own_time.is_some()).map(|node| node.time);
        let time = timed(commit).or(committed.map(|time| (time, seen))).unwrap_or_else(|| {
            let descendants = self.runs.iter().filter(|run| self.descends(&run.commit, commit));
            descendants.filter_map(|run| timed(&run.commit)).fold((seen, seen), Time::min)
        });
        let oldest = line.iter().filter_map(|sha| timed(sha)).fold(time, Time::min);
        Anchor { commit, line, oldest, time }
    }

    fn descends(&self, commit: &'a Sha, from: &Sha) -> bool {
        let (Some(node), Some(above)) = (self.nodes.get(commit), self.nodes.get(from)) else { return false };
        node.root == above.root
            && node.depth > above.depth
            && self.line(commit).nth(node.depth - above.depth) == Some(from)
    }

    /// Whether a commit is the anchor's, or before it.
    pub fn precedes(&self, commit: &Sha, anchor: &Anchor<'_>) -> bool {
        let node = self.nodes[commit];
        anchor.line.contains(commit) || (!anchor.line.contains(node.root) && node.time <= anchor.oldest)
    }

    pub fn follows(&self, commit: &'a Sha, anchor: &Anchor<'_>) -> bool {
        let node = self.nodes[commit];
        if anchor.line.contains(node.root) { self.descends(commit, anchor.commit) } else { node.time > anchor.time }
    }
}
