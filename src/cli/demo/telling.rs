//! Uploads the demo's runs, and tells what the server has made of them.

use super::story::{self, Staged};
use super::{generated, nightly, slowdown};
use crate::formats::bundle;
use crate::model::text::count;
use crate::model::{EnvironmentChange, Kind, RepoName};
use crate::report::published::PublishedVerdict;
use crate::runner::client::{Client, Stored};
use anstream::println;
use anyhow::{Context, Result};
use serde_json::Value;
use std::io::Write;
use std::time::Duration;

pub struct Project {
    pub repo: RepoName,
    pub caption: &'static str,
    pub url: String,
    pub client: Client,
}

struct Uploaded {
    staged: Staged,
    stored: Stored,
}

impl Project {
    async fn upload(&self, runs: Vec<Staged>, settings: Option<&str>) -> Result<Vec<Uploaded>> {
        let mut uploaded = Vec::new();
        for staged in runs {
            let mut writer = bundle::Writer::new(tempfile::NamedTempFile::new()?, &staged.manifest, settings)?;
            writer.report("junit.xml")?.write_all(&staged.report)?;
            uploaded.push(Uploaded { stored: self.client.upload(&self.repo, writer.finish()?.path()).await?, staged });
        }
        Ok(uploaded)
    }

    /// Prints a run's conclusion and its changes of one kind.
    async fn show(&self, run: Option<&Uploaded>, kind: Kind) -> Result<()> {
        let Uploaded { staged, stored } = run.context("the story lacks a run")?;
        let verdict: PublishedVerdict = self.client.verdict(stored.run).await?;
        let changed = EnvironmentChange::list(&verdict.environment_changes);
        let environment = if changed.is_empty() { "same environment" } else { &changed };
        let (lane, role) = (staged.manifest.lane(None)?.short_name(), staged.manifest.role()?);
        println!("   {lane} on {role} ({environment}): {}  {}", verdict.conclusion, stored.url);
        let changes = Vec::from_iter(verdict.changes.iter().filter(|change| change.kind == kind));
        for alike in changes.chunk_by(|a, b| (a.cause, &a.culprit) == (b.cause, &b.culprit)) {
            let tests = if let [only] = alike { only.test.clone() } else { count(alike.len(), "test") };
            let cause = alike[0].cause.map(|cause| format!(", cause: {cause}")).unwrap_or_default();
            let culprit =
                alike[0].culprit.as_ref().map(|commit| format!(", culprit: {}", commit.short())).unwrap_or_default();
            println!("   {}  {tests}{cause}{culprit}", kind.label());
        }
        Ok(())
    }

    /// The first post of a kind whose title has `words`.
    async fn post(&self, kind: &str, words: &str) -> Result<Value> {
        let posts: Value = self.client.get(&format!("/api/v1/repos/{}/posts", self.repo)).await?;
        let is_it =
            |post: &&Value| post["kind"] == kind && post["title"].as_str().is_some_and(|title| title.contains(words));
        let post = posts["posts"]
            .as_array()
            .into_iter()
            .flatten()
            .find(is_it)
            .with_context(|| format!("no {kind} tells of {words}"))?;
        println!("   {kind}: {}", post["title"].as_str().unwrap_or_default());
        Ok(post.clone())
    }
}

pub async fn tell(recorded: &Project, made_up: &Project) -> Result<()> {
    let numerics = recorded.upload(story::runs()?, None).await?;
    let mut pool = slowdown::Pool::new()?;
    let slowed = recorded.upload(pool.runs(1..=slowdown::CULPRIT)?, None).await?.pop().context("no run is slower")?;
    recorded.upload(pool.trials(slowed.stored.run)?, None).await?;
    recorded.upload(pool.runs(slowdown::CULPRIT + 1..=story::COMMITS)?, None).await?;
    let settings = Some(generated::SETTINGS);
    let history = made_up.upload(generated::runs()?, settings).await?;
    let nights = made_up.upload(vec![nightly::night_before()?, nightly::last_night()?], settings).await?;
    made_up.upload(nightly::trials(nights[1].stored.run)?, settings).await?;
    while recorded.client.get::<Value>("/healthz").await?["backlog"] != 0 {
        tokio::time::sleep(Duration::from_millis(50)).await;
    }
    let fast_math = |is_pr: bool| {
        numerics.iter().find(|run| {
            let manifest = &run.staged.manifest;
            (manifest.variant.as_deref(), manifest.environment.get("toolkit"), manifest.pr.is_some())
                == (Some("fast-math"), Some("13.0"), is_pr)
        })
    };

    println!("{}\n\n1. The runners go from CUDA 12.4 to 13.0, and the code stays as it is.", recorded.caption);
    recorded.show(fast_math(false), Kind::NewFail).await?;
    recorded.post("issue", "tanh").await?;
    println!("\n2. A PR rewrites rsqrt. It is blamed for that, and not for what the upgrade broke.");
    recorded.show(fast_math(true), Kind::NewFail).await?;
    recorded.post("comment", "").await?;
    println!("\n3. A commit slows one kernel. Its job runs it and its parent by turns, on the same card.");
    recorded.show(Some(&slowed), Kind::Slower).await?;
    recorded.post("issue", "slower").await?;

    println!(
        "\n{}\n\n4. The nightly run fails, 20 commits after the last. Its job bisects them, in made-up trials.",
        made_up.caption
    );
    made_up.show(nights.last(), Kind::NewFail).await?;
    made_up.post("issue", "CUMSUM").await?;
    println!("\n5. A GPU dies in the middle of a run. Nothing turns green, and no commit is blamed.");
    made_up.show(history.iter().find(|run| generated::loses_its_device(&run.staged)), Kind::NewFail).await?;
    println!("\n6. A known failure starts to pass, and `kernelwatch mend` writes the patch that removes its mark.");
    made_up.show(nights.last(), Kind::NewXpass).await?;
    let issue = made_up.post("issue", "XPASS").await?;
    let patch = issue["body"].as_str().and_then(|body| body.split_once("```diff\n")?.1.split("```").next());
    patch.context("the issue shows no patch")?.lines().for_each(|line| println!("     {line}"));

    println!(
        "\nDashboard: {0}\nPosts:     {0}/posts\nMade up:   {1}\nPress Ctrl-C to stop.",
        recorded.url, made_up.url
    );
    Ok(())
}
