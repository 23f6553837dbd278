//! Starts the runs that have been asked for, each once, and follows them to their end.

use super::Bot;
use super::task::Task;
use crate::github::actions::{Job, plan_rerun};
use crate::github::posts::reply;
use crate::github::{Error, Repository};
use crate::judge::requests::{Admission, admit};
use crate::model::{Ask, Lane, Post, PostKind, Progress, Request, Run, Sha};
use crate::store::{Repo, Write};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, BTreeSet};

/// Actions itself cancels a job that has been queued for this long.
const PATIENCE: SignedDuration = SignedDuration::from_hours(24);

fn refused(why: impl ToString) -> Progress {
    Progress::Refused(why.to_string().trim_end_matches('.').to_owned())
}

fn no_result() -> Progress {
    Progress::Lapsed("its workflow run ended with no result".to_owned())
}

impl Bot {
    /// Stores those of one thread's wishes that are new and within its budget.
    pub(super) async fn ask_for(&self, write: &mut Write, repo: &Repo, wishes: Vec<Request>) -> Result<Admission> {
        let mut new = Vec::new();
        for wish in wishes {
            new.extend((!write.has_request(repo.id, &wish.reason).await?).then_some(wish));
        }
        let Some(thread) = new.first().map(|wish| wish.thread) else { return Ok(Admission::default()) };
        let admission = admit(new, &write.requests(repo.id, Some(thread)).await?, &repo.policy, Timestamp::now());
        for request in &admission.granted {
            write.add_request(repo.id, request).await?;
            Task::Requests.enqueue(write, repo.id).await?;
            self.report(write, repo, request).await?;
        }
        Ok(admission)
    }

    pub(super) async fn answer_requests(
        &self,
        write: &mut Write,
        repo: &Repo,
        lane: &Lane,
        upload: &Run,
        job: Option<u64>,
    ) -> Result<()> {
        for request in
            write.requests(repo.id, None).await?.into_iter().filter(|request| request.is_answered_by(lane, upload, job))
        {
            let request = Request { progress: Progress::Answered, workflow_run: upload.workflow_run, ..request };
            write.update_request(&request).await?;
            self.report(write, repo, &request).await?;
        }
        Ok(())
    }

    /// Shows how a request stands, where it was asked for.
    async fn report(&self, write: &mut Write, repo: &Repo, request: &Request) -> Result<()> {
        match (&request.head, request.comment, &request.progress) {
            (Some(_), ..) => Task::Pr(request.thread).enqueue(write, repo.id).await,
            (None, Some(comment), _) => {
                let all = write.requests(repo.id, Some(request.thread)).await?;
                let body =
                    reply::progress(&Vec::from_iter(all.iter().filter(|other| other.comment == request.comment)));
                let post = Post {
                    issue: Some(request.thread),
                    ..Post::new(PostKind::Comment, "Runs that were asked for".to_owned(), body)
                };
                self.want(write, repo, format!("runs for comment {comment}"), &post).await
            }
            (None, None, Progress::Refused(_)) => {
                write.set_notice(repo.id, &format!("request {}", request.id), None, &request.to_string()).await
            }
            (None, None, _) => Ok(()),
        }
    }

