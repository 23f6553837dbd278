//! Which results a finished workflow run still owes a PR or merge group.

use crate::github::actions::{Job, WorkflowRun, dead_jobs, that_ran};
use crate::model::text::shorten;
use crate::model::{Lane, NoticeKey, Run};

/// A lane that usually reports on a push, and has not on this one.
pub struct MissingLane {
    pub lane: Lane,
    /// The job that ran it last, where that is known.
    pub job: Option<Job>,
}

pub struct Gaps<'a> {
    pub workflow_run: &'a WorkflowRun,
    /// Of every attempt.
    pub jobs: &'a [Job],
    /// Those of the commit that may have come from this workflow run.
    pub runs: Vec<&'a Run>,
}

impl Gaps<'_> {
    fn workflow(&self) -> u64 {
        self.workflow_run.workflow_id.unwrap_or_default()
    }

    fn reported(&self) -> Vec<u64> {
        self.runs.iter().flat_map(|run| run.jobs()).collect()
    }

    fn latest_jobs(&self) -> impl Iterator<Item = &Job> {
        self.jobs.iter().filter(|job| job.attempt() == self.workflow_run.attempt())
    }

    /// Each job that never started, with a failed one that it may have waited for, or alone if it was cancelled.
    fn held_up(&self) -> impl Iterator<Item = (&Job, Option<&Job>)> {
        self.latest_jobs().filter(|job| job.never_started()).flat_map(|job| {
            let failed = self
                .latest_jobs()
                .filter(|other| other.has_failed() && !other.never_started() && job.may_need(other, self.jobs));
            failed.map(Some).chain(job.is_cancelled().then_some(None)).map(move |failed| (job, failed))
        })
    }

    /// Why none of its jobs has started, if none has.
    fn why_unstarted(&self) -> Option<&'static str> {
        match self.workflow_run.conclusion.as_deref() {
            _ if self.workflow_run.awaits_approval() => Some("a workflow run awaits a maintainer's approval"),
            Some("startup_failure") => Some("a workflow run could not start"),
            _ => None,
        }
    }

    /// Whether some job has not run, so that the missing lanes are worth looking up.
    pub fn has_unstarted_jobs(&self) -> bool {
        self.why_unstarted().is_some() || self.held_up().next().is_some()
    }

    /// The notices that hold the check back, each with its message.
    pub fn notices(&self, missing: &[MissingLane]) -> Vec<(NoticeKey, String)> {
        self.of_dead_jobs().into_iter().chain(missing.iter().filter_map(|lane| self.of_lane(lane))).collect()
    }

    fn of_dead_jobs(&self) -> Vec<(NoticeKey, String)> {
        // An upload that does not name its job may be any job's.
        if self.runs.iter().flat_map(|run| &run.parts).any(|part| part.job.is_none()) {
            return Vec::new();
        }
        let notice = |job: &Job| {
            let name = shorten(&job.name, 100);
            let message = format!("The job `{name}` ended with no results. Its log says why.");
            (NoticeKey::DeadJob { workflow: self.workflow(), job: job.id, name }, message)
        };
        dead_jobs(self.jobs, self.workflow_run.attempt(), &self.reported()).into_iter().map(notice).collect()
    }

    fn of_lane(&self, MissingLane { lane, job: usual }: &MissingLane) -> Option<(NoticeKey, String)> {
        let notice = |failed_job: Option<u64>, why: &str| {
            let key = NoticeKey::LaneNotRun { workflow_run: self.workflow_run.id, lane: lane.clone(), failed_job };
            (key, format!("`{lane}` has not run: {why}."))
        };
        if let Some(why) = self.why_unstarted() {
            return Some(notice(None, why));
        }
        let reported = self.reported();
        // What is skipped after a job with results is seldom tests, and often a deploy.
        let (job, failed) = self.held_up().find(|(job, failed)| match usual {
            Some(usual) => job.stands_for(usual),
            None => failed.is_none_or(|failed| !reported.contains(&failed.id)),
        })?;
        let fate = failed.map_or("was cancelled before it started".to_owned(), |failed| {
            format!("was skipped after `{}` failed", shorten(&failed.name, 100))
        });
        Some(notice(failed.map(|failed| failed.id), &format!("the job `{}` {fate}", shorten(&job.name, 100))))
    }

    /// Whether a notice has had its day: its job has been tried again, or the results that it missed have come.
    /// A later run that skips the job, as one for a label may, changes nothing.
    pub fn replaces(&self, notice: &NoticeKey) -> bool {
        match *notice {
            NoticeKey::DeadJob { workflow, job, ref name } if workflow == self.workflow() => {
                let is_tried_again = |own: &Job| !own.is_skipped() && shorten(&own.name, 100) == *name;
                self.jobs.iter().any(|own| own.id == job || is_tried_again(own))
            }
            NoticeKey::LaneNotRun { workflow_run, .. } => workflow_run == self.workflow_run.id,
            NoticeKey::ArtifactOfJob { workflow_run, job } if workflow_run == self.workflow_run.id => {
                let maker = self.jobs.iter().find(|own| own.id == job);
                maker.is_some_and(|maker| self.have_reported_since(&[maker], maker.attempt()))
            }
            NoticeKey::Artifact { workflow_run, attempt } if workflow_run == self.workflow_run.id => {
                let (ran, reported) = (that_ran(self.jobs), self.reported());
                let (with_results, without): (Vec<&Job>, Vec<&Job>) =
                    ran.into_iter().filter(|job| job.attempt() <= attempt).partition(|job| reported.contains(&job.id));
                self.have_reported_since(if without.is_empty() { &with_results } else { &without }, attempt)
            }
            _ => false,
        }
    }

    /// Whether each job that may have made a refused artifact has run after `attempt`, and results have come of that.
    fn have_reported_since(&self, suspects: &[&Job], attempt: u32) -> bool {
        let mut again = that_ran(self.jobs);
        again.retain(|job| job.attempt() > attempt && suspects.iter().any(|suspect| suspect.name == job.name));
        let mut later_parts = self.runs.iter().filter(|run| run.attempt > attempt).flat_map(|run| &run.parts);
        // One that runs only after a failure does not run again.
        let is_skipped_now = |suspect: &Job| self.latest_jobs().any(|job| job.is_skipped() && job.name == suspect.name);
        suspects.iter().all(|suspect| is_skipped_now(suspect) || again.iter().any(|job| job.name == suspect.name))
            && later_parts.any(|part| again.iter().any(|job| part.job.is_none_or(|id| id == job.id)))
    }
}
