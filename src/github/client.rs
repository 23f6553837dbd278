//! Requests to GitHub. octocrab signs and carries them; its retries and models are wrong for us
//! (it resends a POST, and its permission enum lacks `write`), so both are done here.

use http::{HeaderMap, Method, Request, StatusCode, header};
use http_body_util::{BodyExt, Limited};
use jiff::{SignedDuration, Timestamp};
use octocrab::Octocrab;
use octocrab::service::middleware::retry::RetryConfig;
use secrecy::SecretString;
use serde::de::DeserializeOwned;
use serde_json::Value;
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::{Mutex, OnceCell};
use tokio::time::Instant;
use url::Url;

const TIMEOUT: Duration = Duration::from_secs(30);
const REPLY_BYTES: usize = 32 << 20;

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

pub struct Reply {
    pub headers: HeaderMap,
    pub body: Value,
}

impl Reply {
    pub fn parse<T: DeserializeOwned>(self) -> Result<T, Error> {
        serde_json::from_value(self.body).map_err(|error| Error::Unavailable(format!("unexpected reply: {error}")))
    }
}

pub struct GitHub {
    octocrab: Octocrab,
    api: Url,
    write_interval: Duration,
    /// When the next write may start. Holding it makes writes serial, as GitHub asks.
    next_write: Mutex<Instant>,
    limited_until: std::sync::Mutex<Timestamp>,
    login: OnceCell<String>,
}

impl GitHub {
    pub fn new(api: Url, token: SecretString, write_interval: Duration) -> anyhow::Result<Arc<Self>> {
        let octocrab = Octocrab::builder()
            .base_uri(api.as_str().trim_end_matches('/'))?
            .personal_token(token)
            .add_retry_config(RetryConfig::None)
            .build()?;
        let (next_write, limited_until) = (Mutex::new(Instant::now()), std::sync::Mutex::new(Timestamp::MIN));
        Ok(Arc::new(Self { octocrab, api, write_interval, next_write, limited_until, login: OnceCell::new() }))
    }

    /// The account that our posts appear under.
    pub async fn login(&self) -> Result<&str, Error> {
        let ask = || async {
            match self.send(Method::GET, "/user", None).await {
                // A workflow's own token has no user.
                Err(Error::Refused { status: 403, .. }) => Ok("github-actions[bot]".to_owned()),
                reply => Ok(reply?.parse::<super::webhook::User>()?.login),
            }
        };
        self.login.get_or_try_init(ask).await.map(String::as_str)
    }

    pub async fn get<T: DeserializeOwned>(&self, path: &str) -> Result<T, Error> {
        self.send(Method::GET, path, None).await?.parse()
    }

    /// Every page of a list. `field` names the list where the reply wraps it.
    pub async fn list<T: DeserializeOwned>(&self, path: &str, field: Option<&str>) -> Result<Vec<T>, Error> {
        let mut next = Some(format!("{path}{}per_page=100", if path.contains('?') { '&' } else { '?' }));
        let mut items = Vec::new();
        while let Some(path) = next {
            let mut reply = self.send(Method::GET, &path, None).await?;
            next = next_page(&reply.headers).and_then(|url| self.path_of(url));
            if let Some(field) = field {
                reply.body = reply.body.get_mut(field).map(Value::take).unwrap_or_default();
            }
            items.append(&mut reply.parse()?);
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
            let exchange = tokio::time::timeout(TIMEOUT, self.exchange(method, &path, body)).await;
            let (status, reply) = exchange.map_err(|_| Error::Unavailable("timed out".to_owned()))??;
            let location = reply.headers.get(header::LOCATION).and_then(|url| self.path_of(url.to_str().ok()?));
            match location.filter(|_| matches!(status.as_u16(), 301 | 307)) {
                Some(moved) => path = moved,
                None if status.is_success() || status == StatusCode::FOUND => return Ok(reply),
                None => {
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

    async fn exchange(&self, method: &Method, path: &str, body: Option<&Value>) -> Result<(StatusCode, Reply), Error> {
        let request = Request::builder().method(method).uri(path).header(header::ACCEPT, "application/vnd.github+json");
        let request = self.octocrab.build_request(request, body).map_err(unavailable)?;
        let (head, body) = self.octocrab.execute(request).await.map_err(unavailable)?.into_parts();
        let bytes = Limited::new(body, REPLY_BYTES).collect().await.map_err(unavailable)?.to_bytes();
        Ok((head.status, Reply { headers: head.headers, body: serde_json::from_slice(&bytes).unwrap_or_default() }))
    }

    /// The path of a URL under the API's root. Credentials go nowhere else.
    fn path_of(&self, url: &str) -> Option<String> {
        let url = self.api.join(url).ok().filter(|url| url.origin() == self.api.origin())?;
        Some(url[url::Position::BeforePath..].strip_prefix(self.api.path().trim_end_matches('/'))?.to_owned())
    }
}

/// octocrab's messages go on to a backtrace.
fn unavailable(error: impl std::fmt::Display) -> Error {
    Error::Unavailable(error.to_string().lines().next().unwrap_or_default().to_owned())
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
