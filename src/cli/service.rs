//! Runs the server and its workers until a signal comes, for `serve` and `demo`.

use crate::bot::{Bot, keep_up, work};
use crate::store::Queue;
use crate::web::Trust;
use anyhow::{Context, Result};
use axum::serve::ListenerExt;
use std::sync::Arc;
use std::time::Duration;
use tokio::net::TcpListener;
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing_subscriber::EnvFilter;

/// How many may be under way, unless a flag says otherwise.
pub const UPLOADS: u16 = 128;

#[derive(Clone, Copy, clap::ValueEnum)]
pub enum LogFormat {
    Text,
    Json,
}

pub fn start_log(level: &str, format: LogFormat) -> Result<()> {
    let filter = std::env::var("KERNELWATCH_LOG").unwrap_or_else(|_| format!("kernelwatch={level}"));
    let filter = EnvFilter::try_new(filter).context("KERNELWATCH_LOG is not a filter such as kernelwatch=debug")?;
    // A log that cannot be written, on a full disk, must not stop the work.
    let log = tracing_subscriber::fmt().log_internal_errors(false).with_env_filter(filter).with_writer(std::io::stderr);
    match format {
        LogFormat::Text => log.init(),
        LogFormat::Json => log.json().flatten_event(true).init(),
    }
    Ok(())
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
    trust: Trust,
    uploads: u16,
    stop: impl Future<Output = ()>,
) -> Result<()> {
    let mut workers = JoinSet::new();
    workers.spawn(keep_up(bot.clone()));
    for queue in [Queue::Judging, Queue::Judging, Queue::GitHub, Queue::GitHub] {
        workers.spawn(work(bot.clone(), queue));
    }
    let (stopping, stopped) = tokio::sync::oneshot::channel::<()>();
    let listener = listener.tap_io(|connection| _ = connection.set_nodelay(true));
    let server = axum::serve(listener, crate::web::router(bot.clone(), trust, uploads.into()));
    let server = tokio::spawn(server.with_graceful_shutdown(async { _ = stopped.await }).into_future());
    stop.await;
    tracing::info!("stopping");
    drop(stopping);
    _ = tokio::time::timeout(Duration::from_secs(20), async {
        _ = server.await;
        workers.shutdown().await;
        bot.store.close().await;
    })
    .await;
    Ok(())
}

/// Ends at Ctrl-C, SIGTERM or a hang-up. The handlers are in place when this returns.
#[cfg(unix)]
pub fn stop_signal() -> Result<impl Future<Output = ()> + use<>> {
    use tokio::signal::unix::{SignalKind, signal};
    let (mut interrupt, mut terminate) = (signal(SignalKind::interrupt())?, signal(SignalKind::terminate())?);
    #[allow(unsafe_code, reason = "a signal's action can be read only through C")]
    // SAFETY: neither the action that is set nor the one that is returned is ever called.
    let is_under_nohup = unsafe { libc::signal(libc::SIGHUP, libc::SIG_IGN) == libc::SIG_IGN };
    let mut hang_up = (!is_under_nohup).then(|| signal(SignalKind::hangup())).transpose()?;
    Ok(async move {
        let hung_up = async { hang_up.as_mut()?.recv().await };
        tokio::select! { _ = interrupt.recv() => {}, _ = terminate.recv() => {}, Some(()) = hung_up => {} }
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

/// The same, for work that has several steps to stop.
pub fn stop_token() -> Result<CancellationToken> {
    let (signal, token) = (stop_signal()?, CancellationToken::new());
    let cancelled = token.clone();
    tokio::spawn(async move {
        signal.await;
        cancelled.cancel();
    });
    Ok(token)
}
