//! `kernelwatch demo`

mod generated;
mod nightly;
mod slowdown;
mod story;
mod telling;

use super::service::{LogFormat, UPLOADS, listen, serve, start_log, stop_signal};
use crate::bot::{Bot, Setup};
use crate::model::{RepoName, Scope};
use crate::runner::client::{Client, Credential};
use crate::store::{RepoChanges, Store};
use crate::web::Trust;
use anyhow::Result;
use std::time::Duration;
use telling::Project;

const RECORDED: &str = "These results are real: they were recorded on an NVIDIA H100, H200s and two CPU drivers. The commits and the PR around them are staged.";
const MADE_UP: &str = "These results and trials are made up, for what the recordings lack: nothing was run. The verdicts on them are computed.";

/// Shows kernelwatch on recorded H100 and H200 runs; needs no GPU, network or GitHub
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kernelwatch demo --listen 127.0.0.1:9000")]
pub struct Demo {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

async fn project(store: &Store, url: &str, repo: &str, caption: &'static str) -> Result<Project> {
    let repo: RepoName = repo.parse()?;
    let id = store.add_repo(&repo, &RepoChanges { public: Some(true), ..RepoChanges::default() }).await?;
    let token = Credential::Token(store.add_token(id, Scope::All).await?.into());
    Ok(Project {
        client: Client::new(&url.parse()?, token, Duration::from_secs(5))?,
        url: format!("{url}/{repo}"),
        repo,
        caption,
    })
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        start_log("warn", LogFormat::Text)?;
        let stop = stop_signal()?;
        let (listener, url) = listen(&self.listen).await?;
        let scratch = tempfile::tempdir()?;
        let store = Store::open(&format!("sqlite://{}", scratch.path().join("demo.db").display())).await?;
        let recorded = project(&store, &url, "demo/kernels", RECORDED).await?;
        let made_up = project(&store, &url, "demo/made-up", MADE_UP).await?;
        let captions = [&recorded, &made_up].map(|project| (project.repo.clone(), project.caption)).into();
        let bot = Bot::new(store, Setup { public_url: url, captions, ..Setup::default() });
        let serving = serve(listener, bot, Trust::default(), UPLOADS, stop);
        tokio::try_join!(serving, telling::tell(&recorded, &made_up)).map(drop)
    }
}
