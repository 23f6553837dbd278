//! Workflow runs, their jobs and their artifacts.

pub use super::jobs::{Job, Rerun, dead_jobs, job_on_runner, plan_rerun, possible_dependants, that_ran};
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
use std::collections::BTreeMap;

/// A filtered listing stops after so many.
const MOST_LISTED: usize = 1000;

patterns! {
    /// The job, the attempt, and a random word.
    OF_THE_ACTION = r"^kernelwatch-(\d+)-\d+-\w+$";
}

/// Whether the latest run of each of a commit's workflows has ended, and without a failure.
pub fn have_ended_well(runs: &[WorkflowRun]) -> bool {
    !runs.is_empty() && runs.iter().all(|run| run.is_finished() && (run.has_ended_well() || run.is_replaced(runs)))
}

#[derive(Debug, Default, Deserialize)]
pub struct Artifact {
    pub id: u64,
    pub name: String,
    pub size_in_bytes: u64,
    #[serde(default)]
    pub expired: bool,
    pub created_at: Option<Timestamp>,
}

impl Artifact {
    /// The job that the action's own artifact names, which is 0 where Actions gave no id.
    /// Another name that starts alike may be anything, such as a binary's.
    pub fn job(&self) -> Option<u64> {
        OF_THE_ACTION.captures(&self.name)?[1].parse().ok()
    }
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
        self.filtered_runs(&path).await
    }

    async fn filtered_runs(&self, path: &str) -> Result<Vec<WorkflowRun>, Error> {
        self.client.list_until(path, Some("workflow_runs"), |got| got.len() >= MOST_LISTED).await
    }

    /// One workflow's runs on a branch that began since a time, newest first.
    pub async fn runs_of_workflow(
        &self,
        file: &str,
        branch: &str,
        since: Timestamp,
    ) -> Result<Vec<WorkflowRun>, Error> {
        let path = format!("{}/actions/workflows/{}/runs?branch={}", self.root, encoded(file), encoded(branch));
        let second = |time: Timestamp| time.strftime("%Y-%m-%dT%H:%M:%SZ");
        let (mut runs, mut created) = (BTreeMap::new(), since.strftime(">=%Y-%m-%d").to_string());
        loop {
            let listed = self.filtered_runs(&format!("{path}&created={}", encoded(&created))).await?;
            let (is_cut, known) = (listed.len() >= MOST_LISTED, runs.len());
            let oldest = listed.iter().filter_map(|run| run.created_at).min();
            runs.extend(listed.into_iter().map(|run| (run.id, run)));
            match oldest {
                Some(oldest) if is_cut && oldest >= since && runs.len() > known => {
                    created = format!("{}..{}", second(since), second(oldest))
                }
                _ => break,
            }
        }
        Ok(runs.into_values().rev().filter(|run| run.created_at.is_none_or(|created| created >= since)).collect())
    }

    pub async fn workflow_runs_at(&self, commit: &Sha) -> Result<Vec<WorkflowRun>, Error> {
        let path = format!("{}/actions/runs?head_sha={commit}", self.root);
        Ok(found(self.client.list(&path, Some("workflow_runs")).await)?.unwrap_or_default())
    }

    pub async fn job(&self, id: u64) -> Result<Option<Job>, Error> {
        found(self.client.get(&format!("{}/actions/jobs/{id}", self.root)).await)
    }

    /// Those of every attempt.
    pub async fn jobs(&self, run: u64) -> Result<Vec<Job>, Error> {
        let path = format!("{}/actions/runs/{run}/jobs?filter=all", self.root);
        Ok(found(self.client.list(&path, Some("jobs")).await)?.unwrap_or_default())
    }

    pub async fn log(&self, job: u64, most: u64) -> Result<std::fs::File, Error> {
        self.client.download(&format!("{}/actions/jobs/{job}/logs", self.root), most).await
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
