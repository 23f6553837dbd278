//! GitHub: credentials, the client, its webhooks, and the Markdown that we send it.

pub mod actions;
pub mod app;
mod checks;
mod client;
pub mod command;
mod credentials;
mod issues;
pub mod markdown;
pub mod oidc;
pub mod posts;
mod repository;
pub mod webhook;

pub use client::{Error, anonymous};
pub use credentials::{AppCredentials, GitHub, web_root};
pub use repository::{PullRequest, Repository};
