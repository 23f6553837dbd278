//! Talks to a kernelwatch server.

use crate::model::text::{one_line, shorten};
use crate::model::{RepoName, RunId};
use crate::report::published::PublishedVerdict;
use backon::{ExponentialBuilder, Retryable};
use futures_util::TryStreamExt;
use indicatif::{ProgressBar, ProgressStyle};
use reqwest::{RequestBuilder, header};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;
use std::path::Path;
use std::time::Duration;
use tokio_util::io::ReaderStream;
use tokio_util::sync::CancellationToken;
use url::Url;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    /// Worth trying again, after the time that the server asked for.
    #[error("cannot reach the server: {0}")]
    Unavailable(String, Option<Duration>),
    #[error("the server refused: {0}")]
    Refused(String),
    #[error(transparent)]
    File(#[from] std::io::Error),
}

#[derive(Debug, Serialize, Deserialize)]
pub struct Stored {
    pub run: RunId,
    pub url: String,
    pub runs: Vec<RunId>,
}

impl Stored {
    /// The page of each of `runs`.
    pub fn urls(&self) -> impl Iterator<Item = String> {
        let root = self.url.rsplit_once('/').map_or("", |(root, _)| root);
        self.runs.iter().map(move |run| format!("{root}/{run}"))
    }
}

pub const NO_CREDENTIALS: &str =
    "set KERNELWATCH_TOKEN to the token from `kernelwatch repo add`, or in Actions grant `id-token: write`";

pub enum Credential {
    Token(SecretString),
    /// Where Actions hands out the job's OIDC tokens, and what it takes for one.
    Job(Url, SecretString),
    /// It can read a public repository.
    Nobody,
}

pub struct Client {
    http: reqwest::Client,
    server: String,
    credential: Credential,
    /// For how long a server that is away is tried.
    patience: Duration,
    stop: CancellationToken,
}

impl Client {
    pub fn new(server: &Url, credential: Credential, patience: Duration) -> anyhow::Result<Self> {
        let http =
            reqwest::Client::builder().connect_timeout(Duration::from_secs(10)).read_timeout(Duration::from_secs(600));
        // Plain HTTP needs no certificates, and a bare container has none to load.
        let plain =
            server.scheme() == "http" && !matches!(&credential, Credential::Job(url, _) if url.scheme() != "http");
        let http = if plain { http.tls_certs_only([]) } else { http };
        let http = http.redirect(reqwest::redirect::Policy::none()).build()?;
        Ok(Self {
            http,
            server: server.as_str().trim_end_matches('/').to_owned(),
            credential,
            patience,
            stop: CancellationToken::new(),
        })
    }

    /// After `stop` nothing is tried again: a cancelled job has seconds left, and must still leave its artifact.
    pub fn until(self, stop: CancellationToken) -> Self {
        Self { stop, ..self }
    }

    pub fn has_credentials(&self) -> bool {
        !matches!(self.credential, Credential::Nobody)
    }

    /// Sends a bundle. Sending it again is harmless, so failures are retried.
    pub async fn upload(&self, repo: &RepoName, bundle: &Path) -> Result<Stored, Error> {
        self.retried(async || {
            let file = tokio::fs::File::open(bundle).await?;
            let request = self.http.post(format!("{}/api/v1/repos/{repo}/runs", self.server));
            let size = file.metadata().await?.len();
            let request = request.header(header::CONTENT_TYPE, "application/zip").header(header::CONTENT_LENGTH, size);
            // It is drawn on a terminal only, and cleared when the body is dropped.
            let style = ProgressStyle::with_template("uploading {wide_bar} {bytes}/{total_bytes}");
            let bar = ProgressBar::new(size).with_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
            let pieces =
                ReaderStream::with_capacity(file, 64 << 10).inspect_ok(move |piece| bar.inc(piece.len() as u64));
            Ok(request.body(reqwest::Body::wrap_stream(pieces)))
        })
        .await
    }

