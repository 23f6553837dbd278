//! What people do: push, open PRs, and retest one that is not green twice. Nobody retests trunk.

use super::service::Service;
use super::settling::{Settler, Spent};
use super::world::{FaultId, Job, Knobs, Symptom, TESTS, World};
use super::world::{commit_number, trunk_commit};
use crate::judge::thresholds::PATIENCE;
use crate::model::{Cause, Change, Conclusion, Manifest, RunId, Sha, Shard, Verdict};
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

/// The last commits get no PR, so that trunk has run after every base.
const QUIET_END: usize = 6;
/// For so many commits.
const STAYS_OPEN: usize = 20;

#[derive(Clone)]
pub struct Pr {
    pub base: usize,
    pub bug: Option<FaultId>,
    pub runs: Vec<RunId>,
    tries: usize,
    /// Its check has been green after its bug had shown.
    pub has_slipped_through: bool,
    /// Whether it was green at last, or still not after two retests. `None` until then.
    pub got_through: Option<bool>,
    /// Its base does not crash or hang, and no GPU in the pool was dead.
    pub trunk_had_coverage: bool,
}

pub struct Upload {
    pub manifest: Manifest,
    pub job: Job,
    pub run: RunId,
}

pub struct Life {
    pub world: World,
    pub service: Service,
    pub uploads: Vec<Upload>,
    /// A PR's number is one more than its index.
    pub prs: Vec<Pr>,
    /// The indexes of the issues that have ever told of each fault.
    pub issues_of: BTreeMap<FaultId, BTreeSet<usize>>,
    pub spent: Spent,
    /// Each run's verdict as it stood when its last job ended, which is when people read it.
    pub first_verdicts: BTreeMap<RunId, Arc<Verdict>>,
    shards: u32,
    now: Timestamp,
    committed: Vec<Timestamp>,
}

fn ancestors(commit: usize) -> Vec<Sha> {
    (0..commit).rev().take(100).map(trunk_commit).collect()
}

impl Life {
    pub fn play(knobs: Knobs, seed: u64) -> Self {
        let (mut world, now) = (World::new(knobs, seed), "2026-01-01T00:00:00Z".parse().unwrap());
        let shards = 1 + u32::from(world.happens(knobs.shards));
        let (service, uploads, prs, issues_of, spent, first_verdicts) = Default::default();
        let committed = vec![now];
        let mut life = Self { world, service, uploads, prs, issues_of, spent, first_verdicts, shards, now, committed };
        life.run_trunk();
        for commit in 1..knobs.commits + QUIET_END {
            life.now += SignedDuration::from_hours(4);
            life.committed.push(life.now);
            life.world.step();
            if life.world.happens(knobs.trunk_runs) || commit + 2 >= knobs.commits + QUIET_END {
                life.run_trunk();
            }
            life.retest();
            if commit <= knobs.commits {
                life.open_pr();
            }
        }
        life
    }

    fn on_trunk(&self, commit: usize) -> Manifest {
        Manifest {
            commit: Some(trunk_commit(commit)),
            committed: Some(self.committed[commit]),
            ancestors: ancestors(commit),
            branch: Some("main".to_owned()),
            ..Manifest::default()
        }
    }

    /// Each shard lands on any runner.
    fn run(&mut self, manifest: Manifest, code: &[FaultId]) -> RunId {
        let workflow_run = manifest.workflow_run.or(Some(10_000 + self.uploads.len() as u64));
        for index in 0..self.shards {
            let runner = self.world.job_dice.usize(..self.world.runners.len());
            let tests = Vec::from_iter((0..TESTS).filter(|test| *test as u32 % self.shards == index));
            let shard = Some(Shard { index: index + 1, total: self.shards });
            self.run_job(Manifest { shard, workflow_run, ..manifest.clone() }, code, runner, &tests);
        }
        let run = self.uploads.last().unwrap().run;
        self.first_verdicts.insert(run, self.service.verdict(run, &self.service.timeline()));
        run
    }

    fn run_job(&mut self, manifest: Manifest, code: &[FaultId], runner: usize, tests: &[usize]) -> RunId {
        self.now += SignedDuration::from_mins(1);
        let manifest = Manifest {
            suite: Some("kernels".to_owned()),
            device: Some("h100".to_owned()),
            environment: self.world.environment(runner),
            runner: Some(format!("gpu-{runner}")),
            started: Some(self.now),
            ..manifest
        };
        let job = self.world.job(code, runner, tests);
        let run = self.service.upload(&manifest, &job);
        if self.world.knobs.settles && !manifest.control {
            let Self { world, service, spent, .. } = self;
            let failed = &Vec::from_iter(job.shown.iter().map(|(test, _)| *test));
            Settler { world, service, spent, run, manifest: &manifest, code, runner, tests, failed }.settle();
        }
        self.uploads.push(Upload { manifest, job, run });
        run
    }

    fn run_trunk(&mut self) {
        let tip = self.world.trunk.len() - 1;
        let run = self.run(self.on_trunk(tip), &self.world.trunk[tip].clone());
        self.ask_for_control_run(run);
        self.service.review_issues(run, self.now);
        let mut told = Vec::new();
        for (index, issue) in self.service.issues.iter().enumerate().filter(|(_, issue)| issue.is_open()) {
            for finding in &issue.findings {
                let still_shown = (!finding.standing.is_settled()).then(|| self.shown_in(run)).into_iter().flatten();
                let shown = self
                    .shown_in(finding.onset.first_bad.0)
                    .chain(still_shown)
                    .filter(|(test, _)| *test == finding.test.index());
                told.extend(shown.map(|(_, fault)| (fault, index)));
            }
            let shown = issue.outages.iter().flat_map(|outage| self.shown_in(outage.since.0));
            let breaks_lane = |fault: &FaultId| !matches!(self.world.faults[*fault].symptom, Symptom::Wrong(_));
            told.extend(shown.map(|(_, fault)| fault).filter(breaks_lane).map(|fault| (fault, index)));
        }
        told.into_iter().for_each(|(fault, index)| _ = self.issues_of.entry(fault).or_default().insert(index));
    }

