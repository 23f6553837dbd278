//! Loads the evidence for a verdict, and judges again whenever that evidence has changed.

use super::Bot;
use crate::judge::{Context, ResultsByRun, Timeline, judge};
use crate::model::{Judgement, Kind, Lane, LaneId, Outcomes, Role, Run, RunId, Verdict};
use crate::store::{Brief, History, Repo, StoredRun, Want};
use anyhow::Result;
use sha2::{Digest, Sha256};
use std::collections::HashMap;

/// Raise it when a rule changes, so that cached verdicts are judged again.
const RULES: u32 = 1;

/// How many of a lane's still-failing tests a post may name.
const STILL_FAILING_NAMED: usize = 100;

impl History {
    pub fn timeline(&self) -> Timeline<'_> {
        Timeline::new(self.runs.iter().map(|stored| &stored.run), &self.commits)
    }
}

fn fingerprint(context: &Context<'_>, repo: &Repo) -> String {
    let version = env!("CARGO_PKG_VERSION");
    hex::encode(
        &Sha256::digest(format!("{version} {RULES} {} {}", repo.policy.judging_rules(), context.fingerprint()))[..16],
    )
}

impl Bot {
    pub async fn history(&self, repo: &Repo, lane: LaneId) -> Result<History> {
        self.store.history(repo.id, lane).await
    }

    /// The runs of the same PR or merge group on the same lane.
    pub async fn proposals(&self, stored: &StoredRun) -> Result<Vec<Run>> {
        let all = match stored.run.role {
            Role::Pr { pr, .. } => self.store.pr_runs(stored.repo, pr).await?,
            Role::MergeGroup { .. } => self.store.merge_group_runs(stored.repo, &stored.run.commit).await?,
            Role::Branch { .. } | Role::Control { .. } => Vec::new(),
        };
        Ok(all.into_iter().filter(|other| other.lane == stored.lane).map(|other| other.run).collect())
    }

    pub async fn verdict(&self, repo: &Repo, stored: &StoredRun) -> Result<Verdict> {
        let (history, proposals) = (self.history(repo, stored.lane).await?, self.proposals(stored).await?);
        let context = Context::plan(&stored.run, &history.timeline(), &proposals, &repo.default_branch, &repo.policy);
        self.verdict_in(repo, &context).await
    }

    pub(super) async fn verdict_in(&self, repo: &Repo, context: &Context<'_>) -> Result<Verdict> {
        if let Some(verdict) = self.store.verdict(context.head.id, &fingerprint(context, repo)).await? {
            return Ok(verdict);
        }
        let (Brief { mut verdict, .. }, mut rest) = self.judge_anew(repo, context).await?;
        verdict.changes.append(&mut rest);
        Ok(verdict)
    }

    /// The verdicts of branch runs on one timeline, in the order given.
    pub async fn briefs(&self, repo: &Repo, timeline: &Timeline<'_>, runs: &[&Run]) -> Result<Vec<Brief>> {
        let contexts: Vec<Context<'_>> =
            runs.iter().map(|run| Context::plan(run, timeline, &[], &repo.default_branch, &repo.policy)).collect();
        let wanted = contexts.iter().map(|context| (context.head.id, fingerprint(context, repo))).collect();
        let mut cached = self.store.briefs(&wanted).await?;
        let mut briefs = Vec::new();
        for context in &contexts {
            briefs.push(match cached.remove(&context.head.id) {
                Some(brief) => brief,
                None => self.judge_anew(repo, context).await?.0,
            });
        }
        Ok(briefs)
    }

    async fn judge_anew(&self, repo: &Repo, context: &Context<'_>) -> Result<(Brief, Vec<crate::model::Change>)> {
        let ids: Vec<RunId> = context.runs().map(|run| run.id).collect();
        let packed = self.store.results(&ids, Want::Details).await?;
        // The context borrows, so the runtime moves its other tasks off this thread instead.
        let verdict = tokio::task::block_in_place(|| {
            let results: ResultsByRun<'_> =
                packed.iter().map(|(run, results)| (*run, results as &dyn Outcomes)).collect();
            judge(context, &results, &repo.policy)
        });
        packed.into_values().try_for_each(|results| results.check())?;
        self.store.save_verdict(context.head.id, &fingerprint(context, repo), verdict).await
    }

    /// A verdict with its tests' names.
    pub async fn judgement(&self, repo: &Repo, lane: &Lane, stored: &StoredRun) -> Result<Judgement> {
        let mut verdict = self.verdict(repo, stored).await?;
        let tally = verdict.tally();
        let eventful = verdict.changes.partition_point(|change| change.kind < Kind::StillFailing);
        verdict.changes.truncate(eventful + tally.of(Kind::StillFailing).min(STILL_FAILING_NAMED));
        let names = self.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
        Ok(Judgement { lane: lane.clone(), run: stored.run.clone(), verdict, tally, names, statuses: HashMap::new() })
    }
}
