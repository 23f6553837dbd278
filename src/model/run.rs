//! One attempt of a lane at a commit in an environment.

use super::text::{excerpt, shorten};
use super::{Cases, Counts, Environment, Invalid, Manifest, Report, Role, RunId, Settings, Sha, Shard};
use jiff::Timestamp;
use serde::{Deserialize, Serialize};

/// All that is known of a run but its results. Stored as JSON: add fields, never rename them.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Run {
    #[serde(skip)]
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
    pub environment: Environment,
    pub attempt: u32,
    pub started: Timestamp,
    pub workflow_run: Option<u64>,
    pub command: Option<String>,
    /// One for each shard that has arrived.
    pub parts: Vec<Part>,
    pub counts: Counts,
    /// Some test has a measurement.
    pub measured: bool,
    /// A test lost the device, or the health check failed. Whether that is an incident is for the verdict to say.
    pub mishap: bool,
    /// The patterns of a lost device that `mishap` was found by, as `Settings::device_lost_digest`.
    pub mishap_patterns: Option<u64>,
    /// The settings' expectations for this lane, each in one line.
    pub expectations: Vec<String>,
    /// Expired, outgrown and idle expectations, or a broken settings file.
    pub warnings: Vec<String>,
}

/// What one upload brought to a run.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Part {
    pub shard: Shard,
    pub problems: Vec<String>,
    pub notes: Vec<String>,
    /// The end of the command's output, when it ended badly.
    pub log_tail: Option<String>,
    pub filtered: bool,
    pub runner: Option<String>,
    pub job: Option<u64>,
    pub sickness: Option<Sickness>,
}

/// A health check that failed after the tests.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Sickness {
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
            workflow_run: manifest.workflow_run,
            command: manifest.command.as_deref().map(|command| shorten(command, 1000)),
            parts: Vec::new(),
            counts: Counts::default(),
            measured: false,
            mishap: false,
            mishap_patterns: None,
            expectations: Vec::new(),
            warnings: Vec::new(),
        })
    }

    /// Takes in what an upload says of one device's cases, and readies those for storing.
    pub fn add_part(&mut self, manifest: &Manifest, report: &Report, cases: &mut Cases) {
        let mut part = Part {
            shard: manifest.shard.unwrap_or(Shard::WHOLE),
            problems: report.problems.clone(),
            notes: report.notes.iter().chain(&manifest.notes).take(20).map(|note| shorten(note, 1000)).collect(),
            log_tail: manifest.log_tail.as_deref().map(excerpt),
            filtered: report.filtered,
            runner: manifest.runner.as_deref().map(|runner| shorten(runner, 200)),
            job: manifest.job,
            sickness: None,
        };
        if part.problems.is_empty() {
            part.problems.extend(cases.counts().idleness().map(str::to_owned));
        }
        let after = cases.number_failures(part.first_position());
        cases.rank_twins();
        part.sickness = manifest.sickness.as_deref().map(|message| Sickness { message: shorten(message, 300), after });
        self.parts.push(part);
    }

    /// Takes in another shard.
    pub fn join(&mut self, shard: Self) {
        self.started = self.started.min(shard.started);
        self.touches_environment |= shard.touches_environment;
        self.mishap |= shard.mishap;
        self.mishap_patterns.take_if(|own| Some(*own) != shard.mishap_patterns);
        self.parts.extend(shard.parts);
        self.parts.sort_by_key(|part| part.shard.index);
    }

    /// Whether both tested the same code. A control run tests its commit as trunk does.
    pub fn same_code(&self, other: &Self) -> bool {
        self.commit == other.commit && self.role.pr() == other.role.pr() && self.role.base() == other.role.base()
    }

    pub fn is_attempt_of(&self, other: &Self) -> bool {
        self.same_code(other) && self.environment == other.environment
    }

    /// Orders the runs of one commit.
    pub fn turn(&self) -> (Timestamp, u32, RunId) {
        (self.started, self.attempt, self.id)
    }

    /// Whether `upload`, a run of one shard, is a shard that this run waits for.
    pub fn awaits(&self, upload: &Self) -> bool {
        self.is_attempt_of(upload)
            && (&self.role, self.attempt, self.workflow_run) == (&upload.role, upload.attempt, upload.workflow_run)
            && upload.parts.iter().all(|part| self.missing_shards().contains(&part.shard))
    }

    pub fn missing_shards(&self) -> Vec<Shard> {
        let total = self.parts.first().map_or(1, |part| part.shard.total);
        let all = (1..=total).map(|index| Shard { index, total });
        all.filter(|shard| self.parts.iter().all(|part| part.shard != *shard)).collect()
    }

    /// Why the run is incomplete.
    pub fn problems(&self) -> Vec<String> {
        let mut problems: Vec<String> = Vec::new();
        for Part { shard, problems: own, .. } in &self.parts {
            let prefix = if shard.total > 1 { format!("shard {}: ", String::from(*shard)) } else { String::new() };
            problems.extend(own.iter().map(|problem| format!("{prefix}{problem}")));
        }
        let missing: Vec<String> = self.missing_shards().into_iter().map(String::from).collect();
        if !missing.is_empty() {
            problems.push(shorten(&format!("missing shard {}", missing.join(", ")), 200));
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
    pub fn is_calm(&self, policy: &Settings) -> bool {
        !self.mishap && self.mishap_patterns == Some(policy.device_lost_digest())
    }

    pub fn is_filtered(&self) -> bool {
        self.parts.iter().any(|part| part.filtered)
    }

    /// A scheduled run may be in any environment; a push shows the one that the repository asks for.
    pub fn is_push(&self) -> bool {
        self.event.as_deref().is_none_or(|event| event == "push")
    }

    /// The machine that ran the test at `position`, or the whole run.
    pub fn runner(&self, position: Option<u64>) -> Option<&str> {
        match position {
            Some(position) => {
                self.parts.iter().find(|part| part.first_position() >> 32 == position >> 32)?.runner.as_deref()
            }
            None => {
                let first = self.parts.first()?.runner.as_deref();
                first.filter(|_| self.parts.iter().all(|part| part.runner.as_deref() == first))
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
