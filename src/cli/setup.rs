//! `kernelwatch setup`

use super::files::beside;
use super::github::Connection;
use super::service::{listen, stop_signal};
use crate::github::{AppCredentials, GitHub, app, web_root};
use crate::store::random_hex;
use anyhow::{Context, Result, anyhow, bail, ensure};
use askama::Template;
use axum::extract::{Query, State};
use axum::http::StatusCode;
use axum::response::{Html, IntoResponse, Redirect, Response};
use axum::routing::get;
use serde::Deserialize;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;
use tokio::sync::mpsc;

/// Creates the GitHub App in your browser, and saves its credentials
#[derive(clap::Args)]
#[command(after_help = "Example:
  kernelwatch setup --public-url https://ci.example.org --org acme

Over SSH, forward the port first: ssh -L 8081:127.0.0.1:8081 HOST")]
pub struct Setup {
    /// The organisation that is to own the App [default: your own account]
    #[arg(long)]
    org: Option<String>,
    /// The App's name, which no other App on GitHub may have [default: kernelwatch-ORG]
    #[arg(long)]
    name: Option<String>,
    /// Where your browser reaches this command
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8081")]
    listen: String,
    #[command(flatten)]
    connection: Connection,
}

#[derive(Template)]
#[template(path = "setup.html")]
struct Form {
    action: String,
    manifest: String,
}

struct Flow {
    github: Arc<GitHub>,
    /// Only the browser that was given the link may finish the flow.
    state: String,
    file: PathBuf,
    done: mpsc::Sender<Result<Option<String>>>,
}

#[derive(Deserialize)]
struct Callback {
    code: String,
    state: String,
}

impl Setup {
    pub async fn run(self) -> Result<()> {
        let public_url = self
            .connection
            .public_url()
            .context("give --public-url: the address at which GitHub will reach the server")?;
        let (file, api) = (self.connection.app_file(), &self.connection.github_api_url);
        // GitHub shows the key once, so whatever could lose it fails now.
        ensure!(!file.exists(), "{} holds an App already; move it away to make another", file.display());
        beside(&file)?;
        let owner = match &self.org {
            Some(org) if org.is_empty() || !org.bytes().all(|b| b.is_ascii_alphanumeric() || b"-_".contains(&b)) => {
                bail!("{org:?} is not an organisation's name")
            }
            Some(org) => format!("/organizations/{org}"),
            None => String::new(),
        };
        let (stop, (listener, own_url), state) = (stop_signal()?, listen(&self.listen).await?, random_hex::<16>()?);
        let name = self.name.unwrap_or_else(|| {
            format!("kernelwatch-{}", self.org.as_deref().unwrap_or(&state[..6])).chars().take(34).collect()
        });
        let form = Form {
            action: format!("{}{owner}/settings/apps/new?state={state}", web_root(api)),
            manifest: app::manifest(&name, &public_url, &format!("{own_url}/created")).to_string(),
        };
        let (done, mut outcome) = mpsc::channel(1);
        let flow = Flow {
            github: GitHub::with_token(api, None, Duration::ZERO)?,
            state: state.clone(),
            file: file.clone(),
            done,
        };
        let router =
            axum::Router::new().route(&format!("/{state}"), get(Html(form.render()?))).route("/created", get(created));
        let (finished, finishing) = tokio::sync::oneshot::channel::<()>();
        let server = axum::serve(listener, router.with_state(Arc::new(flow)))
            .with_graceful_shutdown(async { _ = finishing.await });
        let server = tokio::spawn(server.into_future());
        anstream::println!("Open this in a browser that is signed in to GitHub: {own_url}/{state}");

        let outcome = tokio::select! {
            outcome = outcome.recv() => outcome,
            () = stop => None,
        };
        drop(finished);
        _ = tokio::time::timeout(Duration::from_secs(3), server).await;
        let install = outcome.context("stopped before the App was created")??;
        anstream::println!("The App's credentials are in {}, which only you can read. Next:", file.display());
        anstream::println!("  1. kernelwatch serve --public-url {public_url} --shadow");
        anstream::println!("  2. Install the App on your repositories: {}", install.unwrap_or_default());
        anstream::println!("  3. kernelwatch doctor --public-url {public_url}");
        Ok(())
    }
}

fn save(path: &Path, app: &AppCredentials) -> Result<()> {
    let file = beside(path)?;
    serde_json::to_writer_pretty(&file, app)?;
    file.persist_noclobber(path)?.sync_all().with_context(|| format!("cannot write {}", path.display()))
}

async fn created(State(flow): State<Arc<Flow>>, Query(callback): Query<Callback>) -> Response {
    if callback.state != flow.state {
        return (StatusCode::FORBIDDEN, "This is not the set-up that the command started.").into_response();
    }
    let app = match flow.github.convert_manifest(&callback.code).await {
        Ok(app) => app,
        // The code is good for an hour, so the command goes on waiting.
        Err(error) => {
            return (StatusCode::BAD_GATEWAY, format!("{error}. Reload this page to try again.")).into_response();
        }
    };
    let install = app.html_url.as_ref().map(|url| format!("{url}/installations/new"));
    let saved = save(&flow.file, &app).map_err(|error| anyhow!("{error:#}; delete the App on GitHub, and start again"));
    let response = match (&saved, &install) {
        (Ok(()), Some(install)) => Redirect::to(install).into_response(),
        _ => "Go back to the terminal.".into_response(),
    };
    _ = flow.done.send(saved.map(|()| install)).await;
    response
}
