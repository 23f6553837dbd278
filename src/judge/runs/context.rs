//! Picks the runs that bear on one run's verdict.

use super::code::{Code, Line};
use super::coverage::UsualCount;
use super::environment::window;
use super::timeline::{Anchor, Timeline};
use crate::judge::thresholds::NEAREST;
use crate::model::{Policy, QuarantinedTests, Role, Run, RunId, Sha, Status};
use hashbrown::HashSet;
use std::collections::{BTreeMap, BTreeSet};

/// How many runs of each environment but the head's are looked at, beyond the lane's latest.
const ELSEWHERE: usize = 5;
/// How many later runs can revise a failure's cause.
pub const LATER: usize = 10;
/// A nightly on a quiet branch adds an attempt every day; the latest are evidence enough.
const RERUNS: usize = 60;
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

/// The runs that one verdict rests on.
#[derive(Debug, Clone)]
pub struct Context<'a> {
    pub head: &'a Run,
    pub mode: Mode<'a>,
    /// The runs of old code, oldest first.
    pub earlier: Vec<&'a Run>,
    /// The trunk runs that follow the head or its base, oldest first.
    pub later: Vec<&'a Run>,
    /// A sample of trunk's runs before the earlier ones, oldest first. Empty unless the head is trunk's, and timed.
    pub distant: Vec<&'a Run>,
    /// Other PRs from this repository, on the head's base or near it.
    peers: Vec<&'a Run>,
    /// Trunk's head or a PR's base, and its ancestors, nearest first. Empty if nothing is red.
    ancestry: Vec<&'a Sha>,
    /// The commits after a PR's base, oldest first. Trials of trunk's next run, and other PRs, may be on them.
    descendants: Vec<&'a Sha>,
    /// The other runs of the head's code, and trunk's runs from about the same time.
    others: Vec<&'a Run>,
    trials: Vec<&'a Run>,
    /// Those in force on the lane, if the head is proposed code.
    pub quarantines: Vec<&'a QuarantinedTests>,
    /// Which of the runs are a tracked branch's own.
    pub on_trunk: Vec<RunId>,
    pub usual_counts: BTreeMap<RunId, UsualCount>,
}

/// The code of a context's runs.
pub struct Placement<'a> {
    pub line: Line<'a>,
    /// For each of the `runs`, if its place is known.
    pub codes: Vec<Option<Code>>,
    /// From this position on, each commit up to the head's is the parent of the next.
    pub first_known_ancestor: usize,
}

/// Where the head stands in the lane's history.
struct Position<'t, 'a> {
    head: &'a Run,
    mode: Mode<'a>,
    branch: &'a str,
    anchor: Anchor<'a>,
    timeline: &'t Timeline<'a>,
}

impl<'a> Context<'a> {
    /// `timeline` has the lane's branch and control runs. `proposals` has the runs of the head's own PR or merge
    /// group, and any of other ones that may bear on it.
    pub fn plan(
        head: &'a Run,
        timeline: &Timeline<'a>,
        proposals: &'a [Run],
        default_branch: &'a str,
        policy: &'a Policy,
    ) -> Self {
        let position = Position::of(head, timeline, proposals, default_branch, policy);
        let mut proposals: Vec<&Run> = proposals.iter().filter(|run| run.id != head.id).collect();
        proposals.sort_by_key(|run| run.order_in_commit());

        let earlier = position.earlier(&proposals, policy);
        let nearby = timeline.around(&position.anchor, [&head.commit]).iter().chain(&proposals).copied();
        let mut others: Vec<&Run> =
            nearby.rev().filter(|run| run.same_code(head) && run.id != head.id).take(RERUNS).collect();
        let (mut later, mut peers, mut ancestry, mut descendants) = Default::default();
        // Nothing that comes afterwards can change a verdict with nothing red or timed in it.
        if head.is_timed || red_count(head) > 0 || others.iter().any(|run| red_count(run) > 0) {
            later = position.later(&earlier, policy);
            if let Mode::Proposal { base: Some(base) } = position.mode {
                ancestry = position.ancestry(base, &earlier);
                descendants = position.descendants(&later);
                peers = position.peers(&ancestry, &descendants, &earlier, &proposals);
                others.extend(position.contemporaries());
            } else if position.mode == Mode::Trunk {
                ancestry = timeline.line(&head.commit).take(LONGEST_RANGE + 1).collect();
            }
        }
        let mut taken: HashSet<RunId> =
            earlier.iter().chain(&later).map(|run: &&Run| run.id).chain([head.id]).collect();
        others.retain(|run| taken.insert(run.id));

        let mut context = Self {
            head,
            mode: position.mode,
            distant: position.distant(&earlier),
            earlier,
            later,
            peers,
            ancestry,
            descendants,
            others,
            trials: Vec::new(),
            quarantines: Vec::new(),
            on_trunk: Vec::new(),
            usual_counts: BTreeMap::new(),
        };
        let is_on_trunk = |run: &&Run| run.role.branch().is_some_and(|branch| policy.tracks(branch, default_branch));
        context.on_trunk = context.runs().filter(is_on_trunk).map(|run| run.id).collect();
        context.usual_counts = context.find_usual_counts(timeline);
        context
    }

