//! What a person has told the bot to do.

use crate::github::command::Command;
use crate::model::{Origin, Thread};
use serde::{Deserialize, Serialize};

/// The commands in one comment, or a press of the check's button. It is stored as part of a `Task`.
#[derive(Debug, Clone, PartialEq, Serialize, Deserialize)]
pub struct Order {
    pub origin: Origin,
    pub thread: Thread,
    pub login: String,
    pub commands: Vec<Command>,
}
