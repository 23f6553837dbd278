//! What GitHub says that a workflow run has tested. An artifact's author may be anyone, so its own word does not count.

use super::authorize::{Sender, Vouched, authorize, vouch};
use super::ingest::Refusal;
use crate::github::PullRequest;
use crate::github::Repository;
use crate::github::actions::{Job, WorkflowRun, job_on_runner};
use crate::model::{Claims, Manifest, Proposed, Sha};
use crate::store::Repo;
use anyhow::Result;
use jiff::Timestamp;

/// Each costs two requests. The jobs of one attempt have the same.
const MOST_BASES: usize = 3;

pub struct Source<'a> {
    pub github: &'a Repository,
    pub run: WorkflowRun,
    pub commit: Sha,
    /// The PRs whose head it tested, open ones first. None for a run of one of the repository's branches.
    pub pulls: Vec<PullRequest>,
    /// Of every attempt.
    pub jobs: Vec<Job>,
    bases: Vec<Base>,
}

/// What has been made of the base that an artifact claims for a PR.
struct Base {
    claim: (u64, Option<Sha>),
    commit: Sha,
    changed: Vec<String>,
}

/// The PRs whose present head a run has tested.
async fn pulls_of(github: &Repository, run: &WorkflowRun) -> Result<Vec<PullRequest>> {
    let (Some(head_repo), Some(branch)) = (&run.head_repository, &run.head_branch) else { return Ok(Vec::new()) };
    let owner = head_repo.full_name.as_str().split('/').next().unwrap_or_default();
    let mut pulls = github.pulls_from(owner, branch).await?;
    pulls.retain(|pull| {
        Some(&pull.head.sha) == run.head_sha.as_ref()
            && pull.head.repo.as_ref().is_some_and(|repo| repo.id == head_repo.id)
    });
    pulls.sort_by_key(|pull| pull.state != "open");
    Ok(pulls)
}

/// Whether a run tested a branch of the repository itself.
async fn is_of_own_branch(github: &Repository, repo: &Repo, run: &WorkflowRun, commit: &Sha) -> Result<bool> {
    let is_own = run.head_repository.as_ref().is_some_and(|head| Some(head.id) == repo.github_id);
    Ok(match (run.event.as_str(), &run.head_branch) {
        ("merge_group", Some(_)) => is_own,
        // A tag can have a branch's name.
        ("push" | "schedule", Some(branch)) => {
            is_own && repo.tracks(branch) && github.is_on_branch(commit, branch).await?
        }
        _ => false,
    })
}

impl<'a> Source<'a> {
    /// `None` unless the run is of a PR's present head, of trunk or of a merge group.
    pub async fn find(github: &'a Repository, repo: &Repo, run: u64) -> Result<Option<Self>> {
        let Some((commit, run)) = github.workflow_run(run).await?.and_then(|run| Some((run.head_sha.clone()?, run)))
        else {
            return Ok(None);
        };
        let pulls = if run.event == "pull_request" { pulls_of(github, &run).await? } else { Vec::new() };
        if pulls.is_empty() && !is_of_own_branch(github, repo, &run, &commit).await? {
            return Ok(None);
        }
        Ok(Some(Self { github, jobs: github.jobs(run.id).await?, run, commit, pulls, bases: Vec::new() }))
    }

    /// The PR or merge group whose check its results are for.
    pub fn proposed(&self) -> Option<Proposed> {
        let pr = self.pulls.first().map(|pull| pull.number);
        (pr.is_some() || self.run.event == "merge_group").then(|| Proposed { commit: self.commit.clone(), pr })
    }

    /// Returns the manifest with GitHub's word on the code and the job in place of its own.
    pub async fn vouch(&mut self, claimed: Manifest, now: Timestamp) -> Result<Manifest, Refusal> {
        if !self.pulls.is_empty() {
            return Ok(self.vouch_for_pr(claimed, now).await?);
        }
        // The job could have said as much under its OIDC token.
        let claims = Claims {
            event_name: self.run.event.clone(),
            reference: self.run.head_branch.clone().unwrap_or_default(),
            sha: self.commit.to_string(),
            run_id: self.run.id.to_string(),
            run_attempt: self.run.attempt().to_string(),
            ..Claims::default()
        };
        let claimed = Manifest { trial_of: None, settles_for: None, ..claimed };
        Ok(authorize(claimed, &Sender::Job(Box::new(claims)), None)?)
    }

    async fn vouch_for_pr(&mut self, claimed: Manifest, now: Timestamp) -> Result<Manifest> {
        let pull = self.pulls.iter().find(|pull| Some(pull.number) == claimed.pr).unwrap_or(&self.pulls[0]);
        let find = |bases: &[Base], claim: &(u64, Option<Sha>)| bases.iter().position(|base| base.claim == *claim);
        let mut claim = (pull.number, claimed.base.clone());
        if find(&self.bases, &claim).is_none() && self.bases.len() >= MOST_BASES {
            claim.1 = None;
        }
        let at = find(&self.bases, &claim).unwrap_or(self.bases.len());
        if at == self.bases.len() {
            // The base that was tested can be newer than the one GitHub keeps with the PR.
            let commit = match &claim.1 {
                Some(base) if self.github.is_on_branch(base, &pull.base.branch).await? => base.clone(),
                _ => pull.base.sha.clone(),
            };
            self.bases.push(Base { claim, changed: self.github.changed_files(&commit, &pull.head.sha).await?, commit });
        }
        let job = match (claimed.job, &claimed.runner) {
            (None, Some(runner)) => job_on_runner(&self.jobs, claimed.attempt.unwrap_or(1), runner, claimed.started),
            (id, _) => self.jobs.iter().find(|job| Some(job.id) == id),
        };
        let github = Vouched {
            pr: pull.number,
            head: pull.head.sha.clone(),
            from_fork: pull.is_from_fork(),
            base: self.bases[at].commit.clone(),
            changed: self.bases[at].changed.clone(),
            target: pull.base.branch.clone(),
            workflow_run: self.run.id,
            attempt: job.and_then(|job| job.run_attempt).unwrap_or(self.run.attempt()),
            job: job.map(|job| job.id),
            runner: job.and_then(|job| job.runner_name.clone()),
            job_started: job.and_then(|job| job.started_at).or(self.run.run_started_at).unwrap_or(now),
            fetched: now,
        };
        Ok(vouch(claimed, github))
    }
}
