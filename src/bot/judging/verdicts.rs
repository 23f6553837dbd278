//! Loads the evidence for a verdict, and judges again whenever that evidence has changed.

use crate::judge::observe::renames::{Renames, comparable_runs};
use crate::judge::runs::position::NEAR_BASE;
use crate::judge::{Context, Timeline, judge};
use crate::model::Gist;
use crate::model::{Judgement, Kind, Lane, QuarantinedTests, Rename, Role, Run, RunId, Sha, TestId, Verdict};
use crate::store::Store;
use crate::store::{Brief, Packed, Repo, StoredRun, Tail, VerdictRow, Want};
use anyhow::Result;
use sha2::{Digest, Sha256};
use std::collections::HashMap;
use std::sync::Arc;
use tokio::task::block_in_place;

/// Raise it when a rule changes, so that cached verdicts are judged again.
const RULES: u32 = 13;

/// How many of a lane's still-failing tests a post may name.
const STILL_FAILING_NAMED: usize = 100;
/// A suite with a seed in its names has new ones in every run, and they cannot all be paired.
const MOST_NAMES_TO_PAIR: usize = 500_000;

/// So many new verdicts are cached in one transaction.
const SAVED_AT_ONCE: usize = 32;

/// A digest of the rules in force, and of some `evidence`.
pub(super) fn digest(repo: &Repo, evidence: impl AsRef<[u8]>) -> String {
    let (version, policy) = (env!("CARGO_PKG_VERSION"), repo.policy.judging_rules());
    let rules = format!("{version} {RULES} {policy} {} ", repo.rename_revision);
    hex::encode(&Sha256::new_with_prefix(rules).chain_update(evidence).finalize()[..16])
}

/// A digest of all that a verdict rests on, under which it is cached.
pub(super) fn fingerprint(context: &Context<'_>, repo: &Repo) -> String {
    digest(repo, context.fingerprint())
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
fn in_only_some(runs: &[&Run], packed: &HashMap<RunId, Arc<Packed>>) -> Vec<TestId> {
    let sets = Packed::status_sets(&Vec::from_iter(runs.iter().map(|run| &*packed[&run.id])));
    let found = sets.iter().enumerate().filter(|(_, set)| set.is_sometimes_absent()).map(|(test, _)| TestId::at(test));
    // The newest names have the highest ids.
    found.rev().take(MOST_NAMES_TO_PAIR).collect()
}

struct Suite {
    name: String,
    declared: Vec<Rename>,
}

pub struct Verdicts<'a> {
    pub store: &'a Store,
}

