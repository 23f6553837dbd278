//! `kernelwatch repo`

use super::options::Database;
use crate::model::RepoName;
use anyhow::Result;

/// Registers and manages repositories
#[derive(clap::Subcommand)]
pub enum Repo {
    /// Registers a repository and prints an upload token for it
    #[command(after_help = "Example:\n  export KERNELWATCH_TOKEN=$(kernelwatch repo add acme/kernels --public)")]
    Add {
        #[arg(value_name = "OWNER/NAME")]
        name: RepoName,
        /// Lets anyone read its pages and API
        #[arg(long)]
        public: bool,
        /// The default branch [default: main]
        #[arg(long, value_name = "BRANCH")]
        default_branch: Option<String>,
        #[command(flatten)]
        database: Database,
    },
}

impl Repo {
    pub async fn run(self) -> Result<()> {
        let Self::Add { name, public, default_branch, database } = self;
        let store = database.open().await?;
        let repo = store.add_repo(&name, public.then_some(true), default_branch.as_deref()).await?;
        anstream::println!("{}", store.add_token(repo).await?);
        store.close().await;
        Ok(())
    }
}
