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

    /// Each job that never started, with a failed one that it may have waited for.
    fn held_up(&self) -> impl Iterator<Item = (&Job, &Job)> {
        let latest = || self.jobs.iter().filter(|job| job.attempt() == self.workflow_run.attempt());
        let pairs = latest().flat_map(move |job| latest().map(move |failed| (job, failed)));
        pairs.filter(|(job, failed)| job.never_started() && failed.has_failed() && job.may_need(failed, self.jobs))
    }

    /// Whether some job has not run, so that the missing lanes are worth looking up.
    pub fn has_unstarted_jobs(&self) -> bool {
        self.workflow_run.awaits_approval() || self.held_up().next().is_some()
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
        let key = |failed_job| NoticeKey::LaneNotRun { workflow: self.workflow(), lane: lane.clone(), failed_job };
        if self.workflow_run.awaits_approval() {
            return Some((key(None), format!("`{lane}` has not run: a workflow run awaits a maintainer's approval.")));
        }
        let reported = self.reported();
        // What is skipped after a job with results is seldom tests, and often a deploy.
        let (job, failed) = self.held_up().find(|(job, failed)| match usual {
            Some(usual) => job.stands_for(usual),
            None => !reported.contains(&failed.id),
        })?;
        let [name, failed_name] = [job, failed].map(|job| shorten(&job.name, 100));
        let message = format!("`{lane}` has not run: the job `{name}` was skipped after `{failed_name}` failed.");
        Some((key(Some(failed.id)), message))
    }

    /// Whether a notice has had its day: this run speaks for its workflow now, or the results that it missed have come.
    pub fn replaces(&self, notice: &NoticeKey) -> bool {
        let (ran, reported) = (that_ran(self.jobs), self.reported());
        match *notice {
            NoticeKey::DeadJob { workflow, .. } | NoticeKey::LaneNotRun { workflow, .. } => workflow == self.workflow(),
            NoticeKey::ArtifactOfJob { workflow_run, job } if workflow_run == self.workflow_run.id => {
                let maker = self.jobs.iter().find(|own| own.id == job);
                maker.is_some_and(|maker| self.have_reported_since(&[maker], maker.attempt()))
            }
            NoticeKey::Artifact { workflow_run, attempt } if workflow_run == self.workflow_run.id => {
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
        suspects.iter().all(|suspect| again.iter().any(|job| job.name == suspect.name))
            && later_parts.any(|part| again.iter().any(|job| part.job.is_none_or(|id| id == job.id)))
    }
}
