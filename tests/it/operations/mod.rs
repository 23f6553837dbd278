//! Running a server for years: faults, replicas, upkeep, backups and upgrades.

mod backups;
#[cfg(unix)]
mod crashes;
mod ledger;
mod log;
mod requests;
mod restores;
mod upkeep;