    async fn mark(&self, repo: &Repo, requests: &mut [Request], progress: Progress) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        for request in requests.iter_mut() {
            if request.progress == Progress::Waiting && matches!(progress, Progress::Lapsed(_)) {
                // It cost nothing, so the same reason may ask again.
                request.reason = format!("lapsed {}", request.id);
            }
            request.progress = progress.clone();
            write.update_request(request).await?;
            self.report(&mut write, repo, request).await?;
        }
        self.commit(write).await?;
        let reaction = match progress {
            Progress::Sent => "rocket",
            Progress::Refused(_) => "confused",
            _ => return Ok(()),
        };
        for comment in requests.iter().filter_map(|request| request.comment).collect::<BTreeSet<u64>>() {
            if let Some(github) = self.acting_on(repo) {
                github.react(comment, reaction).await?;
            }
        }
        Ok(())
    }

    /// Returns when to look again. A finished workflow run's webhook cuts the wait short.
    pub(super) async fn advance_requests(&self, repo: &Repo) -> Result<Option<Timestamp>> {
        let Some(github) = self.acting_on(repo) else { return Ok(None) };
        let open = self.store.requests(repo.id, None).await?;
        let unsent = open.iter().filter(|request| request.head.is_some() && request.progress != Progress::Sent);
        for pr in unsent.map(|request| request.thread).collect::<BTreeSet<u64>>() {
            self.follow_pr(repo, pr).await?;
        }
        let mut by_run: BTreeMap<u64, Vec<(Request, Job)>> = BTreeMap::new();
        for request in open {
            if let Some(why) = self.lapse(repo, &request).await? {
                self.mark(repo, &mut [request], Progress::Lapsed(why.to_owned())).await?;
                continue;
            }
            match request.ask.clone() {
                Ask::Dispatch { commit, branch, .. } => {
                    self.advance_dispatch(repo, &github, request, &commit, &branch).await?
                }
                Ask::Rerun { job: id, .. } => match github.job(id).await {
                    Err(refusal @ Error::Refused { .. }) => self.mark(repo, &mut [request], refused(refusal)).await?,
                    // If GitHub does not know the job, asking for it gives the reason.
                    job => {
                        let job = job?.unwrap_or(Job { id, ..Job::default() });
                        by_run.entry(job.run_id).or_default().push((request, job));
                    }
                },
            }
        }
        for (run, requests) in by_run {
            self.advance_reruns(repo, &github, run, requests).await?;
        }
        let now = Timestamp::now();
        let wait = |request: &Request| {
            let soonest = SignedDuration::from_secs(if request.progress == Progress::Sent { 300 } else { 2 });
            (now.duration_since(request.created) / 2).clamp(soonest, SignedDuration::from_secs(300))
        };
        Ok(self.store.requests(repo.id, None).await?.iter().map(|request| now + wait(request)).min())
    }

    async fn lapse(&self, repo: &Repo, request: &Request) -> Result<Option<&'static str>> {
        let known = self.store.pull(repo.id, request.thread).await?;
        // A control run that is under way is evidence for the next push too.
        let bound = request.head.is_some()
            && (request.progress == Progress::Waiting || matches!(request.ask, Ask::Rerun { .. }));
        Ok(match known.heads.last() {
            Some(head) if bound && Some(head) != request.head.as_ref() => Some("the PR has a newer push"),
            Some(_) if bound && known.closed.is_some() => Some("the PR was closed"),
            _ => (request.created + PATIENCE < Timestamp::now()).then_some("no result came within a day"),
        })
    }

    /// Records the try first, so that after a lost reply the next round looks before it asks again.
    async fn start(
        &self,
        repo: &Repo,
        requests: &mut [Request],
        call: impl Future<Output = Result<(), Error>>,
    ) -> Result<()> {
        self.mark(repo, requests, Progress::Tried).await?;
        let progress = match call.await {
            Ok(()) => Progress::Sent,
            Err(Error::Refused { status: 403, message })
                if message.contains("running") || message.contains("in progress") =>
            {
                Progress::Waiting
            }
            Err(refusal @ Error::Refused { .. }) => refused(refusal),
            Err(error) => return Err(error.into()),
        };
        self.mark(repo, requests, progress).await
    }

    async fn advance_dispatch(
        &self,
        repo: &Repo,
        github: &Repository,
        request: Request,
        commit: &Sha,
        branch: &str,
    ) -> Result<()> {
        let (id, lane, requests) = (request.id, request.lane.clone(), &mut [request]);
        if requests[0].progress != Progress::Waiting {
            // The workflow's `run-name` has the request's id.
            let runs =
                github.workflow_runs("workflow_dispatch", requests[0].created - SignedDuration::from_mins(5)).await?;
            match (
                runs.iter().find(|run| run.display_title.split_whitespace().any(|word| word == id.to_string())),
                &requests[0].progress,
            ) {
                (Some(run), _) if run.is_finished() => return self.mark(repo, requests, no_result()).await,
                (_, Progress::Sent) => return Ok(()),
                (Some(_), _) => return self.mark(repo, requests, Progress::Sent).await,
                (None, _) => {}
            }
        }
        let Some(workflow) = &repo.policy.control_workflow else {
            return self.mark(repo, requests, refused("no control_workflow is set")).await;
        };
        if !self.is_known_on_trunk(repo, &lane).await? {
            return self.mark(repo, requests, refused("trunk has never run this lane")).await;
        }
        match github.is_on_branch(commit, branch).await {
            Ok(true) if repo.tracks(branch) => {
                self.start(repo, requests, github.dispatch(workflow, branch, commit, &lane, id)).await
            }
            Ok(_) => self.mark(repo, requests, refused("the commit is not on trunk")).await,
            Err(refusal @ Error::Refused { .. }) => self.mark(repo, requests, refused(refusal)).await,
            Err(error) => Err(error.into()),
        }
    }

    /// A PR's upload can make up any lane's name.
    async fn is_known_on_trunk(&self, repo: &Repo, lane: &Lane) -> Result<bool> {
        let Some(stored) = self.store.lanes(repo.id).await?.into_iter().find(|stored| stored.lane == *lane) else {
            return Ok(false);
        };
        let history = self.history(repo, stored.id).await?;
        Ok(history.runs.iter().any(|stored| stored.run.role.branch().is_some_and(|branch| repo.tracks(branch))))
    }

    async fn advance_reruns(
        &self,
        repo: &Repo,
        github: &Repository,
        id: u64,
        requests: Vec<(Request, Job)>,
    ) -> Result<()> {
        let run = if id == 0 { None } else { github.workflow_run(id).await? };
        let finished = run.as_ref().is_none_or(|run| run.is_finished());
        if finished && run.is_some() {
            // A re-run can remove the artifacts of the attempt before.
            self.fetch_artifacts(repo, id).await?;
        }
        let attempt = run.as_ref().map(|run| run.attempt());
        let (mut unsent, mut jobs) = (Vec::new(), Vec::new());
        for (request, job) in requests {
            let began = request.attempt_before.is_some() && attempt > request.attempt_before;
            let foreign = matches!((&run, &request.ask), (Some(run), Ask::Rerun { commit, .. }) if run.event != "pull_request" && run.head_sha.as_ref().is_some_and(|head| head != commit));
            match request.progress {
                _ if foreign => {
                    self.mark(repo, &mut [request], refused("the job that the upload named is of another commit"))
                        .await?
                }
                Progress::Tried | Progress::Sent if began && finished => {
                    self.mark(repo, &mut [request], no_result()).await?
                }
                Progress::Tried if began => self.mark(repo, &mut [request], Progress::Sent).await?,
                Progress::Sent => {}
                _ => {
                    unsent.push(Request {
                        workflow_run: run.as_ref().map(|run| run.id),
                        attempt_before: attempt,
                        ..request
                    });
                    jobs.push(job);
                }
            }
        }
        if !finished || jobs.is_empty() {
            return Ok(());
        }
        let latest = if run.is_some() { github.jobs(id, "latest").await? } else { Vec::new() };
        let Some((call, served)) = plan_rerun(&jobs, &latest) else { return Ok(()) };
        unsent.retain(|request| matches!(request.ask, Ask::Rerun { job, .. } if served.contains(&job)));
        self.start(repo, &mut unsent, github.rerun(&call)).await
    }
}
