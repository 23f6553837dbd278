//! `kernelwatch repo`

use super::options::{Database, Target, print_json};
use crate::model::{RepoName, Scope};
use crate::store::RepoChanges;
use anyhow::{Result, ensure};
use clap::builder::BoolishValueParser;
use serde_json::json;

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
    /// Lists the repositories
    #[command(after_help = "Example:\n  kernelwatch repo list --json")]
    List {
        /// Prints JSON
        #[arg(long)]
        json: bool,
        #[command(flatten)]
        database: Database,
    },
    /// Changes a repository
    #[command(after_help = "Example:\n  kernelwatch repo set acme/kernels --shadow on --public off")]
    Set {
        #[command(flatten)]
        target: Target,
        /// Whether anyone may read its pages and API
        #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        public: Option<bool>,
        /// Whether its posts are only shown on the dashboard
        #[arg(long, value_name = "on|off", value_parser = BoolishValueParser::new(), hide_possible_values = true)]
        shadow: Option<bool>,
        /// The default branch
        #[arg(long, value_name = "BRANCH")]
        default_branch: Option<String>,
    },
    /// Deletes a repository with all its runs and tokens; what was posted on GitHub stays
    #[command(after_help = "Example:\n  kernelwatch repo delete acme/kernels --yes")]
    Delete {
        #[command(flatten)]
        target: Target,
        /// Confirms it; this cannot be undone
        #[arg(long)]
        yes: bool,
    },
}

impl Repo {
    pub async fn run(self) -> Result<()> {
        match self {
            Self::Add { name, public, default_branch, database } => {
                let store = database.open().await?;
                let repo = store
                    .add_repo(
                        &name,
                        &RepoChanges { public: public.then_some(true), default_branch, ..RepoChanges::default() },
                    )
                    .await?;
                anstream::println!("{}", store.add_token(repo, Scope::All).await?);
                store.close().await;
            }
            Self::List { json, database } => list(&database.open_existing().await?.repos().await?, json)?,
            Self::Delete { target, yes } => {
                let (store, repo) = target.open().await?;
                ensure!(yes, "this deletes all of {}'s history for good; add --yes to go on", repo.name);
                store.delete_repo(repo.id).await?;
                store.close().await;
                anstream::println!("Deleted {}.", repo.name);
                if repo.installation.is_some() {
                    anstream::println!("Remove it from the App's installation too, or it will be registered again.");
                }
            }
            Self::Set { target, public, shadow, default_branch } => {
                let (store, repo) = target.open().await?;
                store
                    .change_repo(repo.id, &RepoChanges { public, shadow, default_branch, ..RepoChanges::default() })
                    .await?;
                list(&[store.repo(repo.id).await?], false)?;
            }
        }
        Ok(())
    }
}

fn list(repos: &[crate::store::Repo], json: bool) -> Result<()> {
    if json {
        let each = repos.iter().map(|repo| {
            json!({"name": repo.name, "public": repo.public, "default_branch": repo.default_branch, "shadow": repo.shadow, "installed": repo.installation.is_some()})
        });
        return print_json(&each.collect::<Vec<_>>());
    }
    for repo in repos {
        let states = [
            (repo.public, "public"),
            (!repo.public, "private"),
            (repo.shadow, "shadow"),
            (repo.installation.is_some(), "App installed"),
            (repo.removed, "App removed"),
        ];
        let states: Vec<&str> = states.iter().filter(|(holds, _)| *holds).map(|(_, word)| *word).collect();
        anstream::println!("{}  {}  {}", repo.name, repo.default_branch, states.join(", "));
    }
    Ok(())
}
