//! `kernelwatch token`

use super::options::{Database, Target, print_json};
use crate::model::text::count;
use crate::model::{RepoName, Scope};
use crate::store;
use anyhow::{Result, ensure};

/// Makes, lists, revokes and confirms a repository's tokens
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
    /// Lets the tokens that a restore has suspended work again
    #[command(
        after_help = "Example:\n  kernelwatch token confirm\n\nFirst revoke any that was revoked after the backup."
    )]
    Confirm {
        /// Only those of this repository
        #[arg(value_name = "OWNER/NAME")]
        name: Option<RepoName>,
        #[command(flatten)]
        database: Database,
    },
}

/// A token, as it is listed.
pub fn line(token: &store::Token) -> String {
    let (made, state) =
        (token.created.strftime("%Y-%m-%d %H:%M UTC"), if token.suspended { "  suspended" } else { "" });
    format!("{:>4}  {:4}  made {made}{state}", token.id, token.scope)
}

async fn confirm(name: Option<RepoName>, database: Database) -> Result<()> {
    let (store, repos) = match name {
        Some(name) => Target { name, database }.open().await.map(|(store, repo)| (store, vec![repo]))?,
        None => {
            let store = database.open_existing().await?;
            (store.clone(), store.repos().await?)
        }
    };
    let mut confirmed = 0;
    for repo in repos {
        confirmed += store.confirm_tokens(repo.id).await? as usize;
    }
    anstream::println!("Confirmed {}.", count(confirmed, "token"));
    store.close().await;
    Ok(())
}

impl Token {
    pub async fn run(self) -> Result<()> {
        let store = match self {
            Self::Confirm { name, database } => return confirm(name, database).await,
            Self::Add { target, scope } => {
                let (store, repo) = target.open().await?;
                anstream::println!("{}", store.add_token(repo.id, scope).await?);
                store
            }
            Self::List { target, json } => {
                let (store, repo) = target.open().await?;
                let tokens = store.tokens(repo.id).await?;
                match json {
                    true => print_json(&tokens)?,
                    false => tokens.iter().for_each(|token| anstream::println!("{}", line(token))),
                }
                store
            }
            Self::Revoke { target, id } => {
                let (store, repo) = target.open().await?;
                ensure!(
                    store.revoke_token(repo.id, id).await?,
                    "{} has no token {id}; `kernelwatch token list` shows the ids",
                    repo.name
                );
                anstream::println!("Token {id} is revoked.");
                store
            }
        };
        store.close().await;
        Ok(())
    }
}
