//! The HTTP side: API, webhooks and pages.

mod access;
mod api;
mod badge;
mod csv;
mod findings;
mod grid;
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
}

type App = Arc<Server>;

pub fn router(bot: Arc<Bot>, trust: Trust) -> Router {
    routes::all().with_state(Arc::new(Server { bot, trust }))
}
