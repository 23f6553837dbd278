//! `kernelwatch token`

use super::options::{Target, print_json};
use crate::model::Scope;
use anyhow::{Result, ensure};

/// Makes, lists and revokes a repository's tokens
#[derive(clap::Subcommand)]
pub enum Token {
    /// Prints a new token, which cannot be shown again
    #[command(after_help = "Example:\n  kernelwatch token add acme/kernels --scope read")]
    Add {
        #[command(flatten)]
        target: Target,
        /// What it allows
        #[arg(long, default_value = "all")]
        scope: Scope,
    },
    /// Lists the tokens' ids, scopes and ages
    #[command(after_help = "Example:\n  kernelwatch token list acme/kernels")]
    List {
        #[command(flatten)]
        target: Target,
        /// Prints JSON
        #[arg(long)]
        json: bool,
    },
    /// Ends a token at once, and signs out the browsers that gave it
    #[command(after_help = "Example:\n  kernelwatch token revoke acme/kernels 3")]
    Revoke {
        #[command(flatten)]
        target: Target,
        /// The id in `token list`
        id: i64,
    },
}

impl Token {
    pub async fn run(self) -> Result<()> {
        let (Self::Add { target, .. } | Self::List { target, .. } | Self::Revoke { target, .. }) = &self;
        let (store, repo) = target.open().await?;
        match self {
            Self::Add { scope, .. } => anstream::println!("{}", store.add_token(repo.id, scope).await?),
            Self::List { json: true, .. } => print_json(&store.tokens(repo.id).await?)?,
            Self::List { .. } => {
                for token in store.tokens(repo.id).await? {
                    anstream::println!(
                        "{:>4}  {:4}  made {}",
                        token.id,
                        token.scope,
                        token.created.strftime("%Y-%m-%d %H:%M UTC")
                    );
                }
            }
            Self::Revoke { id, .. } => {
                ensure!(
                    store.revoke_token(repo.id, id).await?,
                    "{} has no token {id}; `kernelwatch token list` shows the ids",
                    repo.name
                );
                anstream::println!("Token {id} is revoked.");
            }
        }
        store.close().await;
        Ok(())
    }
}
