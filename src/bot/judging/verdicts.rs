//! Loads the evidence for a verdict, and judges again whenever that evidence has changed.

use crate::judge::observe::renames::{Renames, comparable_runs};
use crate::judge::runs::context::NEAR_BASE;
use crate::judge::{Context, Timeline, judge};
use crate::model::Gist;
use crate::model::{Change, Judgement, Kind, Lane, QuarantinedTests, Role, Run, RunId, Sha, TestId, Verdict};
use crate::store::Store;
use crate::store::{Brief, Packed, Repo, StoredRun, Want};
use anyhow::Result;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use tokio::task::block_in_place;

/// Raise it when a rule changes, so that cached verdicts are judged again.
const RULES: u32 = 12;

/// How many of a lane's still-failing tests a post may name.
const STILL_FAILING_NAMED: usize = 100;
/// A suite with a seed in its names has new ones in every run, and they cannot all be paired.
const MOST_NAMES_TO_PAIR: usize = 500_000;

/// A digest of all that a verdict rests on, under which it is cached.
fn fingerprint(context: &Context<'_>, repo: &Repo) -> String {
    let (version, policy) = (env!("CARGO_PKG_VERSION"), repo.policy.judging_rules());
    let all = format!("{version} {RULES} {policy} {} {}", repo.rename_revision, context.fingerprint());
    hex::encode(&Sha256::digest(all)[..16])
}

/// The same for a verdict that later commits do not change. `before` is its context without them.
fn lasting_fingerprint(before: &Context<'_>, repo: &Repo) -> String {
    fingerprint(before, repo) + "+"
}

/// Those that a cached verdict may have.
fn fingerprints(context: &Context<'_>, repo: &Repo) -> Vec<String> {
    let lasting = context.before_later_commits().map(|before| lasting_fingerprint(&before, repo));
    lasting.into_iter().chain([fingerprint(context, repo)]).collect()
}

/// The tests that some of `runs` have, and others lack.
fn in_only_some(runs: &[&Run], packed: &HashMap<RunId, Packed>) -> Vec<TestId> {
    let sets = Packed::status_sets(&Vec::from_iter(runs.iter().map(|run| &packed[&run.id])));
    let found = sets.iter().enumerate().filter(|(_, set)| set.is_sometimes_absent()).map(|(test, _)| TestId::at(test));
    // The newest names have the highest ids.
    found.rev().take(MOST_NAMES_TO_PAIR).collect()
}

pub struct Verdicts<'a> {
    pub store: &'a Store,
}

