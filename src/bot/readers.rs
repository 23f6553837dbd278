//! Whether a person who has signed in may read a repository.

use super::Bot;
use crate::store::{Person, Repo};
use anyhow::Result;

impl Bot {
    /// One who has lost access is signed out.
    pub async fn may_read(&self, repo: &Repo, person: &Person) -> Result<bool> {
        let Some(github) = self.github_for_reading(repo).filter(|_| !repo.removed) else { return Ok(false) };
        let last = self.permissions.last_answer(repo.id, person.id).await;
        if let Some(answer) = last.filter(|answer| answer.holds_until > self.store.now()) {
            return Ok(answer.can_read);
        }
        let can_read = github.can_read(&person.login, person.id).await?;
        if !can_read && last.is_some_and(|answer| answer.can_read) {
            self.store.end_sessions_of(person.id).await?;
        }
        self.permissions.record(repo.id, person.id, can_read, self.store.now()).await;
        Ok(can_read)
    }
}
