//! Takes jobs from the queue and runs them.

use super::task::Task;
use crate::bot::parts::Bot;
use crate::bot::sync::follow::Sighting;
use crate::github;
use crate::model::NoticeKey;
use crate::model::text::shorten;
use crate::store::{IssuesChanged, Job, Queue, Trigger};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;
use std::time::Duration;
use tracing::{Instrument, Span, field};

const POLL: Duration = Duration::from_millis(500);

/// Works one queue until the task is dropped. A job that is cut off runs again when its lease ends.
pub async fn work(bot: Arc<Bot>, queue: Queue) {
    let mut wake = bot.wake.subscribe();
    loop {
        wake.mark_unchanged();
        match run_next_job(&bot, queue).await {
            Ok(true) => continue,
            Ok(false) => {}
            Err(error) => tracing::warn!(%queue, error = bot.store.explain(&error), "cannot reach the queue"),
        }
        _ = tokio::time::timeout(POLL, wake.changed()).await;
    }
}

/// Runs every job that is due, and those that follow from them.
pub async fn work_off(bot: &Arc<Bot>) -> Result<()> {
    while run_next_job(bot, Queue::Judging).await? || run_next_job(bot, Queue::GitHub).await? {}
    Ok(())
}

/// Catches up at once, and then every ten minutes, until the task is dropped.
pub async fn keep_up(bot: Arc<Bot>) {
    let Some(github) = &bot.setup.github else { return };
    let (mut failures, mut is_starting) = (0, true);
    loop {
        failures = match bot.catch_up().catch_up_all(github, is_starting).await {
            Ok(()) => {
                is_starting = false;
                0
            }
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot catch up with GitHub");
                failures + 1
            }
        };
        let is_retrying = (1..10).contains(&failures);
        let seconds = if is_retrying { 1 << (failures - 1) } else { 600 };
        tokio::time::sleep(Duration::from_secs(seconds)).await;
    }
}

/// Leases and runs one job. Returns false when none is due.
pub async fn run_next_job(bot: &Arc<Bot>, queue: Queue) -> Result<bool> {
    let job = {
        let mut last_jobs = bot.last_jobs.lock().await;
        let last = last_jobs.entry(queue).or_default();
        // Or a database that was down would pass for a job that kills the process.
        if let Some(job) = &last.unrecorded {
            bot.store.mark_survived(job).await?;
            last.unrecorded = None;
        }
        let Some(job) = bot.store.lease(queue, last.repo).await? else { return Ok(false) };
        last.repo = job.repo;
        job
    };
    let (run, attempt) = job.trigger.map(|trigger| (trigger.run.0, trigger.attempt)).unzip();
    let span = tracing::info_span!("job", repo = field::Empty, run, attempt, task = %shorten(&job.task, 200));
    let recorded = run_leased(bot, queue, &job).instrument(span).await;
    if recorded.is_err() {
        bot.last_jobs.lock().await.entry(queue).or_default().unrecorded = Some(job);
    }
    recorded.map(|()| true)
}

/// Runs a job while renewing its lease, and records how it ended.
async fn run_leased(bot: &Arc<Bot>, queue: Queue, job: &Job) -> Result<()> {
    if job.unfinished_tries >= Job::MOST_UNFINISHED_TRIES {
        return bot.containment().set_aside(job).await;
    }
    // In a task of its own, so that a panic fails the job and not the worker.
    let mut running = tokio::task::JoinSet::new();
    running.spawn(Trigger::scope(job.trigger, run(bot.clone(), job.clone())).in_current_span());
    let outcome = loop {
        match tokio::time::timeout(Job::LEASE / 3, running.join_next()).await {
            Ok(ended) => break ended.unwrap_or(Ok(Ok(None))).unwrap_or_else(|panic| Err(panic.into())),
            // Any job may run twice, so it goes on without its lease.
            Err(_) => {
                if let Err(error) = bot.store.renew(job).await {
                    tracing::warn!(error = bot.store.explain(&error), "cannot renew the lease");
                }
            }
        }
    };
    // To lose a race is no failure: the job starts again, from what the winner wrote.
    let outcome = outcome.or_else(|error| error.downcast::<IssuesChanged>().map(|_| Some(bot.store.now())));
    bot.metrics.count_job(queue, outcome.is_ok());
    match outcome {
        Ok(run_again_at) => {
            tracing::debug!("job done");
            bot.store.finish(job, run_again_at).await?
        }
        Err(error) if bot.containment().contain_damage(&error).await => {
            bot.store.finish(job, Some(bot.store.now())).await?
        }
        Err(error) => {
            let message = bot.store.explain(&error);
            tracing::warn!(failures = job.failures + 1, error = message, "job failed");
            match retry_time(&error, job.failures, bot.store.now()) {
                Some(until) => bot.store.postpone(job, until, &message).await?,
                None => {
                    let mut write = bot.store.write_in(job.repo).await?;
                    write.set_notice(job.repo, &NoticeKey::Job(shorten(&job.task, 200)), None, &message).await?;
                    write.commit().await?;
                    bot.store.finish(job, None).await?;
                }
            }
        }
    }
    Ok(())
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
    // One that was running when the process died runs alone, so that no other is set aside for it.
    let _alone = if job.unfinished_tries > 0 { Some(bot.running.write().await) } else { None };
    let _beside_others = if job.unfinished_tries == 0 { Some(bot.running.read().await) } else { None };
    let repo = bot.store.repo(job.repo).await?;
    Span::current().record("repo", field::display(&repo.name));
    match serde_json::from_str(&job.task)? {
        Task::Lane(lane) => bot.rejudging().rejudge_proposals(&repo, lane).await?,
        Task::TrunkRun(run) => bot.rejudging().rejudge_affected(&repo, run).await?,
        Task::Peers(lane) => bot.rejudging().rejudge_peers(&repo, lane).await?,
        Task::Issues => bot.issues().review_issues(repo).await?,
        Task::Pr(pr) => return bot.pull_reviews().review_pr(&repo, pr).await,
        Task::MergeGroup(commit) => return bot.pull_reviews().review_merge_group(&repo, &commit).await,
        Task::Deliver(key) => return bot.delivery().deliver(&repo, &key).await,
        Task::Research(issue) => bot.research().research(&repo, issue).await?,
        Task::TellCulprit(issue) => return bot.research().tell_culprit(&repo, issue).await,
        Task::Order(order) => bot.commands().carry_out(&repo, &order).await?,
        Task::Requests => return bot.requests().advance_requests(&repo).await,
        Task::FollowPr(pr) => _ = bot.follower().follow_pr(&repo, pr, Sighting::Push).await?,
        Task::LookAtPr(pr) => _ = bot.follower().follow_pr(&repo, pr, Sighting::Other).await?,
        Task::FollowIssue(number) => bot.follower().follow_issue(&repo, number).await?,
        Task::Ancestry(commit) => bot.follower().follow_ancestry(&repo, &commit).await?,
        Task::Artifacts(run) => return bot.artifacts().fetch_artifacts(&repo, run).await,
        Task::DeadJobs(run) => return bot.dead_jobs().find_dead_jobs(&repo, run).await,
        Task::FindJob { run, shard, started } => bot.job_ids().find_job(&repo, run, shard, started).await?,
        Task::Workflows(commit) => bot.workflow_runs().follow_workflows(&repo, &commit).await?,
        Task::Describe => _ = bot.installations().follow_repo(repo).await?,
        Task::CatchUp => bot.catch_up().catch_up(repo).await?,
    }
    Ok(None)
}
