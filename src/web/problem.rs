//! A request that cannot be served, as JSON for programs and as a page for people.

use super::session;
use super::site::Layout;
use crate::store::{Damaged, Trouble};
use askama::Template;
use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};
use std::sync::Arc;

#[derive(Debug, Clone, Template)]
#[template(path = "pages/problem.html")]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    pub sign_in: Option<Box<SignInForm>>,
    pub fault: Option<OwnFault>,
}

#[derive(Debug, Clone)]
pub struct SignInForm {
    /// Where a token can be given.
    pub action: String,
    /// The page to come back to.
    pub back: String,
    pub offers_github: bool,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), sign_in: None, fault: None }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

/// What went wrong on our side. It travels with the reply, to be logged.
#[derive(Debug, Clone)]
pub struct OwnFault(pub Arc<anyhow::Error>);

/// Our own fault: the log gets the cause, and the client is told to try again.
impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        let error: anyhow::Error = error.into();
        let message = match (Trouble::behind(&error), error.downcast_ref::<Damaged>()) {
            (Some(trouble), _) => format!("{trouble}; nothing was stored, so try again later"),
            (_, Some(damaged)) => format!("{damaged}; from now on it shows nothing, so try again"),
            (None, None) => "the server could not do that just now; its log says why".to_owned(),
        };
        Self { fault: Some(OwnFault(Arc::new(error))), ..Self::new(StatusCode::SERVICE_UNAVAILABLE, message) }
    }
}

impl IntoResponse for Problem {
    fn into_response(self) -> Response {
        let mut response = (self.status, Json(serde_json::json!({"error": self.message}))).into_response();
        match self.status.as_u16() {
            401 => response.headers_mut().insert(header::WWW_AUTHENTICATE, HeaderValue::from_static("Bearer")),
            429 | 503 => response.headers_mut().insert(header::RETRY_AFTER, HeaderValue::from_static("2")),
            _ => None,
        };
        self.fault.iter().for_each(|fault| _ = response.extensions_mut().insert(fault.clone()));
        response.extensions_mut().insert(self);
        response
    }
}

const POLICY: &str = "default-src 'none'; style-src 'self'; script-src 'self'; img-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'";

/// Gives every reply its security headers, and turns a problem outside the API into a page.
pub async fn finish(request: Request, next: Next) -> Response {
    let for_program = ["/api/v1/", "/github/webhook", "/healthz", "/metrics"]
        .iter()
        .any(|root| request.uri().path().starts_with(root));
    let is_signed_in = session::cookie(request.headers(), session::SESSION).is_some();
    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions_mut().remove::<Problem>()
        && !for_program
    {
        let title = problem.status.canonical_reason().unwrap_or("Error");
        let page =
            problem.render().and_then(|content| Layout { is_signed_in, ..Layout::bare(title, content) }.render());
        response =
            (problem.status, std::mem::take(response.extensions_mut()), Html(page.unwrap_or_default())).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("no-store"));
    response
}
