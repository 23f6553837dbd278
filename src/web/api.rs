//! The API's routes that are not the twin of a page.

use super::access::Readable;
use super::access::identify;
use super::app::App;
use super::problem::Problem;
use super::view::Asked;
use crate::bot::Sender;
use crate::mend::Proof;
use crate::model::Sha;
use crate::report::orders::KnownFailures;
use crate::report::orders::Orders;
use crate::report::published::PublishedVerdict;
use axum::Json;
use axum::body::Body;
use axum::extract::Path;
use axum::extract::State;
use axum::http::HeaderMap;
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
    let mut verdict = app.bot.verdicts().verdict(repo, &stored).await?;
    let (page, tally, total) = (paging.page.map_or(1, usize::from), verdict.tally(), verdict.changes.len());
    verdict.changes = verdict.changes.into_iter().skip((page - 1).saturating_mul(PAGE)).take(PAGE).collect();
    let names = app.bot.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
    let next = (page.saturating_mul(PAGE) < total)
        .then(|| format!("/api/v1/runs/{}/verdict?page={}", stored.run.id, page + 1));
    Ok(Json(PublishedVerdict { next, ..PublishedVerdict::new(verdict, tally, &names) }))
}

pub async fn orders(State(app): State<App>, access: Readable) -> Result<Json<Orders>, Problem> {
    let stored = access.run(&app, access.param("id")).await?;
    let _place = app.capacity.view().await?;
    Ok(Json(app.bot.searches().orders(&access.repo, &stored).await?))
}

pub async fn orders_of_request(State(app): State<App>, access: Readable) -> Result<Json<Orders>, Problem> {
    let request = access.param("request").parse().map_err(|_| Problem::bad_request("a request's id is a number"))?;
    let _place = app.capacity.view().await?;
    Ok(Json(app.bot.searches().orders_of_request(&access.repo, request).await?))
}

#[derive(Deserialize, JsonSchema)]
pub struct Base {
    lane: String,
    /// A PR's base and its ancestors, nearest first, joined by commas.
    #[serde(default)]
    commits: String,
}

pub async fn known_failures(
    State(app): State<App>,
    access: Readable,
    Asked(base): Asked<Base>,
) -> Result<Json<KnownFailures>, Problem> {
    let commits: Result<Vec<Sha>, _> = base.commits.split_terminator(',').take(100).map(str::parse).collect();
    let (commits, _place) = (commits.map_err(Problem::bad_request)?, app.capacity.view().await?);
    let lane = app.bot.store.lanes(access.repo.id).await?.into_iter().find(|lane| lane.lane.to_string() == base.lane);
    Ok(Json(match lane {
        Some(lane) => app.bot.trunk_failures().known_failures(&access.repo, lane.id, &commits).await?,
        None => KnownFailures::default(),
    }))
}

#[derive(Serialize, JsonSchema)]
pub struct Credentials {
    /// `all`, `pr` or `read` for a token, and `job` for an OIDC token.
    scope: String,
}

pub async fn credentials(
    State(app): State<App>,
    Path(path): Path<(String, String)>,
    headers: HeaderMap,
) -> Result<Json<Credentials>, Problem> {
    let scope = match identify(&app, &path, &headers).await?.1 {
        Sender::Token(scope) => scope.to_string(),
        Sender::Job(_) => "job".to_owned(),
    };
    Ok(Json(Credentials { scope }))
}

pub async fn proof(State(app): State<App>, access: Readable) -> Result<Json<Proof>, Problem> {
    let number =
        access.param("number").parse::<u32>().map_err(|_| Problem::bad_request("an issue's number is a number"))?;
    let _place = app.capacity.view().await?;
    let issue = app.bot.issue_records().issue_to_mend(&access.repo, number.into()).await?;
    let issue = issue.ok_or_else(|| Problem::not_found(format!("#{number} is not one of kernelwatch's issues")))?;
    Ok(Json(app.bot.proofs().proof(&access.repo, &issue).await?))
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
    let store = &app.bot.store;
    let down = |error: anyhow::Error| Problem {
        message: format!("the {} database does not answer", store.engine_name()),
        ..error.into()
    };
    let queues = store.backlogs_at_once().await.map_err(down)?;
    Ok(Json(Health { status: "ok", backlog: queues.iter().map(|queue| queue.jobs).sum() }))
}

pub async fn metrics(State(app): State<App>) -> Result<impl IntoResponse, Problem> {
    let media_type = "application/openmetrics-text; version=1.0.0; charset=utf-8";
    Ok(([(header::CONTENT_TYPE, media_type)], app.bot.metrics.text(&app.bot.store).await?))
}
