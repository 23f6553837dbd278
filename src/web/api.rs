//! The API's routes that are not the twin of a page.

use super::App;
use super::access::Readable;
use super::problem::Problem;
use super::view::Asked;
use crate::judge::published::PublishedVerdict;
use axum::Json;
use axum::body::Body;
use axum::extract::State;
use axum::http::header;
use axum::response::IntoResponse;
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tokio_util::io::ReaderStream;

#[derive(Deserialize, JsonSchema)]
pub struct Paging {
    /// Which thousand changes to list, from 1.
    page: Option<std::num::NonZeroUsize>,
}

const PAGE: usize = 1000;

pub async fn verdict(
    State(app): State<App>,
    access: Readable,
    Asked(paging): Asked<Paging>,
) -> Result<Json<PublishedVerdict>, Problem> {
    let (repo, stored) = (&access.repo, access.run(&app, access.param("id")).await?);
    let _place = app.capacity.view().await?;
    let lane = app.bot.store.lane(repo.id, stored.lane).await?;
    let mut verdict = app.bot.verdict(repo, &stored).await?;
    let (page, tally, total) = (paging.page.map_or(1, usize::from), verdict.tally(), verdict.changes.len());
    verdict.changes = verdict.changes.into_iter().skip((page - 1).saturating_mul(PAGE)).take(PAGE).collect();
    let names = app.bot.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
    let next = (page.saturating_mul(PAGE) < total)
        .then(|| format!("/api/v1/runs/{}/verdict?page={}", stored.run.id, page + 1));
    Ok(Json(PublishedVerdict { next, ..PublishedVerdict::new(verdict, tally, &names) }))
}

/// Always an attachment: the bytes are the uploader's, and must not be shown as a page of ours.
pub async fn download(State(app): State<App>, access: Readable) -> Result<impl IntoResponse, Problem> {
    let run = access.run(&app, access.param("id")).await?.run.id;
    let upload = app
        .bot
        .store
        .uploads_of(run)
        .await?
        .into_iter()
        .find(|upload| upload.kept && upload.id.to_string() == access.param("upload"));
    let upload = upload
        .ok_or_else(|| Problem::not_found(format!("Run {run} has no such upload, or it is past its retention.")))?;
    let name =
        format!("attachment; filename=\"run-{run}-{}.{}\"", upload.id, if upload.is_bundle { "zip" } else { "report" });
    let body = Body::from_stream(ReaderStream::new(tokio::fs::File::from_std(app.bot.store.raw(upload.id).await?)));
    Ok(([(header::CONTENT_TYPE, "application/octet-stream".to_owned()), (header::CONTENT_DISPOSITION, name)], body))
}

#[derive(Serialize, JsonSchema)]
pub struct Health {
    status: &'static str,
    /// Jobs that are due, running or being retried. At zero, every post is up to date.
    backlog: i64,
}

pub async fn health(State(app): State<App>) -> Result<Json<Health>, Problem> {
    Ok(Json(Health { status: "ok", backlog: app.bot.store.backlogs().await?.iter().map(|queue| queue.jobs).sum() }))
}

pub async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Problem> {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, media_type)], app.bot.metrics.text(&app.bot.store).await?))
}
