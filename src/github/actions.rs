//! Workflow runs, their jobs and their artifacts.

use super::Repository;
use super::client::{Error, encoded, found};
use super::webhook::Named;
use crate::model::{Lane, Sha};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::json;

#[derive(Debug, Clone, Deserialize)]
pub struct WorkflowRun {
    pub id: u64,
    #[serde(default)]
    pub event: String,
    pub status: Option<String>,
    pub run_attempt: Option<u32>,
    pub run_started_at: Option<Timestamp>,
    pub updated_at: Option<Timestamp>,
    pub head_sha: Option<Sha>,
    pub head_branch: Option<String>,
    pub head_repository: Option<Named>,
    #[serde(default)]
    pub display_title: String,
}

impl WorkflowRun {
    pub fn is_finished(&self) -> bool {
        self.status.as_deref() == Some("completed")
    }

    pub fn attempt(&self) -> u32 {
        self.run_attempt.unwrap_or(1)
    }
}

#[derive(Debug, Clone, Default, Deserialize)]
pub struct Job {
    pub id: u64,
    pub run_id: u64,
    pub run_attempt: Option<u32>,
    #[serde(default)]
    pub name: String,
    pub conclusion: Option<String>,
    pub started_at: Option<Timestamp>,
    pub runner_name: Option<String>,
}

#[derive(Debug, Deserialize)]
pub struct Artifact {
    pub id: u64,
    pub name: String,
    pub size_in_bytes: u64,
    #[serde(default)]
    pub expired: bool,
    pub created_at: Option<Timestamp>,
}

#[derive(Debug, PartialEq)]
pub enum Rerun {
    Job(u64),
    FailedJobs(u64),
    AllJobs(u64),
}

/// GitHub takes one re-run at a time, and only of the latest attempt, whose jobs have new ids. Gives
/// the call that starts the most of `wanted` and nothing else, with the ids in `wanted` that it serves.
pub fn plan_rerun(wanted: &[Job], latest: &[Job]) -> Option<(Rerun, Vec<u64>)> {
    let current = |job: &Job| {
        latest
            .iter()
            .find(|now| now.id == job.id)
            .or_else(|| latest.iter().find(|now| now.name == job.name))
            .map_or(job.id, |now| now.id)
    };
    let serving =
        |ids: &[u64]| wanted.iter().filter(|job| ids.contains(&current(job))).map(|job| job.id).collect::<Vec<u64>>();
    let all_wanted = |ids: &[u64]| ids.len() > 1 && ids.iter().all(|id| wanted.iter().any(|job| current(job) == *id));
    let failed = |job: &&Job| matches!(job.conclusion.as_deref(), Some("failure" | "cancelled" | "timed_out"));
    let (all, failed): (Vec<u64>, Vec<u64>) =
        (latest.iter().map(|job| job.id).collect(), latest.iter().filter(failed).map(|job| job.id).collect());
    let first = wanted.first()?;
    let together = [(Rerun::AllJobs(first.run_id), all), (Rerun::FailedJobs(first.run_id), failed)];
    let most = together.into_iter().filter(|(_, ids)| all_wanted(ids)).max_by_key(|(_, ids)| ids.len());
    let (call, ids) = most.unwrap_or((Rerun::Job(current(first)), vec![current(first)]));
    Some((call, serving(&ids)))
}

impl Repository {
    pub async fn workflow_run(&self, id: u64) -> Result<Option<WorkflowRun>, Error> {
        found(self.client.get(&format!("{}/actions/runs/{id}", self.root)).await)
    }

    /// Those that an event started since a time, newest first.
    pub async fn workflow_runs(&self, event: &str, since: Timestamp) -> Result<Vec<WorkflowRun>, Error> {
        let created = encoded(&since.strftime(">=%Y-%m-%dT%H:%M:%SZ").to_string());
        self.client
            .list(&format!("{}/actions/runs?event={event}&created={created}", self.root), Some("workflow_runs"))
            .await
    }

    pub async fn job(&self, id: u64) -> Result<Option<Job>, Error> {
        found(self.client.get(&format!("{}/actions/jobs/{id}", self.root)).await)
    }

    /// `attempts` is `latest` or `all`.
    pub async fn jobs(&self, run: u64, attempts: &str) -> Result<Vec<Job>, Error> {
        let path = format!("{}/actions/runs/{run}/jobs?filter={attempts}", self.root);
        Ok(found(self.client.list(&path, Some("jobs")).await)?.unwrap_or_default())
    }

    pub async fn rerun(&self, what: &Rerun) -> Result<(), Error> {
        let path = match what {
            Rerun::Job(job) => format!("jobs/{job}/rerun"),
            Rerun::FailedJobs(run) => format!("runs/{run}/rerun-failed-jobs"),
            Rerun::AllJobs(run) => format!("runs/{run}/rerun"),
        };
        self.client.send(Method::POST, &format!("{}/actions/{path}", self.root), Some(json!({}))).await.map(drop)
    }

    /// The inputs are typed, so that no text from a comment can be one.
    pub async fn dispatch(
        &self,
        workflow: &str,
        branch: &str,
        commit: &Sha,
        lane: &Lane,
        request: i64,
    ) -> Result<(), Error> {
        let body = json!({"ref": branch, "inputs": {"commit": commit, "lane": lane.to_string(), "request": request.to_string()}});
        let path = format!("{}/actions/workflows/{}/dispatches", self.root, encoded(workflow));
        self.client.send(Method::POST, &path, Some(body)).await.map(drop)
    }

    pub async fn artifacts(&self, run: u64) -> Result<Vec<Artifact>, Error> {
        let path = format!("{}/actions/runs/{run}/artifacts", self.root);
        Ok(found(self.client.list(&path, Some("artifacts")).await)?.unwrap_or_default())
    }

    pub async fn download(&self, artifact: u64, most: u64) -> Result<std::fs::File, Error> {
        self.client.download(&format!("{}/actions/artifacts/{artifact}/zip", self.root), most).await
    }
}
