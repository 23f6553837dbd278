//! Gathers the verdicts that speak for one commit of a PR or merge group.

use crate::bot::judging::pull_judge::PullJudge;
use crate::bot::judging::verdicts::Verdicts;
use crate::bot::setup::Setup;
use crate::github::posts::annotation;
use crate::judge::decide::pull::{Pull, deciding, is_made_up_for, newest_commit};
use crate::model::Proposed;
use crate::model::{
    Annotation, Conclusion, EventKey, Judgement, LaneId, NoticeKey, Policy, PostKey, Run, RunId, Sha, Statuses, TestId,
    Verdict,
};
use crate::store::Store;
use crate::store::{KnownPull, Notice, Repo, StoredLane, StoredRun, Want};
use anyhow::Result;
use jiff::{SignedDuration, Timestamp};
use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

/// GitHub takes no more in one request.
const MAX_ANNOTATIONS: usize = 50;

/// One commit of a PR or merge group, with the judgements of its lanes.
pub struct Proposal {
    pub commit: Sha,
    pub judgements: Vec<Judgement>,
    /// Lanes that are awaited since earlier pushes or other PRs ran them, and those whose deciding run was deleted.
    unsettled: Vec<String>,
    /// Some lane is awaited only until the commit's workflows have ended.
    pub awaits_workflows: bool,
    /// Results that could not be taken.
    pub notices: Vec<Notice>,
    /// When the wait for missing lanes ends.
    pub deadline: Timestamp,
    is_overdue: bool,
    /// Until when a job that is not green, or has suspects for speed, may still send trials.
    pub settles_until: Option<Timestamp>,
}

impl Proposal {
    /// The judgements taken together: their conclusion, and the lanes that are still awaited.
    pub fn pull<'a>(&'a self, repo: &'a Repo) -> Pull<'a> {
        let refused = self.notices.iter().map(|notice| notice.key.to_string());
        let missing = refused.chain(self.unsettled.iter().cloned()).collect();
        Pull::new(&self.judgements, missing, self.is_overdue, &repo.policy)
    }
}

/// A lane that did not run in one workflow can report from another. With no results at all, nothing could be green,
/// and GitHub itself shows a run that was cancelled or awaits approval.
fn still_holds(notice: &NoticeKey, judgements: &[Judgement]) -> bool {
    match notice {
        NoticeKey::LaneNotRun { failed_job: None, .. } if judgements.is_empty() => false,
        NoticeKey::LaneNotRun { lane, .. } => judgements.iter().all(|judgement| judgement.lane != *lane),
        _ => true,
    }
}

fn by_lane(stored: &[StoredRun]) -> Vec<(LaneId, Run)> {
    stored.iter().map(|stored| (stored.lane, stored.run.clone())).collect()
}

/// One lane's judgements, without those that a later attempt has made up for.
fn still_deciding(judgements: Vec<Judgement>, attempts: &[&Run], policy: &Policy) -> Vec<Judgement> {
    let judged: Vec<(&Run, &Verdict)> =
        judgements.iter().map(|judgement| (&judgement.run, &judgement.verdict)).collect();
    let made_up_for: Vec<bool> = judged.iter().map(|one| is_made_up_for(*one, &judged, attempts, policy)).collect();
    judgements
        .into_iter()
        .zip(made_up_for)
        .filter(|(_, is_made_up_for)| !is_made_up_for)
        .map(|(judgement, _)| judgement)
        .collect()
}

pub struct Proposals<'a> {
    pub store: &'a Store,
    pub setup: &'a Setup,
    pub verdicts: Verdicts<'a>,
}

