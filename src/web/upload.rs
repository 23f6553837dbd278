//! Receives a bundle or a raw report.

use super::access::identify;
use super::app::App;
use super::problem::Problem;
use crate::bot::Refusal;
use crate::bot::Sender;
use crate::formats::Fault;
use crate::model::limits::{self, Limit};
use crate::model::{Flags, RunId};
use crate::store::Repo;
use axum::Json;
use axum::body::Body;
use axum::extract::{Path, RawQuery, State};
use axum::http::{HeaderMap, StatusCode, header};
use clap::Parser;
use futures_util::StreamExt;
use schemars::JsonSchema;
use serde::Serialize;
use std::fs::File;
use std::time::Duration;
use tokio::io::{AsyncWriteExt, BufWriter};
use tokio::time::timeout;
use tokio::time::{Instant, timeout_at};

/// A client that sends nothing for this long has gone.
const STALL: Duration = Duration::from_secs(30);
/// After its first seconds an upload must keep up this mean rate, or a few slow ones would hold every place.
const BYTES_A_SECOND: u64 = 16 << 10;
const GRACE: Duration = Duration::from_secs(10);

#[derive(Serialize, JsonSchema)]
pub struct Stored {
    run: RunId,
    url: String,
    /// One for each device in the reports; `run` is the first.
    runs: Vec<RunId>,
}

/// The URL's query, which has the names of `kernelwatch upload`'s flags.
#[derive(Parser)]
#[command(no_binary_name = true, disable_help_flag = true)]
pub struct Query {
    #[command(flatten)]
    flags: Flags,
    /// What to call a raw report in messages
    #[arg(long, default_value = "the uploaded report")]
    file: String,
}

impl JsonSchema for Query {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        "UploadQuery".into()
    }

    fn json_schema(_: &mut schemars::SchemaGenerator) -> schemars::Schema {
        let property = |flag: &clap::Arg| {
            let kind = match flag.get_action() {
                clap::ArgAction::SetTrue => "boolean",
                clap::ArgAction::Append => "array",
                _ => "string",
            };
            (
                flag.get_id().to_string(),
                serde_json::json!({"type": kind, "description": flag.get_help().map(ToString::to_string)}),
            )
        };
        schemars::json_schema!({"properties": serde_json::Map::from_iter(<Self as clap::CommandFactory>::command().get_arguments().map(property))})
    }
}

fn parse_query(query: &str) -> Result<Query, Problem> {
    let arguments = url::form_urlencoded::parse(query.as_bytes()).filter_map(|(key, value)| match (&*key, &*value) {
        ("control" | "filtered" | "backfill", "false" | "0") => None,
        ("control" | "filtered" | "backfill", "" | "true" | "1") => Some(format!("--{key}")),
        _ => Some(format!("--{}={value}", key.replace('_', "-"))),
    });
    Query::try_parse_from(arguments).map_err(|error| {
        let text = error.to_string().replace("'--", "'");
        Problem::bad_request(text.lines().next().unwrap_or_default().replacen("error: ", "in the URL: ", 1))
    })
}

async fn admit(app: &App, path: &(String, String), headers: &HeaderMap) -> Result<(Repo, Sender), Problem> {
    let (repo, sender) = identify(app, path, headers).await?;
    let text = |name: header::HeaderName| headers.get(name).and_then(|value| value.to_str().ok()).unwrap_or_default();
    if text(header::CONTENT_TYPE).starts_with("multipart/") {
        return Err(Problem::new(
            StatusCode::UNSUPPORTED_MEDIA_TYPE,
            "send the file as the body (curl --data-binary @FILE), not as a form",
        ));
    }
    if text(header::CONTENT_LENGTH).parse().is_ok_and(|length: u64| length > limits::UNPACKED_BYTES) {
        return Err(too_large());
    }
    Ok((repo, sender))
}

fn too_large() -> Problem {
    Problem::new(StatusCode::PAYLOAD_TOO_LARGE, format!("the upload is {}", Limit::UnpackedBytes))
}

/// Writes the body to a file that has no name, so that nothing is left however the server ends.
async fn spool(body: Body) -> Result<File, Problem> {
    let (mut file, mut size) =
        (BufWriter::with_capacity(256 << 10, tokio::fs::File::from_std(tempfile::tempfile()?)), 0);
    let (mut pieces, mut written) = (body.into_data_stream(), Ok(()));
    let start = Instant::now();
    let deadline = |size: u64| (start + GRACE + Duration::from_secs(size / BYTES_A_SECOND)).min(Instant::now() + STALL);
    let too_slow =
        |_| Problem::new(StatusCode::REQUEST_TIMEOUT, "the upload stalled, or is slower than 16 KiB a second");
    while let Some(piece) = timeout_at(deadline(size), pieces.next()).await.map_err(too_slow)? {
        let piece = piece.map_err(|_| Problem::bad_request("the upload broke off"))?;
        size += piece.len() as u64;
        if size > limits::UNPACKED_BYTES {
            return Err(too_large());
        }
        // After a full disk the rest is still read, or the client would never see the reply.
        if written.is_ok() {
            written = file.write_all(&piece).await;
        }
    }
    written.and(file.flush().await)?;
    Ok(file.into_inner().into_std().await)
}

pub async fn upload(
    State(app): State<App>,
    Path(path): Path<(String, String)>,
    RawQuery(query): RawQuery,
    headers: HeaderMap,
    body: Body,
) -> Result<(StatusCode, Json<Stored>), Problem> {
    let admitted = admit(&app, &path, &headers)
        .await
        .and_then(|from| Ok((parse_query(&query.unwrap_or_default())?, app.capacity.upload(from.0.id)?, from)));
    let (query, permit, (repo, sender)) = match admitted {
        Ok(admitted) => admitted,
        Err(problem) => {
            // A client that is cut off while it writes never reads the reason.
            if !headers.contains_key(header::EXPECT) {
                _ = timeout(
                    Duration::from_secs(2),
                    body.into_data_stream().take_while(|piece| std::future::ready(piece.is_ok())).count(),
                )
                .await;
            }
            return Err(problem);
        }
    };
    let file = spool(body).await?;
    let root = format!("{}/{}", app.bot.setup.public_url, repo.name);
    // In a task of its own, so that a client that goes away now does not cut the work short.
    let stored = tokio::spawn(async move {
        let _permit = permit;
        app.bot.intake().take_upload(&repo, &sender, query.file, &query.flags, file).await
    });
    let runs = stored.await?.map_err(problem)?;
    let run = runs.first().copied().unwrap_or_default();
    Ok((StatusCode::OK, Json(Stored { run, url: format!("{root}/runs/{run}"), runs })))
}

fn problem(refusal: Refusal) -> Problem {
    match refusal {
        Refusal::Unreadable(error) if matches!(error.fault, Fault::Limit(_)) => {
            Problem::new(StatusCode::PAYLOAD_TOO_LARGE, error)
        }
        Refusal::Unreadable(error) => Problem::new(StatusCode::UNPROCESSABLE_ENTITY, error),
        Refusal::Invalid(error) => Problem::bad_request(error),
        Refusal::Forbidden(why) => Problem::new(StatusCode::FORBIDDEN, why),
        Refusal::Fault(error) => error.into(),
    }
}
