//! GitHub: credentials, the client, its webhooks, and the Markdown that we send it.

pub mod app;
mod client;
pub mod command;
mod credentials;
mod identity;
pub mod markdown;
pub mod oidc;
pub mod posts;
mod repository;
pub mod sign_in;
pub mod subjects;
pub mod webhook;

pub use client::{Error, anonymous};
pub use credentials::{AppCredentials, GitHub, web_root};
pub use repository::actions;
pub use repository::contents::Tree;
pub use repository::issues::OwnIssue;
pub use repository::{PullRequest, Repository};
