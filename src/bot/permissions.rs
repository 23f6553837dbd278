//! GitHub's answers on who may read a repository, kept for a short time.

use crate::model::RepoId;
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;
use tokio::sync::Mutex;

const KEPT: SignedDuration = SignedDuration::from_mins(2);
const MOST: usize = 10_000;

#[derive(Clone, Copy)]
pub struct Answer {
    pub can_read: bool,
    pub holds_until: Timestamp,
}

/// By repository and person.
#[derive(Default)]
pub struct Permissions(Mutex<HashMap<(RepoId, u64), Answer>>);

impl Permissions {
    pub async fn last_answer(&self, repo: RepoId, person: u64) -> Option<Answer> {
        self.0.lock().await.get(&(repo, person)).copied()
    }

    pub async fn record(&self, repo: RepoId, person: u64, can_read: bool, now: Timestamp) {
        let mut all = self.0.lock().await;
        if all.len() >= MOST {
            all.clear();
        }
        all.insert((repo, person), Answer { can_read, holds_until: now + KEPT });
    }

    /// Makes each be asked for again.
    pub async fn doubt(&self) {
        self.0.lock().await.values_mut().for_each(|answer| answer.holds_until = Timestamp::MIN);
    }
}
