//! Signing in with a token or with GitHub, and out.

use super::access::{Readable, locked, named_repo, unknown};
use super::app::App;
use super::problem::Problem;
use super::session::{ATTEMPT, SESSION, cookie, set_cookie};
use super::view::Asked;
use crate::github;
use crate::github::sign_in::{Attempt, SignIn};
use crate::store::{Grant, Person, Session};
use axum::Form;
use axum::extract::{Path, State};
use axum::http::{HeaderMap, StatusCode, Uri};
use axum::response::{AppendHeaders, IntoResponse, Redirect, Response};
use base64::prelude::{BASE64_URL_SAFE_NO_PAD, Engine};
use schemars::JsonSchema;
use serde::Deserialize;

/// As long as GitHub's code lasts.
const ATTEMPT_SECONDS: i64 = 600;

#[derive(Deserialize)]
pub struct TokenForm {
    token: String,
    #[serde(default)]
    back: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Back {
    /// The page to come back to.
    #[serde(default)]
    back: String,
}

#[derive(Deserialize, JsonSchema)]
pub struct Callback {
    code: Option<String>,
    state: Option<String>,
}

/// Only our own pages, so that a link cannot send anyone on to another site.
fn own_page(back: &str) -> Option<&str> {
    let is_path = back.starts_with('/') && !back.starts_with("//") && !back.contains('\\');
    (is_path && back.len() < 2000 && back.parse::<Uri>().is_ok()).then_some(back)
}

async fn start(app: &App, headers: &HeaderMap, grant: Grant<'_>, back: &str) -> Result<Response, Problem> {
    let (url, session) =
        (&app.bot.setup.public_url, app.bot.store.start_session(cookie(headers, SESSION), grant).await?);
    let attempt = cookie(headers, ATTEMPT).map(|_| set_cookie(url, ATTEMPT, "", 0));
    let cookies = [set_cookie(url, SESSION, &session, Session::LIFE.as_secs())].into_iter().chain(attempt);
    Ok((AppendHeaders(cookies), Redirect::to(back)).into_response())
}

/// Whoever may not read gets the form instead.
pub async fn form(access: Readable) -> Redirect {
    Redirect::to(&format!("/{}", access.repo.name))
}

pub async fn with_token(
    State(app): State<App>,
    Path((owner, name)): Path<(String, String)>,
    headers: HeaderMap,
    Form(form): Form<TokenForm>,
) -> Result<Response, Problem> {
    let repo = named_repo(&app, &owner, &name).await?.ok_or_else(|| unknown(&owner, &name))?;
    let (root, token) = (format!("/{}", repo.name), form.token.trim());
    let back = own_page(&form.back).unwrap_or(&root);
    if app.bot.store.scope_of(repo.id, token).await?.is_err() {
        return Err(locked(&app, &repo, "That is not one of this repository's tokens, or is suspended.", back));
    }
    start(&app, &headers, Grant::Token(token), back).await
}

fn flow(app: &App) -> Result<&SignIn, Problem> {
    app.trust.sign_in.as_ref().ok_or_else(|| {
        Problem::not_found("This server has no client id and secret of a GitHub App. Sign in with a token.")
    })
}

pub async fn to_github(State(app): State<App>, Asked(Back { back }): Asked<Back>) -> Result<Response, Problem> {
    let (url, Attempt { state, verifier }) = flow(&app)?.begin();
    // The browser keeps it, so any replica can finish.
    let attempt = format!("{state}.{verifier}.{}", BASE64_URL_SAFE_NO_PAD.encode(own_page(&back).unwrap_or("/")));
    Ok(([set_cookie(&app.bot.setup.public_url, ATTEMPT, &attempt, ATTEMPT_SECONDS)], Redirect::to(url.as_str()))
        .into_response())
}

pub async fn from_github(
    State(app): State<App>,
    headers: HeaderMap,
    Asked(callback): Asked<Callback>,
) -> Result<Response, Problem> {
    let refused = |why: &str| {
        Problem::new(
            StatusCode::UNAUTHORIZED,
            format!("You are not signed in: {why}. Open the repository's page to try again."),
        )
    };
    let attempt = Vec::from_iter(cookie(&headers, ATTEMPT).unwrap_or_default().split('.'));
    let (verifier, back) = match attempt[..] {
        [state, verifier, back] if callback.state.as_deref() == Some(state) => (verifier, back),
        _ => return Err(refused("this browser has not asked for that in the last ten minutes")),
    };
    let code = callback.code.ok_or_else(|| refused("it was cancelled on GitHub"))?;
    let user = match flow(&app)?.finish(code, verifier.to_owned()).await {
        Err(refusal @ github::Error::Refused { .. }) => return Err(refused(&refusal.to_string())),
        user => user?,
    };
    let back = String::from_utf8(BASE64_URL_SAFE_NO_PAD.decode(back).unwrap_or_default()).unwrap_or_default();
    start(&app, &headers, Grant::Person(&Person { id: user.id, login: user.login }), own_page(&back).unwrap_or("/"))
        .await
}

pub async fn sign_out(State(app): State<App>, headers: HeaderMap) -> Result<Response, Problem> {
    // Another site's form comes without the cookie, and must not remove it either.
    let Some(session) = cookie(&headers, SESSION) else { return Ok(Redirect::to("/").into_response()) };
    app.bot.store.end_session(session).await?;
    Ok(([set_cookie(&app.bot.setup.public_url, SESSION, "", 0)], Redirect::to("/")).into_response())
}
