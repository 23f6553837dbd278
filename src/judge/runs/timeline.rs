//! The order of commits and runs: by ancestry and, where that is unknown, by time.

use super::coverage::UsualCount;
use super::environment::RunEnvironments;
use crate::model::clock::believed_date;
use crate::model::{Commit, Policy, Role, Run, RunId, Sha};
use hashbrown::{HashMap, HashSet};
use jiff::Timestamp;
use std::sync::OnceLock;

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
    /// The time of its oldest ancestor that has one of its own, itself included.
    oldest: Option<Time>,
    /// In a depth-first order, its descendants come right after it.
    preorder: usize,
    descendants: usize,
}

/// Runs and their commits, ordered by ancestry where it is known and otherwise by time.
pub struct Timeline<'a> {
    nodes: HashMap<&'a Sha, Node<'a>>,
    /// Oldest first.
    runs: Vec<&'a Run>,
    /// The lane's usual count before each run.
    usual_counts: OnceLock<HashMap<RunId, UsualCount>>,
    /// The index of a run of the commit that was last pushed, for each branch.
    tips: OnceLock<Vec<usize>>,
    environments: OnceLock<RunEnvironments>,
}

/// A commit, with what is needed to tell the runs before it from those after.
pub struct Anchor<'a> {
    pub commit: &'a Sha,
    /// The commit, and the ancestors that only a PR has named. With their known ancestors, they are its line.
    tips: HashSet<&'a Sha>,
    /// The last of them, if it has any.
    joins: Option<Node<'a>>,
    /// A commit of unknown ancestry is an ancestor only if it is older than all in the line.
    oldest: Time,
    time: Time,
}

impl Node<'_> {
    fn descends_from(&self, above: &Self) -> bool {
        (above.preorder + 1..=above.preorder + above.descendants).contains(&self.preorder)
    }
}

impl Anchor<'_> {
    /// Whether ancestry relates a commit to this one.
    fn is_kin(&self, node: &Node<'_>) -> bool {
        self.joins.is_some_and(|joins| joins.root == node.root) || self.tips.contains(node.root)
    }
}

/// Places the commits, so that ancestry is told without walking years of it.
fn number<'a>(nodes: &mut HashMap<&'a Sha, Node<'a>>, parents_first: &[&'a Sha]) {
    let mut rooted = 0;
    // Children first: each gets its distance from its parent.
    for sha in parents_first.iter().rev() {
        let Node { parent, descendants, .. } = nodes[sha];
        let taken = parent.and_then(|parent| nodes.get_mut(parent)).map_or(&mut rooted, |node| &mut node.descendants);
        let distance = *taken + 1;
        *taken += 1 + descendants;
        nodes.entry(sha).and_modify(|node| node.preorder = distance);
    }
    for sha in parents_first {
        let above = nodes[sha].parent.map_or(0, |parent| nodes[parent].preorder);
        nodes.entry(sha).and_modify(|node| node.preorder += above);
    }
}

impl<'a> Timeline<'a> {
    /// Orders `runs`, by the parents that they and `commits` name.
    pub fn new(runs: impl IntoIterator<Item = &'a Run>, commits: &'a [Commit]) -> Self {
        let mut runs: Vec<&Run> = runs.into_iter().collect();
        let mut parents: HashMap<&Sha, &Sha> = commits.iter().map(|commit| (&commit.sha, &commit.parent)).collect();
        parents.extend(runs.iter().filter_map(|run| Some((&run.commit, run.parent.as_ref()?))));
        let mut times: HashMap<&Sha, Time> = HashMap::new();
        for run in &runs {
            let date = believed_date(run.committed, Timestamp::MAX).map(|date| date.min(run.time));
            let time = match (&run.role, date) {
                (Role::Branch { .. } | Role::Control { .. }, Some(date)) => (date, run.time),
                // A control run starts long after its commit.
                (Role::Control { .. }, None) => continue,
                // A PR's commits keep their dates, however they are amended and rebased.
                _ => (run.time, run.time),
            };
            times.entry(&run.commit).and_modify(|held| *held = time.min(*held)).or_insert(time);
        }
        let mut nodes: HashMap<&Sha, Node<'_>> = HashMap::with_capacity(parents.len() + 1);
        let mut parents_first: Vec<&Sha> = Vec::new();
        for start in runs.iter().map(|run| &run.commit).chain(commits.iter().map(|commit| &commit.sha)) {
            // The set guards against an upload that makes a commit its own ancestor.
            let mut seen = HashSet::new();
            let line = std::iter::successors(Some(start), |sha| parents.get(sha).copied());
            let unplaced: Vec<&Sha> = line.take_while(|sha| !nodes.contains_key(sha) && seen.insert(*sha)).collect();
            for sha in unplaced.into_iter().rev() {
                let above = parents.get(sha).and_then(|parent| Some((*parent, *nodes.get(parent)?)));
                let own_time = times.get(sha).copied();
                let time = own_time.unwrap_or(UNTIMED).max(above.map_or(UNTIMED, |(_, node)| node.time));
                let node = Node {
                    parent: above.map(|(parent, _)| parent),
                    root: above.map_or(sha, |(_, node)| node.root),
                    depth: above.map_or(0, |(_, node)| node.depth + 1),
                    own_time,
                    time,
                    oldest: above.and_then(|(_, node)| node.oldest).or(own_time.map(|_| time)),
                    preorder: 0,
                    descendants: 0,
                };
                nodes.insert(sha, node);
                parents_first.push(sha);
            }
        }
        number(&mut nodes, &parents_first);
        runs.sort_by_cached_key(|run| {
            (nodes[&run.commit].time, nodes[&run.commit].depth, &run.commit, run.order_in_commit())
        });
        Self { nodes, runs, usual_counts: OnceLock::new(), tips: OnceLock::new(), environments: OnceLock::new() }
    }

