//! Keeps the issues up to date with trunk.

use super::Bot;
use super::task::Task;
use crate::github::posts::{self, Witness};
use crate::judge::issues::{Judged, Trunk, close_settled, is_reportable, reconcile};
use crate::judge::requests::needed_on_trunk;
use crate::model::{Issue, IssueId, IssueState, RunId, TestId};
use crate::store::{Repo, StoredLane, Want};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeSet;

/// After an import of older history, what broke further back than this opens no issue.
const MOST_RUNS: usize = 200;

impl Bot {
    async fn live_issues(&self, repo: &Repo) -> Result<Vec<Issue>> {
        let days = SignedDuration::from_hours(24 * (i64::from(repo.policy.reopen_days) + 1));
        self.store.issues(repo.id, Timestamp::now() - days).await
    }

    pub(super) async fn review_issues(&self, repo: Repo) -> Result<()> {
        let lanes = self.store.lanes(repo.id).await?;
        let stale: Vec<&StoredLane> = lanes.iter().filter(|lane| lane.reviewed < lane.revision).collect();
        let before = self.live_issues(&repo).await?;
        let mut issues = before.clone();
        for lane in stale.iter().filter(|lane| !lane.retired) {
            self.review_lane(&repo, lane, &mut issues).await?;
        }
        close_settled(&mut issues, Timestamp::now());

        let changed = |at: usize| before.get(at) != Some(&issues[at]);
        // Another lane's result can change where an XFAIL marker may go, or make "only" untrue.
        let witnessed = |issue: &Issue| {
            issue.findings.first().is_some_and(|first| stale.iter().any(|lane| lane.lane.suite == first.lane.suite))
        };
        let shown: Vec<usize> = (0..issues.len())
            .filter(|at| changed(*at) || (issues[*at].state == IssueState::Open && witnessed(&issues[*at])))
            .collect();
        let tests: BTreeSet<TestId> =
            shown.iter().flat_map(|at| &issues[*at].findings).map(|finding| finding.test).collect();
        let latest = if shown.is_empty() { Vec::new() } else { self.latest_runs(&repo, &lanes).await? };
        let runs: Vec<RunId> = latest.iter().map(|(_, run)| *run).collect();
        let results = self.store.results_of(&runs, Want::Statuses, &Vec::from_iter(tests)).await?;
        let rendered = tokio::task::block_in_place(|| {
            let witnesses: Vec<Witness<'_>> =
                latest.iter().map(|(lane, run)| Witness { lane: &lane.lane, results: &results[run] }).collect();
            shown
                .iter()
                .map(|at| posts::issue(&issues[*at], &witnesses, &repo.policy, &self.links(&repo)))
                .collect::<Result<Vec<_>, _>>()
        })?;

        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        for (at, post) in shown.into_iter().zip(rendered) {
            let id = match issues[at].id.filter(|_| !changed(at)) {
                Some(id) => id,
                None => write.save_issue(repo.id, &issues[at]).await?,
            };
            if !matches!(issues[at].state, IssueState::ClosedByPerson(_)) {
                self.want(&mut write, &repo, subject(id), &post).await?;
            }
        }
        if self.sends_posts(&repo) && repo.policy.control_workflow.is_some() {
            self.ask_for(&mut write, &repo, needed_on_trunk(&issues, Timestamp::now())).await?;
        }
        for lane in stale {
            write.mark_reviewed(lane).await?;
        }
        self.commit(write).await
    }

