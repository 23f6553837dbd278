//! Gathers a workflow's past on the default branch: from the cache where it can, and else from GitHub.

use super::cache::{self, Cache};
use super::fetch::Fetcher;
use super::jobs::lane_part;
use super::lanes::compare_within_lanes;
use super::past_run::{PastRun, PastUpload, Skipped};
use super::patience::patiently;
use super::progress::Progress;
use crate::github::actions::WorkflowRun;
use crate::github::webhook::Named;
use crate::github::{Error, Repository};
use crate::model::Sha;
use crate::model::text::count;
use crate::runner::console::say;
use anyhow::{Context, Result, bail};
use futures_util::{StreamExt, TryStreamExt, stream};
use jiff::{SignedDuration, Timestamp};
use std::collections::HashMap;

/// How many workflow runs are fetched side by side. GitHub allows 900 requests a minute.
const AT_ONCE: usize = 4;

pub struct Query<'a> {
    /// Its file's name.
    pub workflow: &'a str,
    pub job_patterns: &'a [String],
    pub since: Timestamp,
    /// Tells this GitHub from another, in the cache.
    pub api: &'a str,
}

pub struct History {
    pub repo: Named,
    pub branch: String,
    pub workflow_runs: usize,
    /// In the order in which their jobs ended.
    pub uploads: Vec<PastUpload>,
    pub skipped: Vec<Skipped>,
    pub has_gaps: bool,
}

impl History {
    pub async fn fetch(github: &Repository, query: &Query<'_>) -> Result<Self> {
        let repo = describe(github).await?;
        let branch = repo.default_branch.clone().context("GitHub names no default branch")?;
        let runs = trunk_runs(github, &repo, &branch, query).await?;
        let cache = Cache::open(serde_json::json!([query.api, repo.id, query.job_patterns]).to_string())?;
        let found = count(runs.len(), "run");
        say(&format!("{found} of {} on {branch}; what is fetched stays in {}", query.workflow, cache.root.display()));

        let suite = lane_part(query.workflow.rsplit_once('.').map_or(query.workflow, |(stem, _)| stem));
        let (name, job_patterns) = (&repo.full_name, query.job_patterns);
        let mut fetcher = Fetcher { github, repo: name, suite: &suite, job_patterns, has_settings: true };
        if let Some((_, newest)) = runs.first() {
            fetcher.has_settings = fetcher.settings_text(newest).await?.is_some();
        }
        let progress = Progress::new("reading workflow runs", runs.len());
        // Oldest first, since those expire first.
        let each =
            stream::iter(runs.iter().rev()).map(|(run, commit)| cached_or_fetched(&cache, &fetcher, run, commit));
        let past: Result<Vec<PastRun>> = each.buffered(AT_ONCE).inspect(|_| progress.advance()).try_collect().await;
        let past = past.context("stopped; the same command goes on from here")?;
        drop(progress);

        let has_gaps = past.iter().any(PastRun::has_gaps);
        let (mut uploads, mut skipped) = (Vec::new(), Vec::new());
        for run in past {
            uploads.extend(run.uploads);
            skipped.extend(run.skipped);
        }
        let (mut uploads, cancelled) = tokio::task::block_in_place(|| compare_within_lanes(uploads))?;
        skipped.extend(cancelled);
        add_ancestry(github, &mut uploads).await?;

        Ok(Self { workflow_runs: runs.len(), repo, branch, uploads, skipped, has_gaps })
    }
}

async fn describe(github: &Repository) -> Result<Named> {
    // The first call shows a wrong address or token, which is not worth a wait.
    let described = match github.describe().await {
        Err(Error::Unavailable(said)) if said.starts_with("401") => bail!("GitHub does not take the token: {said}"),
        Err(Error::Unavailable(_) | Error::RateLimited(_)) => patiently(async || github.describe().await).await,
        described => described,
    };
    match described {
        Err(error) if error.is_gone() => bail!("GitHub has no such repository, or the token may not read it"),
        described => Ok(described?),
    }
}

/// Newest first, each with its commit. A fork's branch can have the default branch's name.
async fn trunk_runs(
    github: &Repository,
    repo: &Named,
    branch: &str,
    query: &Query<'_>,
) -> Result<Vec<(WorkflowRun, Sha)>> {
    let listed = match patiently(async || github.runs_of_workflow(query.workflow, branch, query.since).await).await {
        Err(error) if error.is_gone() => {
            bail!("{} has no workflow {}; give the name of a file in .github/workflows", repo.full_name, query.workflow)
        }
        listed => listed.context("cannot list the workflow's runs")?,
    };
    let is_of_trunk = |run: &WorkflowRun| {
        run.is_finished()
            && run.head_branch.as_deref() == Some(branch)
            && run.head_repository.as_ref().is_none_or(|head| head.id == repo.id)
            && !run.event.starts_with("pull_request")
    };
    Ok(listed
        .into_iter()
        .filter(is_of_trunk)
        .filter_map(|run| run.head_sha.clone().map(|commit| (run, commit)))
        .collect())
}

async fn cached_or_fetched(cache: &Cache, fetcher: &Fetcher<'_>, run: &WorkflowRun, commit: &Sha) -> Result<PastRun> {
    let folder = cache.folder(run)?;
    if let Some(past) = cache::load(&folder) {
        return Ok(past);
    }
    let past = fetcher.fetch(run, commit, &folder).await?;
    // A job that has only just ended may not have its log yet.
    let is_fresh =
        run.updated_at.is_some_and(|ended| Timestamp::now().duration_since(ended) < SignedDuration::from_mins(10));
    if !(past.has_gaps() || (is_fresh && past.lacks_a_log())) {
        cache::save(&folder, &past)?;
    }
    Ok(past)
}

/// Gives each upload its commit's first parents. One request serves up to a hundred commits.
async fn add_ancestry(github: &Repository, uploads: &mut [PastUpload]) -> Result<()> {
    let mut parents = HashMap::<Sha, Option<Sha>>::new();
    for commit in uploads.iter().rev().filter_map(|upload| upload.manifest.commit.as_ref()) {
        if !parents.contains_key(commit) {
            let line = match patiently(async || github.line(commit).await).await {
                // A token may read Actions alone. Runs then go by their times.
                Err(Error::Refused { .. }) => break,
                line => line?,
            };
            parents.insert(commit.clone(), None);
            parents.extend(line.windows(2).map(|pair| (pair[0].clone(), Some(pair[1].clone()))));
        }
    }
    let parent_of = |commit: &Sha| parents.get(commit)?.clone();
    for manifest in uploads.iter_mut().map(|upload| &mut upload.manifest) {
        let first = manifest.commit.as_ref().and_then(parent_of);
        manifest.ancestors = std::iter::successors(first, parent_of).take(100).collect();
    }
    Ok(())
}
