//! One branch of one lane, as issues see it.

use crate::judge::Timeline;
use crate::judge::runs::environment::{EnvironmentId, EnvironmentIds, NEAR_ENVIRONMENTS, window};
use crate::judge::runs::in_use::{environments, in_use};
use crate::judge::runs::position::LATER;
use crate::model::{
    Case, Cause, Finding, Issue, Lane, Onset, Pattern, Policy, Rename, Run, RunId, Status, Statuses, TestId, Verdict,
};
use hashbrown::HashSet;
use std::cell::OnceCell;
use std::collections::HashMap;

/// A recent trunk run.
#[derive(Clone, Copy)]
pub struct Judged<'a> {
    pub run: &'a Run,
    pub verdict: &'a Verdict,
    pub results: &'a dyn Statuses,
    /// It has come, or changed, since the issues were last brought up to date.
    pub is_unseen: bool,
}

/// One branch of one lane, as it stands.
pub struct Trunk<'a> {
    pub(super) lane: &'a Lane,
    pub(super) branch: &'a str,
    pub(super) timeline: &'a Timeline<'a>,
    /// Oldest first.
    pub(super) runs: Vec<Judged<'a>>,
    pub(super) names: &'a HashMap<TestId, String>,
    pub(super) policy: &'a Policy,
    /// The runs of each environment that is in use, and the ids of those environments.
    pub(super) by_environment: Vec<Vec<&'a Run>>,
    pub(super) in_use: Vec<EnvironmentId>,
    same: EnvironmentIds<'a>,
    pub(super) dormant_runs: HashSet<RunId>,
    dormant: HashSet<EnvironmentId>,
    /// Whether each run has a change that is down to the machine. Few have.
    pub(super) blames_machine: Vec<bool>,
    /// Each run's place in `runs`.
    indexes: hashbrown::HashMap<RunId, usize>,
    /// Each run's environment, and then those of its shards by their index.
    environments: Vec<Vec<(Option<u32>, EnvironmentId)>>,
    /// Few reviews need it.
    beginnings: OnceCell<Beginnings>,
    /// The outer test of each inner case that has a finding, or may get one.
    outer_of: HashMap<TestId, TestId>,
    present_id: HashMap<TestId, TestId>,
    former_ids: HashMap<TestId, Vec<TestId>>,
}

/// Places in the branch's whole history, since an onset and the runs before it leave the window.
#[derive(Default)]
struct Beginnings {
    of_run: HashMap<RunId, usize>,
    of_environment: HashMap<EnvironmentId, usize>,
}

/// What one review looks at.
pub struct Window<'a> {
    /// Oldest first.
    pub runs: Vec<&'a Run>,
    /// In a large fleet, the runs of the environments that have no news and wait for their next turn. So do their findings.
    pub dormant: Vec<&'a Run>,
}