    /// Compares two runs with nothing else to go on.
    pub fn pair(base: &'a Run, head: &'a Run, commits: bool) -> Self {
        let usual_counts = UsualCount::after(base, None).map(|usual| (head.id, usual)).into_iter().collect();
        Self { mode: Mode::Local { commits }, usual_counts, ..Self::row(vec![base], head) }
    }

    /// Some runs of trunk, oldest first, with nothing else to go on.
    pub fn row(earlier: Vec<&'a Run>, head: &'a Run) -> Self {
        let (later, peers, ancestry, descendants, others, trials, usual_counts) = Default::default();
        let on_trunk = earlier.iter().chain([&head]).map(|run| run.id).collect();
        Self {
            head,
            mode: Mode::Trunk,
            distant: Vec::new(),
            earlier,
            later,
            peers,
            ancestry,
            descendants,
            others,
            trials,
            quarantines: Vec::new(),
            on_trunk,
            usual_counts,
        }
    }

    /// The context as it was before later commits ran. `None` off trunk, and where a change of speed may yet last.
    pub fn before_later_commits(&self) -> Option<Self> {
        let (later, dropped): (Vec<&Run>, Vec<&Run>) = self.later.iter().partition(|run| run.same_code(self.head));
        if !self.is_on_trunk() || self.head.is_timed {
            return None;
        }
        let is_kept = |id: RunId| dropped.iter().all(|run| run.id != id);
        let mut context = Self { later, ..self.clone() };
        context.trials.retain(|trial| trial.role.tried().is_some_and(is_kept));
        context.on_trunk.retain(|run| is_kept(*run));
        context.usual_counts.retain(|run, _| is_kept(*run));
        Some(context)
    }

    pub fn is_on_trunk(&self) -> bool {
        self.mode == Mode::Trunk
    }

    pub fn is_pair(&self) -> bool {
        matches!(self.mode, Mode::Local { .. })
    }

