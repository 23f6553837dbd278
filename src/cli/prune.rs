//! `kernelwatch prune`, and the same by the hour for `serve`.

use super::options::{Database, print_json};
use crate::bot::{Bot, Setup};
use crate::model::clock::days;
use crate::model::text::count;
use crate::store::{Pruned, Retention};
use anyhow::{Result, ensure};
use jiff::Timestamp;
use std::sync::Arc;
use std::time::Duration;

/// Deletes old raw reports and closed PRs' runs; trunk's history always stays
#[derive(clap::Args)]
#[command(after_help = "Example:
  kernelwatch prune --keep-raw 30 --keep-closed-prs 90 --dry-run

`serve` takes the same two options, and then prunes every hour.")]
pub struct Prune {
    /// Only counts what would go
    #[arg(long)]
    dry_run: bool,
    /// Prints JSON
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    database: Database,
    #[command(flatten)]
    keep: Keep,
}

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Retention")]
pub struct Keep {
    /// How long raw reports can be downloaded [default: for good]
    #[arg(long, value_name = "DAYS", env = "KERNELWATCH_KEEP_RAW")]
    keep_raw: Option<u16>,
    /// How long the runs of closed PRs and of merge groups are kept [default: for good]
    #[arg(long, value_name = "DAYS", env = "KERNELWATCH_KEEP_CLOSED_PRS")]
    keep_closed_prs: Option<u16>,
}

impl Keep {
    fn is_for_good(self) -> bool {
        self.keep_raw.is_none() && self.keep_closed_prs.is_none()
    }

    fn retention(self) -> Retention {
        let ago = |age: u16| Timestamp::now() - days(age);
        Retention { raw: self.keep_raw.map(ago), closed_prs: self.keep_closed_prs.map(ago) }
    }

    pub async fn hourly(self, bot: Arc<Bot>) {
        loop {
            match bot.store.forget_old_records().await.and(bot.upkeep().prune(self.retention(), false).await) {
                Ok(_) if self.is_for_good() => {}
                Ok(Pruned { raw_reports, runs }) => tracing::info!(raw_reports, runs, "pruned"),
                Err(error) => tracing::warn!(error = bot.store.explain(&error), "cannot prune"),
            }
            tokio::time::sleep(Duration::from_secs(3600)).await;
        }
    }
}

impl Prune {
    pub async fn run(self) -> Result<()> {
        ensure!(!self.keep.is_for_good(), "say what may go, with --keep-raw or --keep-closed-prs");
        let bot = Bot::new(self.database.open_existing().await?, Setup::default());
        let pruned = bot.upkeep().prune(self.keep.retention(), self.dry_run).await?;
        bot.store.close().await;
        if self.json {
            return print_json(&pruned);
        }
        let verb = if self.dry_run { "Would delete" } else { "Deleted" };
        anstream::println!("{verb} {} and {}.", count(pruned.raw_reports, "raw report"), count(pruned.runs, "run"));
        Ok(())
    }
}
