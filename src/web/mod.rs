//! The HTTP side: API, webhooks and pages.

mod access;
mod api;
mod badge;
mod csv;
mod findings;
mod grid;
mod load;
mod openapi;
mod pages;
mod plot;
mod problem;
mod routes;
mod site;
mod upload;
mod view;
mod webhook;

use crate::bot::Bot;
use crate::github::oidc::Verifier;
use axum::Router;
use secrecy::SecretString;
use std::sync::Arc;

/// How the server knows GitHub's word from a stranger's.
#[derive(Default)]
pub struct Trust {
    pub webhook_secret: Option<SecretString>,
    pub oidc: Option<Verifier>,
}

pub struct Server {
    bot: Arc<Bot>,
    trust: Trust,
    capacity: load::Capacity,
}

type App = Arc<Server>;

/// Past `uploads` at once, more are asked to come back.
pub fn router(bot: Arc<Bot>, trust: Trust, uploads: usize) -> Router {
    let app = Arc::new(Server { bot, trust, capacity: load::Capacity::new(uploads) });
    routes::all().layer(axum::middleware::from_fn_with_state(app.clone(), load::observe)).with_state(app)
}
