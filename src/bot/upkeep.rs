//! What an administrator changes in stored history, with all that must be judged again for it.

use crate::bot::jobs::outbox::Outbox;
use crate::bot::jobs::task::Task;
use crate::bot::judging::verdicts::Verdicts;
use crate::judge::decide::pull::{deciding, newest_commit};
use crate::model::{
    Conclusion, EventKey, Issue, Lane, LaneId, Rename, RepoId, Role, Run, RunId, Sha, Standing, Status, Statuses,
    TestId, Withdrawal,
};
use crate::store::Store;
use crate::store::{Pruned, Repo, Retention, StoredLane, StoredRun, Want, Write};
use anyhow::{Context, Result, bail, ensure};
use std::collections::{BTreeMap, BTreeSet, HashSet};
use std::sync::Arc;

fn withdraw(standing: &mut Standing, why: Withdrawal) {
    if !standing.is_settled() {
        *standing = Standing::Withdrawn(why);
    }
}

async fn enqueue_review(write: &mut Write, repo: &Repo, lane: LaneId) -> Result<()> {
    Task::Issues.enqueue(write, repo.id).await?;
    Task::Lane(lane).enqueue(write, repo.id).await
}

pub struct Upkeep<'a> {
    pub store: &'a Store,
    pub outbox: Outbox<'a>,
    pub verdicts: Verdicts<'a>,
}

