//! The text of comments, checks and issues. The templates only lay out Markdown that is already safe.

mod annotation;
mod background;
mod comment;
mod culprit;
mod fit;
mod issue;
mod links;
mod outage;
mod parts;
pub mod patch;
pub mod quarantine;
pub mod reply;
mod setting;
mod speed;
mod summary;
mod workflow_commands;

pub use annotation::{annotation, in_checkout};
pub use comment::{Extras, comment};
pub use culprit::culprit;
pub use issue::{issue, moved};
pub use links::Links;
pub use setting::{Setting, Witness};
pub use summary::{own_summary, report_summary, results_summary, verdict_summary};
pub use workflow_commands::error_commands;
