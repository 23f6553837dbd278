//! Takes jobs from the queue and runs them.

use super::Bot;
use super::task::Task;
use crate::github;
use crate::model::text::shorten;
use crate::store::{Job, Queue};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;
use std::time::Duration;

const POLL: Duration = Duration::from_millis(500);

/// Works one queue until the task is dropped. A job that is cut off runs again when its lease ends.
pub async fn work(bot: Arc<Bot>, queue: Queue) {
    let mut wake = bot.wake.subscribe();
    loop {
        wake.mark_unchanged();
        match step(&bot, queue).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!(%queue, error = format!("{error:#}"), "cannot reach the queue"),
        }
        _ = tokio::time::timeout(POLL, wake.changed()).await;
    }
}

/// False when no job is due.
async fn step(bot: &Arc<Bot>, queue: Queue) -> Result<bool> {
    let Some(job) = bot.store.lease(queue).await? else { return Ok(false) };
    // In a task of its own, so that a panic fails the job and not the worker.
    let mut running = tokio::task::JoinSet::new();
    running.spawn(run(bot.clone(), job.clone()));
    let outcome = loop {
        match tokio::time::timeout(Job::LEASE / 3, running.join_next()).await {
            Ok(ended) => break ended.unwrap_or(Ok(Ok(None))).unwrap_or_else(|panic| Err(panic.into())),
            Err(_) => bot.store.renew(&job).await?,
        }
    };
    bot.metrics.count_job(queue, outcome.is_ok());
    match outcome {
        Ok(again) => bot.store.finish(&job, again).await?,
        Err(error) => {
            let message = format!("{error:#}");
            tracing::warn!(task = job.task, failures = job.failures + 1, error = message, "job failed");
            match retry_time(&error, job.failures, Timestamp::now()) {
                Some(until) => bot.store.postpone(&job, until, &message).await?,
                None => {
                    let mut write = bot.store.write_in(job.repo).await?;
                    write.set_notice(job.repo, &shorten(&format!("job {}", job.task), 200), None, &message).await?;
                    write.commit().await?;
                    bot.store.finish(&job, None).await?;
                }
            }
        }
    }
    Ok(true)
}

/// `None` when trying again cannot help.
fn retry_time(error: &anyhow::Error, failures: u32, now: Timestamp) -> Option<Timestamp> {
    let backoff = now + SignedDuration::from_millis(500 << failures.min(11));
    match error.downcast_ref() {
        Some(github::Error::Refused { .. }) => None,
        Some(github::Error::RateLimited(until)) => Some(backoff.max(*until)),
        Some(github::Error::Unavailable(_)) | None => Some(backoff),
    }
}

/// Returns when the task wants to run again, if it does.
async fn run(bot: Arc<Bot>, job: Job) -> Result<Option<Timestamp>> {
    let repo = bot.store.repo(job.repo).await?;
    match serde_json::from_str(&job.task)? {
        Task::Lane(lane) => bot.rejudge_proposals(&repo, lane).await?,
        Task::Issues => bot.review_issues(repo).await?,
        Task::Pr(pr) => return bot.review_pr(&repo, pr).await,
        Task::MergeGroup(commit) => return bot.review_merge_group(&repo, &commit).await,
        Task::Deliver(subject) => return bot.deliver(&repo, &subject).await,
        Task::Obey(order) => bot.obey(&repo, &order).await?,
        Task::Requests => return bot.advance_requests(&repo).await,
        Task::FollowPr(pr) => _ = bot.follow_pr(&repo, pr).await?,
        Task::FollowIssue(number) => bot.follow_issue(&repo, number).await?,
        Task::Ancestry(commit) => bot.follow_ancestry(&repo, &commit).await?,
        Task::Artifacts(run) => bot.fetch_artifacts(&repo, run).await?,
        Task::CatchUp => bot.catch_up(repo).await?,
    }
    Ok(None)
}
