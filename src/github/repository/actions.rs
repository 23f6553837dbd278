//! Workflow runs, their jobs and their artifacts.

use crate::github::Repository;
use crate::github::client::{Error, encoded, found};
pub use crate::github::webhook::WorkflowRun;
use crate::model::Sha;
use crate::model::{Ask, Request};
use http::Method;
use jiff::Timestamp;
use serde::Deserialize;
use serde_json::Value;
use serde_json::json;

/// Whether the latest run of each of a commit's workflows has ended, and without a failure.
pub fn have_ended_well(runs: &[WorkflowRun]) -> bool {
    let is_replaced = |run: &WorkflowRun| {
        runs.iter().any(|other| (other.workflow_id, &other.event) == (run.workflow_id, &run.event) && other.id > run.id)
    };
    let ended_well = |run: &WorkflowRun| matches!(run.conclusion.as_deref(), Some("success" | "skipped" | "neutral"));
    !runs.is_empty() && runs.iter().all(|run| run.is_finished() && (ended_well(run) || is_replaced(run)))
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
    #[serde(default)]
    pub steps: Vec<Step>,
}

#[derive(Debug, Clone, Deserialize)]
pub struct Step {
    pub name: String,
}

impl Job {
    pub fn has_failed(&self) -> bool {
        matches!(self.conclusion.as_deref(), Some("failure" | "cancelled" | "timed_out"))
    }

    /// Its name without a matrix's values.
    fn family(&self) -> &str {
        self.name.split(" (").next().unwrap_or_default()
    }
}

/// The jobs of a run's `attempt` that were to send results, and ended badly without.
/// `jobs` are those of every attempt, and `reported` the ids of those that sent some.
pub fn dead_jobs<'a>(jobs: &'a [Job], attempt: u32, reported: &[u64]) -> Vec<&'a Job> {
    let reporting = || jobs.iter().filter(|job| reported.contains(&job.id));
    let is_ours = |job: &Job| {
        let has_our_step = job.steps.iter().any(|step| step.name.to_lowercase().contains("kernelwatch"));
        has_our_step || reporting().any(|other| other.family() == job.family())
    };
    let latest = jobs.iter().filter(|job| job.run_attempt.unwrap_or(1) == attempt && job.has_failed());
    latest.filter(|job| is_ours(job) && reporting().all(|other| other.name != job.name)).collect()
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

    let (all, failed): (Vec<u64>, Vec<u64>) = (
        latest.iter().map(|job| job.id).collect(),
        latest.iter().filter(|job| job.has_failed()).map(|job| job.id).collect(),
    );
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

    /// Those that began since a time, and perhaps some hours more, newest first. `filter` is a part of the query.
    pub async fn workflow_runs(&self, filter: &str, since: Timestamp) -> Result<Vec<WorkflowRun>, Error> {
        // The address stays the same for a day, so that asking again can be free.
        let path = format!(
            "{}/actions/runs?{filter}&created={}",
            self.root,
            encoded(&since.strftime(">=%Y-%m-%d").to_string())
        );
        let enough = |got: &[WorkflowRun]| got.len() >= 1000;
        self.client.list_until(&path, Some("workflow_runs"), enough).await
    }

    pub async fn workflow_runs_at(&self, commit: &Sha) -> Result<Vec<WorkflowRun>, Error> {
        self.client.list(&format!("{}/actions/runs?head_sha={commit}", self.root), Some("workflow_runs")).await
    }

    pub async fn job(&self, id: u64) -> Result<Option<Job>, Error> {
        found(self.client.get(&format!("{}/actions/jobs/{id}", self.root)).await)
    }

    /// Those of every attempt.
    pub async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error> {
        let path = format!("{}/actions/runs/{run}/jobs?filter=all", self.root);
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

    /// Starts the control workflow for a request. Returns its run's id, which older servers do not give.
    pub async fn dispatch(&self, workflow: &str, request: &Request) -> Result<Option<u64>, Error> {
        let Ask::Dispatch { commit, branch, inputs, .. } = &request.ask else { return Ok(None) };
        let mut inputs = json!(inputs);
        (inputs["commit"], inputs["lane"], inputs["request"]) =
            (json!(commit), json!(request.lane.to_string()), json!(request.id.to_string()));
        let path = format!("{}/actions/workflows/{}/dispatches", self.root, encoded(workflow));
        let send = |body: Value| self.client.send(Method::POST, &path, Some(body));
        let reply = match send(json!({"ref": branch, "inputs": inputs, "return_run_details": true})).await {
            Err(Error::Refused { status: 422, message }) if message.contains("return_run_details") => {
                send(json!({"ref": branch, "inputs": inputs})).await
            }
            reply => reply,
        };
        Ok(reply?.body["workflow_run_id"].as_u64())
    }

    pub async fn artifacts(&self, run: u64) -> Result<Vec<Artifact>, Error> {
        let path = format!("{}/actions/runs/{run}/artifacts", self.root);
        Ok(found(self.client.list(&path, Some("artifacts")).await)?.unwrap_or_default())
    }

    pub async fn download(&self, artifact: u64, most: u64) -> Result<std::fs::File, Error> {
        self.client.download(&format!("{}/actions/artifacts/{artifact}/zip", self.root), most).await
    }
}
