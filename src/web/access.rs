//! Who a request comes from, and whether they may read a repository.

use super::app::App;
use super::problem::Problem;
use super::problem::SignInForm;
use super::session;
use crate::bot::Sender;
use crate::github::oidc::is_jwt;
use crate::model::RunId;
use crate::store::Session;
use crate::store::{BadToken, Repo, RepoChanges, StoredRun};
use axum::extract::{FromRequestParts, Path};
use axum::http::request::Parts;
use axum::http::{HeaderMap, StatusCode, header};
use std::collections::HashMap;

const SUSPENDED: &str =
    "the token is suspended since the server was restored; its operator can run `kernelwatch token confirm`";

/// A repository that the request may read. The path names it, or else names one of its runs.
pub struct Readable {
    pub repo: Repo,
    pub path: HashMap<String, String>,
}

pub fn bearer(headers: &HeaderMap) -> Option<&str> {
    let (scheme, token) = headers.get(header::AUTHORIZATION)?.to_str().ok()?.split_once(' ')?;
    ["bearer", "token"].contains(&scheme.to_ascii_lowercase().as_str()).then(|| token.trim())
}

/// Whose a token is. The inner error says why it is nobody's in this repository.
pub async fn sender(app: &App, repo: &Repo, token: &str) -> Result<Result<Sender, String>, Problem> {
    let verifier = if is_jwt(token) { app.trust.oidc.as_ref() } else { None };
    let Some(verifier) = verifier else {
        return Ok(app.bot.store.scope_of(repo.id, token).await?.map(Sender::Token).map_err(|bad| match bad {
            BadToken::Unknown => not_a_token(repo.name.as_str()),
            BadToken::Suspended => SUSPENDED.to_owned(),
        }));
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

/// The repository that a path names, and whose its bearer token is.
pub async fn identify(
    app: &App,
    (owner, name): &(String, String),
    headers: &HeaderMap,
) -> Result<(Repo, Sender), Problem> {
    let refused = |why: String| Problem::new(StatusCode::UNAUTHORIZED, why);
    let named = named_repo(app, owner, name).await?.zip(bearer(headers));
    let (repo, token) = named.ok_or_else(|| refused(not_a_token(&format!("{owner}/{name}"))))?;
    let sender = sender(app, &repo, token).await?.map_err(refused)?;
    Ok((repo, sender))
}

fn not_a_token(repo: &str) -> String {
    format!("the token is not one of {repo}'s; send `Authorization: Bearer TOKEN` with one from `kernelwatch repo add`")
}

pub async fn may_read(app: &App, repo: &Repo, headers: &HeaderMap) -> Result<bool, Problem> {
    match (bearer(headers), session::cookie(headers, session::SESSION)) {
        _ if repo.public => Ok(true),
        (Some(token), _) => Ok(sender(app, repo, token).await?.is_ok()),
        (None, Some(cookie)) => match app.bot.store.session(cookie).await? {
            Session { repos, .. } if repos.contains(&repo.id) => Ok(true),
            Session { person: Some(person), .. } => Ok(app.bot.readers().may_read(repo, &person).await?),
            Session { person: None, .. } => Ok(false),
        },
        (None, None) => Ok(false),
    }
}

pub async fn named_repo(app: &App, owner: &str, name: &str) -> Result<Option<Repo>, Problem> {
    match format!("{owner}/{name}").parse() {
        Ok(name) => Ok(app.bot.store.repo_named(&name).await?),
        Err(_) => Ok(None),
    }
}

pub fn unknown(owner: &str, name: &str) -> Problem {
    Problem::not_found(format!(
        "No repository {owner}/{name} is registered here. `kernelwatch repo add` registers one."
    ))
}

pub fn locked(app: &App, repo: &Repo, message: &str, back: &str) -> Problem {
    let form = SignInForm {
        action: format!("/{}/sign-in", repo.name),
        back: back.to_owned(),
        offers_github: app.trust.sign_in.is_some(),
    };
    Problem { sign_in: Some(Box::new(form)), ..Problem::new(StatusCode::UNAUTHORIZED, message) }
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
            let session =
                app.bot.store.session(session::cookie(&parts.headers, session::SESSION).unwrap_or_default()).await?;
            let message = match session.person {
                Some(person) => format!(
                    "GitHub does not let {} read this repository. Sign in as someone else, or give one of its tokens.",
                    person.login
                ),
                None => "This repository is private. Sign in, or give one of its tokens.".to_owned(),
            };
            return Err(locked(app, &repo, &message, back));
        }
        Ok(Self { repo, path })
    }
}