impl Upkeep<'_> {
    /// Deletes a run, withdraws the findings that rest on it alone, and has what it affected judged again.
    pub async fn delete_run(&self, repo: &Repo, stored: &StoredRun) -> Result<()> {
        let run = &stored.run;
        let red_only_here = self.tests_red_only_in(repo, stored).await?;
        let held_back_its_check = self.holds_back_its_check(repo, stored).await?;
        let mut write = self.store.write_in(repo.id).await?;
        write.delete_runs(&[run.id]).await?;
        if held_back_its_check {
            write.remember_deleted_run(stored).await?;
        }
        let amend = |issue: &mut Issue| {
            for finding in &mut issue.findings {
                if finding.onset.first_bad.0 == run.id && red_only_here.contains(&finding.test) {
                    withdraw(&mut finding.standing, Withdrawal::RunDeleted(run.id));
                }
            }
        };
        write.amend_issues(repo.id, amend).await?;
        match run.role {
            Role::Pr { pr, .. } => Task::Pr(pr).enqueue(&mut write, repo.id).await?,
            Role::MergeGroup { .. } => Task::MergeGroup(run.commit.clone()).enqueue(&mut write, repo.id).await?,
            Role::Branch { .. } | Role::Control { .. } | Role::Trial { .. } => {
                write.restore_policy(repo.id).await?;
                for lane in write.lanes(repo.id).await? {
                    enqueue_review(&mut write, repo, lane.id).await?;
                }
            }
        }
        self.outbox.commit(write).await
    }

    /// Whether a run decides for a PR or merge group, and is not green.
    async fn holds_back_its_check(&self, repo: &Repo, stored: &StoredRun) -> Result<bool> {
        let runs: Vec<(LaneId, Run)> =
            self.verdicts.sibling_runs(stored).await?.into_iter().map(|run| (stored.lane, run)).collect();
        let decides =
            |commit: &Sha| deciding(&runs, commit, &repo.policy).iter().any(|(_, run)| run.id == stored.run.id);
        Ok(newest_commit(&runs, &[]).is_some_and(decides)
            && self.verdicts.verdict(repo, stored).await?.conclusion != Conclusion::Success)
    }

    /// The tests that are red in a trunk run, and in none of the runs that followed it.
    async fn tests_red_only_in(&self, repo: &Repo, stored: &StoredRun) -> Result<BTreeSet<TestId>> {
        let Some(branch) = stored.run.role.branch() else { return Ok(BTreeSet::new()) };
        let history = self.store.history(repo.id, stored.lane).await?;
        let timeline = history.timeline();
        let from_this_run = timeline.branch(branch).map(|run| run.id).skip_while(|id| *id != stored.run.id);
        let window: Vec<RunId> = from_this_run.take(1 + repo.policy.baseline_window).collect();
        let results = self.store.results(&window, Want::Statuses).await?;
        let red_in = |test: TestId| results.iter().filter(move |(_, run)| run.status(test).is_some_and(Status::is_red));
        let span = results.get(&stored.run.id).map_or(0, Statuses::span);
        let is_red_only_here = |test: &TestId| red_in(*test).map(|(id, _)| id).eq([&stored.run.id]);
        Ok((0..span).map(TestId::at).filter(is_red_only_here).collect())
    }

    /// Retires a lane, or brings it back.
    /// A retired lane keeps its runs, and is left out of overviews and issues. No PR waits for it.
    pub async fn retire(&self, repo: &Repo, lane: &StoredLane, retired: bool) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        write.set_retired(lane.id, retired).await?;
        let amend = |issue: &mut Issue| {
            let findings = issue.findings.iter_mut().map(|finding| (&finding.onset.lane, &mut finding.standing));
            let outages = issue.outages.iter_mut().map(|outage| (&outage.lane, &mut outage.standing));
            for (_, standing) in findings.chain(outages).filter(|(on, _)| retired && **on == lane.lane) {
                withdraw(standing, Withdrawal::LaneRetired);
            }
        };
        write.amend_issues(repo.id, amend).await?;
        enqueue_review(&mut write, repo, lane.id).await?;
        self.outbox.commit(write).await
    }

    /// Takes the count of a lane's latest whole run on a branch as its usual one. Returns that run.
    pub async fn accept_lane(&self, repo: &Repo, lane: &StoredLane, branch: &str) -> Result<Run> {
        let history = self.store.history(repo.id, lane.id).await?;
        let latest = history.timeline().branch(branch).rfind(|run| !run.is_filtered()).map(|run| run.id);
        let stored = history.runs.iter().find(|stored| Some(stored.run.id) == latest);
        let mut stored =
            StoredRun::clone(stored.with_context(|| format!("{} has no unfiltered run on {branch}", lane.lane))?);
        let problems = self.verdicts.verdict(repo, &stored).await?.problems;
        if let Some(problem) = problems.iter().find(|problem| !problem.is_shortfall()) {
            bail!("the latest run, {}, cannot be the usual one: {problem}", stored.run.id);
        }
        let mut write = self.store.write_in(repo.id).await?;
        (stored.run.is_accepted, stored.revision) = (true, write.touch_lane(repo.id, &lane.lane, true).await?.1);
        write.save_run(&stored).await?;
        enqueue_review(&mut write, repo, lane.id).await?;
        self.outbox.commit(write).await.map(|()| stored.run)
    }

    /// Lets the lanes that a backfill of `jobs` has filled have issues, without waiting for a live run.
    pub async fn end_backfill(&self, repo: RepoId, jobs: &HashSet<u64>) -> Result<()> {
        for lane in self.store.lanes(repo).await? {
            let history = self.store.history(repo, lane.id).await?;
            if history.runs.iter().flat_map(|stored| stored.run.jobs()).any(|job| jobs.contains(&job)) {
                let mut write = self.store.write_in(repo).await?;
                write.record_event(repo, &EventKey::BackfillEnded(lane.id.0)).await?;
                Task::Issues.enqueue(&mut write, repo).await?;
                self.outbox.commit(write).await?;
            }
        }
        Ok(())
    }

    /// Declares two names to be one test's, or takes that back, in each suite that has both. Returns those suites.
    pub async fn rename_test(&self, repo: &Repo, [old, new]: [&str; 2], is_declared: bool) -> Result<Vec<String>> {
        ensure!(old != new, "that is its name already");
        let lanes = self.store.lanes(repo.id).await?;
        let (mut renames, mut unknown) = (BTreeMap::new(), vec![old, new]);
        for suite in BTreeSet::from_iter(lanes.iter().map(|stored| &stored.lane.suite)) {
            let ids =
                [self.store.test_named(repo.id, suite, old).await?, self.store.test_named(repo.id, suite, new).await?];
            unknown.retain(|name| ids[usize::from(*name == new)].is_none());
            if let [Some(old), Some(new)] = ids {
                renames.insert(suite, Rename { old, new });
            }
        }
        if let Some(name) = unknown.first() {
            bail!("no run has had a test named {name:?}; give its whole name, as `kernelwatch read` prints it");
        }
        ensure!(!renames.is_empty(), "the two names are in different suites, and a test stays in its suite");
        let mut write = self.store.write_in(repo.id).await?;
        for (suite, rename) in &renames {
            write.declare_rename(repo.id, suite, *rename, is_declared).await?;
        }
        for stored in lanes.iter().filter(|stored| renames.contains_key(&stored.lane.suite)) {
            write.touch_lane(repo.id, &stored.lane, true).await?;
            enqueue_review(&mut write, repo, stored.id).await?;
        }
        self.outbox.commit(write).await.map(|()| renames.into_keys().cloned().collect())
    }

    /// Gives lanes new names. Tests are numbered by suite, so a suite can change only for all its lanes.
    pub async fn rename(&self, repo: &Repo, moves: &[(StoredLane, Lane)]) -> Result<()> {
        let mut write = self.store.write_in(repo.id).await?;
        for (from, to) in moves {
            write.rename_suite(repo.id, &from.lane.suite, &to.suite).await?;
            let lane = write.move_lane(repo.id, from, to).await?;
            enqueue_review(&mut write, repo, lane).await?;
        }
        let rename = |lane: &mut Lane| {
            if let Some((_, to)) = moves.iter().find(|(from, _)| from.lane == *lane) {
                *lane = to.clone();
            }
        };
        let amend = |issue: &mut Issue| {
            issue.findings.iter_mut().for_each(|finding| rename(&mut Arc::make_mut(&mut finding.onset).lane));
            issue.outages.iter_mut().for_each(|outage| rename(&mut outage.lane));
        };
        write.amend_issues(repo.id, amend).await?;
        for mut request in write.requests(repo.id, None).await? {
            rename(&mut request.lane);
            write.update_request(&request).await?;
        }
        self.outbox.commit(write).await
    }

    /// Deletes what `retention` does not keep, in every repository. Returns how much went, or would in a dry run.
    pub async fn prune(&self, retention: Retention, dry_run: bool) -> Result<Pruned> {
        let mut total = Pruned::default();
        for repo in self.store.repos().await? {
            let pruned = self.store.prune(repo.id, retention, dry_run).await?;
            total.raw_reports += pruned.raw_reports;
            total.runs += pruned.runs;
        }
        Ok(total)
    }
}