/// The latest runs in each environment, and all from the first that `is_unseen`. `runs` are the branch's, oldest first.
pub fn review_window<'a>(
    runs: &[&'a Run],
    is_unseen: impl Fn(&Run) -> bool,
    issues: &[Issue],
    policy: &'a Policy,
) -> Window<'a> {
    /// After an import of older history, what broke further back than this opens no issue.
    const MOST_UNSEEN: usize = 200;
    let all = environments(runs, policy);
    let far = all
        .iter()
        .rev()
        .skip(NEAR_ENVIRONMENTS)
        .filter(|one| one.is_in_use && !one.runs.iter().any(|run| is_unseen(run)));
    let dormant = Vec::from_iter(far.flat_map(|one| one.runs.iter().copied()));
    let dormant_ids: HashSet<RunId> = dormant.iter().map(|run| run.id).collect();
    let runs = Vec::from_iter(runs.iter().copied().filter(|run| !dormant_ids.contains(&run.id)));
    let mut findings = issues.iter().filter(|issue| issue.is_open()).flat_map(|issue| &issue.findings);
    let has_flakes = findings.any(|finding| matches!(finding.pattern, Pattern::Flaky(_)));
    // An environment that nobody uses has no more to tell, but for how it ended if a finding there is yet to settle.
    let unsettled = issues
        .iter()
        .flat_map(Issue::unsettled_findings)
        .filter(|finding| !matches!(finding.pattern, Pattern::Flaky(_)));
    let first_bad: HashSet<RunId> = unsettled.map(|finding| finding.onset.first_bad.0).collect();
    let ended = all.iter().filter(|one| !one.is_in_use).flat_map(|one| {
        let is_unsettled = one.runs.iter().any(|run| first_bad.contains(&run.id));
        one.runs.iter().rev().skip(if is_unsettled { policy.clean_runs + 1 } else { 0 })
    });
    let ended: HashSet<RunId> = ended.map(|run| run.id).collect();
    let in_each_environment = policy.baseline_window.max(policy.clean_runs);
    // A flake's passes count in any environment, so its longer window is needed only once.
    let recent = in_each_environment.max(if has_flakes { policy.flake_window } else { 0 });
    let unseen = runs.iter().rev().take(MOST_UNSEEN).rposition(|run| is_unseen(run)).map_or(0, |age| age + 1 + LATER);
    // A fleet's environments share the room.
    let in_each_environment = if dormant.is_empty() { in_each_environment } else { policy.clean_runs + 1 };
    let overall = recent.max(unseen);
    let newest_first = runs.iter().rev().enumerate().filter(|(age, run)| *age < overall || !ended.contains(&run.id));
    let latest = window(newest_first.map(|(_, run)| *run), overall, in_each_environment, policy);
    // A control run can prove a culprit long after its break.
    let unproved = issues.iter().filter(|issue| issue.is_open()).flat_map(|issue| issue.findings.first());
    let unproved = unproved.filter(|finding| !finding.has_culprit && finding.onset.range.len() == 1);
    let wanted: HashSet<RunId> =
        latest.iter().map(|run| run.id).chain(unproved.map(|finding| finding.onset.first_bad.0)).collect();
    Window { runs: runs.into_iter().filter(|run| wanted.contains(&run.id)).collect(), dormant }
}

impl<'a> Trunk<'a> {
    /// `names` has every test with a change that `is_reportable`, and the new name of each that was renamed, in `runs`
    /// or by a person who `declared` it.
    pub fn new(
        (lane, branch): (&'a Lane, &'a str),
        timeline: &'a Timeline<'a>,
        runs: Vec<Judged<'a>>,
        names: &'a HashMap<TestId, String>,
        declared: &[Rename],
        policy: &'a Policy,
    ) -> Self {
        let same = EnvironmentIds::new(policy);
        let of_run = |judged: &Judged<'_>| {
            let shards =
                judged.run.parts.iter().filter(|part| part.environment.is_some()).map(|part| Some(part.shard.index));
            [None].into_iter().chain(shards).map(|shard| (shard, same.id(judged.run.environment_of(shard)))).collect()
        };
        let environments = runs.iter().map(of_run).collect();
        let blames_machine = runs
            .iter()
            .map(|judged| judged.verdict.changes.iter().any(|change| change.cause() == Some(Cause::Machine)))
            .collect();
        let indexes = runs.iter().enumerate().map(|(index, judged)| (judged.run.id, index)).collect();
        let by_environment = in_use(&Vec::from_iter(runs.iter().map(|judged| judged.run)), policy);
        let in_use =
            by_environment.iter().flatten().flat_map(|run| run.environments()).map(|own| same.id(own)).collect();

