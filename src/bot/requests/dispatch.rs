//! Serves a request by dispatching the control workflow at a commit of trunk.

use super::Requests;
use super::progress::refused_by_github;
use crate::github::actions::WorkflowRun;
use crate::github::{Error, Repository};
use crate::model::{Lane, LapseReason, Progress, RefusalReason, Request, Sha};
use crate::store::Repo;
use anyhow::Result;
use jiff::SignedDuration;

/// The workflow run that a dispatch began. Where GitHub's reply was lost or named none, its `run-name` has the id.
async fn started_run(github: &Repository, request: &Request) -> Result<Option<WorkflowRun>, Error> {
    if let Some(id) = request.workflow_run {
        return github.workflow_run(id).await;
    }
    let runs = github.workflow_runs("event=workflow_dispatch", request.created - SignedDuration::from_mins(5)).await?;
    Ok(runs.into_iter().find(|run| run.display_title.split_whitespace().any(|word| word == request.id.to_string())))
}

impl Requests<'_> {
    /// Dispatches the control workflow for a request, or follows the run that an earlier try started.
    pub(super) async fn advance_dispatch(
        &self,
        repo: &Repo,
        github: &Repository,
        request: Request,
        commit: &Sha,
        branch: &str,
    ) -> Result<()> {
        let asked = request.clone();
        let requests = &mut [request];
        if requests[0].progress != Progress::Waiting {
            let started = started_run(github, &requests[0]).await?;
            match (started, &requests[0].progress) {
                (Some(run), _) if run.is_finished() => {
                    return self
                        .ledger
                        .set_progress(repo, requests, Progress::Lapsed(LapseReason::EndedWithNoResult))
                        .await;
                }
                (_, Progress::Sent) => return Ok(()),
                (Some(run), _) => {
                    requests[0].workflow_run = Some(run.id);
                    return self.ledger.set_progress(repo, requests, Progress::Sent).await;
                }
                (None, _) => {}
            }
        }
        let Some(workflow) = &repo.policy.control_workflow else {
            return self.ledger.set_progress(repo, requests, Progress::Refused(RefusalReason::NoControlWorkflow)).await;
        };
        if !self.is_known_on_trunk(repo, &asked.lane).await? {
            return self.ledger.set_progress(repo, requests, Progress::Refused(RefusalReason::LaneNotOnTrunk)).await;
        }
        match github.is_on_branch(commit, branch).await {
            Ok(true) if repo.tracks(branch) => {
                self.ledger.send_request(repo, requests, github.dispatch(workflow, &asked)).await
            }
            Ok(_) => self.ledger.set_progress(repo, requests, Progress::Refused(RefusalReason::CommitNotOnTrunk)).await,
            Err(refusal @ Error::Refused { .. }) => {
                self.ledger.set_progress(repo, requests, refused_by_github(refusal)).await
            }
            Err(error) => Err(error.into()),
        }
    }

    /// Whether the lane has run on trunk. A PR's upload can make up any lane's name.
    async fn is_known_on_trunk(&self, repo: &Repo, lane: &Lane) -> Result<bool> {
        let Some(stored) = self.store.lanes(repo.id).await?.into_iter().find(|stored| stored.lane == *lane) else {
            return Ok(false);
        };
        let history = self.store.history(repo.id, stored.id).await?;
        Ok(history.runs.iter().any(|stored| stored.run.role.branch().is_some_and(|branch| repo.tracks(branch))))
    }
}
