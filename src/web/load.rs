//! How much the server takes on at once, and the record of what it was asked.

use super::App;
use super::problem::Problem;
use crate::bot::cores;
use axum::extract::{MatchedPath, Request, State};
use axum::http::StatusCode;
use axum::middleware::Next;
use axum::response::Response;
use std::sync::Arc;
use std::time::{Duration, Instant};
use tokio::sync::{OwnedSemaphorePermit, Semaphore};

/// A place that is given up when it is dropped.
pub type Place = OwnedSemaphorePermit;

pub struct Capacity {
    /// Each holds a temporary file until it is stored.
    uploads: Arc<Semaphore>,
    /// Each takes a core, and memory in step with its lane.
    views: Arc<Semaphore>,
}

impl Capacity {
    pub fn new(uploads: usize) -> Self {
        Self { uploads: Arc::new(Semaphore::new(uploads)), views: Arc::new(Semaphore::new(2 * cores())) }
    }

    pub fn upload(&self) -> Result<Place, Problem> {
        let full = |_| Problem::new(StatusCode::TOO_MANY_REQUESTS, "the server is busy with other uploads");
        self.uploads.clone().try_acquire_owned().map_err(full)
    }

    pub async fn view(&self) -> Result<Place, Problem> {
        let waited = tokio::time::timeout(Duration::from_secs(10), self.views.clone().acquire_owned()).await;
        Ok(waited.map_err(|_| Problem::new(StatusCode::SERVICE_UNAVAILABLE, "The server is busy. Try again."))??)
    }
}

pub async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let (method, uri, start) = (request.method().clone(), request.uri().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, took) = (response.status().as_u16(), start.elapsed());
    app.bot.metrics.count_request(&route, status, took);
    tracing::debug!(%method, path = uri.path(), status, milliseconds = took.as_millis() as u64, "request");
    response
}
