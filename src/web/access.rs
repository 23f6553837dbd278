//! Who a request comes from, and whether they may read a repository.

use super::App;
use super::problem::Problem;
use crate::github::oidc::is_jwt;
use crate::judge::trust::Sender;
use crate::model::RunId;
use crate::store::{Repo, RepoChanges, StoredRun};
use axum::Form;
use axum::extract::{FromRequestParts, Path, State};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, Uri, header};
use axum::response::{IntoResponse, Redirect, Response};
use serde::Deserialize;
use std::collections::HashMap;

/// A repository that the request may read. The path names it, or else names one of its runs.
pub struct Readable {
    pub repo: Repo,
    pub path: HashMap<String, String>,
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    ["bearer", "token"].contains(&scheme.to_ascii_lowercase().as_str()).then(|| token.trim())
}

fn cookie_name(repo: &Repo) -> String {
    format!("kernelwatch_{}", repo.id)
}

/// Whose a token is. The inner error says why it is nobody's in this repository.
pub async fn sender(app: &App, repo: &Repo, token: &str) -> Result<Result<Sender, String>, Problem> {
    let Some(verifier) = app.trust.oidc.as_ref().filter(|_| is_jwt(token)) else {
        return Ok(app
            .bot
            .store
            .scope_of(repo.id, token)
            .await?
            .map(Sender::Token)
            .ok_or_else(|| not_a_token(repo.name.as_str())));
    };
    let claims = match verifier.verify(token).await? {
        Ok(claims) => claims,
        Err(why) => return Ok(Err(format!("the OIDC token {why}"))),
    };
    let id: Option<u64> = claims.repository_id.parse().ok();
    // A name can pass to a stranger, so it counts only until the id is known.
    if repo.github_id.is_none() && id.is_some() && claims.repository.eq_ignore_ascii_case(repo.name.as_str()) {
        app.bot.store.change_repo(repo.id, &RepoChanges { github_id: id, ..RepoChanges::default() }).await?;
    } else if id.is_none() || id != repo.github_id {
        return Ok(Err(format!("the OIDC token is of another repository than {}", repo.name)));
    }
    Ok(if repo.removed {
        Err(format!("the App has been removed from {}", repo.name))
    } else {
        Ok(Sender::Job(Box::new(claims)))
    })
}

pub fn not_a_token(repo: &str) -> String {
    format!("the token is not one of {repo}'s; send `Authorization: Bearer TOKEN` with one from `kernelwatch repo add`")
}

pub async fn may_read(app: &App, repo: &Repo, headers: &HeaderMap) -> Result<bool, Problem> {
    let cookies =
        headers.get_all(header::COOKIE).iter().filter_map(|line| line.to_str().ok()).flat_map(|line| line.split(';'));
    let cookie = cookies.filter_map(|pair| pair.trim().split_once('=')).find(|(name, _)| *name == cookie_name(repo));
    match bearer(headers).or(cookie.map(|(_, token)| token)) {
        _ if repo.public => Ok(true),
        Some(token) => Ok(sender(app, repo, token).await?.is_ok()),
        None => Ok(false),
    }
}

pub async fn named_repo(app: &App, owner: &str, name: &str) -> Result<Option<Repo>, Problem> {
    match format!("{owner}/{name}").parse() {
        Ok(name) => Ok(app.bot.store.repo_named(&name).await?),
        Err(_) => Ok(None),
    }
}

fn unknown(owner: &str, name: &str) -> Problem {
    Problem::not_found(format!(
        "No repository {owner}/{name} is registered here. `kernelwatch repo add` registers one."
    ))
}

fn locked(repo: &Repo, message: &str, back: &str) -> Problem {
    Problem {
        sign_in: Some((format!("/{}/sign-in", repo.name), back.to_owned())),
        ..Problem::new(StatusCode::UNAUTHORIZED, message)
    }
}

async fn run(app: &App, id: &str) -> Result<StoredRun, Problem> {
    let found = match id.parse() {
        Ok(id) => app.bot.store.run(RunId(id)).await?,
        Err(_) => None,
    };
    found.ok_or_else(|| Problem::not_found(format!("There is no run {id}.")))
}

impl Readable {
    /// A run of this repository.
    pub async fn run(&self, app: &App, id: &str) -> Result<StoredRun, Problem> {
        Some(run(app, id).await?)
            .filter(|stored| stored.repo == self.repo.id)
            .ok_or_else(|| Problem::not_found(format!("There is no run {id}.")))
    }

    pub fn param(&self, name: &str) -> &str {
        self.path.get(name).map_or("", String::as_str)
    }
}

impl FromRequestParts<App> for Readable {
    type Rejection = Problem;

    async fn from_request_parts(parts: &mut Parts, app: &App) -> Result<Self, Problem> {
        let Path(path) =
            Path::<HashMap<String, String>>::from_request_parts(parts, app).await.map_err(Problem::bad_request)?;
        let repo = match (path.get("owner").zip(path.get("name")), path.get("id")) {
            (Some((owner, name)), _) => named_repo(app, owner, name).await?.ok_or_else(|| unknown(owner, name))?,
            (None, id) => app.bot.store.repo(run(app, id.map_or("", String::as_str)).await?.repo).await?,
        };
        if !may_read(app, &repo, &parts.headers).await? {
            let back = parts.uri.path_and_query().map_or("/", |back| back.as_str());
            return Err(locked(&repo, "This repository is private. Give one of its tokens.", back));
        }
        Ok(Self { repo, path })
    }
}

#[derive(Deserialize)]
pub struct SignIn {
    token: String,
    #[serde(default)]
    back: String,
}

pub async fn sign_in(
    State(app): State<App>,
    Path((owner, name)): Path<(String, String)>,
    Form(form): Form<SignIn>,
) -> Result<Response, Problem> {
    let repo = named_repo(&app, &owner, &name).await?.ok_or_else(|| unknown(&owner, &name))?;
    let (root, token) = (format!("/{}", repo.name), form.token.trim());
    // Only this repository's pages, so that the form cannot send anyone to another site.
    let is_ours =
        |back: &&str| back.parse::<Uri>().is_ok() && back.to_ascii_lowercase().starts_with(&root.to_ascii_lowercase());
    let back = Some(form.back.as_str()).filter(is_ours).unwrap_or(&root);
    if app.bot.store.scope_of(repo.id, token).await?.is_none() {
        return Err(locked(&repo, "That is not one of this repository's tokens.", back));
    }
    let secure = if app.bot.setup.public_url.starts_with("https:") { "; Secure" } else { "" };
    let cookie = format!("{}={token}; Path=/; Max-Age=7776000; HttpOnly; SameSite=Lax{secure}", cookie_name(&repo));
    Ok(([(header::SET_COOKIE, cookie)], Redirect::to(back)).into_response())
}
