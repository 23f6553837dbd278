//! The service's work: load, let `judge` decide, act. `Bot` hands out parts, each of which holds only what it uses.

mod commands;
mod issues;
mod jobs;
mod judging;
mod parts;
mod pulls;
mod requests;
mod setup;
#[cfg(test)]
mod stories;
mod sync;
mod upkeep;
mod uploads;

pub use jobs::worker::{keep_up, work, work_off};
pub use judging::states::MOST_RUNS;
pub use judging::upgrades::UpgradeShifts;
pub use parts::{Bot, cores};
pub use setup::Setup;
pub use uploads::authorize::Sender;
pub use uploads::ingest::Refusal;
