//! Picks the runs that bear on one run's verdict.

use super::code::{Code, Line};
use super::coverage::UsualCount;
use super::position::{LONGEST_RANGE, Mode, Position};
use super::timeline::Timeline;
use crate::judge::thresholds::NEAREST;
use crate::model::{Policy, QuarantinedTests, Run, RunId, Sha, Status};
use hashbrown::HashSet;
use std::collections::BTreeMap;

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
        let mut others = position.attempts(&earlier, &proposals, policy);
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
    pub fn near_and_far_runs(&self) -> (Vec<&'a Run>, Vec<&'a Run>) {
        let older = &self.earlier[..self.earlier.len().saturating_sub(NEAREST)];
        let far: HashSet<RunId> =
            older.iter().filter(|run| !run.device_trouble && !run.is_timed).map(|run| run.id).collect();
        self.runs().partition(|run| !far.contains(&run.id))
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
    pub fn fingerprint(&self) -> Vec<u8> {
        let of_run = |run: &Run| {
            [
                run.id.0 as usize,
                run.parts.len(),
                usize::from(run.is_accepted),
                run.accepted_speeds.len(),
                run.counts.executed(),
            ]
        };
        let lengths = [&self.earlier, &self.later, &self.peers].map(Vec::len);
        let more_lengths = [self.runs().count(), self.ancestry.len(), self.descendants.len(), self.on_trunk.len()];
        let ids =
            self.on_trunk.iter().chain(self.usual_counts.values().map(|usual| &usual.run)).map(|run| run.0 as usize);
        let numbers = lengths.into_iter().chain(more_lengths).chain(self.runs().flat_map(of_run)).chain(ids);
        let mut bytes = format!("{:?} {:?}", self.mode, self.quarantines).into_bytes();
        numbers.for_each(|number| bytes.extend((number as u64).to_le_bytes()));
        bytes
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
