//! The repositories that a visitor may read.

use crate::model::RepoName;
use crate::web::App;
use crate::web::access::may_read;
use crate::web::problem::Problem;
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
    server: String,
}

pub async fn home(State(app): State<App>, headers: HeaderMap) -> Result<Html<String>, Problem> {
    let mut home = Home { repos: Vec::new(), any_private: false, server: app.bot.setup.public_url.clone() };
    for repo in app.bot.store.repos().await? {
        if may_read(&app, &repo, &headers).await? {
            home.repos.push(repo.name);
        } else {
            home.any_private = true;
        }
    }
    Ok(Html(Layout::bare("Repositories", home.render()?).render()?))
}
