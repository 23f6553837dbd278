//! The HTTP side: API, webhooks and pages.

mod access;
mod api;
mod app;
mod badge;
mod capacity;
mod csv;
mod filter;
mod findings;
mod grid;
mod manual;
mod observe;
mod openapi;
mod pages;
mod plot;
mod problem;
mod routes;
mod session;
mod sign_in;
mod site;
mod timing_plots;
mod upload;
mod view;
mod webhook;

use crate::bot::Bot;
use app::Server;
pub use app::Trust;
use axum::Router;

use std::sync::Arc;

/// Past `uploads` at once, more are asked to come back.
pub fn router(bot: Arc<Bot>, trust: Trust, uploads: usize) -> Router {
    let app = Arc::new(Server { bot, trust, capacity: capacity::Capacity::new(uploads) });
    routes::all().layer(axum::middleware::from_fn_with_state(app.clone(), observe::observe)).with_state(app)
}