    /// The commit that proposed code was tested on.
    pub fn base(&self) -> Option<&'a Sha> {
        if let Mode::Proposal { base } = self.mode { base } else { None }
    }

    /// Lays the commits of the runs out in a row.
    pub fn place(&self) -> Placement<'a> {
        let (head, is_proposed) = (self.head, matches!(self.mode, Mode::Proposal { .. }));
        let own = if is_proposed { self.base() } else { Some(&head.commit) };
        let commits_of = |runs: &[&'a Run]| Vec::from_iter(runs.iter().map(|run| &run.commit));
        let known: HashSet<&Sha> = self.ancestry.iter().copied().chain(own).chain([&head.commit]).collect();
        let (earlier, later) = (
            [commits_of(&self.distant), commits_of(&self.earlier)].concat(),
            [self.descendants.clone(), commits_of(&self.later)].concat(),
        );
        // A job seeks a control further back than any ancestry that is loaded.
        let is_of_later_job = |trial: &&&Run| self.later.iter().any(|run| Some(run.id) == trial.role.tried());
        let tried = self.trials.iter().filter(|trial| !is_of_later_job(trial)).map(|trial| &trial.commit);
        let controls = tried.filter(|commit| !earlier.contains(commit) && !later.contains(commit));

        let mut line = Line::default();
        let unrelated = controls.chain(earlier.iter().copied()).filter(|commit| !known.contains(commit));
        let first_known_ancestor = unrelated.map(|commit| line.push(Some(commit)) + 1).max().unwrap_or(0);
        self.ancestry.iter().rev().for_each(|commit| _ = line.push(Some(commit)));
        let position = line.push(own);
        later.iter().for_each(|commit| _ = line.push(Some(commit)));

        let code = |run: &Run| {
            let is_own_trial = || self.runs().any(|job| Some(job.id) == run.role.tried() && job.same_code(head));
            match self.peers.iter().position(|peer| peer.same_code(run)) {
                Some(peer) => Some(Code::proposed_on(line.position(run.role.base()?)?, 1 + peer)),
                None if is_proposed && run.commit == head.commit && (run.same_code(head) || is_own_trial()) => {
                    Some(Code::proposed_on(position, 0))
                }
                None => line.code_of(run),
            }
        };
        Placement { codes: self.runs().map(code).collect(), line, first_known_ancestor }
    }

    /// Every run whose results the verdict may need: the head, the earlier runs, the later ones, and the rest.
    pub fn runs(&self) -> impl Iterator<Item = &'a Run> {
        let rest = self.earlier.iter().chain(&self.later).chain(&self.peers).chain(&self.others).chain(&self.trials);
        std::iter::once(self.head).chain(rest.chain(&self.distant).copied())
    }

    /// The runs whose messages a verdict is likely to read, and the rest.
    pub fn near_and_far_runs(&self) -> (Vec<RunId>, Vec<RunId>) {
        let older = &self.earlier[..self.earlier.len().saturating_sub(NEAREST)];
        let samples = BTreeSet::from_iter(self.quarantines.iter().map(|quarantine| quarantine.shown_in));
        let far = older.iter().filter(|run| !run.device_trouble && !run.is_timed && !samples.contains(&run.id));
        let far = Vec::from_iter(far.map(|run| run.id));
        let near = self.runs().map(|run| run.id).filter(|run| !far.contains(run) && !samples.contains(run));
        (near.chain(samples.iter().copied()).collect(), far)
    }

    /// The runs whose trials can bear on the verdict. A PR's trials are evidence for that PR alone.
    pub fn tried_runs(&self) -> Vec<RunId> {
        let attempts = || self.runs().filter(|run| run.same_code(self.head));
        let nearest = self.earlier.iter().rev().take(NEAREST).chain(self.later.first()).copied();
        let runs = attempts().chain(nearest.filter(|run| self.on_trunk.contains(&run.id)));
        let has_red = attempts().any(|run| red_count(run) > 0);
        runs.filter(|run| (has_red && red_count(run) > 0) || (run.is_timed && run.same_code(self.head)))
            .map(|run| run.id)
            .collect()
    }

    /// Takes those of `trials` that were made for the `tried_runs`.
    pub fn with_trials(self, trials: &'a [Run]) -> Self {
        let tried = if trials.is_empty() { Vec::new() } else { self.tried_runs() };
        let trials = trials.iter().filter(|trial| trial.role.tried().is_some_and(|run| tried.contains(&run))).collect();
        Self { trials, ..self }
    }

    /// Whether a quarantine could bear on the verdict. Trunk keeps showing its failures.
    pub fn heeds_quarantines(&self) -> bool {
        let mut attempts = self.runs().filter(|run| run.same_code(self.head));
        matches!(self.mode, Mode::Proposal { .. }) && attempts.any(|run| red_count(run) > 0)
    }

    pub fn with_quarantines(self, quarantines: &'a [QuarantinedTests]) -> Self {
        if quarantines.is_empty() || !self.heeds_quarantines() {
            return self;
        }
        Self { quarantines: quarantines.iter().collect(), ..self }
    }

    /// Equal for two contexts only if they give the same verdict under one policy.
    pub fn fingerprint(&self) -> String {
        let accepted = |run: &Run| (run.is_accepted, run.accepted_speeds.len());
        let runs =
            Vec::from_iter(self.runs().map(|run| (run.id.0, run.parts.len(), accepted(run), run.counts.executed())));
        let usual: Vec<RunId> = self.usual_counts.values().map(|usual| usual.run).collect();
        let lengths =
            [self.earlier.len(), self.later.len(), self.peers.len(), self.ancestry.len(), self.descendants.len()];
        let quarantines = String::from_iter(self.quarantines.iter().map(|quarantine| format!("{quarantine:?}")));
        format!("{:?} {lengths:?} {runs:?} {:?} {usual:?}{quarantines}", self.mode, self.on_trunk)
    }

    /// Proposed code is held to the count that its old code left.
    fn find_usual_counts(&self, timeline: &Timeline<'a>) -> BTreeMap<RunId, UsualCount> {
        let last_on_branch = self.earlier.iter().rfind(|run| run.role.branch().is_some());
        let for_proposals = last_on_branch.and_then(|last| UsualCount::after(last, timeline.usual_count_before(last)));
        let usual_count = |run: &Run| {
            let is_proposed = run.role.base().is_some() || (self.mode != Mode::Trunk && run.same_code(self.head));
            if is_proposed { for_proposals } else { timeline.usual_count_before(run) }
        };
        self.runs().filter_map(|run| Some((run.id, usual_count(run)?))).collect()
    }
}

