//! `kernelwatch serve`

use super::github::Connection;
use super::options::{Database, web_url};
use crate::bot::{Bot, Setup, keep_up, work};
use crate::github::oidc::{Verifier, issuer_of};
use crate::github::web_root;
use crate::store::Queue;
use crate::web::Trust;
use anyhow::{Context, Result};
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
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
    #[command(flatten)]
    connection: Connection,
    /// Shows on the dashboard what would be posted, and writes nothing to GitHub
    #[arg(long, env = "KERNELWATCH_SHADOW", value_parser = clap::builder::BoolishValueParser::new())]
    shadow: bool,
    /// Who signs Actions' OIDC tokens [default: the one of --github-api-url]
    #[arg(long, value_name = "URL", env = "KERNELWATCH_OIDC_ISSUER", value_parser = web_url)]
    oidc_issuer: Option<Url>,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        start_log("info");
        let stop = stop_signal()?;
        let (github, webhook_secret) = self.connection.credentials()?;
        let (listener, own_url) = listen(&self.listen).await?;
        let (api, public_url) =
            (&self.connection.github_api_url, self.connection.public_url().unwrap_or(own_url.clone()));
        let oidc = Verifier::new(&self.oidc_issuer.map_or_else(|| issuer_of(api), String::from), &public_url);
        let setup = Setup { github, shadow: self.shadow, public_url, github_url: Some(web_root(api)) };
        let bot = Bot::new(self.database.open().await?, setup);
        anstream::println!("kernelwatch is listening on {own_url}");
        serve(listener, bot, Trust { webhook_secret, oidc: Some(oidc) }, stop).await
    }
}

pub fn start_log(level: &str) {
    let filter = std::env::var("KERNELWATCH_LOG").unwrap_or_else(|_| format!("kernelwatch={level}"));
    tracing_subscriber::fmt().with_env_filter(filter).with_writer(std::io::stderr).init();
}

pub async fn listen(address: &str) -> Result<(TcpListener, String)> {
    let listener = TcpListener::bind(address)
        .await
        .with_context(|| format!("cannot listen on {address}; choose another with --listen"))?;
    let url = format!("http://{}", listener.local_addr()?);
    Ok((listener, url))
}

/// Serves until `stop`, then gives the requests under way time to finish.
pub async fn serve(listener: TcpListener, bot: Arc<Bot>, trust: Trust, stop: impl Future<Output = ()>) -> Result<()> {
    let mut workers = JoinSet::new();
    workers.spawn(keep_up(bot.clone()));
    for queue in [Queue::Judging, Queue::Judging, Queue::GitHub, Queue::GitHub] {
        workers.spawn(work(bot.clone(), queue));
    }
    let (stopping, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, crate::web::router(bot.clone(), trust));
    let server = tokio::spawn(server.with_graceful_shutdown(async { _ = stopped.await }).into_future());
    stop.await;
    drop(stopping);
    _ = tokio::time::timeout(Duration::from_secs(20), async {
        _ = server.await;
        workers.shutdown().await;
        bot.store.close().await;
    })
    .await;
    Ok(())
}

/// Ends at Ctrl-C or SIGTERM. The handlers are in place when this returns.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}

#[cfg(windows)]
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::windows::{ctrl_break, ctrl_c};
    let (mut interrupt, mut terminate) = (ctrl_c()?, ctrl_break()?);
    Ok(async move {
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {} }
    })
}
