//! The route table.

use super::problem::{Problem, finish};
use super::view::{View, json, page};
use super::{App, access, api, pages, upload, webhook};
use axum::Router;
use axum::http::header;
use axum::routing::{get, post};

fn view<V: View>(router: Router<App>) -> Router<App> {
    let path = format!("/{{owner}}/{{name}}{}", V::PATH);
    router.route(&path, get(page::<V>)).route(&format!("/api/v1/repos{path}"), get(json::<V>))
}

pub fn all() -> Router<App> {
    let views = [view::<pages::Overview>, view::<pages::History>, view::<pages::RunPage>, view::<pages::Posts>];
    views
        .iter()
        .fold(Router::new(), |router, add| add(router))
        .route("/", get(pages::home))
        .route(
            "/style.css",
            get(([(header::CONTENT_TYPE, "text/css")], include_str!("../../templates/assets/style.css"))),
        )
        .route("/healthz", get(api::health))
        .route("/metrics", get(api::metrics))
        .route("/github/webhook", post(webhook::webhook))
        .route("/{owner}/{name}/sign-in", post(access::sign_in))
        .route("/api/v1/repos/{owner}/{name}/runs", post(upload::upload))
        .route("/api/v1/runs/{id}/verdict", get(api::verdict))
        .fallback(Problem::not_found("There is nothing at this address."))
        .layer(axum::middleware::from_fn(finish))
}