    /// Every run, oldest first.
    pub fn runs(&self) -> &[&'a Run] {
        &self.runs
    }

    /// Those of the `runs`. A timeline is of one repository, and so is used under one policy.
    pub(super) fn environments(&self, policy: &Policy) -> &RunEnvironments {
        self.environments.get_or_init(|| RunEnvironments::of(&self.runs, policy))
    }

    /// The end of `runs` that has all those of `commits` and after `anchor`, without the years before them.
    pub fn around(&self, anchor: &Anchor<'_>, commits: impl IntoIterator<Item = &'a Sha>) -> &[&'a Run] {
        let nodes = commits.into_iter().filter_map(|sha| self.nodes.get(sha)).chain(self.nodes.get(anchor.commit));
        let earliest = nodes.map(|node| node.time).fold(anchor.time, Time::min);
        &self.runs[self.runs.partition_point(|run| self.nodes[&run.commit].time < earliest)..]
    }

    /// How many of the `runs` are no later than a commit of theirs. The rest cannot be its ancestors.
    pub(super) fn count_up_to(&self, commit: &Sha) -> usize {
        self.runs
            .partition_point(|run| self.nodes.get(commit).is_none_or(|own| self.nodes[&run.commit].time <= own.time))
    }

    /// The runs of `branch`, oldest first.
    pub fn branch(&self, branch: &str) -> impl DoubleEndedIterator<Item = &'a Run> {
        self.runs.iter().copied().filter(move |run| run.role.branch() == Some(branch))
    }

    /// A run of the commit that was last pushed to a branch, or with none to the PR that all the runs are of.
    pub fn tip(&self, branch: Option<&str>) -> Option<&'a Run> {
        self.tips
            .get_or_init(|| self.find_tips())
            .iter()
            .map(|tip| self.runs[*tip])
            .find(|tip| tip.role.branch() == branch)
    }

    /// Whether a force push has taken a run's commit off its branch.
    pub fn was_dropped(&self, run: &Run) -> bool {
        run.role
            .branch()
            .and_then(|branch| self.tip_anchor(branch))
            .is_some_and(|tip| !self.precedes(&run.commit, &tip))
    }

    pub(super) fn tip_anchor(&self, branch: &str) -> Option<Anchor<'a>> {
        self.tip(Some(branch)).map(|tip| self.anchor(&tip.commit, &[], None, tip.time))
    }

    fn find_tips(&self) -> Vec<usize> {
        let mut by_time = Vec::from_iter(self.runs.iter().copied().enumerate());
        by_time.retain(|(_, run)| !matches!(run.role, Role::Control { .. }));
        by_time.sort_by_key(|(_, run)| (run.time, run.id));
        let (mut tips, mut seen) = (HashMap::new(), HashMap::<_, Vec<&Run>>::new());
        for (index, run) in by_time {
            let tip = tips.entry(run.role.branch()).or_insert(index);
            let before = seen.entry((run.role.branch(), &run.commit)).or_default();
            let held_run = self.runs[*tip];
            let [own, held] = [run, held_run].map(|run| self.nodes[&run.commit]);
            // A job of an older commit, or of one that has been amended since, can end late.
            let is_pushed = if !before.is_empty() || held.descends_from(&own) {
                run.commit != held_run.commit && run.is_pushed_back(held_run, before.iter().copied())
            } else if own.root == held.root {
                own.descends_from(&held) || held_run.is_numbered_after(run) != Some(true)
            } else {
                own.time >= held.time || (own.parent.is_some() && run.is_of_later_push(held_run))
            };
            if is_pushed {
                *tip = index;
            }
            before.push(run);
        }
        tips.into_values().collect()
    }

    /// The last `count` runs of a branch as it stands, oldest first, without what a force push dropped.
    pub fn latest(&self, branch: &str, count: usize) -> Vec<&'a Run> {
        let Some(anchor) = self.tip_anchor(branch) else { return Vec::new() };
        let mut runs: Vec<&Run> =
            self.branch(branch).rev().filter(|run| self.precedes(&run.commit, &anchor)).take(count).collect();
        runs.reverse();
        runs
    }

    /// The time that orders `commit`, never before its parent's, or `None` if the commit is unknown.
    pub fn time(&self, commit: &Sha) -> Option<Timestamp> {
        Some(self.nodes.get(commit)?.time.0)
    }

    /// A commit and its known ancestors, nearest first.
    pub fn line(&self, commit: &'a Sha) -> impl Iterator<Item = &'a Sha> {
        std::iter::successors(Some(commit), |sha| self.nodes.get(sha)?.parent)
    }

    /// The known commits that come at most `distance` after one.
    pub fn descendants(&self, commit: &Sha, distance: usize) -> impl Iterator<Item = &'a Sha> {
        let above = self.nodes.get(commit).copied();
        let is_near = move |node: &Node<'_>| {
            above.is_some_and(|above| node.descends_from(&above) && node.depth <= above.depth + distance)
        };
        self.nodes.iter().filter(move |(_, node)| is_near(node)).map(|(sha, _)| *sha)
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
        let (mut tips, mut joins) = (HashSet::new(), None);
        for sha in std::iter::once(commit).chain(claimed) {
            tips.insert(sha);
            joins = self.nodes.get(sha).filter(|node| node.parent.is_some()).copied();
            if joins.is_some() {
                break;
            }
        }
        let timed = |sha: &Sha| self.nodes.get(sha).filter(|node| node.own_time.is_some()).map(|node| node.time);
        let time = timed(commit).or(believed_date(committed, seen).map(|time| (time, seen))).unwrap_or_else(|| {
            let descendants = self.runs.iter().filter(|run| self.descends(&run.commit, commit));
            descendants.filter_map(|run| timed(&run.commit)).fold((seen, seen), Time::min)
        });
        let oldest = tips.iter().filter_map(|sha| self.nodes.get(sha)?.oldest).fold(time, Time::min);
        Anchor { commit, tips, joins, oldest, time }
    }

    /// The usual count on a run's branch, before that run.
    pub(super) fn usual_count_before(&self, run: &Run) -> Option<UsualCount> {
        self.usual_counts.get_or_init(|| self.find_usual_counts()).get(&run.id).copied()
    }

    /// Whether a trunk run is whole and has coverage by its own results, which need not be read for that.
    pub fn sets_usual_count(&self, run: &Run) -> bool {
        UsualCount::after(run, self.usual_count_before(run)).is_some_and(|usual| usual.run == run.id)
    }

    fn find_usual_counts(&self) -> HashMap<RunId, UsualCount> {
        let mut before_run: HashMap<RunId, UsualCount> = HashMap::new();
        let mut on_branch: HashMap<&str, UsualCount> = HashMap::new();
        for (index, run) in self.runs.iter().enumerate() {
            let (Role::Branch { branch } | Role::Control { branch }) = &run.role else { continue };
            // A branch starts from its parent.
            let from_parent = || {
                let is_ancestor =
                    |other: &&&Run| other.commit == run.commit || self.descends(&run.commit, &other.commit);
                let parent =
                    self.runs[..index].iter().rev().filter(|other| other.role.branch().is_some()).find(is_ancestor)?;
                UsualCount::after(parent, before_run.get(&parent.id).copied())
            };
            let before = on_branch.get(branch.as_str()).copied().or_else(from_parent);
            before_run.extend(before.map(|usual| (run.id, usual)));
            if run.role.branch().is_some() {
                on_branch.extend(UsualCount::after(run, before).map(|usual| (branch.as_str(), usual)));
            }
        }
        before_run
    }

    /// Whether ancestry, and not merely time, shows a commit to be the anchor's or before it.
    pub fn is_ancestor(&self, commit: &Sha, anchor: &Anchor<'_>) -> bool {
        let joined = || anchor.joins.zip(self.nodes.get(commit)).is_some_and(|(joins, node)| joins.descends_from(node));
        anchor.tips.contains(commit) || joined()
    }

    fn descends(&self, commit: &Sha, from: &Sha) -> bool {
        self.nodes.get(commit).zip(self.nodes.get(from)).is_some_and(|(node, above)| node.descends_from(above))
    }

    /// Whether a commit is the anchor's, or before it.
    pub fn precedes(&self, commit: &Sha, anchor: &Anchor<'_>) -> bool {
        let node = self.nodes[commit];
        self.is_ancestor(commit, anchor) || (!anchor.is_kin(&node) && node.time <= anchor.oldest)
    }

    /// Whether `commit` comes after `anchor`: by ancestry if that relates them, otherwise by time.
    pub fn follows(&self, commit: &'a Sha, anchor: &Anchor<'_>) -> bool {
        let node = self.nodes[commit];
        if anchor.is_kin(&node) { self.descends(commit, anchor.commit) } else { node.time > anchor.time }
    }
}
