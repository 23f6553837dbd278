//! Records requests and how far each has come, and shows that where they were asked for.

use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::github::Error;
use crate::github::posts::reply;
use crate::judge::decide::requests::{Admission, admit};
use crate::model::{
    Lane, NoticeKey, Post, PostKey, PostKind, Progress, RefusalReason, Request, RequestKey, Run, Thread,
};
use crate::store::Store;
use crate::store::{Repo, Write};
use anyhow::Result;
use std::collections::BTreeSet;

/// The progress of a request that GitHub has refused.
pub(super) fn refused_by_github(refusal: Error) -> Progress {
    Progress::Refused(RefusalReason::GitHub(refusal.to_string()))
}

pub struct RequestLedger<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub outbox: Outbox<'a>,
}

impl RequestLedger<'_> {
    /// Stores those of one thread's requests that are new and within its budget. Returns what was granted.
    pub async fn admit_requests(&self, write: &mut Write, repo: &Repo, requests: Vec<Request>) -> Result<Admission> {
        let mut new = Vec::new();
        for request in requests {
            if !write.has_request(repo.id, &request.key).await? {
                new.push(request);
            }
        }
        let Some(thread) = new.first().map(|request| request.thread) else { return Ok(Admission::default()) };
        let earlier = write.requests(repo.id, Some(thread)).await?;
        let admission = admit(new, &earlier, &repo.policy, self.store.now());
        for request in &admission.granted {
            write.add_request(repo.id, request).await?;
            Task::Requests.enqueue(write, repo.id).await?;
            self.show_progress(write, repo, request).await?;
        }
        Ok(admission)
    }

    /// Marks as answered the open requests that an uploaded run serves.
    pub async fn answer_requests(
        &self,
        write: &mut Write,
        repo: &Repo,
        lane: &Lane,
        upload: &Run,
        job: Option<u64>,
    ) -> Result<()> {
        let open = write.requests(repo.id, None).await?;
        for request in open.into_iter().filter(|request| request.is_answered_by(lane, upload, job)) {
            let request = Request { progress: Progress::Answered, workflow_run: upload.workflow_run, ..request };
            write.update_request(&request).await?;
            self.show_progress(write, repo, &request).await?;
        }
        Ok(())
    }

    /// Shows how a request stands, where it was asked for.
    async fn show_progress(&self, write: &mut Write, repo: &Repo, request: &Request) -> Result<()> {
        match (request.thread, request.comment, &request.progress) {
            (Thread::Pr(pr), ..) => Task::Pr(pr).enqueue(write, repo.id).await,
            (Thread::Issue(issue), Some(comment), _) => {
                let in_thread = write.requests(repo.id, Some(request.thread)).await?;
                let of_comment = Vec::from_iter(in_thread.iter().filter(|other| other.comment == request.comment));
                let body = reply::progress(&of_comment);
                let post = Post {
                    issue: Some(issue),
                    ..Post::new(PostKind::Comment, "Runs that were asked for".to_owned(), body)
                };
                self.outbox.queue_post(write, repo, PostKey::Progress { comment }, &post).await
            }
            (_, _, Progress::Refused(_)) => {
                write.set_notice(repo.id, &NoticeKey::Request(request.id), None, &request.to_string()).await
            }
            _ => Ok(()),
        }
    }

    /// Stores and shows new progress, and reacts to the comments that asked.
    pub(super) async fn set_progress(&self, repo: &Repo, requests: &mut [Request], progress: Progress) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        for request in requests.iter_mut() {
            if request.progress == Progress::Waiting && matches!(progress, Progress::Lapsed(_)) {
                // It cost nothing, so the same cause may ask again.
                request.key = RequestKey::Released(request.id);
            }
            request.progress = progress.clone();
            write.update_request(request).await?;
            self.show_progress(&mut write, repo, request).await?;
        }
        self.outbox.commit(write).await?;
        let reaction = match progress {
            Progress::Sent => "rocket",
            Progress::Refused(_) => "confused",
            _ => return Ok(()),
        };
        for comment in requests.iter().filter_map(|request| request.comment).collect::<BTreeSet<u64>>() {
            if let Some(github) = self.setup.github_for_writing(repo) {
                github.react(comment, reaction).await?;
            }
        }
        Ok(())
    }

    /// Makes the `call` that starts the runs, and stores GitHub's answer, which may name a new workflow run.
    /// The try is recorded first, so that after a lost reply the next job looks before it asks again.
    pub(super) async fn send_request(
        &self,
        repo: &Repo,
        requests: &mut [Request],
        call: impl Future<Output = Result<Option<u64>, Error>>,
    ) -> Result<()> {
        self.set_progress(repo, requests, Progress::Tried).await?;
        let progress = match call.await {
            Ok(started) => {
                requests.iter_mut().for_each(|request| request.workflow_run = started.or(request.workflow_run));
                Progress::Sent
            }
            Err(Error::Refused { status: 403, message })
                if message.contains("running") || message.contains("in progress") =>
            {
                Progress::Waiting
            }
            Err(refusal @ Error::Refused { .. }) => refused_by_github(refusal),
            Err(error) => return Err(error.into()),
        };
        self.set_progress(repo, requests, progress).await
    }
}