pub fn red_count(run: &Run) -> usize {
    run.counts.matching(|status| status.is_red() || status == Status::Flaky)
}

impl<'t, 'a> Position<'t, 'a> {
    fn of(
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

    fn earlier(&self, proposals: &[&'a Run], policy: &'a Policy) -> Vec<&'a Run> {
        let overall = policy.baseline_window.max(policy.flake_window);
        let is_here = |run: &Run| {
            self.head.environments().any(|own| policy.soft_environment.same_environment(own, &run.environment))
        };
        let newest_first = || self.timeline.runs().iter().rev().copied();
        let on_branches = newest_first().filter(|run| run.role.branch().is_some() && self.is_old_code(run));
        let on_branches = window(on_branches, overall, |run| if is_here(run) { overall } else { ELSEWHERE }, policy);

        // A control run says nothing of its commit's place, so it needs a known commit.
        let commits: HashSet<&Sha> = on_branches.iter().map(|run| &run.commit).chain([self.anchor.commit]).collect();
        let chosen: HashSet<RunId> = on_branches.iter().map(|run| run.id).collect();
        let is_control = |run: &Run| {
            let is_placed = self.is_old_code(run) || (commits.contains(&run.commit) && run.commit != self.head.commit);
            matches!(run.role, Role::Control { .. }) && is_placed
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

    fn distant(&self, earlier: &[&'a Run]) -> Vec<&'a Run> {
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

    fn later(&self, earlier: &[&'a Run], policy: &Policy) -> Vec<&'a Run> {
        let same = |a: &Run, b: &Run| policy.soft_environment.same_environment(&a.environment, &b.environment);
        let is_later = |run: &&Run| match run.commit == self.head.commit {
            true => self.mode == Mode::Trunk && run.order_in_commit() > self.head.order_in_commit(),
            false => run.role.branch() == Some(self.branch) && self.timeline.follows(&run.commit, &self.anchor),
        };
        let is_current = self
            .timeline
            .tip(Some(self.branch))
            .is_some_and(|tip| self.timeline.follows(&tip.commit, &self.anchor) || tip.commit == *self.anchor.commit);
        let following = self.timeline.around(&self.anchor, []).iter().copied().filter(is_later);
        let mut following = following.filter(|run| !(is_current && self.timeline.was_dropped(run)));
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
    fn ancestry(&self, base: &'a Sha, earlier: &[&'a Run]) -> Vec<&'a Sha> {
        let known = Vec::from_iter(self.timeline.line(base).take(FARTHEST));
        let claimed = Vec::from_iter(std::iter::once(base).chain(&self.head.base_ancestors));
        let mut line = if known.len() > claimed.len() { known } else { claimed };
        let last_tested = earlier.last().and_then(|run| line.iter().position(|commit| **commit == run.commit));
        line.truncate(last_tested.map_or(1, |distance| distance + NEAR_BASE));
        line
    }

    fn descendants(&self, later: &[&'a Run]) -> Vec<&'a Sha> {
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

    fn peers(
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

    fn contemporaries(&self) -> Vec<&'a Run> {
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
