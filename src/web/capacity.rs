//! How much the server takes on at once.

use super::problem::Problem;
use crate::bot::cores;
use crate::model::RepoId;
use std::collections::HashMap;
use std::sync::{Mutex, PoisonError};

use axum::http::StatusCode;

use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// Leave to store one upload or draw one page. It is given back when it is dropped.
pub type Permit = OwnedSemaphorePermit;

pub struct Capacity {
    /// Each holds a temporary file until it is stored.
    uploads: Arc<Semaphore>,
    /// No repository gets all of those places.
    shares: Mutex<HashMap<RepoId, Arc<Semaphore>>>,
    share: usize,
    /// Each takes a core, and memory in step with its lane.
    views: Arc<Semaphore>,
}

impl Capacity {
    pub fn new(uploads: usize) -> Self {
        Self {
            uploads: Arc::new(Semaphore::new(uploads)),
            shares: Mutex::default(),
            share: uploads.div_ceil(2),
            views: Arc::new(Semaphore::new(2 * cores())),
        }
    }

    pub fn upload(&self, repo: RepoId) -> Result<[Permit; 2], Problem> {
        let full = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "the server is busy with other uploads");
        let mut shares = self.shares.lock().unwrap_or_else(PoisonError::into_inner);
        let share = shares.entry(repo).or_insert_with(|| Arc::new(Semaphore::new(self.share)));
        Ok([share.clone().try_acquire_owned().map_err(full)?, self.uploads.clone().try_acquire_owned().map_err(full)?])
    }

    pub async fn view(&self) -> Result<Permit, Problem> {
        let waited = tokio::time::timeout(Duration::from_secs(10), self.views.clone().acquire_owned()).await;
        Ok(waited.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The server is busy. Try again."))??)
    }
}
