//! GitHub: credentials, the client, its webhooks, and the Markdown that we send it.

pub mod actions;
pub mod app;
mod checks;
mod client;
pub mod command;
pub mod commits;
mod contents;
mod credentials;
mod issues;
pub mod markdown;
pub mod oidc;
pub mod posts;
mod pulls;
mod replies;
mod repository;
pub mod sign_in;
pub mod webhook;

pub use client::{Error, anonymous};
pub use contents::Tree;
pub use credentials::{AppCredentials, GitHub, web_root};
pub use repository::{PullRequest, Repository};
