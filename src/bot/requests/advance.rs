//! Goes through the open requests: each lapses, or is taken further as a dispatch or a re-run.

use super::Requests;
use super::progress::refused_by_github;
use crate::bot::sync::follow::Sighting;
use crate::github::Error;
use crate::github::Repository;
use crate::github::actions::WorkflowRun;
use crate::model::{Ask, LapseReason, Progress, Request};
use crate::store::Repo;
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};

/// Actions itself cancels a job that has been queued for this long.
const MAX_WAIT: SignedDuration = SignedDuration::from_hours(24);

impl Requests<'_> {
    /// Takes each open request one step further.
    /// Returns when to look again. A finished workflow run's webhook cuts the wait short.
    pub async fn advance_requests(&self, repo: &Repo) -> Result<Option<Timestamp>> {
        let Some(github) = self.setup.github_for_writing(repo) else { return Ok(None) };
        let mut reruns_by_workflow_run: BTreeMap<u64, Vec<Request>> = BTreeMap::new();
        for mut request in self.store.requests(repo.id, None).await? {
            match request.ask.clone() {
                Ask::Dispatch { commit, branch, .. } => {
                    if let Some(request) = self.unless_lapsed(repo, vec![request], true).await?.pop() {
                        self.advance_dispatch(repo, &github, request, &commit, &branch).await?;
                    }
                }
                Ask::Rerun { job, .. } => match self.workflow_run_of(repo, &github, &mut request, job).await? {
                    Ok(run) => reruns_by_workflow_run.entry(run).or_default().push(request),
                    Err(refusal) => self.ledger.set_progress(repo, &mut [request], refused_by_github(refusal)).await?,
                },
            }
        }
        for (id, requests) in reruns_by_workflow_run {
            let run = if id == 0 { None } else { github.workflow_run(id).await? };
            let requests =
                self.unless_lapsed(repo, requests, run.as_ref().is_none_or(WorkflowRun::is_finished)).await?;
            self.advance_reruns(repo, &github, run.as_ref(), requests).await?;
        }
        let now = self.store.now();
        let wait = |request: &Request| {
            let soonest = SignedDuration::from_secs(match request.progress {
                Progress::Tried => 2,
                Progress::Sent => 300,
                _ => 20,
            });
            now.duration_since(request.created).clamp(soonest, SignedDuration::from_mins(10))
        };
        Ok(self.store.requests(repo.id, None).await?.iter().map(|request| now + wait(request)).min())
    }

    /// The workflow run of a request's job, which is looked up once. It is 0 if GitHub does not know the job.
    async fn workflow_run_of(
        &self,
        repo: &Repo,
        github: &Repository,
        request: &mut Request,
        job: u64,
    ) -> Result<Result<u64, Error>> {
        if request.workflow_run.is_none() {
            request.workflow_run = match github.job(job).await {
                Err(refusal @ Error::Refused { .. }) => return Ok(Err(refusal)),
                job => job?.map(|job| job.run_id),
            };
            let mut write = self.store.write_in(repo.id).await?;
            write.update_request(request).await?;
            write.commit().await?;
        }
        Ok(Ok(request.workflow_run.unwrap_or(0)))
    }

    /// The requests that have not lapsed. If they `can_start` now, GitHub is asked first whether their PRs have moved.
    async fn unless_lapsed(&self, repo: &Repo, requests: Vec<Request>, can_start: bool) -> Result<Vec<Request>> {
        let starting = requests.iter().filter(|request| can_start && request.progress != Progress::Sent);
        for pr in starting.filter_map(|request| request.thread.pr()).collect::<BTreeSet<u64>>() {
            self.follower.follow_pr(repo, pr, Sighting::Other).await?;
        }
        let mut left = Vec::new();
        for request in requests {
            match self.lapse_reason(repo, &request).await? {
                Some(why) => self.ledger.set_progress(repo, &mut [request], Progress::Lapsed(why)).await?,
                None => left.push(request),
            }
        }
        Ok(left)
    }

    /// Why a request is no longer worth waiting for, if it is not.
    async fn lapse_reason(&self, repo: &Repo, request: &Request) -> Result<Option<LapseReason>> {
        // A control run that is under way is evidence for the next push too.
        let is_for_one_push = request.progress == Progress::Waiting || matches!(request.ask, Ask::Rerun { .. });
        if let Some(pr) = request.thread.pr()
            && is_for_one_push
        {
            let stored_pr = self.store.pull(repo.id, pr).await?;
            match stored_pr.heads.last() {
                Some(head) if Some(head) != request.head.as_ref() => return Ok(Some(LapseReason::NewerPush)),
                Some(_) if stored_pr.closed.is_some() => return Ok(Some(LapseReason::PrClosed)),
                _ => {}
            }
        }
        Ok((request.created + MAX_WAIT < self.store.now()).then_some(LapseReason::NoResultInADay))
    }
}
