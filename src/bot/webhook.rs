//! Turns a verified webhook into durable work.

use super::Bot;
use super::commands::Order;
use super::task::Task;
use crate::github::command::{Command, commands};
use crate::github::webhook::{Comment, Named, Payload, Thread};
use crate::store::{Repo, RepoChanges};
use anyhow::Result;

impl Bot {
    /// `delivery` is the same when a webhook is sent again.
    pub async fn receive(&self, event: &str, delivery: &str, payload: Payload) -> Result<()> {
        if let ("installation" | "installation_repositories", Some(installation)) = (event, &payload.installation) {
            return self.receive_installation(installation.id, &payload).await;
        }
        let Some(named) = &payload.repository else { return Ok(()) };
        let Some(repo) = self.known_as(named).await? else { return Ok(()) };
        let tasks = match (event, payload.action.as_str()) {
            ("issue_comment", "created") => {
                let Some((thread, comment)) = payload.issue.zip(payload.comment) else { return Ok(()) };
                return self.receive_comment(&repo, &thread, comment).await;
            }
            ("check_run", "requested_action" | "rerequested") | ("check_suite", "rerequested") => {
                return self.receive_press(&repo, delivery, payload).await;
            }
            ("merge_group", "checks_requested") => {
                let Some(group) = payload.merge_group else { return Ok(()) };
                return self
                    .enqueue_once(&repo, &super::pull::queued(&group.head_sha), Task::MergeGroup(group.head_sha))
                    .await;
            }
            ("repository", action) => {
                // Hiding is safe however late it comes; opening up waits for GitHub's own word.
                let private = named.private.filter(|private| *private);
                self.register(Some(&repo), &Named { private, ..named.clone() }, None).await?;
                self.store
                    .change_repo(
                        repo.id,
                        &RepoChanges { public: (action == "privatized").then_some(false), ..RepoChanges::default() },
                    )
                    .await?;
                vec![Task::CatchUp]
            }
            ("pull_request", "opened" | "reopened" | "synchronize" | "closed") => {
                payload.pull_request.iter().map(|pr| Task::FollowPr(pr.number)).collect()
            }
            ("issues", "closed" | "reopened" | "deleted") => {
                payload.issue.iter().map(|issue| Task::FollowIssue(issue.number)).collect()
            }
            ("workflow_run", "completed") => {
                payload.workflow_run.iter().flat_map(|run| [Task::Artifacts(run.id), Task::Requests]).collect()
            }
            _ => return Ok(()),
        };
        self.enqueue(repo.id, tasks).await
    }

    async fn receive_installation(&self, id: u64, payload: &Payload) -> Result<()> {
        if matches!(payload.action.as_str(), "deleted" | "suspend") {
            return self.uninstall(|repo| repo.installation == Some(id)).await;
        }
        let removed = payload.repositories_removed.as_deref().unwrap_or_default();
        self.uninstall(|repo| removed.iter().any(|named| Some(named.id) == repo.github_id)).await?;
        self.install(id, payload.repositories.as_deref().or(payload.repositories_added.as_deref()).unwrap_or_default())
            .await
    }

    pub(super) async fn receive_comment(&self, repo: &Repo, thread: &Thread, comment: Comment) -> Result<()> {
        let commands = commands(comment.body.as_deref().unwrap_or_default());
        let Some(user) = comment.user.filter(|user| user.kind != "Bot" && !commands.is_empty()) else { return Ok(()) };
        let origin = format!("comment {}", comment.id);
        let order = Order {
            origin: origin.clone(),
            thread: thread.number,
            on_pr: thread.pull_request.is_some(),
            comment: Some(comment.id),
            login: user.login,
            commands,
        };
        self.enqueue_once(repo, &origin, Task::Obey(order)).await
    }

    /// The check's Retest button, or GitHub's own Re-run.
    async fn receive_press(&self, repo: &Repo, delivery: &str, payload: Payload) -> Result<()> {
        let prs = match (payload.check_run, payload.check_suite) {
            (Some(check), _) => {
                check.external_id.and_then(|id| id.strip_prefix("check ")?.parse().ok()).into_iter().collect()
            }
            (None, Some(suite)) => self.store.prs_at(repo.id, &suite.head_sha).await?,
            (None, None) => Vec::new(),
        };
        for (pr, user) in prs.into_iter().zip(payload.sender.iter().cycle()) {
            let origin = format!("press {delivery} on {pr}");
            let order = Order {
                origin: origin.clone(),
                thread: pr,
                on_pr: true,
                comment: None,
                login: user.login.clone(),
                commands: vec![Command::RETEST],
            };
            self.enqueue_once(repo, &origin, Task::Obey(order)).await?;
        }
        Ok(())
    }

    async fn enqueue_once(&self, repo: &Repo, event: &str, task: Task) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        if write.record_event(repo.id, event).await? {
            task.enqueue(&mut write, repo.id).await?;
        }
        self.commit(write).await
    }
}
