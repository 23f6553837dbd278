//! The HTTP side: API, webhooks and pages.

mod access;
mod api;
mod pages;
mod problem;
mod routes;
mod site;
mod upload;
mod view;
mod webhook;

use crate::bot::Bot;
use axum::Router;
use secrecy::SecretString;
use std::sync::Arc;
use tokio::sync::Semaphore;

pub struct Server {
    bot: Arc<Bot>,
    webhook_secret: Option<SecretString>,
    /// Reading a report takes a core and up to the run's size in memory.
    readers: Semaphore,
}

type App = Arc<Server>;

pub fn router(bot: Arc<Bot>, webhook_secret: Option<SecretString>) -> Router {
    let cores = std::thread::available_parallelism().map_or(2, usize::from).min(8);
    routes::all().with_state(Arc::new(Server { bot, webhook_secret, readers: Semaphore::new(cores) }))
}
