//! Gathers the verdicts that speak for one commit of a PR or merge group.

use super::Bot;
use crate::github::posts::annotation;
use crate::judge::pull::{Pull, deciding, newest_commit};
use crate::model::{Annotation, Conclusion, Judgement, LaneId, Outcomes, Run, RunId, Sha, TestId};
use crate::store::{KnownPull, Notice, Repo, StoredRun, Want};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::BTreeMap;

/// GitHub takes no more in one request.
const ANNOTATIONS: usize = 50;

pub struct Proposal {
    pub commit: Sha,
    pub judgements: Vec<Judgement>,
    /// Lanes that were not green on an earlier push, and have not run on this one.
    unsettled: Vec<String>,
    /// Results that could not be taken.
    pub notices: Vec<Notice>,
    /// When the wait for missing lanes ends.
    pub deadline: Timestamp,
}

impl Proposal {
    pub fn pull<'a>(&'a self, repo: &'a Repo) -> Pull<'a> {
        let missing = self.notices.iter().map(|notice| &notice.subject).chain(&self.unsettled).cloned().collect();
        Pull::new(
            &self.judgements,
            missing,
            !self.notices.is_empty() || self.deadline <= Timestamp::now(),
            &repo.policy,
        )
    }
}

fn by_lane(stored: &[StoredRun]) -> Vec<(LaneId, Run)> {
    stored.iter().map(|stored| (stored.lane, stored.run.clone())).collect()
}

impl Bot {
    /// The PR's latest push that has results, if any has.
    pub async fn reported(&self, repo: &Repo, stored: &[StoredRun], known: &KnownPull) -> Result<Option<Proposal>> {
        match newest_commit(&by_lane(stored), &known.heads) {
            Some(commit) => self.proposal(repo, stored, commit, Timestamp::MIN).await.map(Some),
            None => Ok(None),
        }
    }

    /// Stands in for the runs behind a check that has ended, once they have all been deleted.
    pub(super) async fn emptied(&self, repo: &Repo, check: &str, head: Option<&Sha>) -> Result<Option<Proposal>> {
        let ended = self.store.post(repo.id, check).await?.map(|post| post.wanted).filter(|it| it.conclusion.is_some());
        let commit = ended.and_then(|check| check.commit).filter(|commit| head.is_none_or(|head| head == commit));
        let Some(commit) = commit else { return Ok(None) };
        let mut proposal = self.proposal(repo, &[], &commit, Timestamp::MIN).await?;
        if proposal.pull(repo).awaited.is_empty() {
            proposal.unsettled.push("the deleted runs".to_owned());
        }
        Ok(Some(proposal))
    }

    /// The wait for missing lanes starts at the last result, or at `announced` if that is later.
    pub async fn proposal(
        &self,
        repo: &Repo,
        stored: &[StoredRun],
        commit: &Sha,
        announced: Timestamp,
    ) -> Result<Proposal> {
        let runs = by_lane(stored);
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
                && !lane.retired
                && !repo.policy.is_advisory(&lane.lane)
                && self.verdict(repo, last).await?.conclusion != Conclusion::Success
            {
                unsettled.push(lane.lane.to_string());
            }
        }
        self.add_statuses(&mut judgements).await?;
        let arrivals = stored.iter().filter(|stored| stored.run.commit == *commit).map(|stored| stored.received);
        let deadline =
            arrivals.fold(announced, Ord::max) + SignedDuration::from_mins(repo.policy.lane_wait_minutes.into());
        let notices = self.store.notices_at(repo.id, commit).await?;
        Ok(Proposal { commit: commit.clone(), judgements, unsettled, notices, deadline })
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

    /// One for each line on which a test fails that blocks.
    pub(super) async fn annotations(&self, repo: &Repo, proposal: &Proposal) -> Result<Vec<Annotation>> {
        let mut found: Vec<Annotation> = Vec::new();
        for judgement in &proposal.judgements {
            let blocking = judgement.verdict.changes.iter().filter(|change| change.blocks()).take(ANNOTATIONS);
            let (runs, tests): (Vec<RunId>, Vec<TestId>) =
                blocking.filter_map(|change| Some((change.evidence.as_ref()?.shown_in?, change.test))).unzip();
            if tests.is_empty() || found.len() == ANNOTATIONS {
                continue;
            }
            let results = self.store.results_of(&runs, Want::Details, &tests).await?;
            for new in runs
                .iter()
                .zip(tests)
                .filter_map(|(run, test)| annotation(judgement.name(test), results[run].detail(test), &repo.name))
            {
                if found.len() < ANNOTATIONS
                    && !found.iter().any(|held| (&held.path, held.line) == (&new.path, new.line))
                {
                    found.push(new);
                }
            }
        }
        Ok(found)
    }
}
