//! `kernelwatch serve`

use super::github::Connection;
use super::options::{Database, web_url};
use super::prune::Keep;
use super::service::{LogFormat, UPLOADS, listen, serve, start_log, stop_signal};
use crate::bot::{Bot, Setup};
use crate::github::oidc::{Verifier, issuer_of};
use crate::github::web_root;
use crate::web::Trust;
use anyhow::Result;
use url::Url;

/// Runs the service: API, dashboard, webhooks and bot
#[derive(clap::Args)]
#[command(after_help = "Examples:
  kernelwatch serve
  kernelwatch serve --listen 0.0.0.0:8080 --database postgres://kernelwatch@db/kernelwatch

Nothing is sent to GitHub without an App from `kernelwatch setup`, or KERNELWATCH_GITHUB_TOKEN.")]
pub struct Serve {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", env = "KERNELWATCH_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    database: Database,
    /// How many uploads may be under way, half of them from one repository; more get 429, and come back
    #[arg(long, value_name = "N", env = "KERNELWATCH_MAX_UPLOADS", default_value_t = UPLOADS, value_parser = clap::value_parser!(u16).range(1..))]
    max_uploads: u16,
    /// How the log on standard error is written; KERNELWATCH_LOG sets its level
    #[arg(long, env = "KERNELWATCH_LOG_FORMAT", default_value = "text")]
    log_format: LogFormat,
    #[command(flatten)]
    connection: Connection,
    /// Shows on the dashboard what would be posted, and writes nothing to GitHub
    #[arg(long, env = "KERNELWATCH_SHADOW", value_parser = clap::builder::BoolishValueParser::new())]
    shadow: bool,
    /// Who signs Actions' OIDC tokens [default: the one of --github-api-url]
    #[arg(long, value_name = "URL", env = "KERNELWATCH_OIDC_ISSUER", value_parser = web_url)]
    oidc_issuer: Option<Url>,
    #[command(flatten)]
    keep: Keep,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        start_log("info", self.log_format)?;
        let stop = stop_signal()?;
        let (github, webhook_secret) = self.connection.credentials()?;
        let (listener, own_url) = listen(&self.listen).await?;
        let (api, public_url) =
            (&self.connection.github_api_url, self.connection.public_url().unwrap_or(own_url.clone()));
        let oidc = Verifier::new(&self.oidc_issuer.map_or_else(|| issuer_of(api), String::from), &public_url);
        let sign_in = self.connection.sign_in(&public_url)?;
        let setup =
            Setup { github, shadow: self.shadow, public_url, github_url: Some(web_root(api)), ..Setup::default() };
        let bot = Bot::new(self.database.open().await?, setup);
        anstream::println!("kernelwatch is listening on {own_url}");
        tokio::spawn(self.keep.hourly(bot.clone()));
        serve(listener, bot, Trust { webhook_secret, oidc: Some(oidc), sign_in }, self.max_uploads, stop).await
    }
}