    /// Each lane's latest run on the default branch.
    async fn latest_runs<'a>(&self, repo: &Repo, lanes: &'a [StoredLane]) -> Result<Vec<(&'a StoredLane, RunId)>> {
        let mut latest = Vec::new();
        for lane in lanes.iter().filter(|lane| !lane.retired) {
            let history = self.history(repo, lane.id).await?;
            latest.extend(history.timeline().branch(&repo.default_branch).next_back().map(|run| (lane, run.id)));
        }
        Ok(latest)
    }

    async fn review_lane(&self, repo: &Repo, lane: &StoredLane, issues: &mut Vec<Issue>) -> Result<()> {
        let history = self.history(repo, lane.id).await?;
        let timeline = history.timeline();
        let unseen: BTreeSet<RunId> =
            history.runs.iter().filter(|stored| stored.revision > lane.reviewed).map(|stored| stored.run.id).collect();
        let branches: BTreeSet<&str> =
            timeline.runs().iter().filter_map(|run| run.role.branch()).filter(|branch| repo.tracks(branch)).collect();
        for branch in branches {
            let mut runs = timeline.latest(branch, MOST_RUNS);
            let recent = runs.len().saturating_sub(repo.policy.baseline_window.max(repo.policy.clean_runs));
            // A new run can also settle the one before it.
            let first_unseen =
                runs.iter().position(|run| unseen.contains(&run.id)).map_or(recent, |at| at.saturating_sub(1));
            runs.drain(..recent.min(first_unseen));
            let briefs = self.briefs(repo, &timeline, &runs).await?;
            let reported =
                briefs.iter().flat_map(|brief| &brief.verdict.changes).filter(|change| is_reportable(change));
            let mut tests: Vec<TestId> = reported.map(|change| change.test).collect();
            let names = self.store.names_of(repo.id, &lane.lane.suite, tests.clone()).await?;
            tests.extend(
                issues
                    .iter()
                    .flat_map(|issue| &issue.findings)
                    .filter(|finding| finding.lane == lane.lane)
                    .map(|finding| finding.test),
            );
            let ids: Vec<RunId> = runs.iter().map(|run| run.id).collect();
            let results = self.store.results_of(&ids, Want::Statuses, &tests).await?;
            tokio::task::block_in_place(|| {
                let runs = runs
                    .iter()
                    .zip(&briefs)
                    .map(|(run, brief)| Judged { run, verdict: &brief.verdict, results: &results[&run.id] })
                    .collect();
                let trunk =
                    Trunk { lane: &lane.lane, branch, timeline: &timeline, runs, names: &names, policy: &repo.policy };
                reconcile(issues, &trunk, Timestamp::now());
            });
        }
        Ok(())
    }

    pub(super) async fn issue_numbered(&self, repo: &Repo, number: u64) -> Result<Option<Issue>> {
        let Some(post) = self.store.post_of_issue(repo.id, number).await? else { return Ok(None) };
        self.issue_of(repo, &post.subject).await
    }

    async fn issue_of(&self, repo: &Repo, post_subject: &str) -> Result<Option<Issue>> {
        Ok(self
            .live_issues(repo)
            .await?
            .into_iter()
            .find(|issue| issue.id.is_some_and(|id| subject(id) == post_subject)))
    }

    /// Records that a person closed or reopened the issue whose post has this subject.
    pub(super) async fn respect(&self, repo: &Repo, post_subject: &str, state: IssueState) -> Result<()> {
        let repo = self.store.repo(repo.id).await?;
        let Some(mut issue) = self.issue_of(&repo, post_subject).await? else { return Ok(()) };
        let Some(mut post) = self.store.post(repo.id, post_subject).await? else { return Ok(()) };
        if !matches!(
            (issue.state, state),
            (IssueState::Open, IssueState::ClosedByPerson(_)) | (IssueState::ClosedByPerson(_), IssueState::Open)
        ) {
            return Ok(());
        }
        issue.state = state;
        post.wanted.state =
            if state == IssueState::Open { crate::model::PostState::Open } else { crate::model::PostState::Closed };
        let mut write = self.store.write_in(repo.id).await?;
        write.claim_issues(repo.id, repo.issue_revision).await?;
        write.save_issue(repo.id, &issue).await?;
        write.want_post(repo.id, post_subject, &post.wanted).await?;
        write.mark_sent(post.id, &post.wanted, post.remote).await?;
        Task::Issues.enqueue(&mut write, repo.id).await?;
        self.commit(write).await
    }
}

fn subject(issue: IssueId) -> String {
    format!("issue {issue}")
}
