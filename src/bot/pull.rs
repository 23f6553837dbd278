//! Keeps a PR's comment and check, and a merge group's check, up to date with their runs.

use super::Bot;
use super::task::Task;
use crate::github::posts::{Extras, comment};
use crate::judge::pull::{Pull, deciding, newest_commit};
use crate::model::{CommentWhen, Conclusion, Judgement, LaneId, Outcomes, Post, PostKind, Run, RunId, Sha, TestId};
use crate::store::{Repo, StoredRun, Want};
use anyhow::{Context, Result};
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// A PR that has not run for this long is not judged again when trunk moves.
const ACTIVE: SignedDuration = SignedDuration::from_hours(30 * 24);

/// The verdicts that speak for one commit of a PR or merge group.
pub struct Proposal {
    pub commit: Sha,
    pub judgements: Vec<Judgement>,
    /// Lanes that were not green on an earlier push, and have not run on this one.
    unsettled: Vec<String>,
    /// When the wait for missing lanes ends.
    deadline: Timestamp,
}

impl Proposal {
    pub fn pull<'a>(&'a self, repo: &'a Repo) -> Pull<'a> {
        Pull::new(&self.judgements, self.unsettled.clone(), self.deadline <= Timestamp::now(), &repo.policy)
    }
}

impl Bot {
    pub(super) async fn rejudge_proposals(&self, repo: &Repo, lane: LaneId) -> Result<()> {
        let now = Timestamp::now();
        let prs = self.store.active_prs(lane, now - ACTIVE).await?.into_iter().map(Task::Pr);
        let groups = self.store.active_merge_groups(lane, now - SignedDuration::from_hours(24)).await?;
        let tasks: Vec<Task> = prs.chain(groups.into_iter().map(Task::MergeGroup)).collect();
        if tasks.is_empty() { Ok(()) } else { self.enqueue(repo.id, tasks).await }
    }

    /// `None` when there are no runs.
    pub async fn proposal(&self, repo: &Repo, stored: &[StoredRun]) -> Result<Option<Proposal>> {
        let runs: Vec<(LaneId, Run)> = stored.iter().map(|stored| (stored.lane, stored.run.clone())).collect();
        let Some(commit) = newest_commit(&runs) else { return Ok(None) };
        let deciding = deciding(&runs, commit);
        let (mut judgements, mut unsettled) = (Vec::new(), Vec::new());
        for lane in self.store.lanes(repo.id).await? {
            let on_lane = || stored.iter().filter(|stored| stored.lane == lane.id);
            let before = judgements.len();
            for stored in on_lane().filter(|stored| deciding.iter().any(|(_, run)| run.id == stored.run.id)) {
                judgements.push(self.judgement(repo, &lane.lane, stored).await?);
            }
            if let Some(last) = on_lane().max_by_key(|stored| stored.run.turn())
                && judgements.len() == before
                && !repo.policy.is_advisory(&lane.lane)
                && self.verdict(repo, last).await?.conclusion != Conclusion::Success
            {
                unsettled.push(lane.lane.to_string());
            }
        }
        self.add_statuses(&mut judgements).await?;
        let arrivals = stored.iter().filter(|stored| stored.run.commit == *commit).map(|stored| stored.received);
        let deadline = arrivals.max().context("no run at the newest commit")?
            + SignedDuration::from_mins(repo.policy.lane_wait_minutes.into());
        Ok(Some(Proposal { commit: commit.clone(), judgements, unsettled, deadline }))
    }

    /// Tells each lane's judgement how it did on the tests that fail on the others.
    async fn add_statuses(&self, judgements: &mut [Judgement]) -> Result<()> {
        let mut failing: BTreeMap<(String, TestId), String> = BTreeMap::new();
        for each in judgements.iter() {
            failing.extend(each.failing().map(|test| ((each.lane.suite.clone(), test), each.name(test).to_owned())));
        }
        let tests: Vec<TestId> = failing.keys().map(|(_, test)| *test).collect();
        let runs: Vec<RunId> = judgements.iter().map(|judgement| judgement.run.id).collect();
        let results = self.store.results_of(&runs, Want::Statuses, &tests).await?;
        for each in judgements {
            let own = failing.iter().filter(|((suite, _), _)| *suite == each.lane.suite);
            each.statuses = own
                .filter_map(|((_, test), name)| Some((name.clone(), results[&each.run.id].status(*test)?)))
                .collect();
        }
        Ok(())
    }

    /// Returns when the PR must be looked at again, if it waits for a lane.
    pub(super) async fn review_pr(&self, repo: &Repo, pr: u64) -> Result<Option<Timestamp>> {
        let Some(proposal) = self.proposal(repo, &self.store.pr_runs(repo.id, pr).await?).await? else {
            return Ok(None);
        };
        let check = Post { pr: Some(pr), ..self.check(repo, &proposal, "This PR")? };
        let subject = format!("comment {pr}");
        let commented = match repo.policy.comment {
            CommentWhen::Needed => {
                proposal.pull(repo).needs_comment() || self.store.post(repo.id, &subject).await?.is_some()
            }
            CommentWhen::Always => true,
            CommentWhen::Never => false,
        };
        let mut write = self.store.write_in(repo.id).await?;
        if commented {
            let comment =
                Post { pr: Some(pr), ..Post::new(PostKind::Comment, check.title.clone(), check.body.clone()) };
            self.want(&mut write, repo.id, subject, &comment).await?;
        }
        self.want(&mut write, repo.id, format!("check {pr}"), &check).await?;
        self.commit(write).await?;
        Ok(check.conclusion.is_none().then_some(proposal.deadline))
    }

    pub(super) async fn review_merge_group(&self, repo: &Repo, commit: &Sha) -> Result<Option<Timestamp>> {
        let Some(proposal) = self.proposal(repo, &self.store.merge_group_runs(repo.id, commit).await?).await? else {
            return Ok(None);
        };
        let check = self.check(repo, &proposal, "This merge")?;
        let mut write = self.store.write_in(repo.id).await?;
        self.want(&mut write, repo.id, format!("check of merge {commit}"), &check).await?;
        self.commit(write).await?;
        Ok(check.conclusion.is_none().then_some(proposal.deadline))
    }

    fn check(&self, repo: &Repo, proposal: &Proposal, subject: &str) -> Result<Post> {
        let pull = proposal.pull(repo);
        let footer = format!("Commit `{}`. `/retest` runs the failing lanes again.", proposal.commit.short());
        let extras = Extras { subject, requests: Vec::new(), footer, links: self.links(repo) };
        let body = tokio::task::block_in_place(|| comment(&pull, &extras))?;
        Ok(Post {
            commit: Some(proposal.commit.clone()),
            conclusion: pull.conclusion(),
            ..Post::new(PostKind::Check, pull.answer(subject), body)
        })
    }
}
