//! What the bot keeps of its work on GitHub: issues, posts and requests.

pub mod background;
pub mod card;
pub mod issue;
pub mod keys;
pub mod owners;
pub mod post;
pub mod quarantine;
pub mod request;
