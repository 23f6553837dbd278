//! `kernelwatch demo`

mod generated;
mod story;

use super::service::{LogFormat, UPLOADS, listen, serve, start_log, stop_signal};
use crate::bot::{Bot, Setup};
use crate::formats::bundle;
use crate::judge::published::PublishedVerdict;
use crate::model::{EnvironmentChange, Kind, RepoName, Scope};
use crate::runner::client::{Client, Credential};
use crate::store::{RepoChanges, Store};
use crate::web::Trust;
use anstream::println;
use anyhow::Result;
use serde_json::Value;
use std::io::Write;
use std::time::Duration;
use story::Staged;

/// Shows kernelwatch on recorded H100 and H200 runs; needs no GPU, network or GitHub
#[derive(clap::Args)]
#[command(after_help = "Example:\n  kernelwatch demo --listen 127.0.0.1:9000")]
pub struct Demo {
    /// The address to listen on
    #[arg(long, value_name = "ADDR", default_value = "127.0.0.1:8080")]
    listen: String,
}

impl Demo {
    pub async fn run(self) -> Result<()> {
        start_log("warn", LogFormat::Text)?;
        let stop = stop_signal()?;
        let (listener, url) = listen(&self.listen).await?;
        let scratch = tempfile::tempdir()?;
        let store = Store::open(&format!("sqlite://{}", scratch.path().join("demo.db").display())).await?;
        let repo: RepoName = "demo/kernels".parse()?;
        let token = store
            .add_token(
                store.add_repo(&repo, &RepoChanges { public: Some(true), ..RepoChanges::default() }).await?,
                Scope::All,
            )
            .await?;
        let client = Client::new(&url.parse()?, Credential::Token(token.into()))?;
        let bot = Bot::new(store, Setup { public_url: url.clone(), ..Setup::default() });
        tokio::try_join!(serve(listener, bot, Trust::default(), UPLOADS, stop), tell(&client, &repo, &url)).map(drop)
    }
}

async fn tell(client: &Client, repo: &RepoName, url: &str) -> Result<()> {
    println!("The `numerics` results are real: they were recorded on an NVIDIA H100, an H200 and two CPU drivers.");
    println!("The commits and PRs around them are staged, and the `generated` suite is made up to fill the dashboard.");
    println!("What follows is computed from the uploads.\n");
    let mut uploaded = Vec::new();
    for staged in generated::runs()?.into_iter().chain(story::runs()?) {
        let mut writer =
            bundle::Writer::new(tempfile::NamedTempFile::new()?, &staged.manifest, Some(generated::SETTINGS))?;
        writer.report("junit.xml")?.write_all(&staged.report)?;
        uploaded.push((client.upload(repo, writer.finish()?.path()).await?, staged));
    }
    while client.get::<Value>("/healthz").await?["backlog"] != 0 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    for (stored, staged) in
        uploaded.iter().filter(|(_, staged)| staged.manifest.suite.as_deref() != Some(generated::SUITE))
    {
        show(staged, &client.verdict(stored.run).await?, &stored.url)?;
    }
    println!("The bot would post:");
    let posts: Value = client.get(&format!("/api/v1/repos/{repo}/posts")).await?;
    for post in posts["posts"]
        .as_array()
        .into_iter()
        .flatten()
        .rev()
        .filter(|post| post["kind"] != "check" && !post["body"].to_string().contains("made-up"))
    {
        println!("  {:8} {}", post["kind"].as_str().unwrap_or_default(), post["title"].as_str().unwrap_or_default());
    }
    println!("\nDashboard: {url}/{repo}\nPosts:     {url}/{repo}/posts\nPress Ctrl-C to stop.");
    Ok(())
}

fn show(staged: &Staged, verdict: &PublishedVerdict, url: &str) -> Result<()> {
    let news: Vec<_> =
        verdict.changes.iter().filter(|change| change.kind.is_new() || change.kind == Kind::Fixed).collect();
    if news.is_empty() {
        return Ok(());
    }
    let changed = EnvironmentChange::list(&verdict.environment_changes);
    let environment = if changed.is_empty() { "same environment" } else { &changed };
    println!("{} on {} ({environment})  {url}", staged.manifest.lane(None)?.place(), staged.manifest.role()?);
    for change in news {
        let cause = change.cause.map(|cause| format!(", cause: {cause}")).unwrap_or_default();
        println!("  {:9}  {}{cause}", change.kind.label(), change.test);
    }
    println!();
    Ok(())
}
