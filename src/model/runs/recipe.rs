//! What it takes, beside its command, to run a suite again.

use crate::model::Selector;
use serde::{Deserialize, Serialize};

/// It is stored with runs and issues, by these names.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Recipe {
    pub build: Option<String>,
    /// The patterns of the reports that the command writes.
    pub reports: Vec<String>,
    pub selector: Option<Selector>,
    /// For how many seconds after its upload the job may send trials.
    pub settles_for: Option<u32>,
}

impl Recipe {
    pub fn is_empty(&self) -> bool {
        *self == Self::default()
    }
}
