//! `kernelwatch test`

use super::options::Target;
use crate::bot::{Bot, Setup};
use crate::model::text::one_line;
use anstream::println;
use anyhow::Result;

/// Tells the server about a repository's tests
#[derive(clap::Subcommand)]
pub enum Test {
    /// Says that two names are one test's, so that its history and its issue follow it
    #[command(after_help = "A plain move or rename is found without this.

Example:
  kernelwatch test rename acme/kernels tests.test_blas::test_sgemm tests.test_blas::test_matmul_f32")]
    Rename {
        #[command(flatten)]
        target: Target,
        /// Its whole name before, as `kernelwatch read` prints it
        old: String,
        /// Its whole name now; a run must have had it
        new: String,
        /// Takes it back
        #[arg(long)]
        undo: bool,
    },
}

impl Test {
    pub async fn run(self) -> Result<()> {
        let Self::Rename { target, old, new, undo } = self;
        let (store, repo) = target.open().await?;
        let bot = Bot::new(store, Setup::default());
        for suite in bot.upkeep().rename_test(&repo, [&old, &new], !undo).await? {
            let are = if undo { "are no longer declared to be" } else { "are now" };
            println!("{}", one_line(&format!("In {suite}, {old} and {new} {are} one test.")));
        }
        bot.store.close().await;
        Ok(())
    }
}
