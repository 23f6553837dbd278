//! Requests to GitHub: pages, redirects, ETags and rate limits. One that may have taken effect is never sent again.

use super::identity::Identity;
use http::{HeaderMap, Method, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use moka::{policy::EvictionPolicy, sync::Cache};
use reqwest::RequestBuilder;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::io::{AsyncSeekExt, AsyncWriteExt};
use tokio::sync::Mutex;
use tokio::time::Instant;
use tracing::Instrument;
use url::Url;

const API_VERSION: &str = "2022-11-28";
const TIMEOUT: Duration = Duration::from_secs(30);
const REPLY_BYTES: usize = 32 << 20;
const PER_PAGE: usize = 100;
const KEPT_REPLY_BYTES: u64 = 16 << 20;

pub struct RawReply {
    pub headers: HeaderMap,
    pub body: Vec<u8>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("GitHub's rate limit holds until {0}")]
    RateLimited(Timestamp),
    /// The request may or may not have taken effect.
    #[error("GitHub did not answer: {0}")]
    Unavailable(String),
    #[error("GitHub refused with {status}: {message}")]
    Refused { status: u16, message: String },
}

impl Error {
    pub fn is_gone(&self) -> bool {
        matches!(self, Self::Refused { status: 404 | 410, .. })
    }
}

/// `None` for what GitHub does not have, or hides.
pub fn found<T>(outcome: Result<T, Error>) -> Result<Option<T>, Error> {
    match outcome {
        Err(error) if error.is_gone() => Ok(None),
        outcome => outcome.map(Some),
    }
}

/// Text as one segment of a path, or one value of a query.
pub fn encoded(text: &str) -> String {
    const SPECIAL: &percent_encoding::AsciiSet =
        &percent_encoding::NON_ALPHANUMERIC.remove(b'-').remove(b'_').remove(b'.');
    percent_encoding::utf8_percent_encode(text, SPECIAL).to_string()
}

pub struct Reply {
    pub headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Error> {
        serde_json::from_value(self.body).map_err(|error| Error::Unavailable(format!("unexpected reply: {error}")))
    }
}

/// One identity's requests: a token's, an App's, or one of its installations'. Each has its own limits.
pub struct Client {
    http: reqwest::Client,
    identity: Identity,
    api: Url,
    write_interval: Duration,
    /// When the next write may start. Holding it makes writes serial, as GitHub asks.
    next_write: Mutex<Instant>,
    limited_until: std::sync::Mutex<Timestamp>,
    /// The last reply to each GET. Asking again with its ETag is free of the rate limit if nothing has changed.
    replies: Cache<String, Arc<RawReply>>,
}

impl Client {
    pub fn new(http: reqwest::Client, identity: Identity, api: &Url, write_interval: Duration) -> Self {
        let (next_write, limited_until) = (Mutex::new(Instant::now()), std::sync::Mutex::new(Timestamp::MIN));
        let replies = Cache::builder()
            .weigher(|_, reply: &Arc<RawReply>| (reply.body.len() + 100 * reply.headers.len()) as u32)
            .max_capacity(KEPT_REPLY_BYTES)
            .eviction_policy(EvictionPolicy::lru())
            .build();
        Self { http, identity, api: api.clone(), write_interval, next_write, limited_until, replies }
    }

    /// `None` unless it is an App's.
    pub fn installation(&self, id: u64) -> Option<Self> {
        Some(Self::new(self.http.clone(), self.identity.installation(id)?, &self.api, self.write_interval))
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.send(Method::GET, path, None).await?.parse()
    }

