//! Receives GitHub's webhooks.

use super::app::App;
use super::problem::Problem;
use crate::github::webhook::is_signed;
use axum::body::Body;
use axum::extract::State;
use axum::http::{HeaderMap, StatusCode};
use secrecy::ExposeSecret;

/// GitHub sends nothing larger.
const MOST_BYTES: usize = 26 << 20;

pub async fn webhook(State(app): State<App>, headers: HeaderMap, body: Body) -> Result<StatusCode, Problem> {
    let header = |name: &str| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    let refused = |why: &str| Problem::new(StatusCode::UNAUTHORIZED, why);
    let secret = app
        .trust
        .webhook_secret
        .as_ref()
        .ok_or_else(|| refused("this server has no KERNELWATCH_WEBHOOK_SECRET, so it takes no webhooks"))?;
    let body = axum::body::to_bytes(body, MOST_BYTES)
        .await
        .map_err(|_| Problem::new(StatusCode::PAYLOAD_TOO_LARGE, "a webhook is at most 25 MB"))?;
    if !is_signed(header("x-hub-signature-256"), secret.expose_secret(), &body) {
        return Err(refused("X-Hub-Signature-256 is missing, or was not made with this server's secret"));
    }
    let payload = serde_json::from_slice(&body).map_err(|error| {
        Problem::bad_request(format!("the webhook's content type must be application/json: {error}"))
    })?;
    app.bot.webhooks().receive(header("x-github-event"), header("x-github-delivery"), payload).await?;
    Ok(StatusCode::ACCEPTED)
}
