//! Serves requests by running jobs of a workflow run again.

use super::Requests;
use crate::github::Repository;
use crate::github::actions::{Job, WorkflowRun, plan_rerun, possible_dependants};
use crate::model::text::shorten;
use crate::model::{Ask, LapseReason, Progress, RefusalReason, Request};
use crate::store::KnownPull;
use crate::store::Repo;
use anyhow::Result;

/// What to do next about a request for a re-run.
enum Step {
    Record(Progress),
    Wait,
    Send,
}

/// `run` is the workflow run of the request's job, if GitHub knows it.
fn next_step(request: &Request, run: Option<&WorkflowRun>) -> Step {
    let attempt = run.map(WorkflowRun::attempt);
    let rerun_began = request.attempt_before.is_some() && attempt > request.attempt_before;
    let is_finished = run.is_none_or(WorkflowRun::is_finished);
    match request.progress {
        Progress::Tried | Progress::Sent if rerun_began && is_finished => {
            Step::Record(Progress::Lapsed(LapseReason::EndedWithNoResult))
        }
        Progress::Tried if rerun_began => Step::Record(Progress::Sent),
        Progress::Sent => Step::Wait,
        _ => Step::Send,
    }
}

/// Whether a workflow run is the thread's own. A PR's upload can name any job, such as a push's `deploy`.
fn belongs(run: &WorkflowRun, request: &Request, pull: Option<&KnownPull>, repo: &Repo) -> bool {
    let Ask::Rerun { commit, .. } = &request.ask else { return false };
    let is_of_trunk = run.event != "pull_request" && run.head_branch.as_ref().is_none_or(|branch| repo.tracks(branch));
    let is_of_pull = |pull: &KnownPull| {
        let is_from_its_repo =
            pull.head_repo.is_none() || pull.head_repo == run.head_repository.as_ref().map(|repo| repo.id);
        pull.heads.last() == Some(commit)
            && is_from_its_repo
            && matches!(run.event.as_str(), "pull_request" | "push")
            && !is_of_trunk
    };
    run.head_sha.as_ref() == Some(commit) && pull.is_none_or(is_of_pull)
}

impl Requests<'_> {
    /// Follows the re-runs of one workflow run's jobs, and starts another once it has finished.
    /// `run` is `None` for jobs that GitHub does not know: asking for one gives the reason.
    pub(super) async fn advance_reruns(
        &self,
        repo: &Repo,
        github: &Repository,
        run: Option<&WorkflowRun>,
        requests: Vec<Request>,
    ) -> Result<()> {
        if let Some(run) = run.filter(|run| run.is_finished() && !requests.is_empty()) {
            // A re-run can remove the artifacts of the attempt before.
            self.artifacts.fetch_artifacts(repo, run.id).await?;
        }
        let mut unsent = Vec::new();
        for request in requests {
            let pull = match request.thread.pr() {
                Some(pr) => Some(self.store.pull(repo.id, pr).await?),
                None => None,
            };
            let step = match run {
                Some(run) if !belongs(run, &request, pull.as_ref(), repo) => {
                    Step::Record(Progress::Refused(RefusalReason::JobOfAnotherCommit))
                }
                _ => next_step(&request, run),
            };
            match step {
                Step::Record(progress) => self.ledger.set_progress(repo, &mut [request], progress).await?,
                Step::Wait => {}
                Step::Send => unsent.push(Request { attempt_before: run.map(WorkflowRun::attempt), ..request }),
            }
        }
        if run.is_some_and(|run| !run.is_finished()) || unsent.is_empty() {
            return Ok(());
        }
        let all_jobs = match run {
            Some(run) => github.jobs(run.id).await?,
            None => Vec::new(),
        };
        let job_of = |request: &Request| {
            let Ask::Rerun { job: id, .. } = request.ask else { return None };
            Some(all_jobs.iter().find(|job| job.id == id).cloned().unwrap_or(Job { id, ..Job::default() }))
        };
        let mut allowed = Vec::new();
        for request in unsent {
            let dependant = match job_of(&request).zip(run) {
                Some((job, run)) if !request.is_by_person() => {
                    self.unwanted_dependant(repo, &request, &job, &all_jobs, run).await?
                }
                _ => None,
            };
            match dependant {
                Some(name) => {
                    self.ledger
                        .set_progress(repo, &mut [request], Progress::Refused(RefusalReason::DependantJob(name)))
                        .await?
                }
                None => allowed.push(request),
            }
        }
        let jobs = Vec::from_iter(allowed.iter().filter_map(job_of));
        let latest_jobs =
            Vec::from_iter(all_jobs.iter().filter(|job| job.run_attempt == run.map(WorkflowRun::attempt)).cloned());
        let Some((call, served_jobs)) = plan_rerun(&jobs, &latest_jobs) else { return Ok(()) };
        allowed.retain(|request| matches!(request.ask, Ask::Rerun { job, .. } if served_jobs.contains(&job)));
        self.ledger.send_request(repo, &mut allowed, async { github.rerun(&call).await.map(|()| None) }).await
    }

    /// The name of a job, such as a deploy, that a re-run of `job` may start although the policy does not allow it.
    async fn unwanted_dependant(
        &self,
        repo: &Repo,
        request: &Request,
        job: &Job,
        jobs: &[Job],
        run: &WorkflowRun,
    ) -> Result<Option<String>> {
        let runs = match request.thread.pr() {
            Some(pr) => self.store.pr_runs(repo.id, pr).await?,
            None => Vec::new(),
        };
        let reported = Vec::from_iter(runs.iter().flat_map(|stored| stored.run.jobs()));
        let is_allowed =
            |job: &&Job| [&job.name, &job.family()].into_iter().any(|name| repo.policy.may_rerun_with_retest(name));
        let unwanted =
            possible_dependants(job, jobs, run.attempt(), &reported).into_iter().find(|job| !is_allowed(job));
        Ok(unwanted.map(|job| shorten(&job.name, 100)))
    }
}