    /// Whether the server answers at all.
    pub async fn reach(&self) -> Result<(), Error> {
        self.answer::<Value>(self.http.get(format!("{}/healthz", self.server))).await.map(drop)
    }

    pub async fn verdict(&self, run: RunId) -> Result<PublishedVerdict, Error> {
        self.get(&format!("/api/v1/runs/{run}/verdict")).await
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.retried(async || Ok(self.http.get(format!("{}{path}", self.server)))).await
    }

    async fn retried<T: DeserializeOwned>(
        &self,
        request: impl AsyncFn() -> Result<RequestBuilder, Error>,
    ) -> Result<T, Error> {
        let backoff = ExponentialBuilder::default()
            .with_min_delay(Duration::from_millis(300))
            .with_max_delay(Duration::from_secs(4))
            .without_max_times()
            .with_total_delay(Some(self.patience))
            .with_jitter();
        let mut waited = Duration::ZERO;
        (|| async { self.send(request().await?).await })
            .retry(backoff)
            .when(|error| matches!(error, Error::Unavailable(..)) && !self.stop.is_cancelled())
            // A server that names a time is busy rather than gone, and is given ten minutes.
            .adjust(|error, usual| match error {
                Error::Unavailable(_, Some(asked)) => {
                    waited += *asked;
                    (waited <= Duration::from_secs(600)).then_some(*asked)
                }
                _ => usual,
            })
            .notify(|error, delay| {
                super::console::say(&format!("{error}; trying again in {:.1} s", delay.as_secs_f32()))
            })
            .await
    }

    /// An OIDC token lasts five minutes, so each try gets its own.
    async fn token(&self) -> Result<Option<SecretString>, Error> {
        let (mut url, key) = match &self.credential {
            Credential::Nobody => return Ok(None),
            Credential::Token(token) => return Ok(Some(token.clone())),
            Credential::Job(url, key) => (url.clone(), key),
        };
        url.query_pairs_mut().append_pair("audience", &self.server);
        let ask = async {
            self.http.get(url).bearer_auth(key.expose_secret()).send().await?.error_for_status()?.json::<Value>().await
        };
        let failed = |why: String| Error::Unavailable(format!("Actions gave no OIDC token: {why}"), None);
        let reply = ask.await.map_err(|error| failed(error.without_url().to_string()))?;
        reply["value"]
            .as_str()
            .map(|token| Some(token.into()))
            .ok_or_else(|| failed("its reply has no value".to_owned()))
    }

    async fn send<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        self.answer(
            self.token()
                .await?
                .into_iter()
                .fold(request, |request, token| request.bearer_auth(token.expose_secret().trim())),
        )
        .await
    }

    async fn answer<T: DeserializeOwned>(&self, request: RequestBuilder) -> Result<T, Error> {
        let lost = |error: reqwest::Error| {
            Error::Unavailable(format!("{}: {}", self.server, anyhow::Error::new(error).root_cause()), None)
        };
        let response = request.send().await.map_err(lost)?;
        let (status, headers) = (response.status(), response.headers().clone());
        let body = response.bytes().await.map_err(lost)?;
        let text = |name: header::HeaderName| headers.get(name).and_then(|value| value.to_str().ok());
        if status.is_success() {
            return serde_json::from_slice(&body)
                .map_err(|_| Error::Refused(format!("{} does not answer like kernelwatch", self.server)));
        }
        let said = serde_json::from_slice::<Value>(&body).unwrap_or_default();
        let reason = said["error"]
            .as_str()
            .map(str::to_owned)
            .or(text(header::LOCATION).map(|url| format!("it has moved to {url}")));
        let message = one_line(&shorten(&format!("{} ({status})", reason.unwrap_or_default()), 1500)).trim().to_owned();
        match status.as_u16() {
            408 | 429 | 500.. => {
                let asked = text(header::RETRY_AFTER)
                    .and_then(|seconds| seconds.parse().ok())
                    .map(|seconds: u32| Duration::from_secs(seconds.max(1).into()));
                Err(Error::Unavailable(message, asked))
            }
            _ => Err(Error::Refused(message)),
        }
    }
}
