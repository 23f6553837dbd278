//! GitHub: the client, its webhooks, and the Markdown that we send it.

mod client;
pub mod command;
mod issues;
pub mod markdown;
pub mod posts;
mod repository;
pub mod webhook;

pub use client::{Error, GitHub};
pub use repository::Repository;
