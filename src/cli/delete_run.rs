//! `kernelwatch delete-run`

use super::options::Target;
use crate::bot::{Bot, Setup};
use crate::model::RunId;
use anyhow::{Context, Result};
use std::collections::BTreeSet;

/// Deletes runs that should never have been uploaded, and judges the others again
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kernelwatch delete-run acme/kernels 412 413")]
pub struct DeleteRun {
    #[command(flatten)]
    target: Target,
    /// The number in the run's URL
    #[arg(value_name = "RUN", required = true)]
    runs: Vec<i64>,
}

impl DeleteRun {
    pub async fn run(self) -> Result<()> {
        let (store, repo) = self.target.open().await?;
        let mut runs = Vec::new();
        for id in BTreeSet::from_iter(self.runs) {
            let stored = store.run(RunId(id)).await?.filter(|stored| stored.repo == repo.id);
            runs.push(stored.with_context(|| format!("{} has no run {id}; nothing was deleted", repo.name))?);
        }
        let bot = Bot::new(store, Setup::default());
        // Newest first, so that the run which began a failure finds that no later one shows it.
        for stored in runs.iter().rev() {
            let (run, lane) = (&stored.run, bot.store.lane(repo.id, stored.lane).await?);
            bot.upkeep().delete_run(&repo, stored).await?;
            anstream::println!("Deleted run {}: {lane}, {} at {}.", run.id, run.role, run.commit.short());
            if run.role.base().is_some() {
                anstream::println!("  If it was not green, its check is incomplete until this lane runs again.");
            }
        }
        bot.store.close().await;
        Ok(())
    }
}
