//! The fake GitHub's workflow runs, jobs and artifacts.

use super::state::{error, reply};
use super::{Reply, Request, State};
use crate::support::{sha, text};
use jiff::{SignedDuration, Timestamp};
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

#[derive(Clone, Serialize, Deserialize)]
pub struct Workflow {
    pub run: Value,
    /// Of every attempt.
    pub jobs: Vec<Value>,
    /// The name of a job, and of one that it needs. GitHub shows this only through their times.
    #[serde(default)]
    needs: Vec<(Value, Value)>,
}

impl Workflow {
    /// Has one job wait for another, each by its place.
    pub fn add_need(&mut self, job: usize, needed: usize) {
        self.needs.push((self.jobs[job]["name"].clone(), self.jobs[needed]["name"].clone()));
        let began: Timestamp = text(&self.jobs[needed]["completed_at"]).parse().unwrap();
        let job = &mut self.jobs[job];
        (job["created_at"], job["started_at"]) = (json!(began), json!(began));
        job["completed_at"] =
            json!(began + SignedDuration::from_mins(if job["conclusion"] == "skipped" { 0 } else { 10 }));
    }

    fn latest(&self) -> Vec<Value> {
        self.jobs.iter().filter(|job| job["run_attempt"] == self.run["run_attempt"]).cloned().collect()
    }
}

/// `range` is `>=DAY` or `TIME..TIME`.
fn is_created(run: &Value, range: &str) -> bool {
    let second = |time: &str| time.parse::<Timestamp>().unwrap().as_second();
    let created = second(text(&run["created_at"]));
    match range.split_once("..") {
        Some((first, last)) => (second(first)..=second(last)).contains(&created),
        None => created >= second(&format!("{}T00:00:00Z", range.strip_prefix(">=").unwrap())),
    }
}

impl State {
    /// A finished run whose jobs, with their conclusions, have the ids `id * 10 + 1` and on. In a later
    /// attempt each id is 1000 higher.
    pub fn workflow(&mut self, id: u64, event: &str, commit: &str, conclusions: &[&str]) -> &mut Workflow {
        let run = json!({
            "id": id, "workflow_id": 1, "conclusion": conclusions.iter().find(|ended| **ended != "success").unwrap_or(&"success"),
            "event": event, "status": "completed", "run_attempt": 1, "head_sha": sha(commit), "head_branch": if event == "pull_request" { "topic" } else { "main" },
            "head_repository": {"id": 77, "full_name": self.name}, "run_started_at": "2026-01-01T00:00:00Z", "updated_at": Timestamp::now(),
        });
        let job = |(n, conclusion): (u64, &&str)| {
            json!({
                "id": id * 10 + n, "run_id": id, "run_attempt": 1, "name": format!("job {n}"), "conclusion": conclusion,
                "started_at": "2026-01-01T00:00:00Z", "completed_at": "2026-01-01T00:10:00Z",
            })
        };
        self.workflows
            .entry(id)
            .insert_entry(Workflow { run, jobs: (1..).zip(conclusions).map(job).collect(), needs: Vec::new() })
            .into_mut()
    }

    pub fn finish(&mut self, id: u64) -> Value {
        self.workflows.get_mut(&id).unwrap().run["status"] = "completed".into();
        json!({"action": "completed", "workflow_run": self.workflows[&id].run})
    }

    pub fn add_artifact(&mut self, run: u64, name: &str, zip: Vec<u8>) -> &mut Value {
        let listed = json!({"id": self.id(), "name": name, "size_in_bytes": zip.len(), "expired": false, "created_at": Timestamp::now()});
        self.artifacts.push((run, listed, zip));
        &mut self.artifacts.last_mut().unwrap().1
    }

    /// The jobs that need a wanted one run again too. The rest are listed again, with new ids and their old times.
    pub fn rerun(&mut self, id: u64, wanted: impl Fn(&Value) -> bool) -> Reply {
        let workflow = self.workflows.get_mut(&id).unwrap();
        let latest = workflow.latest();
        if workflow.run["status"] != "completed" {
            return error(403, "The workflow run containing this job is already running");
        }
        if !latest.iter().any(&wanted) {
            return error(403, "Only jobs from the current attempt can be re-run");
        }
        let attempt = workflow.run["run_attempt"].as_u64().unwrap() + 1;
        (workflow.run["status"], workflow.run["run_attempt"]) = ("in_progress".into(), attempt.into());
        let mut again = Vec::from_iter(latest.iter().filter(|job| wanted(job)).map(|job| job["name"].clone()));
        while let Some((job, _)) =
            workflow.needs.iter().find(|(job, needed)| again.contains(needed) && !again.contains(job))
        {
            again.push(job.clone());
        }
        for mut job in latest {
            let id = job["id"].as_u64().unwrap();
            if again.contains(&job["name"]) {
                self.reruns.push(id);
                (job["started_at"], job["completed_at"]) =
                    (json!(Timestamp::now()), json!(Timestamp::now() + SignedDuration::from_mins(10)));
            }
            (job["id"], job["run_attempt"]) = ((id + 1000).into(), attempt.into());
            workflow.jobs.push(job);
        }
        self.artifacts.retain(|(run, ..)| *run != id);
        reply(201, json!({}))
    }

