//! Turns a verified webhook into durable work.

use super::Bot;
use super::task::Task;
use crate::github::command::asks_for_retest;
use crate::github::webhook::Payload;
use anyhow::Result;

impl Bot {
    pub async fn receive(&self, event: &str, payload: Payload) -> Result<()> {
        let ("issue_comment", "created", Some(named), Some(issue), Some(comment)) =
            (event, payload.action.as_str(), payload.repository, payload.issue, payload.comment)
        else {
            return Ok(());
        };
        let asked = issue.pull_request.is_some() && comment.body.as_deref().is_some_and(asks_for_retest);
        let (Some(repo), Some(user)) =
            (self.store.repo_named(&named.full_name).await?, comment.user.filter(|user| asked && user.kind != "Bot"))
        else {
            return Ok(());
        };
        let mut write = self.store.write_in(repo.id).await?;
        if write.record_event(repo.id, &format!("comment {}", comment.id)).await? {
            Task::Retest { pr: issue.number, comment: comment.id, login: user.login }
                .enqueue(&mut write, repo.id)
                .await?;
        }
        self.commit(write).await
    }
}
