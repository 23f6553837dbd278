//! One attempt of a lane at a commit in an environment.

use super::clock::believed_start;
use crate::model::text::{excerpt, shorten};
use crate::model::{
    Cases, Counts, Environment, Invalid, Lane, Manifest, Policy, Problem, Report, Role, RunId, Sha, Shard, SoftKeys,
    TestId, Warning,
};
use crate::model::{LitSetup, Nesting, Proposed, Recipe};
use jiff::Timestamp;
use std::collections::BTreeSet;

/// All that is known of a run but its results.
#[derive(Debug, Clone, PartialEq)]
pub struct Run {
    pub id: RunId,
    pub commit: Sha,
    pub committed: Option<Timestamp>,
    pub role: Role,
    /// Kept for PRs only, whose word about ancestry is good for their own verdict alone.
    pub parent: Option<Sha>,
    pub base_committed: Option<Timestamp>,
    pub base_ancestors: Vec<Sha>,
    pub target: Option<String>,
    /// The PR changes a file that decides the environment.
    pub touches_environment: bool,
    pub event: Option<String>,
    /// That of its first shard.
    pub environment: Environment,
    pub attempt: u32,
    /// By its runner's clock. It is only shown.
    pub started: Timestamp,
    /// When the server takes it to have begun. Runs are ordered, and environments retired, by this.
    pub time: Timestamp,
    pub workflow_run: Option<u64>,
    pub command: Option<String>,
    pub recipe: Recipe,
    /// One for each shard that has arrived.
    pub parts: Vec<Part>,
    pub counts: Counts,
    /// Some test has a measurement.
    pub measured: bool,
    /// Some test is a benchmark.
    pub is_timed: bool,
    /// The benchmarks whose speed in it a person has taken as normal.
    pub accepted_speeds: BTreeSet<TestId>,
    /// The id of the `(harness)` case, if the run has it.
    pub harness_case: Option<TestId>,
    pub nesting: Nesting,
    /// By the run's own results, some test was cut off by an incident.
    pub is_cut_off: bool,
    /// In some shard, the last test that ran failed.
    pub ends_in_failure: bool,
    /// The failure that ran last. Format 1 lacks it.
    pub last_failure: Option<TestId>,
    /// A person has taken its count of tests as the lane's usual one.
    pub is_accepted: bool,
    /// Its report shows an XFAIL as a pass.
    pub hides_xfail: bool,
    /// Only a branch's run has it, since no other mends a mark.
    pub lit: LitSetup,
    /// It is old history, uploaded after the fact.
    pub is_backfill: bool,
    /// It does not come from a fork, so it can be evidence for other PRs.
    pub is_trusted: bool,
    /// A test lost the device, or the health check failed. Whether that is an incident is for the verdict to say.
    pub device_trouble: bool,
    /// The patterns of a lost device that `device_trouble` was found by, as `Policy::device_lost_digest`.
    pub device_lost_digest: Option<u64>,
    /// The settings' expectations for this lane, each in one line.
    pub expectations: Vec<String>,

    pub warnings: Vec<Warning>,
}

/// What one upload brought to a run.
#[derive(Debug, Clone, PartialEq)]
pub struct Part {
    pub shard: Shard,
    /// `None` where it is the run's.
    pub environment: Option<Environment>,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// The end of the command's output, when it ended badly.
    pub log_tail: Option<String>,
    pub filtered: bool,
    pub runner: Option<String>,
    pub job: Option<u64>,
    pub health_failure: Option<HealthFailure>,
}

/// A health check that failed after the tests.
#[derive(Debug, Clone, PartialEq)]
pub struct HealthFailure {
    pub message: String,
    /// The position of the last test before the check.
    pub after: u64,
}

/// What trunk uploads have told of a commit.
#[derive(Debug, Clone, PartialEq)]
pub struct Commit {
    pub sha: Sha,
    pub parent: Sha,
}