    /// Every page of a list. `field` names the list where the reply wraps it.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, field: Option<&str>) -> Result<Vec<T>, Error> {
        self.list_until(path, field, |_| false).await
    }

    /// The pages of a list, until `enough` says so of the items so far.
    pub async fn list_until<T: DeserializeOwned>(
        &self,
        path: &str,
        field: Option<&str>,
        enough: impl Fn(&[T]) -> bool,
    ) -> Result<Vec<T>, Error> {
        let mut next = Some(format!("{path}{}per_page={PER_PAGE}", if path.contains('?') { '&' } else { '?' }));
        let mut items = Vec::new();
        while let Some(path) = next
            && !enough(&items)
        {
            let mut reply = self.send(Method::GET, &path, None).await?;
            next = next_page(&reply.headers).and_then(|url| self.path_of(url));
            if let Some(field) = field {
                reply.body = reply.body.get_mut(field).map(Value::take).unwrap_or_default();
            }
            let mut page: Vec<T> = reply.parse()?;
            // An ETag covers the body alone, so a 304 would hide a page that is added after a full one.
            if next.is_none() && page.len() >= PER_PAGE {
                self.replies.invalidate(&path);
            }
            items.append(&mut page);
        }
        Ok(items)
    }

    pub async fn send(&self, method: Method, path: &str, body: Option<Value>) -> Result<Reply, Error> {
        let mut turn = if method == Method::GET { None } else { Some(self.next_write.lock().await) };
        if let Some(turn) = &turn {
            tokio::time::sleep_until(**turn).await;
        }
        let outcome = self.follow(&method, path, body.as_ref()).await;
        if let Some(turn) = &mut turn {
            **turn = Instant::now() + self.write_interval;
        }
        outcome
    }

    /// A moved repository answers GET with 301 and anything else with 307.
    async fn follow(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<Reply, Error> {
        let mut path = path.to_owned();
        for _ in 0..4 {
            let limited = self.limited_until.lock().map_or(Timestamp::MIN, |until| *until);
            if limited > Timestamp::now() {
                return Err(Error::RateLimited(limited));
            }
            // The repository, run and attempt are on the job's span, which is around this one.
            let span = tracing::info_span!("github", %method, path = path.split('?').next());
            let exchange =
                tokio::time::timeout(TIMEOUT, self.exchange(method, &path, body)).instrument(span.clone()).await;
            let (status, reply) = exchange.map_err(|_| Error::Unavailable("timed out".to_owned()))??;
            if method == Method::GET {
                tracing::debug!(parent: &span, status = status.as_u16(), "GitHub answered");
            } else {
                tracing::info!(parent: &span, status = status.as_u16(), "GitHub answered");
            }
            let location = reply.headers.get(header::LOCATION).and_then(|url| self.path_of(url.to_str().ok()?));
            match location {
                Some(moved) if matches!(status.as_u16(), 301 | 307) => path = moved,
                _ if status.is_success() || status == StatusCode::FOUND => return Ok(reply),
                _ => {
                    let error = classify(status, &reply, Timestamp::now());
                    if let (Error::RateLimited(until), Ok(mut held)) = (&error, self.limited_until.lock()) {
                        *held = *until;
                    }
                    return Err(error);
                }
            }
        }
        Err(Error::Unavailable("too many redirects".to_owned()))
    }

    fn request(&self, method: Method, path: &str) -> RequestBuilder {
        let request = self.http.request(method, format!("{}{path}", self.api.as_str().trim_end_matches('/')));
        request.header(header::ACCEPT, "application/vnd.github+json").header("x-github-api-version", API_VERSION)
    }

    async fn exchange(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<(StatusCode, Reply), Error> {
        let known = if method == Method::GET { self.replies.get(path) } else { None };
        let send = async || {
            let mut request = self.request(method.clone(), path);
            if let Some(tag) = known.as_ref().and_then(|known| known.headers.get(header::ETAG)) {
                request = request.header(header::IF_NONE_MATCH, tag);
            }
            request = match body {
                Some(body) => request.json(body),
                None => request.header(header::CONTENT_LENGTH, 0),
            };
            anyhow::Ok(self.identity.sign(request, |path| self.request(Method::POST, path)).await?.send().await?)
        };
        let mut response = send().await.map_err(unavailable)?;
        if response.status() == StatusCode::UNAUTHORIZED && self.identity.forget_token().await {
            response = send().await.map_err(unavailable)?;
        }
        let (head, body) = http::Response::from(response).into_parts();
        let bytes = Limited::new(body, REPLY_BYTES).collect().await.map_err(unavailable)?.to_bytes();
        let (status, raw) = match known {
            Some(known) if head.status == StatusCode::NOT_MODIFIED => (StatusCode::OK, known),
            _ => (head.status, Arc::new(RawReply { headers: head.headers, body: bytes.to_vec() })),
        };
        if method == Method::GET && status == StatusCode::OK && raw.headers.contains_key(header::ETAG) {
            self.replies.insert(path.to_owned(), raw.clone());
        }
        Ok((
            status,
            Reply { headers: raw.headers.clone(), body: serde_json::from_slice(&raw.body).unwrap_or_default() },
        ))
    }

    /// Follows a redirect to storage, without credentials, into a file that has no name.
    pub async fn download(&self, path: &str, most: u64) -> Result<std::fs::File, Error> {
        let reply = self.send(Method::GET, path, None).await?;
        let location = reply.headers.get(header::LOCATION).and_then(|url| self.api.join(url.to_str().ok()?).ok());
        let location = location.ok_or_else(|| unavailable("a download was not redirected"))?;
        // The address is signed, and so a secret.
        let lost = |error: reqwest::Error| unavailable(error.without_url());
        let request = anonymous(&location).map_err(lost)?.get(location).timeout(20 * TIMEOUT);
        let response = request.send().await.map_err(lost)?;
        if let status @ (404 | 410) = response.status().as_u16() {
            return Err(Error::Refused { status, message: "the file is no longer stored".to_owned() });
        }
        let mut response = response.error_for_status().map_err(lost)?;
        let (mut file, mut size) = (tokio::fs::File::from_std(tempfile::tempfile().map_err(unavailable)?), 0);
        while let Some(piece) = response.chunk().await.map_err(lost)? {
            size += piece.len() as u64;
            if size > most {
                return Err(Error::Refused {
                    status: 413,
                    message: format!("it is over the limit of {} MiB", most >> 20),
                });
            }
            file.write_all(&piece).await.map_err(unavailable)?;
        }
        file.flush().await.and(file.rewind().await).map_err(unavailable)?;
        Ok(file.into_std().await)
    }

    /// The path of a URL under the API's root. Credentials go nowhere else.
    fn path_of(&self, url: &str) -> Option<String> {
        let url = self.api.join(url).ok().filter(|url| url.origin() == self.api.origin())?;
        Some(url[url::Position::BeforePath..].strip_prefix(self.api.path().trim_end_matches('/'))?.to_owned())
    }
}

/// reqwest follows `HTTPS_PROXY` and `NO_PROXY`.
fn builder(url: &Url) -> reqwest::ClientBuilder {
    let builder = reqwest::Client::builder().user_agent("kernelwatch").connect_timeout(TIMEOUT).read_timeout(TIMEOUT);
    // Plain HTTP needs no certificates, and a bare container has none to load.
    if url.scheme() == "http" { builder.tls_certs_only([]) } else { builder }
}

/// A client with no credentials, for what lies outside the API.
pub fn anonymous(url: &Url) -> reqwest::Result<reqwest::Client> {
    builder(url).build()
}

/// What carries requests with credentials, which must follow no redirect by themselves.
pub fn transport(url: &Url) -> reqwest::Result<reqwest::Client> {
    builder(url).redirect(reqwest::redirect::Policy::none()).build()
}

pub fn unavailable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(format!("{error:#}"))
}

