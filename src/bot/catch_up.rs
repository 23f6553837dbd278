//! Makes up for webhooks that never came. GitHub does not send one twice by itself.

use super::Bot;
use super::task::Task;
use crate::github::app::undelivered;
use crate::github::{Error, GitHub, Repository};
use crate::model::{PostKind, PostState};
use crate::store::{Repo, RepoChanges};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::sync::Arc;
use std::time::Duration;

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// Catches up at once, and then every ten minutes, until the task is dropped.
pub async fn keep_up(bot: Arc<Bot>) {
    let Some(github) = &bot.setup.github else { return };
    let mut failures = 0;
    loop {
        failures = match bot.round(github).await {
            Ok(()) => 0,
            Err(error) => {
                tracing::warn!(error = format!("{error:#}"), "cannot catch up with GitHub");
                failures + 1
            }
        };
        tokio::time::sleep(Duration::from_secs(if (1..10).contains(&failures) { 1 << (failures - 1) } else { 600 }))
            .await;
    }
}

/// A token that may not do one thing can still do the others.
fn unless_refused<T: Default>(outcome: Result<T, Error>) -> Result<T, Error> {
    match outcome {
        Err(refusal @ Error::Refused { .. }) => {
            tracing::warn!(%refusal, "cannot catch up on all that happened");
            Ok(T::default())
        }
        outcome => outcome,
    }
}

impl Bot {
    async fn round(&self, github: &GitHub) -> Result<()> {
        for repo in self.store.repos().await? {
            self.enqueue(repo.id, vec![Task::CatchUp]).await?;
        }
        if github.app_id.is_some() {
            self.follow_installations(github).await?;
            // All else is found by asking, but a press of a button leaves no trace but its webhook.
            let deliveries = unless_refused(github.deliveries(Timestamp::now() - DAY).await)?;
            for delivery in undelivered(&deliveries)
                .into_iter()
                .filter(|it| it.event.starts_with("check_") || it.event == "merge_group")
                .take(50)
            {
                unless_refused(github.redeliver(delivery.id).await)?;
            }
        }
        Ok(())
    }

    pub(super) async fn catch_up(&self, mut repo: Repo) -> Result<()> {
        let Some(github) = self.on_github(&repo) else { return Ok(()) };
        let now = Timestamp::now();
        let named = unless_refused(github.describe().await.map(Some))?;
        let is_it = |id: u64, name: &str| repo.github_id.map_or(name == repo.name.key(), |known| known == id);
        if let Some(named) = named.filter(|named| is_it(named.id, &named.full_name.key())) {
            repo = self.store.repo(self.register(Some(&repo), &named, None).await?).await?;
        }
        let mut tasks = self.overdue_posts(&repo, now).await?;
        // With room for two clocks that differ.
        if let Some(since) = repo.caught_up.map(|time| time - SignedDuration::from_mins(2)) {
            tasks.extend(self.missed(&repo, &github, since.max(now - 7 * DAY), now).await?);
        }
        tasks.push(Task::Requests);
        self.enqueue(repo.id, tasks).await?;
        self.store.change_repo(repo.id, &RepoChanges { caught_up: Some(now), ..RepoChanges::default() }).await
    }

    /// Those computed in shadow mode or with no credentials, and refused ones, whose cause may be mended.
    async fn overdue_posts(&self, repo: &Repo, now: Timestamp) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for (post, changed) in self.store.unsent_posts(repo.id).await? {
            let open_issue = post.wanted.kind == PostKind::Issue && post.wanted.state == PostState::Open;
            let closed_pr = self.store.pull(repo.id, post.wanted.pr.unwrap_or(0)).await?.closed.is_some();
            let rested = post.refusal.is_none() || post.answered.is_none_or(|answered| answered + DAY / 4 < now);
            tasks.extend(
                (rested && !closed_pr && (open_issue || changed + 7 * DAY > now))
                    .then_some(Task::Deliver(post.subject)),
            );
        }
        Ok(tasks)
    }

    async fn missed(&self, repo: &Repo, github: &Repository, since: Timestamp, now: Timestamp) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for thread in unless_refused(github.active_threads(since).await)? {
            match thread.pull_request {
                Some(_) => tasks.push(Task::FollowPr(thread.number)),
                None if self.store.post_of_issue(repo.id, thread.number).await?.is_some() => {
                    tasks.push(Task::FollowIssue(thread.number))
                }
                None => continue,
            }
            // Nobody still waits for a command that is older than a day.
            for comment in unless_refused(github.new_comments(thread.number, since.max(now - DAY)).await)? {
                self.receive_comment(repo, &thread, comment).await?;
            }
        }
        // Runs are listed by when they began, which can be a day before they ended.
        let runs = unless_refused(github.workflow_runs("pull_request", since - DAY).await)?;
        let ended = runs.iter().filter(|run| run.is_finished() && run.updated_at.is_none_or(|ended| ended >= since));
        tasks.extend(ended.map(|run| Task::Artifacts(run.id)));
        Ok(tasks)
    }
}
