//! Turns a verified webhook into durable work.

use super::installations::Installations;
use super::readers::Readers;
use crate::bot::commands::order::Order;
use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::uploads::workflow_runs::WorkflowRuns;
use crate::github::command::{Command, commands};
use crate::github::webhook::{Comment, Named, Payload, Thread, WorkflowRun};
use crate::model::{self, EventKey, Origin, PostKey};
use crate::store::Store;
use crate::store::{Repo, RepoChanges};
use anyhow::Result;

pub struct Webhooks<'a> {
    pub store: &'a Store,
    pub readers: Readers<'a>,
    pub installations: Installations<'a>,
    pub outbox: Outbox<'a>,
    pub workflow_runs: WorkflowRuns<'a>,
}

impl Webhooks<'_> {
    /// Queues the work that a webhook calls for. Other events, and unknown repositories, are ignored.
    /// `delivery` is the same when a webhook is sent again.
    pub async fn receive(&self, event: &str, delivery: &str, payload: Payload) -> Result<()> {
        if let ("installation" | "installation_repositories", Some(installation)) = (event, &payload.installation) {
            return self.receive_installation(installation.id, &payload).await;
        }
        if let ("github_app_authorization", "revoked", Some(person)) = (event, payload.action.as_str(), &payload.sender)
        {
            return self.store.end_sessions_of(person.id).await;
        }
        if matches!(event, "member" | "membership" | "organization" | "team" | "repository") {
            self.readers.doubt_permissions();
        }
        let Some(described) = &payload.repository else { return Ok(()) };
        let Some(repo) = self.installations.find_repo(described).await? else { return Ok(()) };
        let tasks = match (event, payload.action.as_str()) {
            ("issue_comment", "created") => {
                let Some((thread, comment)) = payload.issue.zip(payload.comment) else { return Ok(()) };
                return self.receive_comment(&repo, &thread, comment).await;
            }
            ("check_run", "requested_action" | "rerequested") | ("check_suite", "rerequested") => {
                return self.receive_button_press(&repo, delivery, payload).await;
            }
            ("merge_group", "checks_requested") => {
                let Some(group) = payload.merge_group else { return Ok(()) };
                let event = EventKey::MergeGroupMade(group.head_sha.clone());
                return self.enqueue_once(&repo, &event, Task::MergeGroup(group.head_sha)).await;
            }
            ("repository", action) => {
                // Hiding is safe however late it comes; opening up waits for GitHub's own word.
                let private = described.private.filter(|private| *private);
                self.installations.register(Some(&repo), &Named { private, ..described.clone() }, None).await?;
                let public = (action == "privatized").then_some(false);
                self.store.change_repo(repo.id, &RepoChanges { public, ..RepoChanges::default() }).await?;
                vec![Task::Describe]
            }
            ("pull_request", "opened" | "reopened" | "synchronize" | "closed") => {
                payload.pull_request.iter().map(|pr| Task::FollowPr(pr.number)).collect()
            }
            ("issues", "closed" | "reopened" | "deleted") => {
                payload.issue.iter().map(|issue| Task::FollowIssue(issue.number)).collect()
            }
            ("workflow_run", action) => {
                let is_over = |run: &WorkflowRun| action == "completed" || run.awaits_approval();
                let Some(run) = payload.workflow_run.filter(is_over) else { return Ok(()) };
                return self.workflow_runs.receive_workflow_run(&repo, &run).await;
            }
            _ => return Ok(()),
        };
        self.outbox.enqueue(repo.id, tasks).await
    }

    async fn receive_installation(&self, id: u64, payload: &Payload) -> Result<()> {
        if matches!(payload.action.as_str(), "deleted" | "suspend") {
            return self.installations.uninstall(|repo| repo.installation == Some(id)).await;
        }
        let removed = payload.repositories_removed.as_deref().unwrap_or_default();
        self.installations
            .uninstall(|repo| removed.iter().any(|described| Some(described.id) == repo.github_id))
            .await?;
        let added = payload.repositories.as_deref().or(payload.repositories_added.as_deref());
        self.installations.install(id, added.unwrap_or_default()).await
    }

    /// Queues the commands in a person's comment, once however often it is seen.
    pub async fn receive_comment(&self, repo: &Repo, thread: &Thread, comment: Comment) -> Result<()> {
        let commands = commands(comment.body.as_deref().unwrap_or_default());
        let Some(user) = comment.user.filter(|user| user.kind != "Bot" && !commands.is_empty()) else { return Ok(()) };
        let thread = if thread.pull_request.is_some() {
            model::Thread::Pr(thread.number)
        } else {
            model::Thread::Issue(thread.number)
        };
        self.enqueue_order(repo, Order { origin: Origin::Comment(comment.id), thread, login: user.login, commands })
            .await
    }

    /// The check's Retest button, or GitHub's own Re-run.
    async fn receive_button_press(&self, repo: &Repo, delivery: &str, payload: Payload) -> Result<()> {
        let prs = match (payload.check_run, payload.check_suite) {
            (Some(check), _) => check.external_id.and_then(|id| PostKey::pr_of_check(&id)).into_iter().collect(),
            (None, Some(suite)) => self.store.prs_at(repo.id, &suite.head_sha).await?,
            (None, None) => Vec::new(),
        };
        for (pr, user) in prs.into_iter().zip(payload.sender.iter().cycle()) {
            let order = Order {
                origin: Origin::Press { delivery: delivery.to_owned(), pr },
                thread: model::Thread::Pr(pr),
                login: user.login.clone(),
                commands: vec![Command::RETEST],
            };
            self.enqueue_order(repo, order).await?;
        }
        Ok(())
    }

    async fn enqueue_order(&self, repo: &Repo, order: Order) -> Result<()> {
        self.enqueue_once(repo, &EventKey::CommandReceived(order.origin.clone()), Task::Order(order)).await
    }

    async fn enqueue_once(&self, repo: &Repo, event: &EventKey, task: Task) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        if write.record_event(repo.id, event).await? {
            task.enqueue(&mut write, repo.id).await?;
        }
        self.outbox.commit(write).await
    }
}
