//! Whether a person who has signed in may read a repository.

use crate::bot::setup::Setup;
use crate::model::RepoId;
use crate::store::{Person, Repo, Store};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use moka::sync::Cache;

const KEPT: SignedDuration = SignedDuration::from_mins(2);
pub const MOST_PERMISSIONS: u64 = 10_000;

/// GitHub's last answers, by repository and person.
pub type Permissions = Cache<(RepoId, u64), Answer>;

#[derive(Clone, Copy)]
pub struct Answer {
    can_read: bool,
    holds_until: Timestamp,
}

pub struct Readers<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub permissions: &'a Permissions,
}

impl Readers<'_> {
    /// One who has lost access is signed out.
    pub async fn may_read(&self, repo: &Repo, person: &Person) -> Result<bool> {
        if repo.removed {
            return Ok(false);
        }
        let Some(github) = self.setup.github_for_reading(repo) else { return Ok(false) };
        let last = self.permissions.get(&(repo.id, person.id));
        if let Some(answer) = last.filter(|answer| answer.holds_until > self.store.now()) {
            return Ok(answer.can_read);
        }
        let can_read = github.can_read(&person.login, person.id).await?;
        if !can_read && last.is_some_and(|answer| answer.can_read) {
            self.store.end_sessions_of(person.id).await?;
        }
        self.permissions.insert((repo.id, person.id), Answer { can_read, holds_until: self.store.now() + KEPT });
        Ok(can_read)
    }

    /// Makes each answer be asked for again.
    pub fn doubt_permissions(&self) {
        for (key, answer) in self.permissions {
            self.permissions.insert(*key, Answer { holds_until: Timestamp::MIN, ..answer });
        }
    }
}