impl Verdicts<'_> {
    /// The runs of the same PR or merge group on the same lane.
    pub async fn sibling_runs(&self, stored: &StoredRun) -> Result<Vec<Run>> {
        let all = match stored.run.role {
            Role::Pr { pr, .. } => self.store.pr_runs(stored.repo, pr).await?,
            Role::MergeGroup { .. } => self.store.merge_group_runs(stored.repo, &stored.run.commit).await?,
            Role::Branch { .. } | Role::Control { .. } | Role::Trial { .. } => Vec::new(),
        };
        Ok(all.into_iter().filter(|other| other.lane == stored.lane).map(|other| other.run).collect())
    }

    /// A run's verdict, from the cache unless its evidence has changed.
    pub async fn verdict(&self, repo: &Repo, stored: &StoredRun) -> Result<Verdict> {
        let history = self.store.history(repo.id, stored.lane).await?;
        let timeline = history.timeline();
        let proposals = self.proposals_beside(stored, &timeline).await?;
        let context = Context::plan(&stored.run, &timeline, &proposals, &repo.default_branch, &repo.policy);
        let trials = self.store.trials_of(&context.tried_runs()).await?;
        let quarantines = self.quarantines(repo, std::slice::from_ref(&context)).await?;
        self.verdict_for_context(repo, &context.with_trials(&trials).with_quarantines(&quarantines)).await
    }

    /// Those of the contexts' lane, if any of them could heed one.
    async fn quarantines(&self, repo: &Repo, contexts: &[Context<'_>]) -> Result<Vec<QuarantinedTests>> {
        let Some(heeding) = contexts.iter().find(|context| context.heeds_quarantines()) else { return Ok(Vec::new()) };
        match self.store.run(heeding.head.id).await? {
            Some(stored) => self.store.quarantines(repo.id, stored.lane).await,
            None => Ok(Vec::new()),
        }
    }

    /// A run's siblings, and the runs of other PRs and merge groups that may tell of its base.
    async fn proposals_beside(&self, stored: &StoredRun, timeline: &Timeline<'_>) -> Result<Vec<Run>> {
        let mut runs = self.sibling_runs(stored).await?;
        if let Some(base) = stored.run.role.base() {
            let near = stored.run.base_ancestors.iter().chain(timeline.line(base).take(100));
            let near: Vec<&Sha> = near.chain(timeline.descendants(base, NEAR_BASE)).collect();
            runs.extend(self.store.proposals_near(stored.lane, base, &near).await?.into_iter().map(|near| near.run));
            runs.sort_by_key(|run| run.id);
            runs.dedup_by_key(|run| run.id);
        }
        Ok(runs)
    }

    /// Like `verdict`, for evidence that has been chosen already.
    pub async fn verdict_for_context(&self, repo: &Repo, context: &Context<'_>) -> Result<Verdict> {
        for fingerprint in fingerprints(context, repo) {
            if let Some(verdict) = self.store.verdict(context.head.id, &fingerprint).await? {
                return Ok(verdict);
            }
        }
        let (Brief { mut verdict, .. }, mut other_changes) = self.judge_anew(repo, context).await?;
        verdict.changes.append(&mut other_changes);
        Ok(verdict)
    }

    /// The verdicts of runs on one lane, in the order given.
    pub async fn briefs(&self, repo: &Repo, timeline: &Timeline<'_>, runs: &[&Run]) -> Result<Vec<Brief>> {
        let cached = async |wanted| self.store.briefs(&wanted).await;
        self.cached_or_judged(repo, timeline, runs, cached, |brief| brief).await
    }

    /// The same, without their tests.
    pub async fn gists(&self, repo: &Repo, timeline: &Timeline<'_>, runs: &[&Run]) -> Result<Vec<Gist>> {
        let cached = async |wanted| self.store.gists(&wanted).await;
        self.cached_or_judged(repo, timeline, runs, cached, |brief| brief.gist()).await
    }

    async fn cached_or_judged<T>(
        &self,
        repo: &Repo,
        timeline: &Timeline<'_>,
        runs: &[&Run],
        cached: impl AsyncFnOnce(HashMap<RunId, Vec<String>>) -> Result<HashMap<RunId, T>>,
        from_brief: fn(Brief) -> T,
    ) -> Result<Vec<T>> {
        let mut proposals = vec![Vec::new(); runs.len()];
        for (run, beside) in runs.iter().zip(&mut proposals).filter(|(run, _)| run.role.base().is_some()) {
            if let Some(stored) = self.store.run(run.id).await? {
                *beside = self.proposals_beside(&stored, timeline).await?;
            }
        }
        let contexts: Vec<Context<'_>> = runs
            .iter()
            .zip(&proposals)
            .map(|(run, beside)| Context::plan(run, timeline, beside, &repo.default_branch, &repo.policy))
            .collect();
        let trials = self.store.trials_of(&Vec::from_iter(contexts.iter().flat_map(Context::tried_runs))).await?;
        let quarantines = self.quarantines(repo, &contexts).await?;
        let contexts = contexts.into_iter().map(|context| context.with_trials(&trials).with_quarantines(&quarantines));
        let contexts = Vec::from_iter(contexts);
        let wanted = contexts.iter().map(|context| (context.head.id, fingerprints(context, repo))).collect();
        let (mut cached, mut found) = (cached(wanted).await?, Vec::new());
        for context in &contexts {
            found.push(match cached.remove(&context.head.id) {
                Some(value) => value,
                None => from_brief(self.judge_anew(repo, context).await?.0),
            });
        }
        Ok(found)
    }

    /// Judges and caches. Returns the brief, and the changes that it leaves out.
    async fn judge_anew(&self, repo: &Repo, context: &Context<'_>) -> Result<(Brief, Vec<Change>)> {
        // The messages of the older runs are most of a window's bytes, and their likenesses nearly always do.
        let (near, mut far) = context.near_and_far_runs();
        let mut packed = self.store.results(&near, Want::Details).await?;
        packed.extend(self.store.results(&far, Want::Likenesses).await?);
        let suite = self.store.suite_of(context.head.id).await?;
        let declared = self.store.declared_renames(repo.id, &suite).await?;
        // The context borrows, so the runtime moves its other tasks off this thread instead.
        let mut to_name = block_in_place(|| in_only_some(&comparable_runs(context), &packed));
        to_name.extend(declared.iter().flat_map(|rename| [rename.old, rename.new]));
        let names = self.store.names_of(repo.id, &suite, to_name).await?;
        let verdict = loop {
            let verdict = block_in_place(|| {
                Packed::read_all(&packed, |results| {
                    judge(context, results, &Renames::find(context, results, &names, &declared), &repo.policy)
                })
            })?;
            if !far.iter().any(|run| packed[run].was_asked_for_details()) {
                break verdict;
            }
            packed.extend(self.store.results(&std::mem::take(&mut far), Want::Details).await?);
        };
        drop(packed);
        let fingerprint = match context.before_later_commits() {
            Some(before) if verdict.ignores_later_commits => lasting_fingerprint(&before, repo),
            _ => fingerprint(context, repo),
        };
        Ok(self.store.save_verdict(context.head.id, &fingerprint, verdict).await)
    }

    /// A verdict with its tests' names.
    pub async fn judgement(&self, repo: &Repo, lane: &Lane, stored: &StoredRun) -> Result<Judgement> {
        let mut verdict = self.verdict(repo, stored).await?;
        let tally = verdict.tally();
        let eventful = verdict.changes.partition_point(|change| change.kind.is_eventful());
        verdict.changes.truncate(eventful + tally.of(Kind::StillFailing).min(STILL_FAILING_NAMED));
        let names = self.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
        Ok(Judgement { lane: lane.clone(), run: stored.run.clone(), verdict, tally, names, statuses: HashMap::new() })
    }
}
