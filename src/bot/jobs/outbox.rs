//! Queues jobs and posts, in the transaction that calls for them.

use super::task::Task;
use crate::bot::setup::Setup;
use crate::model::{Post, PostKey, RepoId};
use crate::store::Store;
use crate::store::{Repo, Write};
use anyhow::Result;
use tokio::sync::watch;

pub struct Outbox<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub wake: &'a watch::Sender<()>,
}

impl Outbox<'_> {
    /// Commits, and wakes the workers for the jobs that the transaction queued.
    pub async fn commit(&self, write: Write) -> Result<()> {
        write.commit().await?;
        self.wake.send_replace(());
        Ok(())
    }

    /// Queues tasks in a transaction of their own.
    pub async fn enqueue(&self, repo: RepoId, tasks: Vec<Task>) -> Result<()> {
        let mut write = self.store.write_in(repo).await?;
        for task in tasks {
            task.enqueue(&mut write, repo).await?;
        }
        self.commit(write).await
    }

    /// Records what a post should say, and queues its delivery if that is news.
    pub async fn queue_post(&self, write: &mut Write, repo: &Repo, key: PostKey, post: &Post) -> Result<()> {
        if !write.set_wanted_post(repo.id, &key, post).await? {
            return Ok(());
        }
        if self.setup.sends_posts(repo) {
            tracing::info!(post = key.external_id(), "post queued");
            Task::Deliver(key).enqueue(write, repo.id).await?;
        } else {
            tracing::debug!(post = key.external_id(), "post computed, and not sent");
        }
        Ok(())
    }
}