impl Run {
    /// A run with no results yet.
    pub fn new(manifest: &Manifest, received: Timestamp) -> Result<Self, Invalid> {
        let role = manifest.role()?;
        if manifest.environment.0.iter().map(|(key, value)| key.len() + value.len() + 8).sum::<usize>() > 16 << 10 {
            return Err(Invalid("the environment is over the limit of 16 KiB".to_owned()));
        }
        Ok(Self {
            id: RunId::default(),
            commit: manifest.commit()?.clone(),
            committed: manifest.committed,
            parent: role.base().and(manifest.ancestors.first().cloned()),
            role,
            base_committed: manifest.base_committed,
            base_ancestors: manifest.base_ancestors.iter().take(100).cloned().collect(),
            target: manifest.target().map(str::to_owned),
            touches_environment: false,
            event: manifest.event.clone(),
            environment: manifest.environment.clone(),
            attempt: manifest.attempt.unwrap_or(1),
            started: manifest.started.unwrap_or(received),
            time: believed_start(manifest.started, manifest.committed, received),
            workflow_run: manifest.workflow_run,
            command: manifest.command.as_deref().map(|command| shorten(command, 1000)),
            recipe: Recipe {
                build: manifest.build.as_deref().map(|build| shorten(build, 1000)),
                reports: manifest.reports.iter().take(10).map(|pattern| shorten(pattern, 200)).collect(),
                selector: None,
                settles_for: manifest.settles_for.map(|seconds| seconds.min(6 * 3600)),
            },
            parts: Vec::new(),
            counts: Counts::default(),
            measured: false,
            is_timed: false,
            accepted_speeds: BTreeSet::new(),
            harness_case: None,
            nesting: Nesting::default(),
            is_cut_off: false,
            ends_in_failure: false,
            last_failure: None,
            is_accepted: false,
            hides_xfail: false,
            lit: LitSetup::default(),
            is_backfill: manifest.backfill,
            is_trusted: !manifest.from_fork,
            device_trouble: false,
            device_lost_digest: None,
            expectations: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Takes in what an upload says of one device's cases, and readies those for storing.
    pub fn add_part(&mut self, manifest: &Manifest, report: &Report, cases: &mut Cases) {
        let mut part = Part {
            shard: manifest.shard.unwrap_or(Shard::WHOLE),
            environment: None,
            problems: report.problems.clone(),
            notes: report.notes.iter().chain(&manifest.notes).take(20).map(|note| shorten(note, 1000)).collect(),
            log_tail: manifest.log_tail.as_deref().map(excerpt),
            filtered: report.filtered,
            runner: manifest.runner.as_deref().map(|runner| shorten(runner, 200)),
            job: manifest.job,
            health_failure: None,
        };
        if part.problems.is_empty() {
            part.problems.extend(cases.counts().idleness().map(str::to_owned));
        }
        let after = cases.number_failures(part.first_position());
        self.ends_in_failure = (0..cases.len()).any(|row| cases.detail(row).position == Some(after));
        cases.rank_twins();
        (self.recipe.selector, self.hides_xfail) = (report.selector, report.hides_xfail);
        if self.role.branch().is_some() {
            self.lit = report.lit.clone();
        }
        self.nesting.hides_passes = report.hides_inner_passes;
        part.health_failure =
            manifest.health_failure.as_deref().map(|message| HealthFailure { message: shorten(message, 300), after });
        self.parts.push(part);
    }

    /// Takes in another shard, which keeps its environment.
    pub fn join(&mut self, mut shard: Self) {
        for run in [&mut *self, &mut shard] {
            run.parts.iter_mut().for_each(|part| _ = part.environment.get_or_insert_with(|| run.environment.clone()));
        }
        (self.started, self.time) = (self.started.min(shard.started), self.time.min(shard.time));
        self.touches_environment |= shard.touches_environment;
        self.ends_in_failure |= shard.ends_in_failure;
        self.is_trusted &= shard.is_trusted;
        self.hides_xfail |= shard.hides_xfail;
        self.lit.join(shard.lit);
        self.harness_case = self.harness_case.or(shard.harness_case);
        self.nesting.join(shard.nesting);
        self.parts.extend(shard.parts);
        self.parts.sort_by_key(|part| part.shard.index);
        self.environment = self.parts.first().and_then(|first| first.environment.clone()).unwrap_or_default();
        for part in &mut self.parts {
            part.environment.take_if(|own| *own == self.environment);
        }
    }

    /// The environment of each shard.
    pub fn environments(&self) -> impl Iterator<Item = &Environment> {
        std::iter::once(&self.environment).chain(self.parts.iter().flat_map(|part| &part.environment))
    }

    /// The environment of a shard, or else the run's.
    pub fn environment_of(&self, shard: Option<u32>) -> &Environment {
        let part = self.parts.iter().find(|part| Some(part.shard.index) == shard);
        part.and_then(|part| part.environment.as_ref()).unwrap_or(&self.environment)
    }

    /// The shard that ran the test at `position`.
    pub fn part_at(&self, position: u64) -> Option<&Part> {
        self.parts.iter().find(|part| part.first_position() >> 32 == position >> 32)
    }

    /// Whether both tested the same code. A control run tests its commit as trunk does.
    pub fn same_code(&self, other: &Self) -> bool {
        let is_same_role = self.role.pr() == other.role.pr() && self.role.base() == other.role.base();
        self.commit == other.commit && is_same_role && self.role.tried().or(other.role.tried()).is_none()
    }

    /// Whether both tested the same code in the same environment.
    pub fn is_attempt_of(&self, other: &Self, soft_keys: &SoftKeys) -> bool {
        self.same_code(other) && soft_keys.same_environment(&self.environment, &other.environment)
    }

    /// Whether both are shards of one workflow run, which can land on unequal hosts.
    pub fn shares_workflow_run(&self, other: &Self) -> bool {
        let is_sharded = self.parts.iter().any(|part| part.shard.total > 1);
        is_sharded && self.same_code(other) && self.workflow_run.is_some() && self.workflow_run == other.workflow_run
    }

    /// Its start by its runner's clock, where that can be believed. It may hold a claim back, and never makes one.
    pub fn began(&self) -> Timestamp {
        believed_start(Some(self.started), self.committed, self.time)
    }

    /// Whether GitHub made its workflow run after another's, if it has numbered both.
    pub fn is_numbered_after(&self, other: &Self) -> Option<bool> {
        Some(self.workflow_run? > other.workflow_run?)
    }

    /// Whether it was set off after `tip`, by an event that tests what its branch has then. A re-run is not.
    pub fn is_of_later_push(&self, tip: &Self) -> bool {
        let event = self.event.as_deref();
        let tests_tip =
            matches!(event, Some("push" | "pull_request")) || (event == Some("schedule") && tip.event == self.event);
        tests_tip
            && self.attempt == 1
            && !self.is_backfill
            && self.is_numbered_after(tip).unwrap_or(self.began() > tip.began())
    }

    /// Whether a force push has taken its branch back from `tip` to its commit, which has had the `earlier` runs.
    /// With no numbers to go by, only a job that has reported that commit before is known not to be merely late.
    pub fn is_pushed_back<'a>(&self, tip: &Self, mut earlier: impl Iterator<Item = &'a Self>) -> bool {
        let is_same_job = |other: &Self| {
            (&other.event, &other.environment) == (&self.event, &self.environment)
                && (self.workflow_run.is_none() || self.workflow_run != other.workflow_run)
        };
        self.is_of_later_push(tip) && (self.is_numbered_after(tip).is_some() || earlier.any(is_same_job))
    }

    /// Whether all that a trial says of its job and its run fits this run.
    pub fn fits_trial(&self, lane: &Lane, trial: &Manifest) -> bool {
        fn agree<T: PartialEq>(said: Option<T>, own: Option<T>) -> bool {
            said.is_none() || said == own
        }
        let is_of_lane = agree(trial.suite.as_ref(), Some(&lane.suite))
            && trial.device.as_ref().is_none_or(|device| lane.device.starts_with(device))
            && agree(trial.variant.as_ref(), Some(&lane.variant));
        let is_own_job = agree(trial.pr, self.role.pr())
            && agree(trial.base.as_ref(), self.role.base())
            && (trial.branch.is_none() || self.role.pr().is_none())
            && agree(trial.workflow_run, self.workflow_run);
        let is_at_commit =
            [Some(&self.commit), self.role.base()].into_iter().any(|own| agree(trial.tried_commit.as_ref(), own));
        // A dispatched job searches for another job's run.
        is_of_lane && is_at_commit && (is_own_job || trial.request.is_some())
    }

    /// Orders the runs of one commit.
    pub fn order_in_commit(&self) -> (Timestamp, u32, RunId) {
        (self.time, self.attempt, self.id)
    }

    /// Whether `upload`, a run of one shard, is a shard that this run waits for.
    pub fn awaits(&self, upload: &Self, soft_keys: &SoftKeys) -> bool {
        (self.is_attempt_of(upload, soft_keys) || self.shares_workflow_run(upload))
            && (&self.role, self.attempt, self.workflow_run) == (&upload.role, upload.attempt, upload.workflow_run)
            && upload.parts.iter().all(|part| self.missing_shards().contains(&part.shard))
    }

    pub fn missing_shards(&self) -> Vec<Shard> {
        let total = self.parts.first().map_or(1, |part| part.shard.total);
        let all = (1..=total).map(|index| Shard { index, total });
        all.filter(|shard| self.parts.iter().all(|part| part.shard != *shard)).collect()
    }

    /// Why the run is incomplete.
    pub fn problems(&self) -> Vec<Problem> {
        let mut problems = Vec::new();
        for part in &self.parts {
            problems
                .extend(part.problems.iter().map(|text| Problem::Reported { shard: part.shard, text: text.clone() }));
        }
        let missing = self.missing_shards();
        if !missing.is_empty() {
            problems.push(Problem::MissingShards(missing));
        }
        problems
    }

    pub fn is_complete(&self) -> bool {
        self.parts.iter().all(|part| part.problems.is_empty()) && self.missing_shards().is_empty()
    }

    /// A test that it lacks does not exist there.
    pub fn is_whole(&self) -> bool {
        self.is_complete() && !self.is_filtered()
    }

    /// It is known to have had no incident.
    pub fn is_free_of_incidents(&self, policy: &Policy) -> bool {
        !self.device_trouble && self.device_lost_digest == Some(policy.device_lost_digest())
    }

    pub fn is_filtered(&self) -> bool {
        self.parts.iter().any(|part| part.filtered)
    }

    /// A scheduled run may be in any environment; a push shows the one that the repository asks for.
    pub fn is_push(&self) -> bool {
        self.event.as_deref().is_none_or(|event| event == "push")
    }

    /// The PR or merge group whose check it is for.
    pub fn proposed(&self) -> Option<Proposed> {
        self.role.base().map(|_| Proposed { commit: self.commit.clone(), pr: self.role.pr() })
    }

    /// The Actions jobs that its shards came from, as far as they are known.
    pub fn jobs(&self) -> impl Iterator<Item = u64> {
        self.parts.iter().filter_map(|part| part.job)
    }

    /// The machine that ran the test at `position`, or the whole run.
    pub fn runner(&self, position: Option<u64>) -> Option<&str> {
        match position {
            Some(position) => self.part_at(position)?.runner.as_deref(),
            None => {
                let first = self.parts.first()?.runner.as_deref();
                if self.parts.iter().all(|part| part.runner.as_deref() == first) { first } else { None }
            }
        }
    }
}

impl Part {
    /// Shards count their tests' positions far apart, so that no row of failures spans two.
    pub fn first_position(&self) -> u64 {
        u64::from(self.shard.index - 1) << 32
    }
}