        let mut former_ids: HashMap<TestId, Vec<TestId>> = HashMap::new();
        let has_reached_trunk = |rename: &Rename| {
            let mut newest_first =
                runs.iter().rev().map(|judged| [rename.old, rename.new].map(|id| judged.results.status(id).is_some()));
            newest_first.find(|has| has.contains(&true)) == Some([false, true])
        };
        let found = runs.iter().flat_map(|judged| judged.verdict.renames());
        for Rename { old, new } in declared.iter().copied().filter(has_reached_trunk).chain(found) {
            let mut former = former_ids.remove(&old).unwrap_or_default();
            former.retain(|id| *id != new);
            former_ids.entry(new).or_default().extend(former.into_iter().chain([old]));
        }
        let present_id = former_ids.iter().flat_map(|(new, former)| former.iter().map(|old| (*old, *new))).collect();
        Self {
            lane,
            branch,
            timeline,
            runs,
            names,
            policy,
            by_environment,
            in_use,
            same,
            dormant_runs: HashSet::new(),
            dormant: HashSet::new(),
            indexes,
            blames_machine,
            environments,
            beginnings: OnceCell::new(),
            outer_of: HashMap::new(),
            present_id,
            former_ids,
        }
    }

    /// `ids` has the tests that are named as the outer ones of any in `names`. A finding can outlive the last run
    /// that printed its case, so the runs cannot tell.
    pub fn with_outer_tests(self, ids: &HashMap<&str, TestId>) -> Self {
        let outer = |name: &str| Case::outer_ids(name).find_map(|outer| ids.get(outer).copied());
        Self { outer_of: self.names.iter().filter_map(|(test, name)| Some((*test, outer(name)?))).collect(), ..self }
    }

    /// Leaves the findings of a `Window`'s dormant environments as they are.
    pub fn without(self, dormant_runs: &[&Run]) -> Self {
        let all = dormant_runs.iter().flat_map(|run| run.environments()).map(|own| self.same.id(own));
        let dormant = all.filter(|environment| !self.in_use.contains(environment)).collect();
        Self { dormant, dormant_runs: dormant_runs.iter().map(|run| run.id).collect(), ..self }
    }

    pub(super) fn is_dormant(&self, onset: &Onset) -> bool {
        !self.dormant.is_empty() && self.dormant.contains(&self.environment_of(onset))
    }

    /// Whether an onset is on this lane and branch.
    pub(super) fn has(&self, onset: &Onset) -> bool {
        onset.lane == *self.lane && onset.branch == self.branch
    }

    /// Whether a finding is on this lane and branch, and can still change.
    pub(super) fn follows(&self, finding: &Finding) -> bool {
        !finding.is_archived && self.has(&finding.onset)
    }

    pub(super) fn index_of(&self, run: RunId) -> Option<usize> {
        self.indexes.get(&run).copied()
    }

    /// The environment of a run's shard, or else of the run.
    pub(super) fn environment(&self, run: usize, shard: Option<u32>) -> EnvironmentId {
        let all = &self.environments[run];
        all.iter().find(|(index, _)| *index == shard).unwrap_or(&all[0]).1
    }

    pub(super) fn environment_of(&self, onset: &Onset) -> EnvironmentId {
        self.same.id(&onset.environment)
    }

    /// Whether the branch had run in an environment before an onset's first bad run.
    pub(super) fn ran_before(&self, environment: EnvironmentId, onset: &Onset) -> bool {
        let Beginnings { of_run, of_environment } = self.beginnings.get_or_init(|| {
            let mut found = Beginnings::default();
            for (place, run) in self.timeline.latest(self.branch, usize::MAX).into_iter().enumerate() {
                found.of_run.insert(run.id, place);
                run.environments().for_each(|own| _ = found.of_environment.entry(self.same.id(own)).or_insert(place));
            }
            found
        });
        of_environment.get(&environment).zip(of_run.get(&onset.first_bad.0)).is_some_and(|(first, bad)| first < bad)
    }

    pub(super) fn present_id(&self, test: TestId) -> TestId {
        self.present_id.get(&test).copied().unwrap_or(test)
    }

    /// Gives a finding the id and the name that its test has now.
    pub(super) fn follow_rename(&self, finding: &mut Finding) {
        if let Some((id, name)) = self.present_id.get(&finding.test).and_then(|id| Some((id, self.names.get(id)?))) {
            (finding.test, finding.name) = (*id, name.clone());
        }
    }

    /// The id that a test has in a run.
    pub(super) fn id_in(&self, run: usize, test: TestId) -> TestId {
        let mut former = self.former_ids.get(&test).into_iter().flatten().copied();
        former.find(|id| self.runs[run].results.status(*id).is_some()).unwrap_or(test)
    }

    /// The status of a finding's test in a run. A harness that ends well has passed the `(harness)` case.
    pub(super) fn status(&self, run: usize, finding: &Finding) -> Option<Status> {
        let judged = &self.runs[run];
        let ended_well = || (finding.name == Case::HARNESS && judged.run.is_whole()).then_some(Status::Pass);
        let outer = self.outer_of.get(&finding.test).copied();
        judged.run.nesting.status(judged.results, self.id_in(run, finding.test), outer).or_else(ended_well)
    }

    /// Whether a run would have reported a finding's test, had that been there.
    pub(super) fn would_report(&self, run: usize, finding: &Finding) -> bool {
        let Judged { run, results, .. } = self.runs[run];
        let is_cut_short = |outer: &TestId| !run.nesting.is_empty() && run.nesting.is_cut_short(results, *outer);
        run.is_whole() && !self.outer_of.get(&finding.test).is_some_and(is_cut_short)
    }
}
