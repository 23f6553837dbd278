//! A request that cannot be served, as JSON for programs and as a page for people.

use super::site::Layout;
use askama::Template;
use axum::Json;
use axum::extract::Request;
use axum::http::{HeaderValue, StatusCode, header};
use axum::middleware::Next;
use axum::response::{Html, IntoResponse, Response};

#[derive(Debug, Clone, Template)]
#[template(path = "pages/problem.html")]
pub struct Problem {
    pub status: StatusCode,
    pub message: String,
    /// Where a token can be given, and the page to come back to.
    pub sign_in: Option<(String, String)>,
}

impl Problem {
    pub fn new(status: StatusCode, message: impl ToString) -> Self {
        Self { status, message: message.to_string(), sign_in: None }
    }

    pub fn bad_request(message: impl ToString) -> Self {
        Self::new(StatusCode::BAD_REQUEST, message)
    }

    pub fn not_found(message: impl ToString) -> Self {
        Self::new(StatusCode::NOT_FOUND, message)
    }
}

/// Our own fault: the log gets the cause, and the client is told to try again.
impl<E: Into<anyhow::Error>> From<E> for Problem {
    fn from(error: E) -> Self {
        tracing::error!(error = format!("{:#}", error.into()), "request failed");
        Self::new(StatusCode::SERVICE_UNAVAILABLE, "the server could not do that just now; its log says why")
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
    let mut response = next.run(request).await;
    if let Some(problem) = response.extensions_mut().remove::<Problem>().filter(|_| !for_program) {
        let title = problem.status.canonical_reason().unwrap_or("Error");
        let page = problem.render().and_then(|content| Layout::bare(title, content).render());
        response = (problem.status, Html(page.unwrap_or_default())).into_response();
    }
    let headers = response.headers_mut();
    headers.insert(header::CONTENT_SECURITY_POLICY, HeaderValue::from_static(POLICY));
    headers.insert(header::X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    headers.insert(header::REFERRER_POLICY, HeaderValue::from_static("same-origin"));
    headers.entry(header::CACHE_CONTROL).or_insert(HeaderValue::from_static("private, no-cache"));
    response
}