impl Proposals<'_> {
    /// The PR's latest push that has results, if any has.
    pub async fn latest_proposal(
        &self,
        repo: &Repo,
        stored: &[StoredRun],
        stored_pr: &KnownPull,
    ) -> Result<Option<Proposal>> {
        match newest_commit(&by_lane(stored), &stored_pr.heads) {
            Some(commit) => self
                .proposal(
                    repo,
                    stored,
                    Proposed { commit: commit.clone(), pr: stored[0].run.role.pr() },
                    Timestamp::MIN,
                )
                .await
                .map(Some),
            None => Ok(None),
        }
    }

    /// Stands in for the runs behind a check that has ended, once they have all been deleted.
    pub async fn proposal_for_deleted_runs(
        &self,
        repo: &Repo,
        check: &PostKey,
        head: Option<&Sha>,
    ) -> Result<Option<Proposal>> {
        let wanted = self.store.post(repo.id, check).await?.map(|post| post.wanted);
        let ended = wanted.filter(|check| check.conclusion.is_some());
        let proposed = ended.and_then(|check| Some(Proposed { commit: check.commit?, pr: check.pr }));
        let Some(proposed) = proposed.filter(|proposed| head.is_none_or(|head| *head == proposed.commit)) else {
            return Ok(None);
        };
        let mut proposal = self.proposal(repo, &[], proposed, Timestamp::MIN).await?;
        if proposal.pull(repo).awaited.is_empty() {
            proposal.unsettled.push("the deleted runs".to_owned());
        }
        Ok(Some(proposal))
    }

    /// Judges the runs in `stored` that decide for a commit.
    /// The wait for missing lanes starts at the last result, or at `announced` if that is later.
    pub async fn proposal(
        &self,
        repo: &Repo,
        stored: &[StoredRun],
        proposed: Proposed,
        announced: Timestamp,
    ) -> Result<Proposal> {
        let (runs, commit, pr) = (by_lane(stored), &proposed.commit, proposed.pr);
        let deciding = deciding(&runs, commit, &repo.policy);

        let deleted = self.store.lanes_with_deleted_runs(repo.id, pr, commit).await?;
        // A build that breaks leaves no results, so only GitHub can tell that a lane was left out on purpose.
        let ended_well = self.store.event_time(repo.id, &EventKey::WorkflowsEndedWell(commit.clone())).await?.is_some();
        let awaits_green_lanes = !deciding.is_empty() && !ended_well;
        let (mut judgements, mut unsettled, mut lacks_deleted_run) = (Vec::new(), Vec::new(), false);
        let may_run_in_actions = !ended_well && deciding.iter().any(|(_, run)| run.workflow_run.is_some());
        let (lanes, mut awaits_workflows) = (self.store.lanes(repo.id).await?, false);
        let before = if may_run_in_actions { self.last_conclusion(repo, &proposed).await? } else { None };
        // A lane that other PRs have begun to run since takes no green check back.
        let may_yet_report = match may_run_in_actions && before != Some(Conclusion::Success) {
            true => self.lanes_that_may_report(repo, commit, &lanes).await?,
            false => Vec::new(),
        };
        let judge = PullJudge::new(&self.verdicts, repo).await?;
        let deciding: HashSet<RunId> = deciding.iter().map(|(_, run)| run.id).collect();
        for lane in lanes {
            let on_lane: Vec<&StoredRun> = stored.iter().filter(|stored| stored.lane == lane.id).collect();
            let deciding_here =
                Vec::from_iter(on_lane.iter().copied().filter(|stored| deciding.contains(&stored.run.id)));
            let judged = judge.judgements(&lane, &deciding_here).await?;
            let is_binding = !lane.retired && !repo.policy.is_advisory(&lane.lane);
            if is_binding && deleted.contains(&lane.id) {
                lacks_deleted_run = true;
                unsettled.push(lane.lane.to_string());
            } else if let Some(last) = on_lane.iter().max_by_key(|stored| stored.run.order_in_commit())
                && is_binding
                && judged.is_empty()
                && (awaits_green_lanes
                    || judge.judgements(&lane, &[last]).await?[0].verdict.conclusion != Conclusion::Success)
            {
                unsettled.push(lane.lane.to_string());
            } else if is_binding && on_lane.is_empty() && may_yet_report.contains(&lane.id) {
                awaits_workflows = true;
                unsettled.push(lane.lane.to_string());
            }
            let attempts: Vec<&Run> =
                on_lane.iter().map(|stored| &stored.run).filter(|run| run.commit == *commit).collect();
            judgements.extend(still_deciding(judged, &attempts, &repo.policy));
        }
        self.add_statuses(&mut judgements).await?;
        let arrivals = stored.iter().filter(|stored| stored.run.commit == *commit).map(|stored| stored.received);
        let deadline =
            arrivals.fold(announced, Ord::max) + SignedDuration::from_mins(repo.policy.lane_wait_minutes.into());
        let mut notices = self.store.notices_of(repo.id, &proposed).await?;
        notices.retain(|notice| still_holds(&notice.key, &judgements));
        let stays_incomplete = awaits_workflows && before == Some(Conclusion::Incomplete);
        let is_overdue = lacks_deleted_run || stays_incomplete || !notices.is_empty() || deadline <= self.store.now();
        let settles_until = self.settles_until(repo, stored, &judgements).await?;
        let commit = commit.clone();
        Ok(Proposal { is_overdue, settles_until, commit, judgements, unsettled, awaits_workflows, notices, deadline })
    }

    /// How a commit's check has ended, if it has.
    async fn last_conclusion(&self, repo: &Repo, proposed: &Proposed) -> Result<Option<Conclusion>> {
        let of_group = || PostKey::MergeCheck { commit: proposed.commit.clone() };
        let check = self.store.post(repo.id, &proposed.pr.map_or_else(of_group, |pr| PostKey::Check { pr })).await?;
        let own = check.map(|post| post.wanted).filter(|check| check.commit.as_ref() == Some(&proposed.commit));
        Ok(own.and_then(|check| check.conclusion))
    }

    /// The lanes that PRs run, until GitHub says that the commit's workflows have ended. At first that may be any.
    async fn lanes_that_may_report(&self, repo: &Repo, commit: &Sha, all: &[StoredLane]) -> Result<Vec<LaneId>> {
        let ended = self.store.event_time(repo.id, &EventKey::WorkflowsEnded(commit.clone())).await?;
        if ended.is_some() || self.setup.github_for_reading(repo).is_none() {
            return Ok(Vec::new());
        }
        match self.store.event_time(repo.id, &EventKey::LanesOfPrsSeen).await? {
            Some(_) => self.store.lanes_of_prs(repo.id).await,
            None => Ok(all.iter().map(|lane| lane.id).collect()),
        }
    }

    async fn settles_until(
        &self,
        repo: &Repo,
        stored: &[StoredRun],
        judgements: &[Judgement],
    ) -> Result<Option<Timestamp>> {
        let mut latest = None;
        for judgement in judgements.iter().filter(|judgement| {
            judgement.verdict.doubts_speed()
                || judgement.verdict.changes.iter().any(|change| change.blocks() || change.awaits_retest())
        }) {
            let (run, received) = (
                &judgement.run,
                stored.iter().find(|stored| stored.run.id == judgement.run.id).map(|stored| stored.received),
            );
            let Some(((seconds, workflow_run), received)) = run.recipe.settles_for.zip(run.workflow_run).zip(received)
            else {
                continue;
            };
            let has_ended = self
                .store
                .event_time(repo.id, &EventKey::WorkflowEnded { run: workflow_run, attempt: run.attempt })
                .await?
                .is_some();
            if !has_ended {
                latest = latest.max(Some(received + SignedDuration::from_secs(i64::from(seconds) + 60)));
            }
        }
        Ok(latest.filter(|until| *until > self.store.now()))
    }

    /// Tells each lane's judgement how it did on the tests that fail on the others.
    async fn add_statuses(&self, judgements: &mut [Judgement]) -> Result<()> {
        let mut failing: BTreeMap<(String, TestId), String> = BTreeMap::new();
        for judgement in judgements.iter() {
            failing.extend(
                judgement.failing().map(|test| ((judgement.lane.suite.clone(), test), judgement.name(test).to_owned())),
            );
        }
        let tests: Vec<TestId> = failing.keys().map(|(_, test)| *test).collect();
        let runs: Vec<&Run> = judgements.iter().map(|judgement| &judgement.run).collect();
        let results = self.store.shared_results(&runs, Want::Statuses, Some(&tests)).await?;
        for judgement in judgements {
            let in_suite = failing.iter().filter(|((suite, _), _)| *suite == judgement.lane.suite);
            judgement.statuses = in_suite
                .filter_map(|((_, test), name)| Some((name.clone(), results[&judgement.run.id].status(*test)?)))
                .collect();
        }
        Ok(())
    }

    /// The check's annotations: one for each source line at which a blocking test fails.
    pub async fn annotations(&self, repo: &Repo, proposal: &Proposal) -> Result<Vec<Annotation>> {
        let mut annotations: Vec<Annotation> = Vec::new();
        for judgement in &proposal.judgements {
            let blocking = judgement.verdict.changes.iter().filter(|change| change.blocks()).take(MAX_ANNOTATIONS);
            let (runs, tests): (Vec<RunId>, Vec<TestId>) =
                blocking.filter_map(|change| Some((change.evidence.as_ref()?.shown_in?, change.test))).unzip();
            if tests.is_empty() || annotations.len() == MAX_ANNOTATIONS {
                continue;
            }
            let mut results = self.store.shared_results(&[&judgement.run], Want::Details, Some(&tests)).await?;
            if runs.iter().any(|run| *run != judgement.run.id) {
                let of_attempts = self.store.results_of(&runs, Want::Details, &tests).await?;
                results.extend(of_attempts.into_iter().map(|(run, own)| (run, Arc::new(own))));
            }
            for (run, test) in runs.iter().zip(tests) {
                let Some(new) = annotation(judgement.name(test), results[run].detail(test)?, &repo.name) else {
                    continue;
                };
                let line_is_taken =
                    annotations.iter().any(|earlier| (&earlier.path, earlier.line) == (&new.path, new.line));
                if annotations.len() < MAX_ANNOTATIONS && !line_is_taken {
                    annotations.push(new);
                }
            }
        }
        Ok(annotations)
    }
}
