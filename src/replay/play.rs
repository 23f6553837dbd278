//! Puts a history into a database: a scratch one that lives through it day by day, or a server's, as a backfill.

use super::history::History;
use super::past_run::{PastUpload, Skipped, Why};
use super::progress::Progress;
use super::summary::Outcomes;
use crate::bot::{Bot, Refusal, Setup, work_off};
use crate::model::{Manifest, RepoId, RunId, Verdict};
use crate::store::{RepoChanges, Store};
use anyhow::{Context, Result, ensure};
use jiff::Timestamp;
use std::collections::{BTreeSet, HashSet};
use std::fs::File;
use std::path::Path;
use std::sync::Arc;
use tokio::sync::watch;

/// A history as a server would have judged it.
pub struct Played {
    pub bot: Arc<Bot>,
    pub repo: RepoId,
    pub outcomes: Outcomes,
    pub refused: Vec<Skipped>,
}

/// The repository's id. One that is new is as public as it is on GitHub.
async fn register(store: &Store, history: &History) -> Result<RepoId> {
    let described = &history.repo;
    if let Some(known) = store.repo_on_github(described.id).await? {
        return Ok(known.id);
    }
    let mut changes = RepoChanges { github_id: Some(described.id), ..RepoChanges::default() };
    match store.repo_named(&described.full_name).await? {
        Some(namesake) => ensure!(namesake.github_id.is_none(), "the database has another repository of this name"),
        None => changes.public = Some(described.private == Some(false)),
    }
    changes.default_branch = Some(history.branch.clone());
    store.add_repo(&described.full_name, &changes).await
}

/// The runs that it gives, or why the service refuses it.
async fn store_upload(bot: &Bot, repo: RepoId, upload: &PastUpload, backfill: bool) -> Result<Result<Vec<RunId>, Why>> {
    let (manifest, file) = (Manifest { backfill, ..upload.manifest.clone() }, File::open(&upload.bundle)?);
    match bot.intake().read_and_store(&bot.store.repo(repo).await?, "the job".to_owned(), manifest, file).await {
        Err(Refusal::Fault(fault)) => Err(fault),
        outcome => Ok(outcome.map_err(|refusal| Why::Unreadable(refusal.to_string()))),
    }
}

async fn verdicts(bot: &Bot, repo: RepoId, runs: &[RunId]) -> Result<Vec<Verdict>> {
    let (repo, mut verdicts) = (bot.store.repo(repo).await?, Vec::new());
    for run in runs {
        let stored = bot.store.run(*run).await?.context("a run has gone")?;
        verdicts.push(bot.verdicts().verdict(&repo, &stored).await?);
    }
    Ok(verdicts)
}

/// Uploads each job at the time when it ended, by the scratch database's clock, so that issues open and close when
/// they would have. `setup` has no credentials.
pub async fn play(history: &History, folder: &Path, setup: Setup) -> Result<Played> {
    let (clock, time) = watch::channel(None);
    let store = Store::open(&format!("sqlite://{}", folder.join("replay.db").display())).await?;
    let bot = Bot::new(store.on_clock(Arc::new(move || time.borrow().unwrap_or_else(Timestamp::now))), setup);
    let repo = register(&bot.store, history).await?;
    let (mut outcomes, mut refused) = (Outcomes::default(), Vec::new());
    let progress = Progress::new("judging jobs", history.uploads.len());
    for upload in &history.uploads {
        clock.send_replace(Some(upload.ended));
        let stored = store_upload(&bot, repo, upload, false).await?;
        work_off(&bot).await?;
        match stored {
            Ok(runs) => outcomes.count(upload.is_job_red, &verdicts(&bot, repo, &runs).await?),
            Err(why) => refused.push(upload.skipped(why)),
        }
        progress.advance();
    }
    clock.send_replace(None);
    Ok(Played { bot, repo, outcomes, refused })
}

/// Stores the jobs that a server's database lacks. The judging is left to the server, which alone knows its address.
/// Returns how many runs are new.
pub async fn backfill(history: &History, store: Store) -> Result<usize> {
    let repo = register(&store, history).await?;
    let bot = Bot::new(store, Setup::default());
    let (known_jobs, known_runs) = jobs_and_runs(&bot.store, repo).await?;
    let missing =
        history.uploads.iter().filter(|upload| upload.manifest.job.is_none_or(|job| !known_jobs.contains(&job)));
    let missing = Vec::from_iter(missing);
    let progress = Progress::new("storing jobs", missing.len());
    for upload in missing {
        // The play has listed what is refused.
        _ = store_upload(&bot, repo, upload, true).await?;
        progress.advance();
    }
    bot.upkeep().end_backfill(repo, &latest_jobs(&history.uploads)).await?;
    let (_, runs) = jobs_and_runs(&bot.store, repo).await?;
    bot.store.close().await;
    Ok(runs.saturating_sub(known_runs))
}

/// Those of the last few workflow runs. What was broken on a lane that has gone is not known to be broken still.
fn latest_jobs(uploads: &[PastUpload]) -> HashSet<u64> {
    const WORKFLOW_RUNS: usize = 3;
    let manifests = || uploads.iter().map(|upload| &upload.manifest);
    let workflow_runs = BTreeSet::from_iter(manifests().map(|manifest| manifest.workflow_run));
    let latest = Vec::from_iter(workflow_runs.into_iter().rev().take(WORKFLOW_RUNS));
    manifests().filter(|manifest| latest.contains(&manifest.workflow_run)).filter_map(|manifest| manifest.job).collect()
}

/// The jobs that trunk's runs came from, and how many runs there are.
async fn jobs_and_runs(store: &Store, repo: RepoId) -> Result<(BTreeSet<u64>, usize)> {
    let (mut jobs, mut runs) = (BTreeSet::new(), 0);
    for lane in store.lanes(repo).await? {
        let history = store.history(repo, lane.id).await?;
        jobs.extend(history.runs.iter().flat_map(|stored| stored.run.jobs()));
        runs += history.runs.len();
    }
    Ok((jobs, runs))
}