fn next_page(headers: &HeaderMap) -> Option<&str> {
    let link = headers.get(header::LINK)?.to_str().ok()?.split(',').find(|link| link.contains("rel=\"next\""))?;
    Some(link.split_once('<')?.1.split_once('>')?.0)
}

fn classify(status: StatusCode, reply: &Reply, now: Timestamp) -> Error {
    let number = |name: &str| reply.headers.get(name)?.to_str().ok()?.parse::<i64>().ok();
    let after = |seconds: i64| Error::RateLimited(now + SignedDuration::from_secs(seconds.clamp(1, 7200)));
    let details = reply.body["errors"].as_array().into_iter().flatten().filter_map(|error| error["message"].as_str());
    let message = reply.body["message"].as_str().into_iter().chain(details).collect::<Vec<&str>>().join(": ");
    match (status.as_u16(), number("retry-after"), number("x-ratelimit-remaining")) {
        (403 | 429 | 503, Some(seconds), _) => after(seconds),
        (403 | 429, _, Some(0)) => after(number("x-ratelimit-reset").map_or(60, |reset| reset - now.as_second())),
        (code @ (403 | 429), ..) if code == 429 || message.to_lowercase().contains("rate limit") => after(60),
        // Bad credentials get mended, and the work should then go on.
        (401 | 408 | 500.., ..) => Error::Unavailable(format!("{status} {message}")),
        (status, ..) => Error::Refused { status, message: crate::model::text::one_line(&message) },
    }
}
