//! Makes up for webhooks that never came. GitHub does not send one twice by itself.

use super::follow::unless_refused;
use super::installations::Installations;
use super::lost_issues::note_lost_issues;
use super::webhook::Webhooks;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::setup::Setup;
use crate::bot::uploads::workflow_runs::WorkflowRuns;
use crate::bot::uploads::workflow_runs::ending;
use crate::github::app::undelivered;
use crate::github::{GitHub, Repository};
use crate::model::{EventKey, PostKind, PostState};
use crate::store::Store;
use crate::store::{Repo, RepoChanges};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};

const DAY: SignedDuration = SignedDuration::from_hours(24);

/// A repository that has had a run today is looked at each time. The longer it is idle, the more seldom.
fn is_due(caught_up: Option<Timestamp>, last_upload: Option<Timestamp>, now: Timestamp) -> bool {
    let idle = last_upload.map_or(SignedDuration::MAX, |upload| now.duration_since(upload));
    idle < DAY || caught_up.is_none_or(|caught_up| now.duration_since(caught_up) >= (idle / 24).min(DAY / 2))
}

pub struct CatchUp<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub installations: Installations<'a>,
    pub outbox: Outbox<'a>,
    pub webhooks: Webhooks<'a>,
    pub workflow_runs: WorkflowRuns<'a>,
}

impl CatchUp<'_> {
    /// Queues a catch-up for each repository that is due. An App also follows its installations and lost webhooks.
    pub async fn catch_up_all(&self, github: &GitHub, is_starting: bool) -> Result<()> {
        for repo in self.store.repos().await? {
            if is_starting || is_due(repo.caught_up, self.store.last_upload(repo.id).await?, self.store.now()) {
                self.outbox.enqueue(repo.id, vec![Task::CatchUp]).await?;
            }
        }
        if github.app_id.is_some() {
            self.installations.follow_installations(github).await?;
            // All else is found by asking, but a press of a button leaves no trace but its webhook.
            let deliveries = unless_refused(github.deliveries(self.store.now() - DAY).await)?;
            let lost = undelivered(&deliveries)
                .into_iter()
                .filter(|delivery| delivery.event.starts_with("check_") || delivery.event == "merge_group");
            for delivery in lost.take(50) {
                unless_refused(github.redeliver(delivery.id).await)?;
            }
        }
        Ok(())
    }

    /// Queues the work that webhooks since the last catch-up would have, and the posts that are overdue.
    pub async fn catch_up(&self, repo: Repo) -> Result<()> {
        let Some(github) = self.setup.github_for_reading(&repo) else { return Ok(()) };
        let now = self.store.now();
        // An App is told of each repository with its installation, and may be on hundreds that never upload.
        if repo.installation.is_some()
            && repo.facts.as_ref().is_some_and(|facts| facts.default_branch.is_some())
            && self.store.last_upload(repo.id).await?.is_none()
        {
            return self
                .store
                .change_repo(repo.id, &RepoChanges { caught_up: Some(now), ..RepoChanges::default() })
                .await;
        }
        let repo = self.installations.follow_repo(repo).await?;
        let restored = self.store.event_time(repo.id, &EventKey::Restored).await?;
        if restored > repo.caught_up {
            note_lost_issues(self.store, &repo, &github).await?;
        }
        let mut tasks = self.overdue_posts(&repo, now).await?;
        // With room for two clocks that differ.
        if let Some(since) = repo.caught_up.map(|time| time - SignedDuration::from_mins(2)) {
            // Nobody still waits for a command that is older than a day. One from before a restore may have been obeyed.
            let commands_since = since.max(now - DAY).max(restored.unwrap_or(since));
            tasks.extend(self.missed_tasks(&repo, &github, since.max(now - 7 * DAY), commands_since).await?);
        }
        tasks.push(Task::Requests);
        self.outbox.enqueue(repo.id, tasks).await?;
        self.store.change_repo(repo.id, &RepoChanges { caught_up: Some(now), ..RepoChanges::default() }).await
    }

    /// Deliveries of unsent posts: those computed in shadow mode or with no credentials, and refused
    /// ones, whose cause may be mended.
    async fn overdue_posts(&self, repo: &Repo, now: Timestamp) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for (post, changed) in self.store.unsent_posts(repo.id).await? {
            let open_issue = post.wanted.kind == PostKind::Issue && post.wanted.state == PostState::Open;
            let closed_pr = self.store.pull(repo.id, post.wanted.pr.unwrap_or(0)).await?.closed.is_some();
            let may_retry = post.refusal.is_none() || post.answered.is_none_or(|answered| answered + DAY / 4 < now);
            let is_recent = changed + 7 * DAY > now;
            if may_retry && !closed_pr && (open_issue || is_recent) {
                tasks.push(Task::Deliver(post.key));
            }
        }
        Ok(tasks)
    }

    /// Tasks for the threads that changed after `since`. Commands and workflow runs are queued on the way.
    async fn missed_tasks(
        &self,
        repo: &Repo,
        github: &Repository,
        since: Timestamp,
        commands_since: Timestamp,
    ) -> Result<Vec<Task>> {
        let mut tasks = Vec::new();
        for thread in unless_refused(github.active_threads(since).await)? {
            match thread.pull_request {
                Some(_) if thread.created_at >= Some(since) => tasks.push(Task::FollowPr(thread.number)),
                Some(_) => tasks.push(Task::LookAtPr(thread.number)),
                None if self.store.post_of_issue(repo.id, thread.number).await?.is_some() => {
                    tasks.push(Task::FollowIssue(thread.number))
                }
                None => continue,
            }
            for comment in unless_refused(github.new_comments(thread.number, commands_since).await)? {
                self.webhooks.receive_comment(repo, &thread, comment).await?;
            }
        }
        // Runs are listed by when they began, which can be a day before they ended.
        let runs = unless_refused(github.workflow_runs("status=completed", since - DAY).await)?;
        let ended = runs.iter().filter(|run| run.is_finished() && run.updated_at.is_none_or(|ended| ended >= since));
        for run in ended {
            if self.store.event_time(repo.id, &ending(run)).await?.is_none() {
                self.workflow_runs.receive_workflow_run(repo, run).await?;
            }
        }
        Ok(tasks)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_idle_repository_is_asked_after_twice_a_day() {
        let rounds_in_a_day = |idle_days: Option<i32>| {
            let (start, mut rounds) = (Timestamp::UNIX_EPOCH + 1000 * DAY, 0);
            let mut caught_up = start;
            for now in (1..=143).map(|round| start + SignedDuration::from_mins(10 * round + 5)) {
                if is_due(Some(caught_up), idle_days.map(|days| start - days * DAY), now) {
                    (caught_up, rounds) = (now, rounds + 1);
                }
            }
            rounds
        };
        assert_eq!([Some(0), Some(3), Some(30), None].map(rounds_in_a_day), [143, 6, 1, 1]);
    }
}
