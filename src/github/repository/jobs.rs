//! What can be told of a workflow run from its jobs. GitHub does not say which job needs which.

use jiff::{SignedDuration, Timestamp};
use serde::Deserialize;
use wildmatch::WildMatch;

/// By how much GitHub's times for one moment can differ.
const SLACK: SignedDuration = SignedDuration::from_secs(2);

patterns! {
    EXPRESSION = r"\$\{\{.*?\}\}";
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Job {
    pub id: u64,
    pub run_id: u64,
    pub run_attempt: Option<u32>,
    #[serde(default)]
    pub name: String,
    pub conclusion: Option<String>,
    /// When the jobs that it needs had ended.
    pub created_at: Option<Timestamp>,
    pub started_at: Option<Timestamp>,
    pub completed_at: Option<Timestamp>,
    pub runner_name: Option<String>,
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Step {
    pub name: String,
}

impl Job {
    pub fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1)
    }

    pub fn has_failed(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("failure" | "cancelled" | "timed_out"))
    }

    pub fn is_cancelled(&self) -> bool {
        self.conclusion.as_deref() == Some("cancelled")
    }

    pub fn never_started(&self) -> bool {
        self.is_skipped() || (self.is_cancelled() && self.steps.is_empty())
    }

    pub fn is_skipped(&self) -> bool {
        self.conclusion.as_deref() == Some("skipped")
    }

    /// Its name without a matrix's values.
    pub fn family(&self) -> String {
        Vec::from_iter(self.name.split(" / ").map(|part| part.split(" (").next().unwrap_or_default())).join(" / ")
    }

    /// Whether it stands for `other`. A skipped matrix is one job, with its name's expressions as they were written,
    /// and a skipped reusable workflow has only its callers' names.
    pub fn stands_for(&self, other: &Self) -> bool {
        let pattern = EXPRESSION.replace_all(&self.family(), "*").into_owned();
        [format!("{pattern} / *"), pattern].iter().any(|pattern| WildMatch::new(pattern).matches(&other.family()))
    }

    pub fn was_running_at(&self, time: Timestamp) -> bool {
        self.started_at.is_some_and(|started| started <= time + SLACK)
            && self.completed_at.is_none_or(|completed| time <= completed + SLACK)
    }

    /// Whether their times show that it did not wait for `other`, of the same attempt.
    fn began_without(&self, other: &Self) -> bool {
        let Some(began) = self.created_at.into_iter().chain(self.started_at).min() else { return false };
        // Cancelling a run ends the jobs that wait before those that run.
        match self.never_started() {
            true => other.started_at.is_some_and(|started| began < started),
            false => other.completed_at.is_some_and(|completed| began + SLACK < completed),
        }
    }

    /// Whether it may need `other`. `jobs` are those of every attempt, since any may show that it does not.
    pub fn may_need(&self, other: &Self, jobs: &[Self]) -> bool {
        let named = |job: &'_ Self| Vec::from_iter(jobs.iter().filter(|listed| listed.name == job.name));
        let (own, others) = (named(self), named(other));
        let is_shown_free =
            |own: &&Self| others.iter().any(|other| own.attempt() == other.attempt() && own.began_without(other));
        self.name != other.name && !own.iter().any(is_shown_free)
    }
}

/// Each job as often as it ran. A later attempt lists those that it did not run again too, under new ids.
pub fn that_ran(jobs: &[Job]) -> Vec<&Job> {
    let is_copy = |job: &Job| {
        let is_original = |earlier: &Job| {
            earlier.attempt() < job.attempt()
                && (&earlier.name, earlier.started_at, &earlier.conclusion)
                    == (&job.name, job.started_at, &job.conclusion)
        };
        job.started_at.is_some() && jobs.iter().any(is_original)
    };
    jobs.iter().filter(|job| !job.is_skipped() && !is_copy(job)).collect()
}

/// The job of an attempt that a runner had at a time, by that runner's clock, if there is only one.
pub fn job_on_runner<'a>(jobs: &'a [Job], attempt: u32, runner: &str, time: Option<Timestamp>) -> Option<&'a Job> {
    let mut found = that_ran(jobs);
    found.retain(|job| job.attempt() == attempt && job.runner_name.as_deref() == Some(runner));
    if found.len() > 1 {
        found.retain(|job| time.is_some_and(|time| job.was_running_at(time)));
    }
    if let [only] = found[..] { Some(only) } else { None }
}

/// Whether a job is one that sends results. `reported` are the ids of those that have, of any attempt.
fn is_ours(job: &Job, jobs: &[Job], reported: &[u64]) -> bool {
    let has_our_step = job.steps.iter().any(|step| step.name.to_lowercase().contains("kernelwatch"));
    has_our_step || jobs.iter().any(|other| reported.contains(&other.id) && other.family() == job.family())
}

/// Whether a job of its name has sent results, in any attempt.
fn has_reported(job: &Job, jobs: &[Job], reported: &[u64]) -> bool {
    jobs.iter().any(|other| reported.contains(&other.id) && other.name == job.name)
}

/// The jobs of a run's `attempt` that were to send results, and ended badly without.
/// `jobs` are those of every attempt, and `reported` the ids of those that sent some.
pub fn dead_jobs<'a>(jobs: &'a [Job], attempt: u32, reported: &[u64]) -> Vec<&'a Job> {
    let failed = jobs.iter().filter(|job| job.attempt() == attempt && job.has_failed());
    failed.filter(|job| is_ours(job, jobs, reported) && !has_reported(job, jobs, reported)).collect()
}

/// The jobs of `attempt` that GitHub may run again along with `job`, other than those that send results.
pub fn possible_dependants<'a>(job: &Job, jobs: &'a [Job], attempt: u32, reported: &[u64]) -> Vec<&'a Job> {
    jobs.iter()
        .filter(|other| other.attempt() == attempt && other.may_need(job, jobs) && !has_reported(other, jobs, reported))
        .collect()
}

#[derive(Debug, PartialEq)]
pub enum Rerun {
    Job(u64),
    FailedJobs(u64),
    AllJobs(u64),
}

/// GitHub takes one re-run at a time, and only of the latest attempt, whose jobs have new ids. Gives
/// the call that starts the most of `wanted` and nothing else, with the ids in `wanted` that it serves.
pub fn plan_rerun(wanted: &[Job], latest: &[Job]) -> Option<(Rerun, Vec<u64>)> {
    let current = |job: &Job| {
        latest
            .iter()
            .find(|now| now.id == job.id)
            .or_else(|| latest.iter().find(|now| now.name == job.name))
            .map_or(job.id, |now| now.id)
    };
    let serving =
        |ids: &[u64]| wanted.iter().filter(|job| ids.contains(&current(job))).map(|job| job.id).collect::<Vec<u64>>();
    let all_wanted = |ids: &[u64]| ids.len() > 1 && ids.iter().all(|id| wanted.iter().any(|job| current(job) == *id));

    let (all, failed): (Vec<u64>, Vec<u64>) = (
        latest.iter().map(|job| job.id).collect(),
        latest.iter().filter(|job| job.has_failed()).map(|job| job.id).collect(),
    );
    let first = wanted.first()?;
    let together = [(Rerun::AllJobs(first.run_id), all), (Rerun::FailedJobs(first.run_id), failed)];
    let most = together.into_iter().filter(|(_, ids)| all_wanted(ids)).max_by_key(|(_, ids)| ids.len());
    let (call, ids) = most.unwrap_or((Rerun::Job(current(first)), vec![current(first)]));
    Some((call, serving(&ids)))
}
