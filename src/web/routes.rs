//! The route table. The router and the OpenAPI document are both made from it.

use super::app::App;
use super::manual;
use super::openapi::{Route, document};
use super::problem::{Problem, finish};
use super::sign_in;
use super::view::{View, json, page, table};
use super::{api, badge, pages, upload, webhook};
use crate::github::app::CALLBACK;
use crate::mend::Proof;
use crate::report::orders::KnownFailures;
use crate::report::orders::Orders;
use crate::report::published::PublishedVerdict;
use axum::Router;
use axum::http::{StatusCode, header};
use axum::routing::{get, post};

const JSON: &str = "application/json";

fn view<V: View>() -> Vec<Route> {
    let path = format!("/{{owner}}/{{name}}{}", V::PATH);
    let mut routes = vec![
        Route::get(&path, "text/html", V::SUMMARY, get(page::<V>)),
        Route::get(format!("/api/v1/repos{path}"), JSON, V::SUMMARY, get(json::<V>)).giving::<V>(),
    ];
    routes.extend(V::TABLE.map(|_| Route::get(format!("{path}/table.csv"), "text/csv", V::SUMMARY, get(table::<V>))));
    routes.into_iter().map(Route::asking::<V::Query>).collect()
}

fn asset(path: &str, media_type: &'static str, text: &'static str) -> Route {
    Route::get(
        path,
        media_type,
        "Part of every page",
        get(([(header::CONTENT_TYPE, media_type), (header::CACHE_CONTROL, "max-age=300")], text)),
    )
}

fn routes() -> Vec<Route> {
    let others = vec![
        Route::get("/", "text/html", "The repositories that the visitor may read", get(pages::home)),
        asset("/style.css", "text/css; charset=utf-8", include_str!("../../templates/assets/style.css")),
        asset("/keys.js", "text/javascript", include_str!("../../templates/assets/keys.js")),
        asset("/icon.svg", "image/svg+xml", include_str!("../../templates/assets/icon.svg")),
        Route::get("/-/docs", "text/html", "The manual's pages", get(manual::contents)),
        Route::get("/-/docs/", "text/html", "The manual's pages", get(manual::contents)),
        Route::get("/-/docs/{page}", "text/html", "A page of the manual, such as verdicts.md", get(manual::manual)),
        Route::get("/healthz", JSON, "Whether the server reaches its database", get(api::health))
            .giving::<api::Health>(),
        Route::get("/metrics", "application/openmetrics-text", "Prometheus metrics", get(api::metrics)),
        Route::post("/github/webhook", JSON, "Takes a signed webhook", post(webhook::webhook)),
        Route::post(
            "/{owner}/{name}/sign-in",
            "application/x-www-form-urlencoded",
            "Starts a session with a token",
            post(sign_in::with_token),
        ),
        Route::get("/{owner}/{name}/sign-in", "text/html", "The form to sign in with", get(sign_in::form)),
        Route::get("/github/sign-in", "text/html", "Sends the browser to GitHub", get(sign_in::to_github))
            .asking::<sign_in::Back>(),
        Route::get(
            CALLBACK,
            "text/html",
            "Starts a session for the person that GitHub names",
            get(sign_in::from_github),
        )
        .asking::<sign_in::Callback>(),
        Route::post("/sign-out", "application/x-www-form-urlencoded", "Ends the session", post(sign_in::sign_out)),
        Route::get("/{owner}/{name}/badge.svg", "image/svg+xml", "A lane's state", get(badge::badge))
            .asking::<badge::BadgeQuery>(),
        Route::get(
            "/{owner}/{name}/runs/{id}/uploads/{upload}",
            "application/octet-stream",
            "An upload as it was received",
            get(api::download),
        ),
        Route::post(
            "/api/v1/repos/{owner}/{name}/runs",
            "application/octet-stream",
            "Stores a bundle or a raw report",
            post(upload::upload),
        )
        .asking::<upload::Query>()
        .giving::<upload::Stored>(),
        Route::get("/api/v1/runs/{id}/orders", JSON, "What a run's job can settle by trials", get(api::orders))
            .giving::<Orders>(),
        Route::get(
            "/api/v1/repos/{owner}/{name}/requests/{request}/orders",
            JSON,
            "What a dispatched job is to search for",
            get(api::orders_of_request),
        )
        .giving::<Orders>(),
        Route::get(
            "/api/v1/repos/{owner}/{name}/known-failures",
            JSON,
            "What is red on trunk at a PR's base",
            get(api::known_failures),
        )
        .asking::<api::Base>()
        .giving::<KnownFailures>(),
        Route::get(
            "/api/v1/repos/{owner}/{name}/credentials",
            JSON,
            "What the bearer's token may upload",
            get(api::credentials),
        )
        .giving::<api::Credentials>(),
        Route::get(
            "/api/v1/repos/{owner}/{name}/issues/{number}/proof",
            JSON,
            "Trunk's results for the marks of an issue's XPASSes",
            get(api::proof),
        )
        .giving::<Proof>(),
        Route::get("/api/v1/runs/{id}/verdict", JSON, "A run's verdict", get(api::verdict))
            .asking::<api::Paging>()
            .giving::<PublishedVerdict>(),
    ];
    let views = [
        view::<pages::Overview>(),
        view::<pages::History>(),
        view::<pages::Device>(),
        view::<pages::Matrix>(),
        view::<pages::Pivot>(),
        view::<pages::Compare>(),
        view::<pages::TestPage>(),
        view::<pages::RunPage>(),
        view::<pages::ResultPage>(),
        view::<pages::PullPage>(),
        view::<pages::Triage>(),
        view::<pages::Posts>(),
    ];
    views.into_iter().flatten().chain(others).collect()
}

pub fn all() -> Router<App> {
    let routes = routes();
    let described = Router::new().route(
        "/api/v1/openapi.json",
        get(([(header::CONTENT_TYPE, JSON)], axum::body::Bytes::from(document(&routes).to_string()))),
    );
    let router = routes.into_iter().fold(described, |router, route| router.route(&route.path, route.handler));
    router
        .method_not_allowed_fallback(Problem::new(
            StatusCode::METHOD_NOT_ALLOWED,
            "This address does not take that method.",
        ))
        .fallback(Problem::not_found("There is nothing at this address."))
        .layer(axum::middleware::from_fn(finish))
}