impl Verdicts<'_> {
    /// The runs of the same PR or merge group on the same lane.
    pub async fn sibling_runs(&self, stored: &StoredRun) -> Result<Vec<Run>> {
        let all = match stored.run.role {
            Role::Pr { pr, .. } => self.store.pr_runs_on(stored.lane, pr).await?,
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
    pub(super) async fn proposals_beside(&self, stored: &StoredRun, timeline: &Timeline<'_>) -> Result<Vec<Run>> {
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
        let (row, mut tail) = self.judge_anew(repo, &self.suite(repo, context.head).await?, context).await?;
        self.store.save_verdicts(std::slice::from_ref(&row)).await;
        let mut verdict = row.brief.verdict.clone();
        verdict.changes.append(&mut tail.0);
        Ok(verdict)
    }

    /// The verdicts of runs on one lane, in the order given.
    pub async fn briefs(&self, repo: &Repo, timeline: &Timeline<'_>, runs: &[&Run]) -> Result<Vec<Arc<Brief>>> {
        let cached = async |wanted| self.store.briefs(&wanted).await;
        self.cached_or_judged(repo, timeline, runs, cached, |brief| brief).await
    }

    /// The same, without their tests.
    pub async fn gists(&self, repo: &Repo, timeline: &Timeline<'_>, runs: &[&Run]) -> Result<Vec<Gist>> {
        let cached = async |wanted| self.store.gists(&wanted).await;
        self.cached_or_judged(repo, timeline, runs, cached, |brief| brief.gist()).await
    }

    async fn cached_or_judged<T: Clone>(
        &self,
        repo: &Repo,
        timeline: &Timeline<'_>,
        runs: &[&Run],
        cached: impl AsyncFnOnce(HashMap<RunId, Vec<String>>) -> Result<HashMap<RunId, T>>,
        from_brief: fn(Arc<Brief>) -> T,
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
        let mut found = cached(wanted).await?;
        let stale = Vec::from_iter(contexts.iter().filter(|context| !found.contains_key(&context.head.id)));
        for batch in stale.chunks(SAVED_AT_ONCE) {
            let (suite, mut rows) = (self.suite(repo, batch[0].head).await?, Vec::new());
            for context in batch {
                let (row, _) = self.judge_anew(repo, &suite, context).await?;
                found.insert(context.head.id, from_brief(row.brief.clone()));
                rows.push(row);
            }
            self.store.save_verdicts(&rows).await;
        }
        Ok(runs.iter().map(|run| found[&run.id].clone()).collect())
    }

    async fn suite(&self, repo: &Repo, run: &Run) -> Result<Suite> {
        let name = self.store.suite_of(run.id).await?;
        Ok(Suite { declared: self.store.declared_renames(repo.id, &name).await?, name })
    }

    async fn judge_anew(&self, repo: &Repo, suite: &Suite, context: &Context<'_>) -> Result<(VerdictRow, Tail)> {
        // The messages of the older runs are most of a window's bytes, and their likenesses nearly always do.
        let (near, mut far) = context.near_and_far_runs();
        let mut packed = self.store.shared_results(&near, Want::Details, None).await?;
        packed.extend(self.store.shared_results(&far, Want::Likenesses, None).await?);
        let samples = Vec::from_iter(context.quarantines.iter().map(|quarantine| quarantine.shown_in));
        if !samples.is_empty() {
            packed.extend(
                self.store.results(&samples, Want::Details).await?.into_iter().map(|(run, own)| (run, Arc::new(own))),
            );
        }
        // The context borrows, so the runtime moves its other tasks off this thread instead.
        let mut to_name = block_in_place(|| in_only_some(&comparable_runs(context), &packed));
        to_name.extend(suite.declared.iter().flat_map(|rename| [rename.old, rename.new]));
        let names = self.store.names_of(repo.id, &suite.name, to_name).await?;
        let mut has_lacked = false;
        let verdict = loop {
            let (verdict, asked) = block_in_place(|| {
                Packed::read_watched(&packed, |results| {
                    judge(context, results, &Renames::find(context, results, &names, &suite.declared), &repo.policy)
                })
            })?;
            if !far.iter().any(|run| asked.contains(&run.id)) {
                break verdict;
            }
            // Messages can lead on to others, but no run is judged more than three times.
            let lacking = Vec::from_iter(far.extract_if(.., |run| has_lacked || asked.contains(&run.id)));
            has_lacked = true;
            packed.extend(self.store.shared_results(&lacking, Want::Details, None).await?);
        };
        drop(packed);
        let fingerprint = match context.before_later_commits() {
            Some(before) if verdict.ignores_later_commits => lasting_fingerprint(&before, repo),
            _ => fingerprint(context, repo),
        };
        block_in_place(|| VerdictRow::new(context.head.id, fingerprint, verdict))
    }

    /// A verdict with its tests' names.
    pub async fn judgement(&self, repo: &Repo, lane: &Lane, stored: &StoredRun) -> Result<Judgement> {
        self.with_names(repo, lane, &stored.run, self.verdict(repo, stored).await?).await
    }

    pub(super) async fn with_names(
        &self,
        repo: &Repo,
        lane: &Lane,
        run: &Run,
        mut verdict: Verdict,
    ) -> Result<Judgement> {
        let tally = verdict.tally();
        let eventful = verdict.changes.partition_point(|change| change.kind.is_eventful());
        verdict.changes.truncate(eventful + tally.of(Kind::StillFailing).min(STILL_FAILING_NAMED));
        verdict.changes.shrink_to_fit();
        let names = self.store.names_of(repo.id, &lane.suite, verdict.tests()).await?;
        Ok(Judgement { lane: lane.clone(), run: run.clone(), verdict, tally, names, statuses: HashMap::new() })
    }
}
