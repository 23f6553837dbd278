//! Judges a PR's runs on every lane. Each upload has it do so again, so it spends little on lanes with no news.

use super::verdicts::{Verdicts, digest, fingerprint};
use crate::judge::Context;
use crate::model::{Judgement, QuarantinedTests, Run, RunId};
use crate::store::{Repo, StoredLane, StoredRun};
use anyhow::Result;
use std::sync::Arc;

pub struct PullJudge<'a> {
    verdicts: &'a Verdicts<'a>,
    repo: &'a Repo,
    quarantines: Vec<QuarantinedTests>,
    /// A digest of what a judgement rests on, apart from its own lane.
    shared: String,
}

impl<'a> PullJudge<'a> {
    pub async fn new(verdicts: &'a Verdicts<'a>, repo: &'a Repo) -> Result<Self> {
        let quarantines = verdicts.store.all_quarantines(repo.id).await?;
        let ancestry = verdicts.store.ancestry_revision(repo.id).await?;
        let shared = digest(repo, format!("{} {ancestry} {quarantines:?}", repo.default_branch));
        Ok(Self { verdicts, repo, quarantines, shared })
    }

    /// `runs` are of one PR or merge group, and on this lane.
    pub async fn judgements(&self, lane: &StoredLane, runs: &[&StoredRun]) -> Result<Vec<Judgement>> {
        let (memo, state) =
            (&self.verdicts.store.memos.judgements, format!("{} {} {}", self.shared, lane.revision, lane.changes));
        let known: Option<Vec<Arc<Judgement>>> =
            runs.iter().map(|stored| memo.get(&(stored.run.id, state.clone()))).collect();
        let judgements = match known {
            Some(known) => known,
            None => {
                let judgements = self.look_again(lane, runs).await?;
                judgements.iter().for_each(|one| self.remember((one.run.id, state.clone()), one));
                judgements
            }
        };
        Ok(judgements.iter().map(|one| Judgement { lane: lane.lane.clone(), ..Judgement::clone(one) }).collect())
    }

    async fn look_again(&self, lane: &StoredLane, runs: &[&StoredRun]) -> Result<Vec<Arc<Judgement>>> {
        let Self { verdicts, repo, .. } = *self;
        let history = verdicts.store.history(repo.id, lane.id).await?;
        let (timeline, mut judgements) = (history.timeline(), Vec::new());
        let quarantines = Vec::from_iter(self.quarantines.iter().filter(|one| one.lane == lane.lane).cloned());
        for on_one_base in
            runs.chunk_by(|a, b| (&a.run.role, &a.run.base_ancestors) == (&b.run.role, &b.run.base_ancestors))
        {
            let proposals = verdicts.proposals_beside(on_one_base[0], &timeline).await?;
            // A shard may have joined since the caller read the run, and before it read the lane.
            let heads = on_one_base
                .iter()
                .map(|stored| proposals.iter().find(|run| run.id == stored.run.id).unwrap_or(&stored.run));
            let plan = |head| Context::plan(head, &timeline, &proposals, &repo.default_branch, &repo.policy);
            let contexts = Vec::from_iter(heads.map(plan));
            let trials: Vec<Run> =
                verdicts.store.trials_of(&Vec::from_iter(contexts.iter().flat_map(Context::tried_runs))).await?;
            for context in contexts {
                judgements
                    .push(self.judgement(lane, &context.with_trials(&trials).with_quarantines(&quarantines)).await?);
            }
        }
        Ok(judgements)
    }

    async fn judgement(&self, lane: &StoredLane, context: &Context<'_>) -> Result<Arc<Judgement>> {
        let key = (context.head.id, fingerprint(context, self.repo));
        if let Some(known) = self.verdicts.store.memos.judgements.get(&key) {
            // A run can change in ways that no verdict heeds, as when its job is found.
            return Ok(Arc::new(Judgement { run: context.head.clone(), ..Judgement::clone(&known) }));
        }
        let verdict = self.verdicts.verdict_for_context(self.repo, context).await?;
        let judgement = Arc::new(self.verdicts.with_names(self.repo, &lane.lane, context.head, verdict).await?);
        self.remember(key, &judgement);
        Ok(judgement)
    }

    fn remember(&self, key: (RunId, String), judgement: &Arc<Judgement>) {
        let bytes = 3000 + 700 * judgement.verdict.changes.len();
        self.verdicts.store.memos.judgements.put(key, judgement.clone(), bytes);
    }
}
