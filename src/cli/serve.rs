//! `kernelwatch serve`

use super::options::{Database, secret, web_url};
use crate::bot::{Bot, work};
use crate::github::GitHub;
use crate::store::Queue;
use anyhow::{Context, Result};
use secrecy::SecretString;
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

Nothing is sent to GitHub unless KERNELWATCH_GITHUB_TOKEN is set. Webhooks need KERNELWATCH_WEBHOOK_SECRET.")]
pub struct Serve {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", env = "KERNELWATCH_LISTEN", default_value = "127.0.0.1:8080")]
    listen: String,
    #[command(flatten)]
    database: Database,
    /// Where people reach this server, for links in posts [default: the listening address]
    #[arg(long, value_name = "URL", env = "KERNELWATCH_PUBLIC_URL", value_parser = web_url)]
    public_url: Option<Url>,
    /// GitHub's API; on Enterprise Server, https://HOST/api/v3
    #[arg(long, value_name = "URL", env = "KERNELWATCH_GITHUB_API_URL", default_value = "https://api.github.com", value_parser = web_url)]
    github_api_url: Url,
    /// The pause between two writes to GitHub
    #[arg(long, value_name = "MILLISECONDS", env = "KERNELWATCH_GITHUB_PAUSE", default_value_t = 1000)]
    github_pause: u64,
}

impl Serve {
    pub async fn run(self) -> Result<()> {
        start_log("info");
        let stop = stop_signal()?;
        let (listener, own_url) = listen(&self.listen).await?;
        let store = self.database.open().await?;
        let pause = Duration::from_millis(self.github_pause);
        let github = secret("KERNELWATCH_GITHUB_TOKEN")
            .map(|token| GitHub::new(self.github_api_url.clone(), token, pause))
            .transpose()?;
        let public_url = self.public_url.map_or(own_url.clone(), |url| url.as_str().trim_end_matches('/').to_owned());
        let github_url = self.github_api_url.origin().ascii_serialization().replacen("://api.", "://", 1);
        let bot = Bot::new(store, github, public_url, Some(github_url));
        anstream::println!("kernelwatch is listening on {own_url}");
        serve(listener, bot, secret("KERNELWATCH_WEBHOOK_SECRET"), stop).await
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
pub async fn serve(
    listener: TcpListener,
    bot: Arc<Bot>,
    webhook_secret: Option<SecretString>,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut workers = JoinSet::new();
    for queue in [Queue::Judging, Queue::Judging, Queue::GitHub] {
        workers.spawn(work(bot.clone(), queue));
    }
    let (stopping, stopped) = tokio::sync::oneshot::channel::<()>();
    let server = axum::serve(listener, crate::web::router(bot.clone(), webhook_secret));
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
