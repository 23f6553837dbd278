//! What an administrator changes in stored history, with all that must be judged again for it.

use super::Bot;
use super::task::Task;
use crate::model::{Finding, Lane, LaneId, Outcomes, Role, RunId, Standing, Status, TestId};
use crate::store::{Pruned, Repo, Retention, StoredLane, StoredRun, Want, Write};
use anyhow::Result;
use std::collections::BTreeSet;

fn withdraw(finding: &mut Finding, why: &str) {
    if !finding.standing.is_settled() {
        finding.standing = Standing::Withdrawn(why.to_owned());
    }
}

async fn review(write: &mut Write, repo: &Repo, lane: LaneId) -> Result<()> {
    Task::Issues.enqueue(write, repo.id).await?;
    Task::Lane(lane).enqueue(write, repo.id).await
}

impl Bot {
    pub async fn delete_run(&self, repo: &Repo, stored: &StoredRun) -> Result<()> {
        let (run, alone) = (&stored.run, self.shown_only_by(repo, stored).await?);
        let mut write = self.store.write_in(repo.id).await?;
        write.delete_runs(&[run.id]).await?;
        let why = format!("Run {}, which showed it, was deleted.", run.id);
        let amend = |finding: &mut Finding| {
            if finding.first_bad.0 == run.id && alone.contains(&finding.test) {
                withdraw(finding, &why);
            }
        };
        write.amend_findings(repo.id, amend).await?;
        match run.role {
            Role::Pr { pr, .. } => Task::Pr(pr).enqueue(&mut write, repo.id).await?,
            Role::MergeGroup { .. } => Task::MergeGroup(run.commit.clone()).enqueue(&mut write, repo.id).await?,
            Role::Branch { .. } | Role::Control { .. } => {
                write.restore_policy(repo.id).await?;
                for lane in write.lanes(repo.id).await? {
                    review(&mut write, repo, lane.id).await?;
                }
            }
        }
        self.commit(write).await
    }

    /// The tests that are red in a trunk run, and in none of the runs that followed it.
    async fn shown_only_by(&self, repo: &Repo, stored: &StoredRun) -> Result<BTreeSet<TestId>> {
        let Some(branch) = stored.run.role.branch() else { return Ok(BTreeSet::new()) };
        let history = self.history(repo, stored.lane).await?;
        let from: Vec<RunId> =
            history.timeline().branch(branch).map(|run| run.id).skip_while(|id| *id != stored.run.id).collect();
        let results =
            self.store.results(&from[..from.len().min(1 + repo.policy.baseline_window)], Want::Statuses).await?;
        let red_in = |test: TestId| results.iter().filter(move |(_, run)| run.status(test).is_some_and(Status::is_red));
        let span = results.get(&stored.run.id).map_or(0, Outcomes::span);
        Ok((0..span).map(TestId::at).filter(|test| red_in(*test).map(|(id, _)| id).eq([&stored.run.id])).collect())
    }

    /// A retired lane keeps its runs, and is left out of overviews and issues. No PR waits for it.
    pub async fn retire(&self, repo: &Repo, lane: &StoredLane, retired: bool) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        write.set_retired(lane.id, retired).await?;
        let amend = |finding: &mut Finding| {
            if retired && finding.lane == lane.lane {
                withdraw(finding, "Its lane was retired.");
            }
        };
        write.amend_findings(repo.id, amend).await?;
        review(&mut write, repo, lane.id).await?;
        self.commit(write).await
    }

    /// Gives lanes new names. Tests are numbered by suite, so a suite can change only for all its lanes.
    pub async fn rename(&self, repo: &Repo, moves: &[(StoredLane, Lane)]) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        for (from, to) in moves {
            write.rename_suite(repo.id, &from.lane.suite, &to.suite).await?;
            let lane = write.move_lane(repo.id, from, to).await?;
            review(&mut write, repo, lane).await?;
        }
        let rename = |lane: &mut Lane| {
            if let Some((_, to)) = moves.iter().find(|(from, _)| from.lane == *lane) {
                *lane = to.clone();
            }
        };
        write.amend_findings(repo.id, |finding| rename(&mut finding.lane)).await?;
        for mut request in write.requests(repo.id, None).await? {
            rename(&mut request.lane);
            write.update_request(&request).await?;
        }
        self.commit(write).await
    }

    pub async fn prune(&self, retention: Retention, rehearse: bool) -> Result<Pruned> {
        let mut total = Pruned::default();
        for repo in self.store.repos().await? {
            let pruned = self.store.prune(repo.id, retention, rehearse).await?;
            total.raw_reports += pruned.raw_reports;
            total.runs += pruned.runs;
        }
        Ok(total)
    }
}
