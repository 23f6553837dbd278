//! Starts the runs that have been asked for, each once, and follows them to their end.

mod advance;
mod dispatch;
pub mod progress;
mod rerun;

use crate::bot::setup::Setup;
use crate::bot::sync::follow::Follower;
use crate::bot::uploads::artifacts::Artifacts;
use crate::store::Store;
use progress::RequestLedger;

pub struct Requests<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub artifacts: Artifacts<'a>,
    pub follower: Follower<'a>,
    pub ledger: RequestLedger<'a>,
}