    /// The failures of a run, each with its test and its fault.
    pub fn shown_in(&self, run: RunId) -> impl Iterator<Item = (usize, FaultId)> {
        self.uploads.iter().filter(move |upload| upload.run == run).flat_map(|upload| upload.job.shown.iter().copied())
    }

    fn ask_for_control_run(&mut self, run: RunId) {
        if !self.world.knobs.control_runs {
            return;
        }
        let verdict = self.service.verdict(run, &self.service.timeline());
        let unknown = verdict.changes.iter().find(|change| change.cause() == Some(Cause::Unknown));
        if let Some((_, good)) = unknown.and_then(|change| change.evidence.as_ref()?.compared_with.as_ref()) {
            let old = commit_number(self.service.run(run).role.base().unwrap_or(good));
            self.run(Manifest { control: true, ..self.on_trunk(old) }, &self.world.trunk[old].clone());
        }
    }

    fn open_pr(&mut self) {
        let tip = self.world.trunk.len() - 1;
        let base = tip.saturating_sub(self.world.dice.usize(..=self.world.knobs.stale_bases));
        let code = self.world.trunk[base].clone();
        let bug = self.world.happens(self.world.knobs.guilty_prs).then(|| self.world.bug(&code));
        let runs_whole = code.iter().all(|bug| matches!(self.world.faults[*bug].symptom, Symptom::Wrong(_)));
        let (runs, tries, has_slipped_through, got_through) = Default::default();
        self.prs.push(Pr { base, bug, runs, tries, has_slipped_through, got_through, trunk_had_coverage: runs_whole });
        self.try_pr(self.prs.len() - 1);
    }

    fn run_pr(&mut self, index: usize) {
        let (Pr { base, bug, ref runs, .. }, number) = (self.prs[index].clone(), index as u64 + 1);
        let manifest = Manifest {
            commit: Some(trunk_commit(0x1000_0000 + index)),
            pr: Some(number),
            base: Some(trunk_commit(base)),
            base_committed: Some(self.committed[base]),
            base_ancestors: ancestors(base),
            workflow_run: Some(number),
            attempt: Some(runs.len() as u32 + 1),
            ..Manifest::default()
        };
        let run = self.run(manifest, &Vec::from_iter(self.world.trunk[base].iter().copied().chain(bug)));
        self.ask_for_control_run(run);
        self.prs[index].runs.push(run);
        // The bot asks for these itself.
        let awaits_retest =
            self.service.verdict(run, &self.service.timeline()).changes.iter().any(Change::awaits_retest);
        if awaits_retest && self.prs[index].runs.len() < PATIENCE as usize {
            self.run_pr(index);
        }
    }

    /// A person starts the job, and looks at the check afterwards.
    fn try_pr(&mut self, index: usize) {
        self.run_pr(index);
        let (is_green, pr) = (self.look_at_check(index), &mut self.prs[index]);
        pr.tries += 1;
        pr.trunk_had_coverage &= !self.world.has_dead_gpu();
        pr.got_through = (is_green || pr.tries == 3).then_some(is_green);
    }

    /// Whether a PR's check is green now.
    fn look_at_check(&mut self, index: usize) -> bool {
        let is_green = self.service.check(index as u64 + 1) == Conclusion::Success;
        self.prs[index].has_slipped_through |= is_green && self.has_shown_bug(&self.prs[index]);
        is_green
    }

    pub fn has_shown_bug(&self, pr: &Pr) -> bool {
        pr.runs.iter().flat_map(|run| self.shown_in(*run)).any(|(_, fault)| Some(fault) == pr.bug)
    }

    /// A retest comes one commit after the run before it.
    fn retest(&mut self) {
        for index in 0..self.prs.len() {
            let got_through = self.prs[index].got_through;
            match got_through {
                None if self.look_at_check(index) => self.prs[index].got_through = Some(true),
                None => self.try_pr(index),
                // A blocked PR stays open, and what others run can still turn it green.
                Some(false) if self.prs[index].bug.is_some() && self.prs.len() - index <= STAYS_OPEN => {
                    self.look_at_check(index);
                }
                Some(_) => {}
            }
        }
    }

    /// Each upload's final verdict, without the ids that the order of uploads decides.
    pub fn endings(&self) -> Vec<String> {
        endings(&self.service, self.uploads.iter().map(|upload| upload.run))
    }

    pub fn shuffled_endings(&self) -> Vec<String> {
        let mut order = Vec::from_iter(0..self.uploads.len());
        self.world.dice.clone().shuffle(&mut order);
        let (mut service, mut runs) = (Service::default(), BTreeMap::new());
        for index in order {
            runs.insert(index, service.upload(&self.uploads[index].manifest, &self.uploads[index].job));
        }
        endings(&service, runs.into_values())
    }
}

fn endings(service: &Service, runs: impl Iterator<Item = RunId>) -> Vec<String> {
    let timeline = service.timeline();
    let ending = |run: RunId| {
        let verdict = service.verdict(run, &timeline);
        let changes = Vec::from_iter(verdict.changes.iter().map(|change| (change.test, change.kind, change.cause())));
        format!("{} {changes:?}", verdict.conclusion)
    };
    runs.map(ending).collect()
}