    pub fn actions(&mut self, request: &Request, path: &[&str]) -> Reply {
        let id: u64 = path.get(1).and_then(|id| id.parse().ok()).unwrap_or(0);
        let job = self.workflows.values().flat_map(|workflow| &workflow.jobs).find(|job| job["id"] == id).cloned();
        match (request.method.as_str(), path, job) {
            ("GET", ["runs"], _) => {
                let runs = self.workflows.values().rev().map(|workflow| workflow.run.clone());
                self.page_in(
                    request,
                    "workflow_runs",
                    runs.filter(|run| {
                        ["event", "head_sha", "status"]
                            .iter()
                            .all(|key| request.query(key).is_none_or(|wanted| run[key] == wanted))
                    })
                    .collect(),
                )
            }
            ("GET", ["workflows", "gpu.yml", "runs"], _) => {
                let runs = self.workflows.values().rev().map(|workflow| workflow.run.clone());
                let is_wanted = |run: &Value| {
                    run["head_branch"].as_str() == request.query("branch")
                        && is_created(run, request.query("created").unwrap())
                };
                self.page_in(request, "workflow_runs", runs.filter(is_wanted).take(1000).collect())
            }
            (_, ["runs", ..], _) if !self.workflows.contains_key(&id) => error(404, "Not Found"),
            ("GET", ["runs", _], _) => reply(200, self.workflows[&id].run.clone()),
            ("GET", ["runs", _, "jobs"], _) => {
                let workflow = &self.workflows[&id];
                self.page_in(
                    request,
                    "jobs",
                    if request.query("filter") == Some("all") { workflow.jobs.clone() } else { workflow.latest() },
                )
            }
            ("GET", ["runs", _, "artifacts"], _) => self.page_in(
                request,
                "artifacts",
                self.artifacts.iter().filter(|(run, ..)| *run == id).map(|(_, listed, _)| listed.clone()).collect(),
            ),
            ("GET", ["artifacts", _, "zip"], _) => {
                Reply { headers: vec![("location", format!("/storage/{id}?signature=s"))], ..reply(302, Value::Null) }
            }
            ("POST", ["runs", _, "rerun"], _) => self.rerun(id, |_| true),
            ("POST", ["runs", _, "rerun-failed-jobs"], _) => self.rerun(id, |job| job["conclusion"] == "failure"),
            (_, ["jobs", ..], None) => error(404, "Not Found"),
            ("GET", ["jobs", _, "logs"], _) if !self.logs.contains_key(&id) => error(410, "Gone"),
            ("GET", ["jobs", _, "logs"], _) => {
                Reply { headers: vec![("location", format!("/logs/{id}?signature=s"))], ..reply(302, Value::Null) }
            }
            ("GET", ["jobs", _], Some(job)) => reply(200, job),
            ("POST", ["jobs", _, "rerun"], Some(job)) => {
                self.rerun(job["run_id"].as_u64().unwrap(), |other| other["id"] == id)
            }
            ("POST", ["workflows", "control.yml", "dispatches"], _) => {
                let (id, inputs) = (900 + self.dispatches.len() as u64, &request.body["inputs"]);
                let is_declared = |name: &&String| ["commit", "lane", "request", "toolkit"].contains(&name.as_str());
                if let Some(name) = inputs.as_object().unwrap().keys().find(|name| !is_declared(name)) {
                    return error(422, &format!("Unexpected inputs provided: [\"{name}\"]"));
                }
                self.dispatches.push(json!({"ref": request.body["ref"], "inputs": inputs}));
                let run = &mut self.workflow(id, "workflow_dispatch", "f", &[]).run;
                run["display_title"] =
                    format!("Control run {} on {}", text(&inputs["request"]), text(&inputs["lane"])).into();
                run["status"] = "queued".into();
                let details = json!({"workflow_run_id": id, "run_url": self.url, "html_url": self.url});
                if request.body["return_run_details"] == true { reply(200, details) } else { reply(204, Value::Null) }
            }
            (_, ["workflows", ..], _) => error(404, "Not Found"),
            _ => self.no_endpoint(request),
        }
    }
}
