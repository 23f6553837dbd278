//! The JSON in the database, as types of its own. A field here can be added, with a default, and is never renamed or
//! removed. The model's types are free to change: only the conversions beside these follow.

pub mod detail;
pub mod issue;
pub mod lapse;
pub mod outage;
pub mod post;
pub mod request;
pub mod run;
mod standing;
