//! A fake GitHub: a stateful HTTP server behind the real client, as awkward as the real one.

mod actions;
pub mod app;
mod contents;
mod contract;
mod people;
mod routes;
mod saved;
mod state;

pub use actions::Workflow;

pub use state::{Fault, State};

use crate::support::RUNTIME;
use axum::body::Bytes;
use axum::http::{HeaderMap, Method, Uri};
use axum::response::{IntoResponse, Response};
use serde_json::Value;
use std::sync::{Arc, Mutex, MutexGuard};

pub const TOKEN: &str = "ghp_the_token_of_the_bot";
pub const BOT: &str = "acme-ci";

/// As on Enterprise Server, so that a dropped prefix is noticed.
const PREFIX: &str = "/api/v3";

pub struct Request {
    pub method: Method,
    pub path: String,
    pub query: Vec<(String, String)>,
    pub bearer: String,
    pub if_none_match: String,
    pub body: Value,
}

impl Request {
    fn query(&self, key: &str) -> Option<&str> {
        self.query.iter().find(|(name, _)| name == key).map(|(_, value)| value.as_str())
    }
}

#[derive(Clone)]
pub struct Reply {
    pub status: u16,
    pub headers: Vec<(&'static str, String)>,
    pub body: Value,
}

pub struct FakeGitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
    server: tokio::task::JoinHandle<()>,
}

impl FakeGitHub {
    pub fn start() -> Self {
        let listener = RUNTIME.block_on(tokio::net::TcpListener::bind("127.0.0.1:0")).unwrap();
        let url = format!("http://{}{PREFIX}", listener.local_addr().unwrap());
        let state = Arc::new(Mutex::new(State::new(&url)));
        let app = axum::Router::new().fallback(answer).with_state(state.clone());
        Self { url, state, server: RUNTIME.spawn(async { axum::serve(listener, app).await.unwrap() }) }
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(|poisoned| poisoned.into_inner())
    }
}

impl Drop for FakeGitHub {
    fn drop(&mut self) {
        self.server.abort();
        if !std::thread::panicking() {
            let state = self.state();
            assert_eq!(state.complaints, Vec::<String>::new());
            // Where the description is missing, the ignored test in `bot::description` shows that this is not done.
            if std::env::var_os("KERNELWATCH_TEST_OPENAPI").is_some() {
                state.check_against_description();
            }
        }
    }
}

async fn answer(
    state: axum::extract::State<Arc<Mutex<State>>>,
    method: Method,
    uri: Uri,
    headers: HeaderMap,
    body: Bytes,
) -> Response {
    let header = |name: &str| headers.get(name).map_or("", |value| value.to_str().unwrap());
    if uri.path().starts_with("/login/oauth/") {
        return state.lock().unwrap().oauth(&uri, header("accept"), &body);
    }
    let Some(path) = uri.path().strip_prefix(PREFIX) else {
        return state.lock().unwrap().outside(&uri, header("authorization"));
    };
    let request = Request {
        method,
        path: path.to_owned(),
        query: url::form_urlencoded::parse(uri.query().unwrap_or_default().as_bytes()).into_owned().collect(),
        bearer: header("authorization").trim_start_matches("Bearer ").to_owned(),
        if_none_match: header("if-none-match").to_owned(),
        body: serde_json::from_slice(&body).unwrap_or_default(),
    };
    let reply = {
        let mut state = state.lock().unwrap();
        if header("x-github-api-version") != "2022-11-28" || header("user-agent").is_empty() {
            state.complaints.push(format!("{uri} has no API version or user agent"));
        }
        state.answer(request)
    };
    let Some(reply) = reply else { return std::future::pending().await };
    let status = axum::http::StatusCode::from_u16(reply.status).unwrap();
    let mut response =
        if reply.body.is_null() { status.into_response() } else { (status, axum::Json(reply.body)).into_response() };
    response.headers_mut().extend(
        reply
            .headers
            .into_iter()
            .map(|(name, value)| (axum::http::HeaderName::from_static(name), value.parse().unwrap())),
    );
    response
}
