//! The repositories that a visitor may read.

use crate::model::RepoName;
use crate::web::access::may_read;
use crate::web::app::App;
use crate::web::problem::Problem;
use crate::web::session;
use crate::web::site::Layout;
use askama::Template;
use axum::extract::State;
use axum::http::HeaderMap;
use axum::response::Html;

#[derive(Template)]
#[template(path = "pages/home.html")]
struct Home {
    repos: Vec<RepoName>,
    any_private: bool,
    offers_github: bool,
    server: String,
}

pub async fn home(State(app): State<App>, headers: HeaderMap) -> Result<Html<String>, Problem> {
    let is_signed_in = session::cookie(&headers, session::SESSION).is_some();
    let mut home = Home {
        repos: Vec::new(),
        any_private: false,
        offers_github: app.trust.sign_in.is_some(),
        server: app.bot.setup.public_url.clone(),
    };
    for repo in app.bot.store.repos().await? {
        if may_read(&app, &repo, &headers).await? {
            home.repos.push(repo.name);
        } else {
            home.any_private = true;
        }
    }
    Ok(Html(Layout { is_signed_in, ..Layout::bare("Repositories", home.render()?) }.render()?))
}
