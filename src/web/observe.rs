//! Counts and logs each request, and passes on the damage that it has met.

use super::app::App;
use super::problem::OwnFault;
use axum::extract::{MatchedPath, Request, State};
use axum::middleware::Next;
use axum::response::Response;
use std::time::Instant;

pub async fn observe(State(app): State<App>, request: Request, next: Next) -> Response {
    let route = request.extensions().get::<MatchedPath>().map_or("none", MatchedPath::as_str).to_owned();
    let (method, uri, start) = (request.method().clone(), request.uri().clone(), Instant::now());
    let response = next.run(request).await;
    let (status, took) = (response.status().as_u16(), start.elapsed());
    app.bot.metrics.count_request(&route, status, took);
    tracing::debug!(%method, path = uri.path(), status, milliseconds = took.as_millis() as u64, "request");
    if let Some(OwnFault(error)) = response.extensions().get() {
        tracing::error!(error = app.bot.store.explain(error), "request failed");
        app.bot.containment().contain_damage(error).await;
    }
    response
}
